// Quick forms of the gamma and error functions' relatives, and of the orthogonal polynomials.
#pragma once

#include "cpu/simd/quick/quick.h"

namespace tg::simd::TG_ISA {

// Below 10, Gamma(x) is Gamma(2 + z) times or over a few factors, and so keeps its digits near 1 and 2.
TG_INLINE Doubles quick_lgamma(Doubles x) {
  using V = Doubles;
  const V whole = round(x);
  V factors = whole == 0 ? x * (1 + x) : (whole == 1 ? x : splat<V>(1));
#pragma GCC unroll 8
  for (int k = 1; k <= 8; ++k) factors = whole >= k + 2 ? factors * (x - k) : factors;
  const V logarithm = log(x < 10 ? factors : x);
  const V z = x - whole;
  V result = z * fitted(kLgammaFit, 2 * z) + (whole < 2 ? 0 - logarithm : logarithm);
  if (any(x >= 10)) {
    const V inverse = 1 / x;
    const V rest = series<lgamma_term, 8>(inverse * inverse) * inverse + (kLogRootTwoPi - 0.5);
    result = x < 10 ? result : (x - 0.5) * (logarithm - 1) + rest;
  }
  return only_if(x > 0 && x < 1e300, result);
}

// Gamma(x) Gamma(-x) = -pi / (x sin(pi x)), except where the two logarithms would cancel.
TG_QUICK_FORMULA(Lgamma, V x) {
  const V mirrored = quick_lgamma(abs(x));
  if (!any(x < 0)) return mirrored;
  const V reflected = -log(abs(x * sin(reflection_angle(x))) * (1 / kHalfTurn)) - mirrored;
  return x < 0 ? only_if(x < -1e-3 && abs(mirrored) < 4 + 2 * abs(reflected), reflected) : mirrored;
}

// The sum over n of x^n / ((a + 1) ... (a + n)), and its derivative by a, as in
// cpu/special/incomplete_gamma.cpp. They are NaN for a large shape, and unless x is below `reach`.
struct GammaSeries {
  using V = Doubles;
  V sum, slope{};

