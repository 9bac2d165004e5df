// Sums, norms and extremes over any set of dimensions.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

enum class Reduce : uint8_t { Sum, Mean, Norm, Max, Min };

// `out` is contiguous, with or without the reduced dimensions. Norm is the Euclidean one of real numbers.
// Max and Min need at least one element, and give NaN if they meet one.
void reduce(Reduce kind, const Tensor& x, DimSet dims, const Tensor& out);

}  // namespace tg::kernels
