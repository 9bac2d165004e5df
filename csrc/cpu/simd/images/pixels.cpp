// The passes of batch norm, group norm and max pooling, with the channels last.
#include "cpu/simd/images/tile.h"
#include "cpu/simd/images/window.h"
#include "cpu/simd/products/weight_formats.h"

namespace tg::simd::TG_ISA {
namespace {

// Elements are stored as T, or as bfloat16 in a uint16_t.
template <class Stored, class T, bool IsTail>
TG_INLINE Vec<T> read(Cursor<T, IsTail> at, const void* array, int64_t offset) {
  const Stored* row = static_cast<const Stored*>(array) + offset;
  if constexpr (std::is_same_v<Stored, T>) {
    return at.load(row);
  } else if constexpr (IsTail) {
    return widen_within<BFloat16>(row + at.index, 0, at.count);
  } else {
    return BFloat16::widen(row + at.index);
  }
}

template <class Stored, class T, bool IsTail>
TG_INLINE void write(Cursor<T, IsTail> at, void* array, int64_t offset, Vec<T> x) {
  Stored* row = static_cast<Stored*>(array) + offset;
  if constexpr (std::is_same_v<Stored, T>) {
    at.store(row, x);
  } else {
    const Words words = round_to_upper_half(x) >> 16;
#ifdef __AVX512F__
    const auto halves = _mm512_maskz_cvtepi32_epi16(0xffff, __builtin_bit_cast(__m512i, words));
#else
    const auto halves = __builtin_convertvector(words, Vec<uint16_t, kLanes<T>>);
#endif
    __builtin_memcpy(row + at.index, &halves, IsTail ? at.count * sizeof(Stored) : sizeof halves);
  }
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

template <class T, class Stored>
void measure(PixelBlock block, const void* x, T* sums) {
  sum_columns<T, 1>(block, sums, [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
    partial[0] += read<Stored>(at, x, row);
  });
  for_vectors<T>(block.channels, [&](auto at) TG_LAMBDA_INLINE {
    // Nearly equal elements get one of themselves, so that equal ones do not deviate at all.
    const Vec<T> mean = at.load(sums) / static_cast<T>(block.pixels);
    const Vec<T> first = read<Stored>(at, x, 0);
    at.store(sums, abs(first - mean) <= abs(mean) * static_cast<T>(sizeof(T) == 4 ? 0x1p-19 : 0x1p-48)
                       ? first
                       : mean);
  });
  sum_columns<T, 2>(block, sums + block.channels,
                    [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
                      const Vec<T> deviation = read<Stored>(at, x, row) - at.load(sums);
                      partial[0] += deviation;
                      partial[1] += deviation * deviation;
                    });
}

template <class T, class Stored>
void measure_seeds(PixelBlock block, const void* x, const void* dy, const T* centre, T* sums) {
  sum_columns<T, 2>(block, sums, [=](int64_t row, auto at, Vec<T>* partial) TG_LAMBDA_INLINE {
    const Vec<T> seed = read<Stored>(at, dy, row);
    partial[0] += seed;
    partial[1] += seed * (read<Stored>(at, x, row) - at.load(centre));
  });
}

template <class T, class Stored>
void combine(PixelBlock block, const void* x, const void* dy, const T* factors, void* out) {
  const int64_t width = block.channels;
  for (int64_t row = 0; row < block.pixels * width; row += width) {
    for_vectors<T>(width, [&](auto at) TG_LAMBDA_INLINE {
      const Vec<T> value = (read<Stored>(at, x, row) - at.load(factors)) * at.load(factors + width) +
                           at.load(factors + 2 * width);
      write<Stored>(at, out, row,
                    dy ? value + read<Stored>(at, dy, row) * at.load(factors + 3 * width) : value);
    });
  }
}

template <class T, class Stored>
void find_maxima(const Windows& windows, int64_t channels, const void* x, void* y, T* places) {
  for_windows(windows, [&](int64_t output, const Window& window) TG_LAMBDA_INLINE {
    for_strips<T>(channels, [&]<int Vectors, bool IsTail>(int64_t first) TG_LAMBDA_INLINE {
      Maximum<T> maxima[Vectors];
      for (Maximum<T>& maximum : maxima) maximum.start(window);
      window.for_each([&](int64_t position, int64_t) TG_LAMBDA_INLINE {
        across_strip<T, Vectors, IsTail>(first, channels, [&](int j, auto at) TG_LAMBDA_INLINE {
          maxima[j].meet(read<Stored>(at, x, position * channels), position);
        });
      });
      across_strip<T, Vectors, IsTail>(first, channels, [&](int j, auto at) TG_LAMBDA_INLINE {
        write<Stored>(at, y, output * channels, maxima[j].value);
        at.store(places + output * channels, from_bits<Vec<T>>(maxima[j].place));
      });
    });
  });
}

template <class T, class Stored>
constexpr PixelPasses<T> kPasses{measure<T, Stored>, measure_seeds<T, Stored>, combine<T, Stored>,
                                 find_maxima<T, Stored>};

}  // namespace

template <class T>
void install_pixels(LayerLoops<T>& loops) {
  static PixelLoops<T> pixels;
  install_depthwise(pixels);
  install_planes(pixels);
  pixels.finish = finish<T>;
  pixels.plain = kPasses<T, T>;
  if constexpr (std::is_same_v<T, float>) {
    pixels.bfloat16 = kPasses<T, uint16_t>;
    install_groups(pixels);
  }
  loops.pixels = &pixels;
}
template void install_pixels(LayerLoops<float>&);
template void install_pixels(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
