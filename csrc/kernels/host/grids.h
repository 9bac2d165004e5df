// Images read at positions that a tensor gives. The GPU runs these ops' composites instead.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sliding.h"

namespace tg::kernels {

struct GridSampling {
  enum Mode : uint8_t { Nearest, Linear, Cubic };
  enum Padding : uint8_t { Zeros, Border, Reflection };
  static constexpr int64_t kLargestPlane = 1 << 29;  // in elements

  Mode mode;
  Padding padding;
  bool aligns_corners;

  // How many pixels a point reads in this many dimensions.
  int corners(int rank) const { return 1 << mode * rank; }
};

namespace cpu {

// x (batch, channels, sizes...) at grid (batch, points..., rank) -> out (batch, channels, points...). All are
// float32 or all are float64, and what is written is contiguous. Either gradient may be undefined.
void grid_sample(GridSampling sampling, const Tensor& x, const Tensor& grid, const Tensor& out);
void grid_sample_backward(GridSampling sampling, const Tensor& seed, const Tensor& x, const Tensor& grid,
                          const Tensor& dx, const Tensor& dgrid);

// The positions in floating planes (..., inputs) of the maxima of windows, as contiguous int64 (...,
// outputs). A plane's windows are at near-even steps from end to end, which `shifts` (..., rank) in [0, 1)
// moves.
void fractional_maxima(const Sliding& sliding, const Tensor& planes, const Tensor& shifts,
                       const Tensor& places);

}  // namespace cpu
}  // namespace tg::kernels
