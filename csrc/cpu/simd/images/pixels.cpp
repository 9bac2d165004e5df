// Depthwise convolution, and the passes of batch norm and group norm, with the channels last.
#include "cpu/simd/images/tile.h"

namespace tg::simd::TG_ISA {
namespace {

constexpr int kWidestStrip = kVectorRegisters == 32 ? 4 : 2;

// Hides where a pointer came from. The compiler would otherwise work out each vector's offset ahead of the
// loop, run out of registers for those, and spend more on addresses than on the sums.
template <class T>
TG_INLINE const T* opaque(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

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

template <class T>
void finish(PixelBlock block, int64_t stride, const Epilogue<T>& steps, T* y) {
  const Epilogue<T> epilogue = steps;
  if (!epilogue.scale && !epilogue.addend && !epilogue.clamps) return;
  for (int64_t offset = 0; offset < block.pixels * stride; offset += stride) {
    for_vectors<T>(block.channels, [&](auto at) TG_LAMBDA_INLINE {
      finish_pixels<1>(epilogue, at, &offset, y, [&](int) TG_LAMBDA_INLINE { return at.load(y + offset); });
    });
  }
}

// A strip goes down this many rows at a time. So the block is read nearly in order, which the processor
// foresees, and the sums are chains of short chains.
constexpr int64_t kStripRows = 8;

// sums (Count, channels) += what add(row, cursor, partial sums) adds for each row.
template <class T, int Count, class Add>
TG_INLINE void sum_columns(PixelBlock block, T* sums, Add add) {
  for (int64_t c = 0; c < Count * block.channels; ++c) sums[c] = 0;
  for (int64_t top = 0; top < block.pixels; top += kStripRows) {
    const int64_t end = smaller(top + kStripRows, block.pixels);
    for_strips<T>(block.channels, [&]<int Vectors, bool IsTail>(int64_t first) TG_LAMBDA_INLINE {
      Vec<T> partial[Vectors][Count] = {};
      for (int64_t row = top; row < end; ++row) {
        across_strip<T, Vectors, IsTail>(first, block.channels, [&](int j, auto at) TG_LAMBDA_INLINE {
          add(row * block.channels, at, partial[j]);
        });
      }
      across_strip<T, Vectors, IsTail>(first, block.channels, [&](int j, auto at) TG_LAMBDA_INLINE {
#pragma GCC unroll 2
        for (int s = 0; s < Count; ++s)
          at.store(sums + s * block.channels, at.load(sums + s * block.channels) + partial[j][s]);
      });
    });
  }
}

template <class T>
void measure(PixelBlock block, const T* x, T* sums) {
  sum_columns<T, 1>(block, sums, [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
    partial[0] += at.load(x + row);
  });
  for_vectors<T>(block.channels, [&](auto at) TG_LAMBDA_INLINE {
    // Nearly equal elements get one of themselves, so that equal ones do not deviate at all.
    const Vec<T> mean = at.load(sums) / static_cast<T>(block.pixels);
    const Vec<T> first = at.load(x);
    at.store(sums, abs(first - mean) <= abs(mean) * static_cast<T>(sizeof(T) == 4 ? 0x1p-19 : 0x1p-48)
                       ? first
                       : mean);
  });
  sum_columns<T, 2>(block, sums + block.channels,
                    [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
                      const Vec<T> deviation = at.load(x + row) - at.load(sums);
                      partial[0] += deviation;
                      partial[1] += deviation * deviation;
                    });
}

template <class T>
void measure_seeds(PixelBlock block, const T* x, const T* dy, const T* centre, T* sums) {
  sum_columns<T, 2>(block, sums, [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
    const Vec<T> seed = at.load(dy + row);
    partial[0] += seed;
    partial[1] += seed * (at.load(x + row) - at.load(centre));
  });
}

template <class T>
void combine(PixelBlock block, const T* x, const T* dy, const T* factors, T* out) {
  const int64_t width = block.channels;
  for (int64_t row = 0; row < block.pixels * width; row += width) {
    for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE {
      const Vec<T> value =
          (at.load(x + row) - at.load(factors)) * at.load(factors + width) + at.load(factors + 2 * width);
      at.store(out + row, dy ? value + at.load(dy + row) * at.load(factors + 3 * width) : value);
    });
  }
}

}  // namespace

template <class T>
void install_pixels(LayerLoops<T>& loops) {
  static constexpr PixelLoops<T> kLoops{sum_taps<T>, correlate_taps<T>, finish<T>,
                                        measure<T>,  measure_seeds<T>,  combine<T>};
  loops.pixels = &kLoops;
}
template void install_pixels(LayerLoops<float>&);
template void install_pixels(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
