// The loops of convolutions with few outputs, which have neighbouring positions in the lanes. Plain data
// only.
#pragma once

#include <cstdint>

namespace tg::simd {

// Up to a vector of neighbouring outputs, which start at `target` in each of y's planes. Through tap t, the
// first meets x[source + taps[t]]. A whole vector can be read there.
struct RowPiece {
  int64_t source, target, count;
};

// w is (outputs, depth), and y is `outputs` planes.
struct PlaneWindows {
  int64_t outputs, depth, y_stride;
  const int64_t* taps;
  const RowPiece* pieces;
  int64_t piece_count;
};

template <class T>
struct PlaneLoops {
  // The bias may be null.
  void (*convolve)(const PlaneWindows& windows, const T* x, const T* w, const T* bias, T* y);
  // Adds to w.
  void (*correlate)(const PlaneWindows& windows, const T* x, const T* y, T* w);
};

}  // namespace tg::simd
