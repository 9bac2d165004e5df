// Any convolution and its adjoints, by the direct sum in the given dtype.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// How deep a panel of weights may be to stay in cache. A longer sum is a chain of such pieces.
inline constexpr int64_t kFilterPanelDepth = 320;

// How the products are done. With `pairs`, the floats of both operands are pairs of bfloat16 values.
struct Arithmetic {
  DType dtype;
  bool pairs;
};

void direct_forward(const Convolution& settings, Arithmetic arithmetic, const Tensor& x, const Tensor& w,
                    const Tensor& bias, const Epilogue& epilogue, const Tensor& y);
void direct_transposed(const Convolution& settings, Arithmetic arithmetic, const Tensor& y, const Tensor& w,
                       const Tensor& bias, const Tensor& x);
void direct_correlate(const Convolution& settings, Arithmetic arithmetic, const Tensor& x, const Tensor& y,
                      const Tensor& w);

}  // namespace tg::kernels::cpu
