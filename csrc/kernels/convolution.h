// A convolution and its two adjoints.
#pragma once

#include "core/tensor.h"
#include "kernels/sliding.h"

namespace tg::kernels {

// x is (images, groups inputs, spatial...), w is (groups outputs, inputs, kernel...), and y is (images,
// groups outputs, spatial...). Each function computes its last argument. A bias may be undefined.
struct Convolution {
  Sliding sliding;
  int64_t groups;

  void forward(const Tensor& x, const Tensor& w, const Tensor& bias, const Tensor& y) const;
  void transposed(const Tensor& y, const Tensor& w, const Tensor& bias, const Tensor& x) const;
  void correlate(const Tensor& x, const Tensor& y, const Tensor& w) const;
};

}  // namespace tg::kernels
