// A convolution with one channel in each group, and its adjoints, with the channels last.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Others have too few channels to fill the lanes, or sums too long for float32. They go plane by plane.
bool suits_depthwise_loops(const Tensor& w);

void depthwise_forward(const Sliding& sliding, const Tensor& x, const Tensor& w, const Tensor& bias,
                       const Epilogue& epilogue, const Tensor& y);
void depthwise_transposed(const Sliding& sliding, const Tensor& y, const Tensor& w, const Tensor& bias,
                          const Tensor& x);
void depthwise_correlate(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels::cpu
