// Rounds runs of float32 values to 16 bits, two to a lane.
//
// A *line* is one run of a row of a, or of a column of b. Term i of every 2 kLanes shares its lane with term
// i + kLanes, so no shuffle is needed whichever way the lines lie. A *step* is one such pair of each line.
#pragma once

#include "cpu/simd/products.h"
#include "cpu/simd/products/weight_formats.h"
#include "cpu/simd/rounded/loops.h"

namespace tg::simd::TG_ISA::rounded {

using V = Vec<float>;
inline constexpr int kWidth = kLanes<float>;
inline constexpr int64_t kAmxRows = 2 * kWidth;  // of a strip for AMX, which stays in the first cache
using AmxSums = V[kAmxRows][kTileVectors];

TG_INLINE int64_t in_vectors(int64_t count) { return (count + kWidth - 1) / kWidth * kWidth; }
TG_INLINE int64_t steps_of(int64_t depth) {
  return depth / (2 * kWidth) * kWidth + smaller(depth % (2 * kWidth), kWidth);
}

// A format for AMX pads its lines with zeros to a multiple of `kAmxSteps`, and then arranges them: see amx.h.
template <class Format>
inline constexpr bool kIsForAmx = requires { Format::kAmxSteps; };

template <class Format>
TG_INLINE int64_t padded_steps(int64_t depth) {
  if constexpr (kIsForAmx<Format>)
    return (steps_of(depth) + Format::kAmxSteps - 1) / Format::kAmxSteps * Format::kAmxSteps;
  return steps_of(depth);
}

struct AsBFloat16 {
  static constexpr bool kIsScaled = false;

  TG_INLINE static V pair(V low, V high, V /*scale*/) {
    return round_to_pairs(shuffle<zipped_lane<0>>(low, high), shuffle<zipped_lane<1>>(low, high));
  }
};

struct AsIntegers {
  static constexpr bool kIsScaled = true;

  TG_INLINE static V pair(V low, V high, V scale) {
    constexpr float kRounder = 0x1.8p23F;  // a sum with it has the nearest integer in its last bits
    const auto nearest = [&](V x)
                             TG_LAMBDA_INLINE { return __builtin_bit_cast(Words, x * scale + kRounder); };
    return __builtin_bit_cast(V, (nearest(low) & 0xffff) | nearest(high) << 16);
  }
};

// The sizes of a line in each lane.
struct Extent {
  V squares, largest;

  TG_INLINE void add(V x) {
    squares += x * x;
    largest = at_least(largest, abs(x));
  }
  TG_INLINE Extent joined(Extent other) const {
    return {squares + other.squares, at_least(largest, other.largest)};
  }

