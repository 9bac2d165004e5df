// Quick forms of powers and remainders.
#pragma once

#include "cpu/simd/quick/quick.h"

namespace tg::simd::TG_ISA {

// The power is exact for a whole y, so the product alone rounds.
TG_QUICK_FORMULA(Ldexp, V x, V y) { return only_if(abs(y) <= 1000, x * ldexp_factor(y)); }

// The rest needs a product and a sum that round once.
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)

// a = quotient b + rest exactly, with the quotient rounded towards zero. Both are NaN if it is huge.
struct WholeQuotient {
  using V = Doubles;
  V quotient, rest;

  TG_INLINE WholeQuotient(V a, V b) {
    // The division may round up to a whole number, which leaves a negative rest.
    const V guess = floor(abs(a / b));
    const V left = fused(-guess, abs(b), abs(a));
    rest = only_if(guess < 0x1p52, copysign(left < 0 ? left + abs(b) : left, a));
    quotient = only_if(!is_nan(rest), copysign(guess - indicator<V>(left < 0), a / b));
  }
  // Whether the quotient that is rounded down is one less.
  TG_INLINE Bits<V> is_above_floor(V b) const { return rest != 0 && (rest < 0) != (b < 0); }
};

TG_QUICK_FORMULA(Fmod, V a, V b) { return WholeQuotient(a, b).rest; }
TG_QUICK_FORMULA(FmodQuotient, V a, V b) { return WholeQuotient(a, b).quotient; }
TG_QUICK_FORMULA(Remainder, V a, V b) {
  const WholeQuotient whole(a, b);
  return whole.is_above_floor(b) ? whole.rest + b : copysign(whole.rest, b);
}
TG_QUICK_FORMULA(FloorDivide, V a, V b) {
  const WholeQuotient whole(a, b);
  return whole.is_above_floor(b) ? whole.quotient - 1 : whole.quotient;
}

// log(x) = high + low to within 2^-60, for an ordinary x. As in SplitLog, it is exponent ln 2 + 2 atanh(s).
struct LongLog {
  using V = Doubles;
  V high, low;

  TG_INLINE explicit LongLog(V x) {
    const SplitLog<V> split(x);
    const V f = split.fraction;
    const V divisor = f + 2;
    const V inverse = 1 / divisor;
    const V s = fused(f, inverse, V{});
    const V s_error = (fused(-s, divisor, f) - s * (f - (divisor - 2))) * inverse;
    const V whole = split.exponent * ln2_high<V>();
    const V head = whole + 2 * s;
    const V tail = ((whole - head) + 2 * s) + split.exponent * ln2_low<V>() + 2 * s_error * (1 + s * s) +
                   series<log_term, 11>(s * s) * (s * s) * s;
    high = head + tail;
    low = (head - high) + tail;
  }
};

// x^y for a positive x. Before the last rounding it is off by under half a unit, so exact powers stay exact.
TG_INLINE Doubles long_power(Doubles x, Doubles y) {
  using V = Doubles;
  const LongLog log_x(x);
  const V product = fused(y, log_x.high, V{});
  const V n = (product * kLog2E + rounder<V>()) - rounder<V>();
  const V head = product - n * ln2_high<V>();
  const V tail = fused(y, log_x.high, -product) + y * log_x.low - n * ln2_low<V>();
  const V r = head + tail;
  const V rough = 1 + r;
  const V rest = ((1 - rough) + r) + ((head - r) + tail) * rough + series<exp_term, 13>(r) * (r * r);
  return only_if(is_ordinary(x) && abs(y) <= 32 && abs(product) < 700, (rough + rest) * power_of_two(n));
}

TG_QUICK_FORMULA(Pow, V x, V y) {
  V power = long_power(abs(x), y);
  if (any(x < 0)) power = x < 0 ? only_if(round(y) == y, round(y / 2) == y / 2 ? power : -power) : power;
  return power;
}

TG_QUICK_FORMULA(Log10, V x) {
  constexpr double kLog10EError = 1.098319650216765e-17;
  const LongLog log_x(x);
  return only_if(is_ordinary(x),
                 fused(log_x.high, splat<V>(kLog10E), log_x.low * kLog10E + log_x.high * kLog10EError));
}

// As `hurwitz_zeta`.
TG_INLINE Doubles quick_zeta(Doubles s, Doubles x) {
  using V = Doubles;
  const auto is_usual = s > 1 && s <= 16 && x > 0;
  V sum{};
  for (auto is_near = is_usual && x < 12 + 2 * s; any(is_near); is_near = is_near && x < 12 + 2 * s) {
    sum = is_near ? sum + long_power(x, -s) : sum;
    x = is_near ? x + 1 : x;
  }
  const V power = long_power(x, -s);
  V term = power * s * (0.5 / x);
  V rest = power / 2;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    const int k = 2 * i + 2;
    rest += term * even_bernoulli(i);
    term *= (s + (k - 1)) * (s + k) * (1 / (x * x) * (1.0 / ((k + 1) * (k + 2))));
  }
  return only_if(is_usual, sum + (power * x / (s - 1) + rest));
}

TG_QUICK_FORMULA(Zeta, V order, V s, V q) {
  return any(order != 0) ? splat<V>(kNan<double>) : quick_zeta(s, q);
}

TG_QUICK_FORMULA(Polygamma, V order, V x) {
  V factor = splat<V>(-1);
  for (int k = 1; k < 16; ++k) factor = order >= k ? factor * -k : factor;
  return factor * quick_zeta(order + 1, x);
}

#endif

}  // namespace tg::simd::TG_ISA
