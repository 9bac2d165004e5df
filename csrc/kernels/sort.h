// Ordering and searching along one dimension, counted from the end.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// A stable order. NaN is larger than every number, unless it is asked to win.
struct Order {
  bool is_descending = false;
  // A lane with a NaN gives that NaN, whatever rank is asked for: max, min and median do this.
  bool nan_wins = false;
};

// The positions of the elements of ranks first_rank, first_rank + 1, ..., as many as `indices` has room for.
TG_KERNEL(void, rank, const Tensor& x, int dim, Order order, int64_t first_rank, const Tensor& indices);

// The position of the largest or smallest element so far; of the latest one among equals.
TG_KERNEL(void, running_extreme, const Tensor& x, int dim, bool is_largest, const Tensor& indices);

// Where each of values (..., m) would go in sorted (..., n) or (n,): before its equals, or after them.
TG_KERNEL(void, search_sorted, const Tensor& sorted, const Tensor& values, DType common, bool is_after,
          const Tensor& out);

}  // namespace tg::kernels
