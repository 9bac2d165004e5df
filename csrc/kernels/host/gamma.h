// Samples that are drawn by rejection. Every tensor but the keys is float64, and they all have one shape.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// The logarithms of Gamma(a, 1) samples. `keys` is as in random.h. NaN unless a is positive.
TG_HOST_KERNEL(1, log_gamma_samples, const Tensor& keys, const Tensor& a, const Tensor& out);
// Angles around 0, from the von Mises distribution of concentration a.
TG_HOST_KERNEL(1, von_mises_samples, const Tensor& keys, const Tensor& a, const Tensor& out);

}  // namespace tg::kernels
