// A register tile of a convolution's results: some pixels, and some vectors of their channels.
#pragma once

#include "cpu/simd/images/pixels.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

// Hides where a pointer came from. The compiler would otherwise work out each vector's offset ahead of the
// loop, run out of registers for those, and spend more on addresses than on the sums.
template <class T>
TG_INLINE const T* opaque(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

inline constexpr int kWidestStrip = kVectorRegisters == 32 ? 4 : 2;

// Calls body<Vectors, IsTail>(first channel) for strips of vectors that cover the channels.
template <class T, class Body>
TG_INLINE void for_strips(int64_t channels, Body body) {
  int64_t first = 0;
  for (; first + kWidestStrip * kLanes<T> <= channels; first += kWidestStrip * kLanes<T>)
    body.template operator()<kWidestStrip, false>(first);
  if (kWidestStrip > 2 && first + 2 * kLanes<T> <= channels) {
    body.template operator()<2, false>(first);
    first += 2 * kLanes<T>;
  }
  if (first + kLanes<T> <= channels) {
    body.template operator()<1, false>(first);
    first += kLanes<T>;
  }
  if (first < channels) body.template operator()<1, true>(first);
}

// Calls body(j, cursor) for each vector of a strip.
template <class T, int Vectors, bool IsTail, class Body>
TG_INLINE void across_strip(int64_t first, int64_t channels, Body body) {
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) body(j, Cursor<T, IsTail>{first + j * kLanes<T>, channels - first});
}

// Calls body(j, cursor) for each of the vectors that hold the channels from `first` up to `end`. Only the
// last may be partial.
template <class T, int Vectors, class Body>
TG_INLINE void for_tile_vectors(int64_t first, int64_t end, Body body) {
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) {
    const int64_t index = first + j * kLanes<T>;
    if (j + 1 < Vectors || end - index >= kLanes<T>) {
      body(j, Cursor<T, false>{index});
    } else {
      body(j, Cursor<T, true>{index, end - index});
    }
  }
}

// Stores one vector of channels for each pixel, at these offsets in y. sum(i) gives that of pixel i. The
// steps are the formulas of mul_add, add and clamp, so the bits are those that the separate ops give.
template <int Pixels, class T, class At, class Sum>
TG_INLINE void finish_pixels(const Epilogue<T>& epilogue, At at, const int64_t* offsets, T* y, Sum sum) {
  Vec<T> values[Pixels];
  const auto for_pixels = [](auto body) TG_LAMBDA_INLINE {
#pragma GCC unroll 8
    for (int i = 0; i < Pixels; ++i) body(i);
  };
  for_pixels([&](int i) TG_LAMBDA_INLINE { values[i] = sum(i); });
  if (epilogue.scale) {
    const Vec<T> scale = at.load(epilogue.scale);
    const Vec<T> shift = at.load(epilogue.shift);
    for_pixels([&](int i) TG_LAMBDA_INLINE { values[i] = values[i] * scale + shift; });
  }
  if (epilogue.addend)
    for_pixels([&](int i) TG_LAMBDA_INLINE { values[i] += at.load(epilogue.addend + offsets[i]); });
  if (epilogue.clamps) {
    const auto low = splat<Vec<T>>(epilogue.low);
    const auto high = splat<Vec<T>>(epilogue.high);
    for_pixels([&](int i) TG_LAMBDA_INLINE { values[i] = at_most(at_least(values[i], low), high); });
  }
  for_pixels([&](int i) TG_LAMBDA_INLINE { at.store(y + offsets[i], values[i]); });
}

template <class T>
void install_pixels(LayerLoops<T>& loops);
template <class T>
void install_depthwise(PixelLoops<T>& loops);
template <class T>
void install_planes(PixelLoops<T>& loops);
void install_groups(PixelLoops<float>& loops);

}  // namespace tg::simd::TG_ISA
