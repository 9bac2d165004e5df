// The loops over images whose channels are last, with a channel in each lane. Plain data only.
#pragma once

#include "cpu/simd/layers.h"

namespace tg::simd {

// Evenly spaced pixels of y whose windows have the same taps inside x, in a depthwise convolution. Through
// tap t, pixel p meets the pixel at p x_step + sources[t] in x, and the weights at weights[t].
struct WindowRun {
  int64_t pixels, channels, taps;
  int64_t x_step, y_step;
  const int64_t* sources;
  const int64_t* weights;
};

// Where a run lies in its row, for the loops that take a whole line of neighbouring taps at once. For those a
// run's `taps` counts the lines, `sources` has the starts of x's rows, and `weights` the lines' first taps.
struct RowPlace {
  int64_t first;             // the run's first pixel
  int64_t padding, sources;  // the first is less than a line's taps, and the second the length of x's rows
  int64_t channels;          // how many of each pixel's to take
};
using SlideTaps = void (*)(const WindowRun& run, RowPlace place, const float* x, const float* w,
                           const float* bias, const Epilogue<float>& epilogue, float* y);

// Contiguous rows of channels.
struct PixelBlock {
  int64_t pixels, channels;
};

template <class T>
struct PixelPasses {
  // sums (3, channels) = a centre c near each channel's mean, the sum of x - c, and that of (x - c)^2.
  void (*measure)(PixelBlock block, const void* x, T* sums);
  // sums (2, channels) = the sum of dy, and that of dy (x - centre).
  void (*measure_seeds)(PixelBlock block, const void* x, const void* dy, const T* centre, T* sums);
  // With factors (4, channels) = (c, a, b, g):  out = (x - c) a + b, plus dy g unless dy is null. out may be
  // dy.
  void (*combine)(PixelBlock block, const void* x, const void* dy, const T* factors, void* out);
  // As `window_maxima` in layers.h, for the pixels of one image.
  void (*find_maxima)(const Windows& windows, int64_t channels, const void* x, void* y, T* places);
};

template <class T>
struct PlaneLoops;  // in planes.h
struct GroupLoops;  // in groups.h

template <class T>
struct PixelLoops {
  // The bias may be null.
  void (*sum_taps)(const WindowRun& run, const T* x, const T* w, const T* bias, const Epilogue<T>& epilogue,
                   T* y);
  // Adds to w.
  void (*correlate_taps)(const WindowRun& run, const T* x, const T* y, T* w);
  // Takes the epilogue's steps on sums that are already stored, in pixels `stride` apart.
  void (*finish)(PixelBlock block, int64_t stride, const Epilogue<T>& epilogue, T* y);
  // Null for a line that has no such loop. Only float32 has this.
  SlideTaps (*sliding_loop)(int64_t taps, int64_t stride, bool is_adjoint);
  // The same for groups of so many outputs.
  const GroupLoops* (*plain_groups)(int64_t outputs);
  const GroupLoops* (*folded_groups)(int64_t outputs);

  PixelPasses<T> plain, bfloat16;  // by how the images are stored; only float32 has the second
  const PlaneLoops<T>* planes;
};

}  // namespace tg::simd
