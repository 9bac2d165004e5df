// Pooling and depthwise convolution. Each lane holds another plane, so any stride and size is as good.
#include "cpu/simd/every_other.h"
#include "cpu/simd/images/window.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T>
void window_maxima(const Windows& windows, const T* x, T* y, T* places) {
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    Maximum<T> maximum;
    maximum.start(window);
    window.for_each([&](int64_t position, int64_t)
                        TG_LAMBDA_INLINE { maximum.meet(load(x + position * kLanes<T>), position); });
    store(y + output * kLanes<T>, maximum.value);
    store(places + output * kLanes<T>, from_bits<Vec<T>>(maximum.place));
  });
}

// Here each lane holds another window. Those that reach into the padding are taken one by one.
template <class T>
void row_maxima(const RowWindows& windows, const T* row, int64_t first, int64_t end, T* y) {
  const RowWindows all = windows;
  const int64_t reach = (all.taps - 1) * all.dilation;
  const auto one_window = [&](int64_t i) {
    T largest = -kInfinity<T>;
    for (int64_t tap = 0, at = i * all.stride - all.padding; tap < all.taps; ++tap, at += all.dilation) {
      if (at >= 0 && at < all.length)
        largest = row[at] > largest || __builtin_isnan(row[at]) ? row[at] : largest;
    }
    y[i] = largest;
  };
  while (first < end && first * all.stride < all.padding) one_window(first++);
  while (first < end && (end - 1) * all.stride - all.padding + reach >= all.length) one_window(--end);
  if (end - first < kLanes<T>) {
    while (first < end) one_window(first++);
    return;
  }
  const auto by_vectors = [&](auto lanes_at) TG_LAMBDA_INLINE {
    for (int64_t next = first; next < end; next += kLanes<T>) {
      const int64_t i = smaller(next, end - kLanes<T>);  // the last moves back over its neighbour
      const T* from = row + (i * all.stride - all.padding);
      Vec<T> largest = lanes_at(from);
      for (int64_t tap = 1; tap < all.taps; ++tap)
        largest = maximum(largest, lanes_at(from + tap * all.dilation));
      store(y + i, largest);
    }
  };
  if (all.stride == 1) return by_vectors([](const T* from) TG_LAMBDA_INLINE { return load(from); });
  if (all.stride == 2)
    return by_vectors([](const T* from) TG_LAMBDA_INLINE { return load_every_other(from); });
  by_vectors([&](const T* from) TG_LAMBDA_INLINE {
    return [&]<int... I>(std::integer_sequence<int, I...>) TG_LAMBDA_INLINE {
      return Vec<T>{from[I * all.stride]...};
    }(std::make_integer_sequence<int, kLanes<T>>());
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
  loops.row_maxima = row_maxima<T>;
  loops.window_sums = window_sums<T>;
  loops.window_spread = window_spread<T>;
  loops.window_correlate = window_correlate<T>;
}
template void install_windows(LayerLoops<float>&);
template void install_windows(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
