// exp, log, tanh, erf, sin and cos on vectors of float or double. docs/numerics.md states their errors.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

inline constexpr double kLog2E = 1.4426950408889634;
inline constexpr double kLogTwo = 0.6931471805599453;
inline constexpr double kLog10E = 0.4342944819032518;
inline constexpr double kSqrtHalf = 0.7071067811865476;
inline constexpr double kTwoOverPi = 0.6366197723675814;
inline constexpr double kTwoOverSqrtPi = 1.1283791670955126;

template <class V>
inline constexpr int kFractionBits = kIsFloat<V> ? 23 : 52;
template <class V>
inline constexpr int kExponentBias = kIsFloat<V> ? 127 : 1023;

// The first `count` elements of an array of either type as doubles, and back.
template <class T>
TG_INLINE Vec<double> load_widened(const T* from, int64_t count) {
  Vec<T, kLanes<double>> part;
  if (count == kLanes<double>) {
    __builtin_memcpy(&part, from, sizeof part);
  } else {
    const Vec<T> loaded = load_first(from, count);
    __builtin_memcpy(&part, &loaded, sizeof part);
  }
  // GCC would convert each half by itself.
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) return _mm512_maskz_cvtps_pd(0xff, part);
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4) return _mm256_cvtps_pd(part);
#endif
  return __builtin_convertvector(part, Vec<double>);
}
template <class T>
TG_INLINE void store_narrowed(T* to, Vec<double> x, int64_t count) {
  using Narrow = Vec<T, kLanes<double>>;
  const auto part = __builtin_convertvector(x, Narrow);
  if (count == kLanes<double>) return void(__builtin_memcpy(to, &part, sizeof part));
  Vec<T> stored{};
  __builtin_memcpy(&stored, &part, sizeof part);
  store_first(to, stored, count);
}

// The first constant for float, the second for double.
template <class V>
TG_INLINE V by_type(double for_float, double for_double) {
  return splat<V>(kIsFloat<V> ? for_float : for_double);
}

// Coefficient(K) + Coefficient(K + Step) x + ..., by Horner's rule. The small terms of a long series form two
// chains, of the even and of the odd powers, which run side by side.
template <auto Coefficient, int Terms, int K = 0, int Step = 1, class V>
TG_INLINE V series(V x) {
  constexpr double kTerm = Coefficient(K);
  if constexpr (K + Step >= Terms) {
    return splat<V>(kTerm);
  } else if constexpr (K == 2 && Step == 1 && Terms >= 8) {
    return series<Coefficient, Terms, 3, 2>(x * x) * x + series<Coefficient, Terms, 2, 2>(x * x);
  } else {
    return series<Coefficient, Terms, K + Step, Step>(x) * x + splat<V>(kTerm);
  }
}

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
// a b + c, rounded once.
template <class V>
TG_INLINE V fused(V a, V b, V c) {
  V result{};
  for (int i = 0; i < kLanes<Element<V>>; ++i) {
    if constexpr (kIsFloat<V>) {
      result[i] = __builtin_fmaf(a[i], b[i], c[i]);
    } else {
      result[i] = __builtin_fma(a[i], b[i], c[i]);
    }
  }
  return result;
}
#endif

constexpr double factorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i) product *= i;
  return product;
}
constexpr double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

// Taylor coefficients, after the leading terms that each function adds itself.
constexpr double exp_term(int k) { return 1 / factorial(k + 2); }
constexpr double log_term(int k) { return 2.0 / (2 * k + 3); }
constexpr double sin_term(int k) { return -alternating(k) / factorial(2 * k + 3); }
constexpr double cos_term(int k) { return -alternating(k) / factorial(2 * k + 2); }
constexpr double erf_term(int k) { return kTwoOverSqrtPi * alternating(k) / (factorial(k) * (2 * k + 1)); }

// Chebyshev fits of (1 + 2x) exp(x^2) erfc(x) in q = (x - K) / (x + K), from mpmath.chebyfit.
constexpr double erfc_float_term(int k) {  // K = 2, x up to 10.2
  constexpr double kTerms[] = {1.27697839,     -0.0927639157,   -0.166031324,  0.164053594,
                               -0.0542054161,  -0.00804737348,  0.00863850709, 0.00128016806,
                               -0.00125095371, -0.000370280981, 2.29956845e-05};
  return kTerms[k];
}
constexpr double erfc_double_term(int k) {  // K = 4, x up to 27.4
  constexpr double kTerms[] = {
      1.2329951186255526,     -0.13962111684056286,    0.015379652102621042,    0.06809705425473414,
      -0.1010390660363707,    0.09373283499688893,     -0.06633036581108195,    0.03716751556127147,
      -0.01619773406461013,   0.005031969763652847,    -0.0007577733027442623,  -0.00019925553039734192,
      0.000150622079740619,   -2.4403163176592525e-05, -1.1224365307564075e-05, 5.718043609773559e-06,
      3.0071444837511043e-07, -8.356147219289347e-07,  6.318100986366053e-08,   1.1588542956541467e-07,
      -7.783296115022292e-09, -1.3911553945327151e-08, -1.89478761006264e-09};
  return kTerms[k];
}

// Adding this leaves the nearest integer in the low bits, for magnitudes below a quarter of it.
template <class V>
TG_INLINE V rounder() {
  return by_type<V>(0x1.8p23, 0x1.8p52);
}

