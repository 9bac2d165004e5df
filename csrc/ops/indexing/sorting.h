// Ops that order elements. Each finds positions and then gathers, so the gradient follows the element.
#pragma once

#include "autograd/var.h"

namespace tg {

struct Selection {
  Var values, indices;
};

// Always stable, with NaN as the largest.
Var argsort(const Var& x, int64_t dim, bool is_descending);
Selection sort(const Var& x, int64_t dim, bool is_descending);
Selection topk(const Var& x, int64_t count, int64_t dim, bool is_largest);
Selection kthvalue(const Var& x, int64_t k, int64_t dim, bool keepdim);

// The first among equals; a NaN wins. Without a dimension, a position in the flattened tensor.
Var arg_extreme(bool is_max, const Var& x, std::optional<int64_t> dim, bool keepdim);
Selection extreme_along(bool is_max, const Var& x, int64_t dim, bool keepdim);
Selection median_along(const Var& x, int64_t dim, bool keepdim);
Selection running_extreme(bool is_max, const Var& x, int64_t dim);

Var searchsorted(const Var& sorted, const Var& values, bool is_after);
Var isin(const Var& x, const Var& candidates);

struct Unique {
  Var values, inverse, counts;
};
// Sorted. With a dimension, it compares whole slices.
Unique unique(const Var& x, std::optional<int64_t> dim);
// Merges only equal neighbours.
Unique unique_consecutive(const Var& x, std::optional<int64_t> dim);

Var bincount(const Var& x, const Var& weights, int64_t min_length);

}  // namespace tg
