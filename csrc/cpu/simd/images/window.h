// Walking over the windows of a plane.
#pragma once

#include "cpu/simd/layers.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

struct Window {
  const Windows& all;
  const Span &depth, &height, &width;

  TG_INLINE bool is_empty() const { return depth.count == 0 || height.count == 0 || width.count == 0; }
  TG_INLINE int64_t first() const { return depth.first + height.first + width.first; }
  TG_INLINE double divisor() const { return depth.divisor * height.divisor * width.divisor; }

  // Calls visit(position, tap) for each element, and end_row() after each row.
  template <class Visit, class EndRow>
  TG_INLINE void for_each(Visit visit, EndRow end_row) const {
    const WindowAxis* axes = all.axes;
    const int64_t first_tap = depth.first_tap + height.first_tap + width.first_tap;
    for (int64_t d = 0; d < depth.count; ++d) {
      for (int64_t h = 0; h < height.count; ++h) {
        const int64_t position = first() + d * axes[0].step + h * axes[1].step;
        const int64_t tap = first_tap + d * axes[0].tap_step + h * axes[1].tap_step;
        for (int64_t w = 0; w < width.count; ++w) visit(position + w * axes[2].step, tap + w);
        end_row();
      }
    }
  }
  template <class Visit>
  TG_INLINE void for_each(Visit visit) const {
    for_each(visit, [] {});
  }
};

// Calls body(output, window). It works on copies, which the body's stores cannot change.
template <class Body>
TG_INLINE void for_windows(const Windows& windows, Body body) {
  const Windows all = windows;
  int64_t output = 0;
  for (int64_t d = 0; d < all.axes[0].outputs; ++d) {
    const Span depth = all.axes[0].spans[d];
    for (int64_t h = 0; h < all.axes[1].outputs; ++h) {
      const Span height = all.axes[1].spans[h];
      for (int64_t w = 0; w < all.axes[2].outputs; ++w) {
        const Span width = all.axes[2].spans[w];
        body(output++, Window{all, depth, height, width});
      }
    }
  }
}

// The first of equal maxima wins, and the last NaN.
template <class T>
struct Maximum {
  Vec<T> value;
  Bits<Vec<T>> place;

  TG_INLINE void start(const Window& window) {
    value = splat<Vec<T>>(-kInfinity<T>);
    place = splat<Bits<Vec<T>>>(window.is_empty() ? -1 : window.first());
  }
  TG_INLINE void meet(Vec<T> x, int64_t position) {
    const auto wins = (x > value) | is_nan(x);
    value = maximum(value, x);  // which waits for less than `wins` does
    place = wins ? splat<Bits<Vec<T>>>(position) : place;
  }
};

}  // namespace tg::simd::TG_ISA