// To the nearest integer, ties to even.
template <class V>
TG_INLINE V round(V x) {
  const V limit = by_type<V>(0x1p23, 0x1p52);
  return abs(x) < limit ? copysign((abs(x) + limit) - limit, x) : x;
}
template <class V>
TG_INLINE V floor(V x) {
  const V nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

// 2^(n + shift), for an integer exponent in the normal range.
template <class V>
TG_INLINE V power_of_two(V n, Element<V> shift = 0) {
  using Unsigned = Vec<std::make_unsigned_t<Element<Bits<V>>>>;
  const auto biased = __builtin_bit_cast(Unsigned, n + (rounder<V>() + (kExponentBias<V> + shift)));
  return __builtin_bit_cast(V, biased << kFractionBits<V>);
}

// x 2^n, for an integer n up to twice the normal range.
template <class V>
TG_INLINE V scale_by_power_of_two(V x, V n) {
#ifdef __AVX512F__
  if constexpr (kIsFloat<V>) {
    return _mm512_maskz_scalef_ps(0xffff, x, n);
  } else {
    return _mm512_maskz_scalef_pd(0xff, x, n);
  }
#else
  const V half = (n * splat<V>(0.5) + rounder<V>()) - rounder<V>();
  return x * power_of_two(half) * power_of_two(n - half);
#endif
}

// ln 2 in two parts; an exponent times the first is exact.
template <class V>
TG_INLINE V ln2_high() {
  return by_type<V>(0x1.62ep-1, 0x1.62e42ffp-1);
}
template <class V>
TG_INLINE V ln2_low() {
  return by_type<V>(0x1.0bfbe8e7bcd5ep-15, -0x1.718432a1b0e26p-35);
}

// exp(x + correction) = 2^n (1 + fraction), for a correction much smaller than 1.
template <class V, int Terms = kIsFloat<V> ? 6 : 12>
struct SplitExp {
  V n, fraction;

  TG_INLINE explicit SplitExp(V x, V correction = -V{})
      : n((x * splat<V>(kLog2E) + rounder<V>()) - rounder<V>()) {
    const V r = (x - n * ln2_high<V>()) - n * ln2_low<V>() + correction;
    fraction = series<exp_term, Terms>(r) * (r * r) + r;
  }
};

template <class V>
TG_INLINE V exp(V x, V correction = -V{}) {
  const SplitExp<V> split(kIsFloat<V> ? clamp(x, -110, 89) : clamp(x, -760, 710), correction);
  return scale_by_power_of_two(split.fraction + 1, split.n);
}

template <class V, int Terms = kIsFloat<V> ? 6 : 12>
TG_INLINE V exp2(V x) {
  x = kIsFloat<V> ? clamp(x, -160, 129) : clamp(x, -1100, 1025);
  const V n = (x + rounder<V>()) - rounder<V>();
  const V r = (x - n) * splat<V>(kLogTwo);
  return scale_by_power_of_two(series<exp_term, Terms>(r) * (r * r) + r + 1, n);
}

// exp for x <= 0, with results too small to be normal numbers flushed to zero.
template <class V>
TG_INLINE V exp_flushed(V x) {
  const V lowest = by_type<V>(-86, -707);
  const SplitExp<V> split(at_least(x, lowest));
  const V scale = power_of_two(split.n);
  return x < lowest ? V{} : split.fraction * scale + scale;
}

// exp for x <= 0.
template <class V>
TG_INLINE V exp_of_negative(V x) {
  const SplitExp<V> split(at_least(x, by_type<V>(-110, -750)));
#ifdef __AVX512F__
  return scale_by_power_of_two(split.fraction + 1, split.n);
#else
  const V scale = power_of_two(split.n, 64);  // 2^64 too large, so that it is a normal number
  return (split.fraction * scale + scale) * splat<V>(0x1p-64);
#endif
}

// exp(x) - 1, for x whose power of two is a normal number.
template <class V>
TG_INLINE V expm1_in_range(V x) {
  const SplitExp<V> split(x);
  const V scale = power_of_two(split.n);
  return split.fraction * scale + (scale - 1);
}

template <class V>
TG_INLINE V expm1(V x) {
  const V result = copysign(expm1_in_range(clamp(x, -40, 40)), x);
  return any(x > 40) ? (x > 40 ? exp(x) : result) : result;
}

// log(x) = exponent ln 2 + rest, for a finite x > 0 that is (1 + fraction) 2^exponent.
template <class V, int Terms = kIsFloat<V> ? 4 : 10>
struct SplitLog {
  V exponent, fraction, rest;

  TG_INLINE explicit SplitLog(V x) {
    using Unsigned = Vec<std::make_unsigned_t<Element<Bits<V>>>>;
    const auto is_subnormal = x < by_type<V>(0x1p-126, 0x1p-1022);
    const auto bits = __builtin_bit_cast(Unsigned, is_subnormal ? x * splat<V>(0x1p54) : x);
    // The significand is taken in [sqrt(1/2), sqrt(2)).
    const auto one = __builtin_bit_cast(Unsigned, splat<V>(1));
    const Unsigned biased =
        (bits + one - __builtin_bit_cast(Unsigned, splat<V>(kSqrtHalf))) >> kFractionBits<V>;
    exponent = __builtin_bit_cast(V, biased + __builtin_bit_cast(Unsigned, rounder<V>())) -
               (rounder<V>() + kExponentBias<V>);
    exponent = is_subnormal ? exponent - 54 : exponent;
    // log(1 + f) = 2 atanh(s), with s = f / (2 + f)
    const V f = fraction = __builtin_bit_cast(V, bits + one - (biased << kFractionBits<V>)) - 1;
    const V s = f / (f + 2);
    const V half_square = f * f * splat<V>(0.5);
    rest = f - (half_square - s * (series<log_term, Terms>(s * s) * (s * s) + half_square));
  }
};

// `result`, except where x is 0, negative, infinite or NaN.
template <class V>
TG_INLINE V with_log_special_values(V x, V result) {
  using T = Element<V>;
  result = x < kInfinity<T> ? result : x;
  result = x < 0 ? splat<V>(kNan<T>) : result;
  return x == 0 ? splat<V>(-kInfinity<T>) : result;
}

template <class V>
TG_INLINE V log(V x) {
  const SplitLog<V> split(x);
  return with_log_special_values(
      x, split.exponent * ln2_high<V>() + (split.exponent * ln2_low<V>() + split.rest));
}

template <class V>
TG_INLINE V log2(V x) {
  const SplitLog<V> split(x);
  return with_log_special_values(x, split.rest * splat<V>(kLog2E) + split.exponent);
}

template <class V>
TG_INLINE V log1p(V x) {
  const V sum = x + 1;
  const V lost = (x - (sum - 1)) / sum;  // what rounding the sum cost, to first order
  return x == 0 ? x : log(sum) + (is_nan(lost) ? V{} : lost);
}

template <class V>
TG_INLINE V tanh(V x) {
  const V t = expm1_in_range(at_most(abs(x) * 2, splat<V>(40)));
  return copysign(t / (t + 2), x);
}

// Both sigmoid(x) and sigmoid(-x) = 1 - sigmoid(x), with no overflow or cancellation.
template <class V>
struct Logistic {
  V value, complement;

  TG_INLINE explicit Logistic(V x) {
    const V e = exp_of_negative(-abs(x));
    const V large = 1 / (e + 1);
    const V small = e * large;
    value = x < 0 ? small : large;
    complement = x < 0 ? large : small;
  }
};

// log(1 + e) for an e from 0 to 1. It is 2 atanh(s), for an s of at most 1/3.
template <class V, int Terms = kIsFloat<V> ? 7 : 16>
TG_INLINE V log1p_of_fraction(V e) {
  const V s = e / (e + 2);
  return e - s * (e - series<log_term, Terms>(s * s) * (s * s));
}

// log(1 + exp(-|x|)), which is all that softplus adds to relu.
template <class V>
TG_INLINE V softplus_excess(V x) {
  return log1p_of_fraction(exp(-abs(x)));
}

// exp(x^2) erfc(x), for x >= 0 within the range of the fit.
template <class V>
TG_INLINE V scaled_erfc(V x) {
  const V k = by_type<V>(2, 4);
  const V q = (x - k) / (x + k);
  if constexpr (kIsFloat<V>) {
    return series<erfc_float_term, 11>(q) / (x * 2 + 1);
  } else {
    return series<erfc_double_term, 23>(q) / (x * 2 + 1);
  }
}

// exp(-factor x^2) for a power of two `factor`, without the rounding error of the square. The size of x is
// at most 15 for float, and 39 for double.
template <class V>
TG_INLINE V gaussian(V x, double factor) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  const V scaled = x * splat<V>(-factor);
  const V n = (x * splat<V>(-factor * kLog2E) * x + rounder<V>()) - rounder<V>();
  const V r = fused(scaled, x, n * -ln2_high<V>()) - n * ln2_low<V>();
  return scale_by_power_of_two(series<exp_term, kIsFloat<V> ? 6 : 12>(r) * (r * r) + r + 1, n);
#else
  constexpr int kDropped = kFractionBits<V> / 2 + 1;
  const V high = from_bits<V>(to_bits(x) & splat<Bits<V>>(-(int64_t{1} << kDropped)));
  return exp(high * high * splat<V>(-factor), (high - x) * (high + x) * splat<V>(factor));
#endif
}

