// The 3x3 convolution with stride 1, and its adjoints, in 4/9 of the multiplications.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Each stands in for the method of its name, and returns whether it did. It declines shapes that would not
// gain, values for which its cancelling terms would show, and results that are not finite: its differences
// turn infinities into NaN.
bool winograd_forward(const Convolution& convolution, const Tensor& x, const Tensor& w, const Tensor& bias,
                      const ConvolutionEpilogue& epilogue, const Tensor& y);
bool winograd_transposed(const Convolution& convolution, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x);
bool winograd_correlate(const Convolution& convolution, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels::cpu
