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

// Contiguous rows of channels.
struct PixelBlock {
  int64_t pixels, channels;
};

template <class T>
struct PixelLoops {
  // The bias may be null.
  void (*sum_taps)(const WindowRun& run, const T* x, const T* w, const T* bias, const Epilogue<T>& epilogue,
                   T* y);
  // Adds to w.
  void (*correlate_taps)(const WindowRun& run, const T* x, const T* y, T* w);
  // Takes the epilogue's steps on sums that are already stored, in pixels `stride` apart.
  void (*finish)(PixelBlock block, int64_t stride, const Epilogue<T>& epilogue, T* y);

  // sums (3, channels) = a centre c near each channel's mean, the sum of x - c, and that of (x - c)^2.
  void (*measure)(PixelBlock block, const T* x, T* sums);
  // sums (2, channels) = the sum of dy, and that of dy (x - centre).
  void (*measure_seeds)(PixelBlock block, const T* x, const T* dy, const T* centre, T* sums);
  // With factors (4, channels) = (c, a, b, g):  out = (x - c) a + b, plus dy g unless dy is null.
  void (*combine)(PixelBlock block, const T* x, const T* dy, const T* factors, T* out);
};

}  // namespace tg::simd
