// A convolution and its two adjoints.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sliding.h"

namespace tg::kernels {

// x is (images, groups inputs, spatial...), w is (groups outputs, inputs, kernel...), and y is (images,
// groups outputs, spatial...). Each function computes its last argument. A bias may be undefined.
struct Convolution {
  Sliding sliding;
  int64_t groups;
};

TG_KERNEL(void, convolve, const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
          const Tensor& y);
TG_KERNEL(void, convolve_transposed, const Convolution& settings, const Tensor& y, const Tensor& w,
          const Tensor& bias, const Tensor& x);
TG_KERNEL(void, correlate, const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels
