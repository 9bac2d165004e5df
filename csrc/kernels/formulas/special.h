// Special functions that the C library lacks, for both devices.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): the GPU has these names outside std
#endif

namespace tg::formulas {

// Or the ops of the same names would hide them.
using ::ceil, ::copysign, ::erf, ::erfc, ::exp, ::floor, ::log, ::log1p, ::pow, ::round, ::sqrt, ::tan;

inline constexpr int kMaxPolygammaOrder = 100;

inline constexpr double kNan = __builtin_bit_cast(double, 0x7ff8000000000000),
                        kInfinite = __builtin_bit_cast(double, 0x7ff0000000000000), kPi = 3.141592653589793;

// B2, B4, ...
struct Bernoulli {
  double numbers[8] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                       5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
};

inline double log_gamma(double x) {
#ifdef __CUDACC_RTC__
  return lgamma(x);
#else
  int sign = 0;
  return lgamma_r(x, &sign);  // lgamma writes the sign to a global
#endif
}

inline double digamma_of_positive(double x) {
  double result = 0;
  while (x < 12) result -= 1 / x++;
  result += log(x) - 0.5 / x;
  double power = 1;
  for (int k = 1; const double bernoulli : Bernoulli().numbers) {
    power /= x * x;
    result -= bernoulli / (2 * k++) * power;
  }
  return result;
}

// The sum over k >= 0 of (x + k)^-s, by the Euler-Maclaurin formula.
inline double hurwitz_zeta(int s, double x) {
  double result = 0;
  while (x < 12 + 2 * s) result += pow(x++, -1.0 * s);
  double term = pow(x, -1.0 * s);
  result += pow(x, 1.0 - s) / (s - 1) + term / 2;
  term *= s / (2 * x);
  for (int k = 2; const double bernoulli : Bernoulli().numbers) {
    result += bernoulli * term;
    term *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return result;
}

inline double inverse_erf(double x) {
  const double target = fabs(x);
  if (!(target < 1)) return target == 1 ? copysign(kInfinite, x) : kNan;
  constexpr double kSlope = 1.1283791670955126;
  if (target < 1e-9) return x / kSlope;
  // Winitzki's approximation is good to 2e-3, and each of Halley's steps triples the digits.
  constexpr double kFit = 0.147;
  const double log_term = target < 0.5 ? log1p(-target * target) : log((1 - target) * (1 + target));
  const double middle = 2 / (kPi * kFit) + log_term / 2;
  double y = sqrt(-log_term / kFit / (sqrt(middle * middle - log_term / kFit) + middle));
  for (int step = 0; step < 3; ++step) {
    const double error = target < 0.5 ? erf(y) - target : (1 - target) - erfc(y);
    y -= error / (kSlope * exp(-y * y) + y * error);
  }
  return copysign(y, x);
}

// The derivative of lgamma of order `order + 1`: digamma for 0, trigamma for 1.
inline double polygamma(int order, double x) {
  if (isnan(x) || x == -kInfinite) return kNan;
  const bool is_pole = x <= 0 && x == floor(x);
  if (order == 0) {
    if (is_pole) return x == 0 ? copysign(kInfinite, -x) : kNan;
    return x > 0 ? digamma_of_positive(x) : digamma_of_positive(1 - x) - kPi / tan(kPi * (x - round(x)));
  }
  // (-1)^(order + 1) order! zeta(order + 1, x)
  const int s = order + 1;
  const double sign = s % 2 == 0 ? 1 : -1;
  if (is_pole) return sign * kInfinite;
  const double fraction = x - floor(x);
  // Left of zero, the sum's negative terms are a difference of two sums.
  const double zeta =
      x > 0 ? hurwitz_zeta(s, x)
            : hurwitz_zeta(s, fraction) + sign * (hurwitz_zeta(s, ceil(x) - x) - hurwitz_zeta(s, 1 - x));
  return sign * tgamma(order + 1.0) * zeta;
}

}  // namespace tg::formulas
