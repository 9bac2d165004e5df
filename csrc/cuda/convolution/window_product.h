// Runs the product of a matrix and an image's windows, in the tiles and pieces that suit its sizes.
#pragma once

#include "cuda/convolution/window_product.cuh"
#include "cuda/launch.h"

namespace tg::kernels::cuda {

// For each group, out (rows, positions) = left (rows, taps) windows (taps, positions) + bias (rows), or
// out (rows, taps) = left (rows, positions) windows (positions, taps) when it sums the positions.
struct WindowProductCall {
  gpu::Sweep sweep;  // without its bits
  bool sums_positions;
  int64_t groups, rows;
  const Tensor &left, &image;  // in one dtype, and not empty
  const Tensor& bias;          // contiguous or undefined
  const Tensor& out;           // contiguous, in the operands' dtype or that of the computation
  gpu::RowStrides left_strides, out_strides;
};

void multiply_windows(const WindowProductCall& call);

}  // namespace tg::kernels::cuda
