// Vectors for integer ids: one-hot ones, and the rows of a table, singly or pooled.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// A count of -1 is one more than the largest id.
Var one_hot(const Var& ids, int64_t classes);

struct Lookup {
  std::optional<int64_t> padding_index;
  std::optional<double> max_norm;  // the rows that are read are first scaled down to it, in place
  double norm_order;
  bool scales_by_frequency;  // divides a row's gradient by the number of times that it is read
  bool has_sparse_gradient = false;
};

Var look_up(const Var& ids, const Var& table, const Lookup& lookup);

// A bag is a row of a matrix of ids, or the part of a vector from one offset to the next. The mode is "sum",
// "mean" or "max". Padding belongs to no bag, and an empty bag gives zeros.
Var embedding_bag(const Var& ids, const Var& table, const Var& offsets, bool has_last_offset,
                  std::string_view mode, const Var& id_weights, const Lookup& lookup);

}  // namespace tg
