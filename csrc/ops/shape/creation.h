// Tensors made from nothing: ranges, identities and blank memory.
#pragma once

#include "autograd/basic_ops.h"

namespace tg {

Var empty(const Shape& shape, DType dtype, Device device);
Var empty_strided(const Shape& shape, const Strides& strides, DType dtype, Device device);
// `order` lists the dimensions from the outermost in memory to the innermost.
Var empty_permuted(const Shape& shape, const Dims& order, DType dtype, Device device);

// A value to store in tensors of `dtype`. A number that does not fit is refused, not wrapped.
Var fill_value(const char* op, const Var& value, DType dtype);
// Refuses anything but a number or a 0-d tensor.
void check_single(const char* op, const Var& value);

// 0, 1, ..., count - 1 in int64.
Var arange(int64_t count, Device device);
// The bounds are numbers or 0-d tensors. Integers give int64 unless a dtype is named.
Var arange(const Var& start, const Var& end, const Var& step, std::optional<DType> dtype, Device device);

Var eye(int64_t rows, int64_t columns, DType dtype, Device device);

// int64 (2, count): the rows and the columns of a matrix's triangle, in row-major order.
Var triangle_indices(bool is_upper, int64_t rows, int64_t columns, int64_t offset, Device device);

}  // namespace tg
