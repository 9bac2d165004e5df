// Depthwise convolution with the channels last.
#include "cpu/simd/images/tile.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T, int Pixels>
TG_INLINE void sum_taps_at(const WindowRun& run, int64_t pixel, const T* x, const T* w, const T* bias,
                           const Epilogue<T>& epilogue, T* y) {
  int64_t offsets[Pixels];
#pragma GCC unroll 4
  for (int i = 0; i < Pixels; ++i) offsets[i] = (pixel + i) * run.y_step;
  for_strips<T>(run.channels, [&]<int Vectors, bool IsTail>(int64_t first) TG_LAMBDA_INLINE {
    const T* corner = x + pixel * run.x_step + first;
    Vec<T> sums[Vectors][Pixels] = {};
    for (int64_t tap = 0; tap < run.taps; ++tap) {
      const T* weights = opaque(w + first + run.weights[tap]);
      const T* sources[Pixels] = {opaque(corner + run.sources[tap])};
#pragma GCC unroll 4
      for (int i = 1; i < Pixels; ++i) sources[i] = opaque(sources[i - 1] + run.x_step);
      across_strip<T, Vectors, IsTail>(0, run.channels - first, [&](int j, auto at) TG_LAMBDA_INLINE {
        const Vec<T> weight = at.load(weights);
#pragma GCC unroll 4
        for (int i = 0; i < Pixels; ++i) sums[j][i] += at.load(sources[i]) * weight;
      });
    }
    across_strip<T, Vectors, IsTail>(first, run.channels, [&](int j, auto at) TG_LAMBDA_INLINE {
      const Vec<T> shift = bias ? at.load(bias) : Vec<T>{};
      finish_pixels<Pixels>(epilogue, at, offsets, y,
                            [&](int i) TG_LAMBDA_INLINE { return sums[j][i] + shift; });
    });
  });
}

template <class T>
void sum_taps(const WindowRun& windows, const T* x, const T* w, const T* bias, const Epilogue<T>& steps,
              T* y) {
  // Copies, which the stores cannot change.
  const WindowRun run = windows;
  const Epilogue<T> epilogue = steps;
  int64_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4) sum_taps_at<T, 4>(run, pixel, x, w, bias, epilogue, y);
  if (run.pixels - pixel == 3) return sum_taps_at<T, 3>(run, pixel, x, w, bias, epilogue, y);
  if (run.pixels - pixel == 2) return sum_taps_at<T, 2>(run, pixel, x, w, bias, epilogue, y);
  if (pixel < run.pixels) sum_taps_at<T, 1>(run, pixel, x, w, bias, epilogue, y);
}

template <class T, int Taps>
TG_INLINE void correlate_taps_at(const WindowRun& run, int64_t tap, const T* x, const T* y, T* w) {
  for_strips<T>(run.channels, [&]<int Vectors, bool IsTail>(int64_t first) TG_LAMBDA_INLINE {
    Vec<T> sums[Vectors][Taps] = {};
    for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
      const T* seeds = opaque(y + pixel * run.y_step + first);
      const T* sources[Taps];
#pragma GCC unroll 3
      for (int t = 0; t < Taps; ++t)
        sources[t] = opaque(x + pixel * run.x_step + first + run.sources[tap + t]);
      across_strip<T, Vectors, IsTail>(0, run.channels - first, [&](int j, auto at) TG_LAMBDA_INLINE {
        const Vec<T> seed = at.load(seeds);
#pragma GCC unroll 3
        for (int t = 0; t < Taps; ++t) sums[j][t] += at.load(sources[t]) * seed;
      });
    }
    across_strip<T, Vectors, IsTail>(first, run.channels, [&](int j, auto at) TG_LAMBDA_INLINE {
#pragma GCC unroll 3
      for (int t = 0; t < Taps; ++t) {
        T* target = w + run.weights[tap + t];
        at.store(target, at.load(target) + sums[j][t]);
      }
    });
  });
}

template <class T>
void correlate_taps(const WindowRun& windows, const T* x, const T* y, T* w) {
  const WindowRun run = windows;
  int64_t tap = 0;
  for (; tap + 3 <= run.taps; tap += 3) correlate_taps_at<T, 3>(run, tap, x, y, w);
  for (; tap < run.taps; ++tap) correlate_taps_at<T, 1>(run, tap, x, y, w);
}

// A tile is one vector of channels of so many pixels. Each source is loaded once for all the taps of a line
// that meet it, where `sum_taps` loads it for each.
constexpr int kSlidingPixels = kVectorRegisters == 32 ? 14 : 8;

