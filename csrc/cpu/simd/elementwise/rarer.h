// Vector forms of the functions that a GPU takes from kernels/formulas/scalar.h. docs/numerics.md states
// their errors.
#pragma once

#include "cpu/simd/elementwise/fits.h"
#include "kernels/fn.h"

#define TG_CPU_FORMULA(name, ...)          \
  template <class V, class T = Element<V>> \
  TG_INLINE V formula(Named<Fn::name>, __VA_ARGS__)

namespace tg::simd::TG_ISA {

inline constexpr double kHalfTurn = 3.141592653589793;
inline constexpr double kLogRootTwoPi = 0.9189385332046728;

constexpr double atan_term(int k) { return -alternating(k) / (2 * k + 3); }

// The angle is folded into [0, pi / 4], and then taken from the nearer end of that.
template <class V, class T = Element<V>>
TG_INLINE V atan2(V y, V x) {
  const auto is_steep = abs(y) > abs(x);
  V low = is_steep ? abs(x) : abs(y);
  V high = is_steep ? abs(y) : abs(x);
  // Scaled, so that their sum is finite. An infinity counts as 1, and then anything finite as 0.
  const V scale = high > 1 ? splat<V>(0.5) : splat<V>(2);
  low = high == kInfinity<T> ? indicator<V>(low == kInfinity<T>) : low * scale;
  high = high == kInfinity<T> || high == 0 ? splat<V>(1) : high * scale;
  const auto is_wide = low > high * splat<V>(0.41421356237);
  const V t = (is_wide ? low - high : low) / (is_wide ? low + high : high);
  V angle = series<atan_term, kIsFloat<V> ? 8 : 19>(t * t) * (t * t) * t + t;
  angle = is_wide ? angle + splat<V>(kHalfTurn / 4) : angle;
  angle = is_steep ? splat<V>(kHalfTurn / 2) - angle : angle;
  angle = to_bits(x) < 0 ? splat<V>(kHalfTurn) - angle : angle;
  return is_nan(y) ? y : copysign(angle, y);
}

TG_CPU_FORMULA(Tan, V x) { return sin(x) / cos(x); }
TG_CPU_FORMULA(Atan2, V y, V x) { return atan2(y, x); }
TG_CPU_FORMULA(Atan, V x) { return atan2(x, splat<V>(1)); }
TG_CPU_FORMULA(Asin, V x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
TG_CPU_FORMULA(Acos, V x) { return atan2(sqrt((1 - x) * (1 + x)), x); }

TG_CPU_FORMULA(BinaryExponent, V x) {
  const SplitLog<V> split(abs(x));
  return x != 0 && abs(x) < kInfinity<T> ? split.exponent + indicator<V>(split.fraction >= 0) : V{};
}

// In a dtype with this many bits of fraction, neighbours differ by one in those bits. Only float16, which has
// 10, has a narrower range than V.
TG_CPU_FORMULA(NextAfter, V x, V goal, V bits) {
  const Bits<V> step = to_bits(1 + power_of_two(-bits)) - to_bits(splat<V>(1));
  const auto grows = (goal > x && x >= 0) || (goal < x && x <= 0);
  const V size = is_nan(x) ? V{} : abs(x);
  V next = from_bits<V>(to_bits(size) + (grows ? step : -step));
  if (any(bits == 10)) {
    next = size <= T{0x1p-14} ? size + (grows ? splat<V>(0x1p-24) : splat<V>(-0x1p-24)) : next;
    next = grows ? next : at_most(next, splat<V>(65504));
  }
  return goal > x || goal < x ? copysign(next, x == 0 ? goal : x) : (is_nan(x) ? x : goal);
}

// 2^y, which for a whole y needs no series. Its size is at most 1,000.
TG_INLINE Vec<double> ldexp_factor(Vec<double> y) {
  using V = Vec<double>;
  return any((y + rounder<V>()) - rounder<V>() != y) ? exp2(y) : power_of_two(y);
}

// With the digits that a result in T needs, even where the two terms cancel.
template <class T>
TG_INLINE Vec<double> wide_logaddexp2(Vec<double> a, Vec<double> b) {
  using V = Vec<double>;
  const V ratio = exp2<V, sizeof(T) == 4 ? 8 : 12>(-abs(a - b));
  return a == b ? a + 1 : at_least(a, b) + log1p_of_fraction<V, sizeof(T) == 4 ? 9 : 16>(ratio) * kLog2E;
}

TG_CPU_FORMULA(Hypot, V a, V b) {
  const V high = at_least(abs(a), abs(b));
  const V low = at_most(abs(b), abs(a));
  const V scale = high > by_type<V>(0x1p50, 0x1p450)     ? by_type<V>(0x1p-70, 0x1p-600)
                  : high < by_type<V>(0x1p-50, 0x1p-450) ? by_type<V>(0x1p100, 0x1p700)
                                                         : splat<V>(1);
  const V length = sqrt((high * scale) * (high * scale) + (low * scale) * (low * scale)) / scale;
  return high == kInfinity<T> || low == kInfinity<T> ? splat<V>(kInfinity<T>) : length;
}

// `result`, but exp(size) / 2 where that is all that counts. There exp(size) may overflow before its half
// does.
template <class V>
TG_INLINE V with_half_exp_if_large(V size, V result) {
  if (!any(size > 40)) return result;
  const V root = exp(size / 2);
  return size > 40 ? root / 2 * root : result;
}

TG_CPU_FORMULA(Sinh, V x) {
  const V rise = expm1_in_range(at_most(abs(x), splat<V>(40)));
  return copysign(with_half_exp_if_large(abs(x), (rise + rise / (rise + 1)) / 2), x);
}
TG_CPU_FORMULA(Cosh, V x) {
  const V power = exp(abs(x));
  return with_half_exp_if_large(abs(x), (power + 1 / power) / 2);
}
TG_CPU_FORMULA(Asinh, V x) {
  const V size = abs(x);
  const auto is_large = size > T{0x1p28};
  const V excess = is_large ? size - 1 : size + size * size / (1 + sqrt(1 + size * size));
  return copysign(log1p(excess) + (is_large ? splat<V>(kLogTwo) : V{}), x);
}
TG_CPU_FORMULA(Acosh, V x) {
  const auto is_large = x > T{0x1p28};
  const V excess = is_large ? x - 1 : (x - 1) + sqrt(x - 1) * sqrt(x + 1);
  return log1p(excess) + (is_large ? splat<V>(kLogTwo) : V{});
}
TG_CPU_FORMULA(Atanh, V x) { return copysign(log1p(2 * abs(x) / (1 - abs(x))) / 2, x); }

// From the nearer end, where 1 - p is exact.
TG_CPU_FORMULA(Logit, V p) {
  const V tail = p > T{0.5} ? 1 - p : p;
  V size = log1p((1 - 2 * tail) / tail);
  if (any(tail < T{1e-30})) size = tail < T{1e-30} ? -log(tail) : size;
  return copysign(size, p - T{0.5});
}
TG_CPU_FORMULA(XLogY, V x, V y) { return x == 0 && !is_nan(y) ? V{} : x * log(y); }
TG_CPU_FORMULA(XLog1pY, V x, V y) { return x == 0 && !is_nan(y) ? V{} : x * log1p(y); }
TG_CPU_FORMULA(Entr, V x) { return x < 0 ? splat<V>(-kInfinity<T>) : (x == 0 ? V{} : -x * log(x)); }

// erfinv(x) / x, from a w = -log(1 - x^2) that is at most this.
inline constexpr double kErfinvReach = 6.25;
template <class V>
TG_INLINE V erfinv_ratio(V w) {
  const V t = w * splat<V>(2 / kErfinvReach) - 1;
  return w * (kIsFloat<V> ? fitted(kErfinvFloatFit, t) : fitted(kErfinvDoubleFit, t)) +
         splat<V>(1 / kTwoOverSqrtPi);
}

// Beyond the fit, Winitzki's approximation and Halley's steps, as in the scalar form.
TG_CPU_FORMULA(Erfinv, V x) {
  const V target = abs(x);
  const V log_term = log(target < T{0.5} ? 1 - x * x : (1 - target) * (1 + target));
  const V inside = x * erfinv_ratio(-log_term);
  const auto is_beyond = log_term < T{-kErfinvReach};
  if (!any(is_beyond)) return inside;
  const V middle = splat<V>(2 / (kHalfTurn * 0.147)) + log_term / 2;
  const V pull = log_term * splat<V>(-1 / 0.147);
  V y = sqrt(pull / (sqrt(middle * middle + pull) + middle));
#pragma GCC unroll 1
  for (int step = 0; step < (kIsFloat<V> ? 2 : 3); ++step) {
    const V bell = gaussian(y, 1);
    const V error = (1 - target) - scaled_erfc(y) * bell;
    y -= error / (bell * splat<V>(kTwoOverSqrtPi) + y * error);
  }
  return is_beyond ? copysign(target == 1 ? splat<V>(kInfinity<T>) : y, x) : inside;
}

// As the scalar form, for vectors of double.
TG_INLINE Vec<double> wide_normal_quantile(Vec<double> p) {
  using V = Vec<double>;
  const V tail = p < 0.5 ? p : 1 - p;
  const V w = -log(4 * tail * (1 - tail));
  const V middle = (2 * p - 1) * erfinv_ratio(w) * (2 * kSqrtHalf);
  const auto is_far = w > kErfinvReach;
  if (!any(is_far)) return middle;
  const V log_tail = log(tail);
  V y = sqrt(-2 * log_tail - log(-4 * kHalfTurn * log_tail));
#pragma GCC unroll 1
  for (int step = 0; step < 3; ++step) {
    const V scaled = scaled_erfc(y * kSqrtHalf);
    const V excess = log(scaled / 2) - y / 2 * y - log_tail;
    const V hazard = kTwoOverSqrtPi * kSqrtHalf / scaled;
    y += excess / (hazard + excess * (hazard - y) / 2);
  }
  return is_far ? copysign(tail == 0 ? w : y, p - 0.5) : middle;
}

// The gamma family, for vectors of double alone. Each reflects a negative x to 1 - x, takes ten steps up if
// that is small, and ends with Stirling's series.
inline constexpr int kGammaSteps = 10;

constexpr double even_bernoulli(int k) {
  constexpr double kNumbers[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  return kNumbers[k];
}
constexpr double lgamma_term(int k) { return even_bernoulli(k) / ((2 * k + 1) * (2 * k + 2)); }
constexpr double digamma_term(int k) { return even_bernoulli(k) / (2 * k + 2); }

struct GammaSteps {
  using V = Vec<double>;
  V start, end, inverse;
  Bits<V> is_small;

  TG_INLINE explicit GammaSteps(V x) : start(x < 0 ? 1 - x : x), is_small(start < kGammaSteps) {
    end = is_small ? start + kGammaSteps : start;
    inverse = 1 / end;
  }
  // The sum of 1 / (start + k)^Power over the steps, as one fraction.
  template <int Power>
  TG_INLINE V reciprocals() const {
    V numerator = splat<V>(1);
    V denominator = Power == 1 ? start : start * start;
    for (int k = 1; k < kGammaSteps; ++k) {
      const V factor = Power == 1 ? start + k : (start + k) * (start + k);
      numerator = numerator * factor + denominator;
      denominator *= factor;
    }
    return is_small ? numerator / denominator : V{};
  }
};

// pi x, less its whole half turns.
TG_INLINE Vec<double> reflection_angle(Vec<double> x) { return (x - round(x)) * kHalfTurn; }

// Its error is absolute near 1 and 2, which is good enough for float alone.
TG_INLINE Vec<double> wide_lgamma(Vec<double> x) {
  using V = Vec<double>;
  const GammaSteps at(x);
  V product = at.start;
  for (int k = 1; k < kGammaSteps; ++k) product *= at.start + k;
  V divisor = at.is_small ? product : splat<V>(1);
  if (any(x < 0)) {
    // Gamma(x) Gamma(1 - x) = pi / sin(pi x)
    const V angle = abs(reflection_angle(x));
    const V sine = series<sin_term, 10>(angle * angle) * (angle * angle) * angle + angle;
    divisor = x < 0 ? divisor * kHalfTurn / sine : divisor;
  }
  const V result = (at.end - 0.5) * (log(at.end) - 1) - log(divisor) +
                   (series<lgamma_term, 6>(at.inverse * at.inverse) * at.inverse + (kLogRootTwoPi - 0.5));
  return x == 1 || x == 2 ? V{} : (x == -kInfinity<double> ? -x : (x < 0 ? -result : result));
}

TG_INLINE Vec<double> wide_digamma(Vec<double> x) {
  using V = Vec<double>;
  const GammaSteps at(x);
  const V square = at.inverse * at.inverse;
  const V result =
      log(at.end) - at.reciprocals<1>() - (at.inverse / 2 + series<digamma_term, 8>(square) * square);
  if (!any(x < 0)) return result;
  const V angle = reflection_angle(x);
  return x < 0 ? (angle == 0 ? splat<V>(kNan<double>) : result - kHalfTurn * cos(angle) / sin(angle))
               : result;
}

TG_INLINE Vec<double> wide_trigamma(Vec<double> x) {
  using V = Vec<double>;
  const GammaSteps at(x);
  const V square = at.inverse * at.inverse;
  const V result =
      at.reciprocals<2>() + (at.inverse + square * (0.5 + series<even_bernoulli, 8>(square) * at.inverse));
  if (!any(x < 0)) return result;
  const V root = kHalfTurn / sin(reflection_angle(x));
  return x < 0 ? root * root - result : result;
}

}  // namespace tg::simd::TG_ISA

#undef TG_CPU_FORMULA
