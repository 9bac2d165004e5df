// Copies of a tensor with one of its views replaced: the adjoints of those views, laid over the tensor.
#pragma once

#include "autograd/var.h"

namespace tg {

// Python's x[start:end:step] along one dimension.
Var slice_along(const Var& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                int64_t step);

// In each of these the source has exactly the view's shape, and is converted to the dtype of x.
Var slice_scatter(const Var& x, const Var& source, int64_t dim, std::optional<int64_t> start,
                  std::optional<int64_t> end, int64_t step);
Var select_scatter(const Var& x, const Var& source, int64_t dim, int64_t index);
Var diagonal_scatter(const Var& x, const Var& source, int64_t offset, int64_t dim1, int64_t dim2);
Var as_strided_scatter(const Var& x, const Var& source, const Shape& shape, const Strides& strides,
                       std::optional<int64_t> offset);

}  // namespace tg