  // The largest factor under which each value fits 16 bits and, once rounded, the line is shorter than
  // sqrt(2^31). By Cauchy and Schwarz, no sum of products of two such lines leaves 32 bits.
  //
  // `unit` gets its inverse. That is 0 for a line of zeros, and NaN for one that is not finite or whose
  // squares leave float32's range.
  TG_INLINE V scale(float* unit) const {
    constexpr float kLength = 46300;
    const V inverse = at_least(sqrt(squares) * (1 / kLength), largest * (1.0F / 32767));
    const auto fits = (squares < 0x1p120F) & (largest > 0x1p-55F);
    store(unit, fits ? inverse : ((largest == 0) & (squares == 0)) ? V{} : splat<V>(kNan<float>));
    return fits ? 1 / inverse : V{};
  }
};

template <int Distance, bool IsUpper>
constexpr int folded_lane(int lane) {
  return ((lane & Distance) != 0 ? kWidth + lane - Distance : lane) + (IsUpper ? Distance : 0);
}

// Lane i of the result joins all the lanes of parts[i].
template <int Distance = kWidth / 2>
TG_INLINE Extent fold_each(Extent* parts) {
  if constexpr (Distance == 0) {
    return parts[0];
  } else {
#pragma GCC unroll 8
    for (int i = 0; i < Distance; ++i) {
      const auto half = [&]<bool IsUpper>() TG_LAMBDA_INLINE {
        return Extent{shuffle<folded_lane<Distance, IsUpper>>(parts[i].squares, parts[i + Distance].squares),
                      shuffle<folded_lane<Distance, IsUpper>>(parts[i].largest, parts[i + Distance].largest)};
      };
      parts[i] = half.template operator()<false>().joined(half.template operator()<true>());
    }
    return fold_each<Distance / 2>(parts);
  }
}

// Calls body(step, read) for each kLanes steps of contiguous lines. read(line, 0 or 1) gives the pairs' first
// or second terms.
template <class Source, class Body>
TG_INLINE void for_pairs_along(int64_t depth, Body body) {
  int64_t i = 0;
  for (; i + 2 * kWidth <= depth; i += 2 * kWidth)
    body(i / 2, [&](const auto* line, int half)
                    TG_LAMBDA_INLINE { return Source::widen(line + i + half * kWidth); });
  if (i < depth) {
    body(i / 2, [&](const auto* line, int half)
                    TG_LAMBDA_INLINE { return widen_within<Source>(line, i + half * kWidth, depth); });
  }
}

// Packs contiguous lines, `stride` apart, into (lines, steps), or with `Transposes` into (steps, lines).
template <class Format, bool Transposes, class Source = Float32>
void pack_along(const typename Source::Stored* from, int64_t stride, int64_t lines, int64_t depth,
                float* units, float* to, int64_t to_stride) {
  for (int64_t first = 0; first < lines; first += kWidth) {
    const int64_t count = smaller(kWidth, lines - first);
    const typename Source::Stored* line[kWidth];  // the last one fills the vector up
    for (int i = 0; i < kWidth; ++i) line[i] = from + (first + smaller(i, count - 1)) * stride;
    float scales[kWidth] = {};
    if constexpr (Format::kIsScaled) {
      Extent extents[kWidth];
      for (int i = 0; i < kWidth; i += 2) {
        Extent parts[4] = {};
        for_pairs_along<Source>(depth, [&](int64_t, auto read) TG_LAMBDA_INLINE {
#pragma GCC unroll 4
          for (int j = 0; j < 4; ++j) parts[j].add(read(line[i + j / 2], j % 2));
        });
        extents[i] = parts[0].joined(parts[1]);
        extents[i + 1] = parts[2].joined(parts[3]);
      }
      store(scales, fold_each(extents).scale(units + first));
    }
    if constexpr (Transposes) {
      for_pairs_along<Source>(depth, [&](int64_t step, auto read) TG_LAMBDA_INLINE {
        V square[kWidth];
#pragma GCC unroll 16
        for (int i = 0; i < kWidth; ++i)
          square[i] = Format::pair(read(line[i], 0), read(line[i], 1), splat<V>(scales[i]));
        transpose_registers<float>(square);
#pragma GCC unroll 16
        for (int i = 0; i < kWidth; ++i) store(to + (step + i) * to_stride + first, square[i]);
      });
    } else {
      for (int64_t i = 0; i < count; ++i) {
        const V scale = splat<V>(scales[i]);
        const auto* source = line[i];
        float* target = to + (first + i) * to_stride;
        for_pairs_along<Source>(depth, [&](int64_t step, auto read) TG_LAMBDA_INLINE {
          store(target + step, Format::pair(read(source, 0), read(source, 1), scale));
        });
      }
    }
  }
}

// `Vectors` vectors of the lines of `pack_across`, from `at` on.
template <class Format, int Vectors, class At>
TG_INLINE void pack_vectors_across(At at, const float* from, int64_t stride, int64_t depth, float* units,
                                   float* to, int64_t to_stride) {
  V scales[Vectors] = {};
  if constexpr (Format::kIsScaled) {
    Extent extents[Vectors] = {};
    for (int64_t term = 0; term < depth; ++term) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) extents[j].add(at.load(from + term * stride + j * kWidth));
    }
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) scales[j] = extents[j].scale(units + at.index + j * kWidth);
  }
  to += at.index;
  for (int64_t start = 0; start < depth; start += 2 * kWidth) {
    for (int64_t term = start; term < smaller(start + kWidth, depth); ++term, to += to_stride) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        const float* low = from + term * stride + j * kWidth;
        const V high = term + kWidth < depth ? at.load(low + kWidth * stride) : V{};
        store(to + j * kWidth, Format::pair(at.load(low), high, scales[j]));
      }
    }
  }
}

