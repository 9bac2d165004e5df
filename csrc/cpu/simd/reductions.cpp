// Sums, extremes and products along rows and down columns, and the range check of indices.
#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T, Reduction Kind>
void reduce_rows(const T* x, int64_t rows, int64_t width, double* out) {
  for (int64_t r = 0; r < rows; ++r, x += width) {
    const auto term = [x](auto at) TG_LAMBDA_INLINE {
      const Vec<T> value = at.load(x);
      if constexpr (Kind == Reduction::SumOfSquares) return value * value;
      return Kind == Reduction::Min ? -value : value;
    };
    if constexpr (Kind == Reduction::Max || Kind == Reduction::Min) {
      out[r] = (Kind == Reduction::Min ? -1 : 1) * largest_over<T>(width, term);
    } else {
      out[r] = sum_over<T>(width, term);
    }
  }
}

template <Reduction Kind, class V>
TG_INLINE V combine(V a, V b) {
  if constexpr (Kind == Reduction::Max) return maximum(a, b);
  if constexpr (Kind == Reduction::Min) return minimum(a, b);
  return a + b;
}

// A band of rows is combined in T, and the bands in double.
template <class T, Reduction Kind>
void reduce_columns(const T* x, int64_t rows, int64_t width, int64_t stride, double* out) {
  constexpr int64_t kBand = 16;
  constexpr int64_t kStrip = 1024;
  const auto term = [](Vec<T> value) { return Kind == Reduction::SumOfSquares ? value * value : value; };
  for (int64_t row = 0; row < rows; row += kBand) {
    const int64_t band = smaller(kBand, rows - row);
    for (int64_t column = 0; column < width; column += kStrip) {
      const int64_t strip = smaller(kStrip, width - column);
      const T* corner = x + row * stride + column;
      T partial[kStrip];
      for_vectors<T>(strip, [&](auto at) TG_LAMBDA_INLINE {
        Vec<T> total = term(at.load(corner));
        for (int64_t r = 1; r < band; ++r) total = combine<Kind>(total, term(at.load(corner + r * stride)));
        store(partial + at.index, total);
      });
      for_vectors<double>(strip, [&](auto at) TG_LAMBDA_INLINE {
        Vec<T, kLanes<double>> narrow;
        __builtin_memcpy(&narrow, partial + at.index, sizeof narrow);
        const auto wide = __builtin_convertvector(narrow, Vec<double>);
        at.store(out + column, row == 0 ? wide : combine<Kind>(at.load(out + column), wide));
      });
    }
  }
}

// A band of rows cannot leave double's range. After each, the power of two moves to the exponent.
template <class T>
bool multiply_down(const T* x, int64_t rows, int64_t width, int64_t stride, double* values, double* exponents,
                   T* running) {
  using V = Vec<double>;
  using Words = Vec<uint64_t>;
  const int64_t band = running ? 1 : 8;
  const V one = splat<V>(1);
  bool is_extreme = false;
  for (int64_t row = 0; row < rows; row += band) {
    const int64_t end = smaller(row + band, rows);
    for_vectors<double>(width, [&](auto at) TG_LAMBDA_INLINE {
      V value = at.load(values);
      V largest = one;
      V least = one;
#pragma GCC unroll 4
      for (int64_t r = row; r < end; ++r) {
        const V factor = load_widened(x + r * stride + at.index, at.count);
        largest = at_least(largest, abs(factor));
        least = at_most(least, factor == 0 ? one : abs(factor));
        value *= factor;
      }
      is_extreme |= any(largest > 0x1p120 || least < 0x1p-120);
      const auto bits = __builtin_bit_cast(Words, value);
      const Words biased = __builtin_bit_cast(Words, abs(value) > 0 ? abs(value) : one) >> 52;
      const V exponent =
          at.load(exponents) +
          (__builtin_bit_cast(V, biased + __builtin_bit_cast(Words, rounder<V>())) - (rounder<V>() + 1023));
      value = __builtin_bit_cast(V, bits + __builtin_bit_cast(Words, one) - (biased << 52));
      at.store(values, value);
      at.store(exponents, exponent);
      if (running) {
        store_narrowed(running + row * stride + at.index,
                       scale_by_power_of_two(value, clamp(exponent, -1100, 1100)), at.count);
      }
    });
  }
  return !is_extreme;
}

template <Reduction Kind>
int64_t reduce_integers(const int64_t* values, int64_t count) {
  using V = Vec<std::conditional_t<Kind == Reduction::Sum, uint64_t, int64_t>>;
  using T = Element<V>;
  const T neutral = Kind == Reduction::Sum ? 0 : values[0];
  const auto both = [](V a, V b) TG_LAMBDA_INLINE { return combine<Kind>(a, b); };
  V total = splat<V>(neutral);
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    total = both(total, at.pad(at.load(reinterpret_cast<const T*>(values)), neutral));
  });
  return static_cast<int64_t>(fold(total, both));
}

// A value is inside when its distance from the lowest is neither negative nor too large.
bool are_within(const int64_t* values, int64_t count, int64_t lowest, int64_t span) {
  uint64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t distance = static_cast<uint64_t>(values[i]) - lowest;
    signs |= distance | (span - 1 - distance);
  }
  return signs >> 63 == 0;
}

template <class T, Reduction... Kinds>
void install(Loops<T>& loops) {
  loops.multiply_down = multiply_down<T>;
  ((loops.reduce_rows[static_cast<int>(Kinds)] = reduce_rows<T, Kinds>), ...);
  ((loops.reduce_columns[static_cast<int>(Kinds)] = reduce_columns<T, Kinds>), ...);
}

}  // namespace

void install_reductions(Table& table) {
  using enum Reduction;
  table.are_within = are_within;
  table.reduce_integers[static_cast<int>(Sum)] = reduce_integers<Sum>;
  table.reduce_integers[static_cast<int>(Max)] = reduce_integers<Max>;
  table.reduce_integers[static_cast<int>(Min)] = reduce_integers<Min>;
  install<float, Sum, SumOfSquares, Max, Min>(table.f32);
  install<double, Sum, SumOfSquares, Max, Min>(table.f64);
}

}  // namespace tg::simd::TG_ISA
