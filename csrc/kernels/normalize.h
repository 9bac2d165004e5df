// Layer norm and RMS norm over the last `width` elements, forward and backward.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

// The weight, the bias and any gradient may be undefined.
struct Normalization {
  int64_t width;
  double epsilon;
  bool is_centred;

  void forward(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y) const;
  void backward(const Tensor& dy, const Tensor& x, const Tensor& weight, const Tensor& dx,
                const Tensor& dweight, const Tensor& dbias) const;
};

}  // namespace tg::kernels
