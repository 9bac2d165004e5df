// The inner loops of grid_sample, on a block of points. Plain data only, as in table.h.
#pragma once

#include "cpu/simd/table.h"

namespace tg::simd {

inline constexpr int64_t kGridBlock = 128;

// Axes count from the image's last dimension. Each array has a row of kGridBlock for each tap or corner.
template <class T>
struct GridBlock {
  int taps;  // along each axis: 1 for the nearest pixel, 2 for lines, and 4 for cubics
  int rank, corners;
  bool clamps, reflects, aligns_corners;
  int32_t sizes[3], strides[3];
  int64_t points;

  // The pixels that each point reads in a plane, or -1 outside it, and their shares.
  int32_t* offsets;
  T* weights;
  // Whether corners 2k and 2k + 1 lie side by side for every point, unless one is outside. One load then gets
  // both, from row k of `pairs`.
  bool has_pairs;
  int32_t* pairs;
  // The same along each axis, and the derivatives of the shares by the coordinate.
  int32_t tap_offsets[3][4 * kGridBlock];
  T tap_weights[3][4 * kGridBlock], tap_slopes[3][4 * kGridBlock];
};

template <class T>
struct GridLoops {
  // Fills the arrays from the coordinates (points, rank).
  void (*find_corners)(GridBlock<T>& block, const T* coordinates);
  void (*sample)(const GridBlock<T>& block, const T* plane, T* samples);
  // The same for all the channels of an image that has them last. Their samples are `step` apart.
  void (*sample_pixels)(const GridBlock<T>& block, int64_t channels, const T* image, T* samples,
                        int64_t step);
  // The coordinates' gradient, from each channel's plane and seeds, which are these steps apart.
  void (*differentiate)(const GridBlock<T>& block, int64_t channels, const T* planes, int64_t plane_step,
                        const T* seeds, int64_t seed_step, T* gradient);
  // Adds seeds (points, 4) to sums (pixels, 4), by the corners' shares. Those outside go to pixel -1.
  void (*spread_fours)(const GridBlock<T>& block, const double* seeds, double* sums);
};

}  // namespace tg::simd
