// Sums, norms and extremes over any set of dimensions.
#pragma once

#include "kernels/fn.h"
#include "kernels/kernel.h"

namespace tg::kernels {

enum class Reduce : uint8_t { Sum, Mean, Norm, Max, Min, NanSum };

// `out` is contiguous, with or without the reduced dimensions. Norm is the Euclidean one of real numbers.
// Max and Min need at least one element, and give NaN if they meet one. NanSum, which leaves NaN out, is for
// real floats on the CPU.
TG_KERNEL(void, reduce, Reduce kind, const Tensor& x, DimSet dims, const Tensor& out);

// The sum or the mean of `map`, whose terms never leave the cache. The first two inputs have one shape and
// one floating dtype, and a third is a single value.
TG_KERNEL(void, total_of_map, Fn fn, DType dtype, const Operands& inputs, bool is_mean, const Tensor& out);

}  // namespace tg::kernels
