// Poisson samples, each made from one uniform and one normal sample.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

// All have one shape, and no rate is negative or NaN.
void poisson(const Tensor& rates, const Tensor& uniform, const Tensor& normal, const Tensor& out);

}  // namespace tg::kernels
