// A convolution and its two adjoints.
#pragma once

#include "kernels/copy.h"
#include "kernels/host/epilogue.h"
#include "kernels/sliding.h"

namespace tg::kernels {

// x is (images, groups inputs, spatial...), w is (groups outputs, inputs, kernel...), and y is (images,
// groups outputs, spatial...). Each function computes its last argument. A bias may be undefined.
struct Convolution {
  Sliding sliding;
  int64_t groups;
  bool is_mixed = false;  // as kernels/host/precision.h means it
};

TG_KERNEL(void, convolve, const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
          const Tensor& y);
TG_KERNEL(void, convolve_transposed, const Convolution& settings, const Tensor& y, const Tensor& w,
          const Tensor& bias, const Tensor& x);
TG_KERNEL(void, correlate, const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w);

namespace cpu {
// Whether an image's results have the same bits in a batch of any size.
bool treats_images_alike(const Convolution& settings, const Tensor& w);
bool can_have_epilogue(const Convolution& settings, const Tensor& w);
void convolve_with_epilogue(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                            const Epilogue& epilogue, const Tensor& y);
}  // namespace cpu

// With an empty operand every sum is empty, and this fills `out` and returns true.
inline bool fills_trivially(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  if (a.numel() > 0 && b.numel() > 0 && out.numel() > 0) return false;
  bias ? copy(bias, out.with_dim_last(1)) : fill_zero(out);
  return true;
}

}  // namespace tg::kernels