template <int Taps, int Stride, bool IsAdjoint>
void slide_taps(const WindowRun& windows, RowPlace place, const float* x, const float* w, const float* bias,
                const Epilogue<float>& steps, float* y) {
  constexpr int kBefore = IsAdjoint ? (Taps - 1) / Stride : 0;  // the sources whose first tap misses the tile
  constexpr int kSources =
      IsAdjoint ? kBefore + kSlidingPixels / Stride : (kSlidingPixels - 1) * Stride + Taps;
  const WindowRun run = windows;
  const Epilogue<float> epilogue = steps;
  // An adjoint's tile starts at a pixel that a first tap reaches, which may be the one before the run.
  for (int64_t pixel = IsAdjoint ? -((place.first + place.padding) % Stride) : 0; pixel < run.pixels;
       pixel += kSlidingPixels) {
    const int64_t origin = IsAdjoint ? (place.first + pixel + place.padding) / Stride - kBefore
                                     : (place.first + pixel) * Stride - place.padding;
    const int64_t lowest = origin < 0 ? -origin : 0, end = place.sources - origin;
    for_vectors<float>(place.channels, [&](auto at) TG_LAMBDA_INLINE {
      Vec<float> sums[kSlidingPixels] = {};
      for (int64_t line = 0; line < run.taps && lowest < end; ++line) {
        Vec<float> weights[Taps];
#pragma GCC unroll 7
        for (int t = 0; t < Taps; ++t) weights[t] = at.load(w + run.weights[line] + t * run.channels);
        const float* source = x + run.sources[line] + (origin + lowest) * run.channels;
#pragma GCC unroll 40
        for (int j = 0; j < kSources; ++j) {
          if (j >= end) break;
          if (j < Taps && j < lowest) continue;
          const Vec<float> value = at.load(source);
          source = opaque(source + run.channels);
#pragma GCC unroll 7
          for (int t = 0; t < Taps; ++t) {
            const int i = IsAdjoint ? (j - kBefore) * Stride + t : (j - t) / Stride;
            if (i >= 0 && i < kSlidingPixels && (IsAdjoint || i * Stride + t == j))
              sums[i] += value * weights[t];
          }
        }
      }
      const Vec<float> shift = bias ? at.load(bias) : Vec<float>{};
      const auto store_all = [&](const Epilogue<float>& last_steps) TG_LAMBDA_INLINE {
        int64_t offset = pixel * run.channels;
#pragma GCC unroll 14
        for (int i = 0; i < kSlidingPixels; ++i, offset += run.channels) {
          if (i >= run.pixels - pixel) break;
          if (i == 0 && pixel < 0) continue;
          asm("" : "+r"(offset));  // as `opaque` does
          finish_pixels<1>(last_steps, at, &offset, y, [&](int) TG_LAMBDA_INLINE { return sums[i] + shift; });
        }
      };
      !IsAdjoint && (epilogue.scale || epilogue.addend || epilogue.clamps) ? store_all(epilogue)
                                                                           : store_all({});
    });
  }
}

// The filter of one vector of channels stays in the registers while the windows go along the row. A step
// takes `Stride` new columns of sources, adds them to the few sums that are open, and finishes the oldest.
template <int Taps, int Stride, int Lines>
void roll_taps(const WindowRun& run, RowPlace place, const float* x, const float* w, const float* bias,
               const Epilogue<float>& steps, float* y) {
  if constexpr (Lines > 1) {
    if (run.taps < Lines) return roll_taps<Taps, Stride, Lines - 1>(run, place, x, w, bias, steps, y);
  }
  constexpr int kOpen = (Taps + Stride - 1) / Stride;
  const Epilogue<float> epilogue = steps;
  const int64_t pitch = run.channels, end = run.pixels * pitch, row = place.sources * pitch;
  const int64_t start = (place.first * Stride - place.padding) * pitch;
  for_vectors<float>(place.channels, [&](auto at) TG_LAMBDA_INLINE {
    Vec<float> weights[Lines][Taps];
    const float* lines[Lines];
#pragma GCC unroll 5
    for (int line = 0; line < Lines; ++line) {
      lines[line] = opaque(x + run.sources[line] + at.index);
#pragma GCC unroll 5
      for (int t = 0; t < Taps; ++t) weights[line][t] = at.load(w + run.weights[line] + t * pitch);
    }
    auto in_line = at;
    in_line.index = 0;
    Vec<float> sums[kOpen] = {};
    for (int64_t offset = (1 - kOpen) * pitch, column = start; offset < end; offset += pitch) {
#pragma GCC unroll 4
      for (int i = kOpen - 1; i > 0; --i) sums[i] = sums[i - 1];
      sums[0] = bias ? at.load(bias) : Vec<float>{};
#pragma GCC unroll 2
      for (int first = 0; first < Stride; ++first, column += pitch) {
        if (static_cast<uint64_t>(column) >= static_cast<uint64_t>(row)) continue;
#pragma GCC unroll 5
        for (int line = 0; line < Lines; ++line) {
          const Vec<float> value = in_line.load(lines[line] + column);
#pragma GCC unroll 5
          for (int t = first; t < Taps; t += Stride) sums[t / Stride] += value * weights[line][t];
        }
      }
      if (offset >= 0)
        finish_pixels<1>(epilogue, at, &offset, y, [&](int) TG_LAMBDA_INLINE { return sums[kOpen - 1]; });
    }
  });
}

template <int Taps, int Stride>
void roll_or_slide(const WindowRun& run, RowPlace place, const float* x, const float* w, const float* bias,
                   const Epilogue<float>& epilogue, float* y) {
  if constexpr (Taps * Taps + Taps < kVectorRegisters) {
    if (run.taps > 0 && run.taps <= Taps)
      return roll_taps<Taps, Stride, Taps>(run, place, x, w, bias, epilogue, y);
  }
  slide_taps<Taps, Stride, false>(run, place, x, w, bias, epilogue, y);
}

template <int Taps = 7>
SlideTaps sliding_loop(int64_t taps, int64_t stride, bool is_adjoint) {
  if constexpr (Taps < 3) {
    return nullptr;
  } else {
    if (taps != Taps) return sliding_loop<Taps - 2>(taps, stride, is_adjoint);
    if (stride == 1) return is_adjoint ? slide_taps<Taps, 1, true> : roll_or_slide<Taps, 1>;
    if (stride == 2) return is_adjoint ? slide_taps<Taps, 2, true> : roll_or_slide<Taps, 2>;
    return nullptr;
  }
}

}  // namespace

template <class T>
void install_depthwise(PixelLoops<T>& loops) {
  loops.sum_taps = sum_taps<T>;
  loops.correlate_taps = correlate_taps<T>;
  if constexpr (std::is_same_v<T, float>) loops.sliding_loop = sliding_loop<>;
}
template void install_depthwise(PixelLoops<float>&);
template void install_depthwise(PixelLoops<double>&);

}  // namespace tg::simd::TG_ISA
