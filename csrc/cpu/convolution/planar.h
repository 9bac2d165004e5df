// Convolutions whose results have too few channels in a group to fill the lanes, so that positions do.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Each stands in for the method of its name, and returns whether it did. It sums in `dtype`.
bool planar_forward(const Convolution& settings, DType dtype, const Tensor& x, const Tensor& w,
                    const Tensor& bias, const Tensor& y);
bool planar_transposed(const Convolution& settings, DType dtype, const Tensor& y, const Tensor& w,
                       const Tensor& bias, const Tensor& x);
bool planar_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w);

// Whether so many channels leave half of the lanes idle.
bool is_narrow(int64_t channels, DType dtype);

}  // namespace tg::kernels::cpu