// Packs lines that lie side by side, with their terms `stride` apart, into (steps, lines).
template <class Format, int Vectors = 4>
void pack_across(const float* from, int64_t stride, int64_t lines, int64_t depth, float* units, float* to,
                 int64_t to_stride, int64_t first = 0) {
  if constexpr (Vectors > 0) {
    for (; first + Vectors * kWidth <= lines; first += Vectors * kWidth) {
      pack_vectors_across<Format, Vectors>(Cursor<float, false>{first}, from, stride, depth, units, to,
                                           to_stride);
    }
    pack_across<Format, Vectors - 1>(from, stride, lines, depth, units, to, to_stride, first);
  } else if (first < lines) {
    pack_vectors_across<Format, 1>(Cursor<float, true>{first, lines - first}, from, stride, depth, units, to,
                                   to_stride);
  }
}

// A strip or a panel starts with the units of its lines, in whole vectors. These are the pairs of a strip
// after them, as (rows, steps). They keep the order that a has, except for AMX, and rows are an odd number of
// vectors apart.
template <class Format, class T>
TG_INLINE Matrix<T> pairs_of_strip(T* strip, Matrix<const float> a, int64_t rows, int64_t depth) {
  if (a.column_stride != 1 && !kIsForAmx<Format>) return {strip + in_vectors(rows), 1, in_vectors(rows)};
  return {strip + in_vectors(rows), in_vectors(padded_steps<Format>(depth)) | kWidth, 1};
}

template <class Format>
void pack_strip(Matrix<const float> a, int64_t rows, int64_t depth, float* strip) {
  const Matrix<float> to = pairs_of_strip<Format>(strip, a, rows, depth);
  if (a.column_stride == 1) {
    pack_along<Format, false>(a.data, a.row_stride, rows, depth, strip, to.data, to.row_stride);
  } else if constexpr (kIsForAmx<Format>) {
    alignas(64) float turned[kLongestRun / 2 * kAmxRows];
    pack_across<Format>(a.data, a.column_stride, rows, depth, strip, turned, kAmxRows);
    pack<float>({turned, 1, kAmxRows}, rows, steps_of(depth), to.data, to.row_stride);
  } else {
    pack_across<Format>(a.data, a.column_stride, rows, depth, strip, to.data, to.column_stride);
  }
  if constexpr (kIsForAmx<Format>) {
    const int64_t steps = padded_steps<Format>(depth);
    for (float* row = to.data; row != to.data + rows * to.row_stride; row += to.row_stride) {
      if (in_vectors(steps_of(depth)) < steps) store(row + steps - kWidth, V{});
      Format::arrange_row(row, steps);
    }
  }
}

// Completes a panel whose pairs are packed.
template <class Format>
void arrange_panel(int64_t depth, int64_t columns, float* panel) {
  if constexpr (kIsForAmx<Format>) {
    const int64_t width = in_vectors(columns);
    const int64_t steps = padded_steps<Format>(depth);
    float* const pairs = panel + width;
    for (int64_t at = steps_of(depth) * width; at < steps * width; at += kWidth) store(pairs + at, V{});
    for (int64_t j = 0; j < width; j += kWidth) Format::arrange_columns(pairs + j, steps, width);
  }
}

template <class Format>
void pack_panel(Matrix<const float> b, int64_t depth, int64_t columns, float* panel) {
  const int64_t width = in_vectors(columns);
  b.column_stride == 1
      ? pack_across<Format>(b.data, b.row_stride, columns, depth, panel, panel + width, width)
      : pack_along<Format, true>(b.data, b.column_stride, columns, depth, panel, panel + width, width);
  arrange_panel<Format>(depth, columns, panel);
}

}  // namespace tg::simd::TG_ISA::rounded
