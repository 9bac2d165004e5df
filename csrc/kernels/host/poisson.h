// Poisson samples, each made from one uniform and one normal sample.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// All have one shape, and no rate is negative or NaN.
TG_HOST_KERNEL(1, poisson, const Tensor& rates, const Tensor& uniform, const Tensor& normal,
               const Tensor& out);

}  // namespace tg::kernels
