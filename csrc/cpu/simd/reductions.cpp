// Sums, extremes and products along rows and down columns, and the range check of indices.
#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

template <Reduction Kind, class V>
TG_INLINE V term_of(V value) {
  if constexpr (Kind == Reduction::SumOfSquares) return value * value;
  if constexpr (Kind == Reduction::SumWithoutNan) return is_nan(value) ? V{} : value;
  return value;
}

template <class T, Reduction Kind>
void reduce_rows(const T* x, int64_t rows, int64_t width, double* out) {
  for (int64_t r = 0; r < rows; ++r, x += width) {
    const auto term = [x](auto at) TG_LAMBDA_INLINE {
      const Vec<T> value = at.load(x);
      return Kind == Reduction::Min ? -value : term_of<Kind>(value);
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
  for (int64_t row = 0; row < rows; row += kBand) {
    const int64_t band = smaller(kBand, rows - row);
    for (int64_t column = 0; column < width; column += kStrip) {
      const int64_t strip = smaller(kStrip, width - column);
      const T* corner = x + row * stride + column;
      T partial[kStrip];
      for_vectors<T>(strip, [&](auto at) TG_LAMBDA_INLINE {
        Vec<T> total = term_of<Kind>(at.load(corner));
        for (int64_t r = 1; r < band; ++r)
          total = combine<Kind>(total, term_of<Kind>(at.load(corner + r * stride)));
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

// A product in each lane, which is value 2^exponent. A band of tame factors cannot leave double's range, and
// after each the power of two moves to the exponent. Every finite float is tame.
template <class T>
struct Chains {
  using V = Vec<double>;
  using Words = Vec<uint64_t>;
  static constexpr int kBand = 6;

  V value = splat<V>(1), exponent{};
  Words alarms{};  // in bits 60 to 62

  TG_INLINE V checked(V factor) {
#ifdef __AVX2__
    asm("" : "+v"(factor));  // or GCC would load it again for each use, which is slow across cache lines
#endif
    if constexpr (sizeof(T) == 8)
      alarms |= factor == 0 ? Words{} : __builtin_bit_cast(Words, factor) - (uint64_t{1023 - 128} << 52);
    return factor;
  }
  // Moves x's power of two to the exponent, and gives the rest.
  TG_INLINE V fraction_of(V x) {
    const auto bits = __builtin_bit_cast(Words, x);
    const Words biased = bits << 1 >> 53;
    if constexpr (sizeof(T) == 4) alarms |= (biased + 1) << 49;
    exponent +=
        __builtin_bit_cast(V, biased + __builtin_bit_cast(Words, rounder<V>())) - (rounder<V>() + 1023);
    return x == 0 ? x : __builtin_bit_cast(V, (bits & ~(uint64_t{0x7ff} << 52)) | uint64_t{1023} << 52);
  }
  TG_INLINE void end_band() { value = fraction_of(value); }
  TG_INLINE bool is_tame() const { return !any((alarms << 1 >> 61) != 0); }
};

template <class T>
bool multiply_down(Matrix<const T> x, int64_t rows, int64_t width, double* values, double* exponents,
                   Matrix<T> running) {
  Chains<T> chains;
  for (int64_t row = 0; row < rows; row += chains.kBand) {
    const int64_t end = smaller(row + chains.kBand, rows);
    for_vectors<double>(width, [&](auto at) TG_LAMBDA_INLINE {
      chains.value = at.load(values);
      chains.exponent = at.load(exponents);
      const Vec<double> power = clamp(chains.exponent, -2000, 2000);
      for (int64_t r = row; r < end; ++r) {
        chains.value *= chains.checked(load_widened(x.data + r * x.row_stride + at.index, at.count));
        if (running.data) {
          store_narrowed(running.data + r * running.row_stride + at.index,
                         scale_by_power_of_two(chains.value, power), at.count);
        }
      }
      chains.end_band();
      at.store(values, chains.value);
      at.store(exponents, chains.exponent);
    });
  }
  return chains.is_tame();
}

template <class T>
bool multiply_along(const T* x, int64_t count, double* value, double* exponent) {
  using V = Vec<double>;
  constexpr int kStep = kLanes<double>;
  Chains<T> chains;
  int64_t i = 0;
  // Each band gives up its own power of two, so that the next need not wait. The fractions grow slowly.
  for (int64_t bands = 1; i + chains.kBand * kStep <= count; i += chains.kBand * kStep, ++bands) {
    V band = chains.checked(load_widened(x + i, kStep));
    for (int k = 1; k < chains.kBand; ++k) band *= chains.checked(load_widened(x + i + k * kStep, kStep));
    chains.value *= chains.fraction_of(band);
    if (bands % 64 == 0) chains.end_band();
  }
  V rest = splat<V>(1);
  for_vectors<double>(count - i, [&](auto at) TG_LAMBDA_INLINE {
    rest *= at.pad(chains.checked(load_widened(x + i + at.index, at.count)), 1);
  });
  chains.value *= rest;
  chains.end_band();
  *value = fold(chains.value, [](V a, V b) TG_LAMBDA_INLINE { return a * b; });
  *exponent = sum_lanes(chains.exponent);
  return chains.is_tame();
}

template <class T>
void divide_by_each(double numerator, const T* x, double scale, double* out, int64_t count) {
  for_vectors<double>(count, [&](auto at) TG_LAMBDA_INLINE {
    at.store(out, numerator / load_widened(x + at.index, at.count) * scale);
  });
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
  loops.multiply_along = multiply_along<T>;
  loops.divide_by_each = divide_by_each<T>;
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
  install<float, Sum, SumOfSquares, SumWithoutNan, Max, Min>(table.f32);
  install<double, Sum, SumOfSquares, SumWithoutNan, Max, Min>(table.f64);
}

}  // namespace tg::simd::TG_ISA
