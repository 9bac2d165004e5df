// Pooling and depthwise convolution. Each lane holds another plane, so any stride and size is as good.
#include "cpu/simd/layers.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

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
void window_maxima(const Windows& windows, const T* x, T* y, T* places) {
  using V = Vec<T>;
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    V largest = splat<V>(-kInfinity<T>);
    auto place = splat<Bits<V>>(window.is_empty() ? -1 : window.first());
    window.for_each([&](int64_t position, int64_t) TG_LAMBDA_INLINE {
      const V value = load(x + position * kLanes<T>);
      const auto wins = (value > largest) | is_nan(value);
      largest = wins ? value : largest;
      place = wins ? splat<Bits<V>>(position) : place;
    });
    store(y + output * kLanes<T>, largest);
    store(places + output * kLanes<T>, from_bits<V>(place));
  });
}

template <class T>
void window_sums(const Windows& windows, const T* x, const T* weights, T* y) {
  // An average scales each term, so that it overflows only if its result does. A power of two rounds nothing.
  const auto share = splat<Vec<T>>(windows.share);
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    Vec<T> total{};
    Vec<T> row{};
    window.for_each(
        [&](int64_t position, int64_t tap) TG_LAMBDA_INLINE {
          row += load(x + position * kLanes<T>) * (weights ? load(weights + tap * kLanes<T>) : share);
        },
        [&]() TG_LAMBDA_INLINE {
          total += row;
          row = Vec<T>{};
        });
    store(y + output * kLanes<T>, weights ? total : total / (static_cast<T>(window.divisor()) * share));
  });
}

template <class T>
void window_spread(const Windows& windows, T* x, const T* weights, const T* y) {
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    Vec<T> value = load(y + output * kLanes<T>);
    if (!weights) value /= static_cast<T>(window.divisor());
    window.for_each([&](int64_t position, int64_t tap) TG_LAMBDA_INLINE {
      T* target = x + position * kLanes<T>;
      store(target, load(target) + (weights ? value * load(weights + tap * kLanes<T>) : value));
    });
  });
}

template <class T>
void window_correlate(const Windows& windows, const T* x, T* weights, const T* y) {
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    const Vec<T> value = load(y + output * kLanes<T>);
    window.for_each([&](int64_t position, int64_t tap) TG_LAMBDA_INLINE {
      T* target = weights + tap * kLanes<T>;
      store(target, load(target) + value * load(x + position * kLanes<T>));
    });
  });
}

}  // namespace

template <class T>
void install_windows(LayerLoops<T>& loops) {
  loops.window_maxima = window_maxima<T>;
  loops.window_sums = window_sums<T>;
  loops.window_spread = window_spread<T>;
  loops.window_correlate = window_correlate<T>;
}
template void install_windows(LayerLoops<float>&);
template void install_windows(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
