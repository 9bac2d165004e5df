// The few ops that the engine itself needs: add, copy and cast, reshape, expand, sum and fill.
#pragma once

#include "autograd/pointwise.h"
#include "core/memory_format.h"

namespace tg {

extern const Pointwise add;

// An undefined term is zero.
Var add_optional(const Var& a, const Var& b);

// A real tensor is its own conjugate.
Var conj(const Var& x);

// `cast` and `contiguous` return x itself when there is nothing to do. `clone` and `cast` keep the memory
// order, and the others give a contiguous result or these strides for the last dimensions.
Var cast(const Var& x, DType dtype);
Var clone(const Var& x);
Var contiguous(const Var& x);
Var copy_of(const Var& x, DType dtype, const Strides& trailing = {});
// x itself if it is laid out so, and otherwise a copy that is.
Var in_format(const Var& x, MemoryFormat format);

// x itself if it is there already. The memory order is kept.
Var to_device(const Var& x, Device device);

// A cast to 16 bits whose gradient is not rounded. It is for operands that the user never sees.
Var rounded_operand(const Var& x, DType dtype);

// 16-bit floats as float32; anything else as it is.
inline Var widened(const Var& x) { return cast(x, at_least_float32(x.dtype())); }

// `trailing` for the last dimensions, and strides that leave room for it before them.
Strides strides_ending_in(const Shape& shape, const Strides& trailing);

// Fills in a -1, and checks the number of elements.
Shape resolve_shape(const char* op, Shape shape, const Shape& from);
Var view(const Var& x, const Shape& shape);
// A view if the strides allow it, and otherwise a copy.
Var reshape(const Var& x, const Shape& shape);

Var expand(const Var& x, const Shape& shape);
// Returns x itself when it has the shape.
Var broadcast_to(const Var& x, const Shape& shape);

// Integers sum to int64.
Var sum_over(const Var& x, DimSet dims, bool keepdim);
Var mean_over(const Var& x, DimSet dims, bool keepdim);
// These undo broadcasting. The second sums 16-bit floats to float32.
Var sum_to(const Var& x, const Shape& shape);
Var widened_sum_to(const Var& x, const Shape& shape);
// A reduction's result or seed, with size 1 in place of the reduced dimensions.
Var keep_dims(const Var& reduced, DimSet dims, const Shape& input_shape);

Var full(const Shape& shape, const Var& value, DType dtype, Device device);
Var zeros(const Shape& shape, DType dtype, Device device);
inline Var zeros_like(const Var& x) { return zeros(x.shape(), x.dtype(), x.device()); }

}  // namespace tg
