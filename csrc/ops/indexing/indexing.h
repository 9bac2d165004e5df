// Reading and writing at positions that tensors give. Every index is bounds-checked.
#pragma once

#include <string_view>

#include "autograd/var.h"
#include "kernels/index.h"

namespace tg {

// Positions in a table. Every index has the full shape of the selection.
struct Places {
  kernels::Indexing indexing;
  Var table;
  Vars indices;

  // Indices for the dimensions from `first_dim` on, which broadcast together.
  static Places picking(const char* op, const Var& table, int first_dim, VarSpan indices,
                        bool wraps_negative);
  // out[..., i, ...] is table[..., index[..., i, ...], ...]
  static Places along(const char* op, const Var& table, int64_t dim, const Var& index,
                      bool wraps_negative = false);

  const Shape& shape() const { return indices[0].shape(); }
  Var read() const;
};

// A pending write of `source` to some places, which can then be done in place or to a copy.
class Placement {
 public:
  Placement(Places places, const Var& source, Shape result_shape);

  // Without this, the last write to a place wins, and only it gets the gradient.
  Placement& adding(bool is_adding = true) {
    is_adding_ = is_adding;
    return *this;
  }
  Var result() const;
  void write(const char* writer) const;

  // "sum", "prod", "mean", "amax" or "amin"
  Var reduced(std::string_view reduction, bool includes_self) const;

 private:
  Places places_;
  Var source_;
  Shape result_shape_;
  bool is_adding_ = false;
};

Var gather(const Var& x, int64_t dim, const Var& index);
Var index_select(const Var& x, int64_t dim, const Var& index);
Var take_along_dim(const Var& x, const Var& index, std::optional<int64_t> dim);
Var take(const Var& x, const Var& index);
// The row at `padding_index` gets no gradient.
Var embedding(const Var& ids, const Var& table, std::optional<int64_t> padding_index = {});

// The source is a number, or at least as large as the index.
Placement scatter(const Var& x, int64_t dim, const Var& index, const Var& source);
// Whole slices: the source is a number, or has one slice for each index.
Placement index_slices(const char* op, const Var& x, int64_t dim, const Var& index, const Var& source);
// The source has as many elements as the index, which holds positions in the flattened x.
Placement put_flat(const Var& x, const Var& index, const Var& source);

// (count, rank)
Var nonzero(const Var& x);
// (count, rank) whatever the values: the first positions, and then `filler`.
Var nonzero_static(const Var& x, int64_t count, int64_t filler);
Var masked_select(const Var& x, const Var& mask);
// The source's elements go, in order, to where the mask is true.
Var masked_scatter(const Var& x, const Var& mask, const Var& source);

// The coordinates of flat positions, one tensor for each dimension.
Vars unravel_index(const Var& positions, const Shape& shape);

}  // namespace tg
