// The gamma distribution of rate 1. Every tensor but the keys is float64, and they all have one shape.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// The logarithms of samples of shape parameter a. `keys` is as in random.h. NaN unless a is positive.
TG_HOST_KERNEL(1, log_gamma_samples, const Tensor& keys, const Tensor& a, const Tensor& out);

}  // namespace tg::kernels
