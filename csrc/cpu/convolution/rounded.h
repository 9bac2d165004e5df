// The direct sum through products that round to 16 bits, where the precision allows it.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Each stands in for the method of its name, and returns whether it did. It declines what would not gain.
bool rounded_forward(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                     const Epilogue& epilogue, const Tensor& y);
bool rounded_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                        const Tensor& x);
bool rounded_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels::cpu
