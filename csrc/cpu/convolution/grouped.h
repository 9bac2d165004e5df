// A float32 convolution with few channels in a group, and its adjoints, with the channels last.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Each stands in for the method of its name, and returns whether it did.
bool grouped_forward(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                     const Epilogue& epilogue, const Tensor& y);
bool grouped_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                        const Tensor& x);
bool grouped_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels::cpu