  TG_INLINE GammaSeries(V a, V x, V reach)
      : sum(only_if(a > 0 && a < 12 && x > 0 && x < reach, splat<V>(1))) {
    V term = sum;
    V harmonic{};
    for (int n = 1; any(counts_beside(term, sum)); ++n) {
      const V inverse = 1 / (a + n);
      term = counts_beside(term, sum) ? term * (x * inverse) : V{};
      harmonic += inverse;
      sum += term;
      slope -= term * harmonic;
    }
  }
};

TG_QUICK_FORMULA(GammaInc, V order, V a, V x) {
  const V weight = exp(a * log(x) - x - quick_lgamma(a + 1));
  return at_most(weight * GammaSeries(a, x, order == 0 ? a + 5 : V{}).sum, splat<V>(1));
}

// The continued fraction of `GammaPoint::by_fraction`, in the chosen lanes. It keeps the denominators, and
// not their ratios, so that no level waits for a division. They stay finite for the 100 levels that may
// count.
TG_INLINE Doubles gamma_fraction(Doubles a, Doubles x, Bits<Doubles> is_chosen) {
  Doubles before = splat<Doubles>(1);
  Doubles now = x - a + 1;
  const Doubles first = a / now;
  Doubles change = first;
  Doubles sum = first;
  for (Doubles n = before; any(is_chosen); n += 1) {
    const Doubles carried = (a - n) * n * before;
    before = now;
    now = (x - a + (2 * n + 1)) * now + carried;
    change *= -carried / now;
    is_chosen &= counts_beside(change, first);
    sum = is_chosen ? sum + change : sum;
  }
  return sum;
}

// As `upper_gamma`.
TG_QUICK_FORMULA(GammaIncc, V a, V x) {
  const auto is_usual = a >= 0.25 && a < 12 && x > 0 && x < 700;
  const auto is_far = is_usual && x >= a + 1;
  const V log_f = a * log(x) - quick_lgamma(a + 1);
  const V weight = exp(log_f - x);
  V result = 1 - at_most(weight * GammaSeries(a, x, a >= 1 ? a + 1 : V{}).sum, splat<V>(1));
  if (any(a < 1 && x < a + 1)) {
    V term = splat<V>(1);
    V sum{};
    for (int n = 1; n < 26; ++n) sum += (term *= x * (-1.0 / n)) / (a + n);
    result = a < 1 ? -expm1(log_f) - exp(log_f) * a * sum : result;
  }
  return only_if(is_usual, is_far ? weight * gamma_fraction(a, x, is_far) : result);
}

TG_QUICK_FORMULA(GammaDensity, V order, V a, V x) {
  return only_if(order == 0 && a < 12 && is_ordinary(x), exp((a - 1) * log(x) - x - quick_lgamma(a)));
}

// The two terms cancel in the upper tail, by a factor of 50 at two deviations.
TG_QUICK_FORMULA(GammaRatio, V order, V a, V log_x) {
  const GammaSeries at(a, exp(log_x), order == 1 ? a + 1 + 2 * sqrt(a) : V{});
  return (at.slope + (log_x - wide_digamma(a + 1)) * at.sum) / a;
}

TG_QUICK_FORMULA(Erfcx, V order, V x) {
  V value = scaled_erfc(abs(x));
  if (any(x < 0)) value = x < 0 ? 2 * gaussian(x, -1) - value : value;
  const auto is_covered = abs(x) < 25 && (order == 0 || (order == 1 && x < 2.4));
  return only_if(is_covered, order == 0 ? value : 2 * x * value - kTwoOverSqrtPi);
}

TG_QUICK_FORMULA(LogNdtr, V x) {
  const V scaled = scaled_erfc(abs(x) * kSqrtHalf) / 2;
  const V result = x < 0 ? log(scaled) - x / 2 * x : log1p(-scaled * gaussian(x, 0.5));
  return only_if(abs(x) < 37, result);
}

constexpr double sine_ratio_slope_term(int k) { return (2 * k + 2) * sin_term(k); }

TG_QUICK_FORMULA(SineRatio, V order, V x) {
  const V ratio = sin(x) / x;
  if (!any(order != 0)) return ratio;
  const V slope = abs(x) < 1.4 ? series<sine_ratio_slope_term, 11>(x * x) * x : (cos(x) - ratio) / x;
  return order == 0 ? ratio : only_if(order == 1, slope);
}

TG_QUICK_FORMULA(Sinc, V x) { return sin(x * kHalfTurn) / (x * kHalfTurn); }

// The recurrences of cpu/special/polynomials.cpp, where they cannot overflow.
template <Fn Family, class V>
  requires(Family >= Fn::ChebyshevT && Family <= Fn::Legendre)
TG_INLINE V quick_formula(Named<Family>, V order, V x, V degree) {
  const auto is_covered = order == 0 && degree >= 0 && degree <= 64 && abs(x) < 1000;
  degree = at_most(degree, splat<V>(64));
  V now = splat<V>(1);
  V result = now;
  // What makes the first step like the others.
  V before = Family == Fn::ChebyshevT ? x
                                      : splat<V>(Family == Fn::ChebyshevV   ? 1
                                                 : Family == Fn::ChebyshevW ? -1
                                                                            : 0);
  V n{};
  const auto step = [&]() TG_LAMBDA_INLINE {
    V next = 2 * x * now - before;
    if constexpr (Family == Fn::HermiteH) next = 2 * x * now - 2 * n * before;
    if constexpr (Family == Fn::HermiteHe) next = x * now - n * before;
    if constexpr (Family == Fn::Laguerre) next = (((2 * n + 1) - x) * now - n * before) / (n + 1);
    if constexpr (Family == Fn::Legendre) next = ((2 * n + 1) * x * now - n * before) / (n + 1);
    before = now;
    now = next;
    n += 1;
    result = degree >= n ? next : result;
  };
  // A look at the degrees costs as much as a step.
  for (step(); any(degree >= n + 1); step()) step();
  return only_if(is_covered, result);
}

}  // namespace tg::simd::TG_ISA