template <class V>
TG_INLINE V erfc(V x) {
  const V a = at_most(abs(x), by_type<V>(10.2, 27.4));
  const V tail = scaled_erfc(a) * gaussian(a, 1);
  return x < 0 ? 2 - tail : tail;
}

template <class V>
TG_INLINE V erf(V x) {
  const V near_zero = x * series<erf_term, kIsFloat<V> ? 10 : 18>(x * x);
  const auto is_near = abs(x) < 1;
  return any(~is_near) ? (is_near ? near_zero : copysign(1 - erfc(abs(x)), x)) : near_zero;
}

// The standard normal distribution at x.
template <class V>
struct Normal {
  V cdf, density;

  TG_INLINE explicit Normal(V x) {
    const V a = at_most(abs(x), by_type<V>(14.45, 38.7));
    const V bell = gaussian(a, 0.5);
    const V tail = scaled_erfc(a * splat<V>(kSqrtHalf)) * splat<V>(0.5) * bell;
    cdf = x < 0 ? tail : 1 - tail;
    density = bell * splat<V>(kTwoOverSqrtPi * kSqrtHalf / 2);
  }
};

// sin(x + Quarters pi / 2)
template <int Quarters, class V>
TG_INLINE V shifted_sine(V x) {
  const V shifted = x * splat<V>(kTwoOverPi) + rounder<V>();
  const V n = shifted - rounder<V>();
  // pi / 2 in four parts; n times each of the first three is exact.
  V r = x - n * by_type<V>(0x1.92p0, 0x1.921fb544p0);
  r -= n * by_type<V>(0x1.fb4p-12, 0x1.0b4611a6p-34);
  r -= n * by_type<V>(0x1.444p-24, 0x1.3198a2ep-69);
  r -= n * by_type<V>(0x1.68c234c4c6629p-39, 0x1.b839a252049c1p-104);
  const V square = r * r;
  const V sine = copysign(series<sin_term, kIsFloat<V> ? 4 : 8>(square) * square * r + r, r);
  const V cosine = series<cos_term, kIsFloat<V> ? 5 : 8>(square) * square + 1;
  const Bits<V> quadrant = (to_bits(shifted) & 3) + Quarters;
  V result = (quadrant & 1) != 0 ? cosine : sine;
  result = (quadrant & 2) != 0 ? -result : result;
  const auto is_huge = abs(x) > by_type<V>(1e4, 1e6);
  if (any(is_huge)) [[unlikely]] {
    for (int i = 0; i < kLanes<Element<V>>; ++i) {
      const double lane = x[i];
      if (is_huge[i])
        result[i] = static_cast<Element<V>>(Quarters == 0 ? __builtin_sin(lane) : __builtin_cos(lane));
    }
  }
  return result;
}

template <class V>
TG_INLINE V sin(V x) {
  return shifted_sine<0>(x);
}
template <class V>
TG_INLINE V cos(V x) {
  return shifted_sine<1>(x);
}

}  // namespace tg::simd::TG_ISA
