// Layer norm and RMS norm over the last `width` elements, forward and backward.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// The weight, the bias and any gradient may be undefined.
struct Normalization {
  int64_t width;
  double epsilon;
  bool is_centred;
};

TG_KERNEL(void, normalize, const Normalization& settings, const Tensor& x, const Tensor& weight,
          const Tensor& bias, const Tensor& y);
TG_KERNEL(void, normalize_backward, const Normalization& settings, const Tensor& dy, const Tensor& x,
          const Tensor& weight, const Tensor& dx, const Tensor& dweight, const Tensor& dbias);

}  // namespace tg::kernels
