// Quick forms of the Bessel functions, most for orders 0 and 1 alone. cpu/special/bessel.cpp explains the
// series.
#pragma once

#include "cpu/simd/quick/quick.h"

namespace tg::simd::TG_ISA {

template <int Terms>
TG_INLINE Doubles fitted_by_order(Doubles order, const double (&zero)[Terms], const double (&one)[Terms],
                                  Doubles t) {
  const Doubles result = any(order == 0) ? fitted(zero, t) : Doubles{};
  return any(order != 0) ? (order == 0 ? result : fitted(one, t)) : result;
}

template <int Order, int First>
constexpr double first_kind_term(int k) {
  return 1 / (factorial(2 * k + First) * factorial(2 * k + First + Order));
}

// The even and the odd powers are two chains, which run side by side.
template <int Order>
TG_INLINE Doubles first_kind_start(Doubles step) {
  const Doubles square = step * step;
  return series<first_kind_term<Order, 1>, 8>(square) * step + series<first_kind_term<Order, 0>, 9>(square);
}

// I(x) for a sign of 1, and J(x) for -1. The order is at most 2. Up to 4, a fixed number of terms will do.
TG_INLINE Doubles first_kind_series(Doubles order, Doubles x, double sign) {
  Doubles term = order == 0 ? splat<Doubles>(1) : (order == 1 ? x / 2 : x * x / 4);
  const Doubles step = x * x * (sign / 4);
  Doubles near{};
  if (any(order == 0)) near = first_kind_start<0>(step);
  if (any(order == 1)) near = order == 1 ? first_kind_start<1>(step) * term : near;
  if (any(order == 2)) near = order == 2 ? first_kind_start<2>(step) * term : near;
  if (!any(x > 4)) return near;
  Doubles sum = term = order == 2 ? term / 2 : term;
  for (int k = 1; any(counts_beside(term, sum)); ++k) sum += term *= step / (k * (k + order));
  return x > 4 ? sum : near;
}

// K(x) for a sign of 1, and -Y(x) pi / 2 for -1, with x up to 2.
TG_INLINE Doubles second_kind_series(Doubles order, Doubles x, double sign) {
  constexpr double kEuler = 0.5772156649015329;
  Doubles factor = (kLogTwo - kEuler) - log(x);
  Doubles zero = factor;
  Doubles one = splat<Doubles>(1);
  Doubles term = one;
#pragma GCC unroll 13
  for (int k = 1; k <= 13; ++k) {
    term *= x * x * (sign / (4 * k * k));
    factor += 1.0 / k;
    zero += term * factor;
    one += term * (1 - 2 * k * factor);
  }
  return order == 0 ? zero : one / x;
}

// J(x) or Y(x), for x from 2 on.
template <bool IsSecondKind>
TG_INLINE Doubles bessel_wave(Doubles order, Doubles x) {
  const Doubles p = fitted_by_order(order, kBesselP0Fit, kBesselP1Fit, 4 / x - 1);
  const Doubles q = fitted_by_order(order, kBesselQ0Fit, kBesselQ1Fit, 4 / x - 1);
  // Of x - pi / 4 or x - 3 pi / 4, times sqrt(2).
  const Doubles sum = sin(x) + cos(x);
  const Doubles difference = sin(x) - cos(x);
  const Doubles cosine = order == 0 ? sum : difference;
  const Doubles sine = order == 0 ? difference : -sum;
  return (IsSecondKind ? p * sine + q * cosine : p * cosine - q * sine) / sqrt(x * kHalfTurn);
}

TG_QUICK_FORMULA(BesselJ, V order, V x) {
  const auto is_near = abs(x) < 2;
  V result = first_kind_series(order, is_near ? abs(x) : V{}, -1);
  if (any(abs(x) >= 2)) result = is_near ? result : bessel_wave<false>(order, abs(x));
  return only_if(order <= 1 && abs(x) < 1e6, order == 1 && to_bits(x) < 0 ? -result : result);
}

TG_QUICK_FORMULA(BesselY, V order, V x) {
  V result = second_kind_series(order, x, -1) * -kTwoOverPi;
  if (any(x >= 2)) result = x < 2 ? result : bessel_wave<true>(order, x);
  return only_if(order <= 1 && x > 1e-100 && x < 1e6, result);
}

template <bool IsScaled>
TG_INLINE Doubles quick_bessel_i(Doubles order, Doubles x) {
  using V = Doubles;
  const auto is_far = abs(x) > 22;
  V result = first_kind_series(order, is_far ? V{} : abs(x), 1);
  if (IsScaled) result *= exp(-abs(x));
  if (any(is_far)) {
    const V step = is_far && order <= 2 ? -1 / (8 * abs(x)) : V{};
    V term = splat<V>(1);
    V rest{};
    for (int k = 1; k < 48 && any(term != 0); ++k) {
      rest += term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) * step / k;
      term = counts_beside(term, splat<V>(1)) ? term : V{};
    }
    const V scaled = (1 + rest) / sqrt(2 * kHalfTurn * abs(x));
    result = is_far ? (IsScaled ? scaled : scaled * exp(abs(x))) : result;
  }
  return only_if(order <= 2 && abs(x) < (IsScaled ? 1e300 : 700), order == 1 ? copysign(result, x) : result);
}

template <bool IsScaled>
TG_INLINE Doubles quick_bessel_k(Doubles order, Doubles x) {
  Doubles result = fitted_by_order(order, kBesselK0Fit, kBesselK1Fit, 2 / x - 1) / sqrt(x);
  if (any(x < 1)) result = x < 1 ? second_kind_series(order, x, 1) : result;
  const Doubles power = IsScaled ? (x < 1 ? x : Doubles{}) : (x < 1 ? Doubles{} : -x);
  return only_if(order <= 1 && x > 1e-100 && x < 700, result * exp(power));
}

TG_QUICK_FORMULA(BesselI, V order, V x) { return quick_bessel_i<false>(order, x); }
TG_QUICK_FORMULA(ScaledBesselI, V order, V x) { return quick_bessel_i<true>(order, x); }
TG_QUICK_FORMULA(BesselK, V order, V x) { return quick_bessel_k<false>(order, x); }
TG_QUICK_FORMULA(ScaledBesselK, V order, V x) { return quick_bessel_k<true>(order, x); }

}  // namespace tg::simd::TG_ISA
