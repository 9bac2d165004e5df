// Special functions that the C library lacks, for both devices.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): the GPU has these names outside std
#endif

namespace tg::formulas {

inline constexpr double kNan = __builtin_bit_cast(double, 0x7ff8000000000000),
                        kInfinite = __builtin_bit_cast(double, 0x7ff0000000000000), kPi = 3.141592653589793,
                        kErfSlopeAtZero = 1.1283791670955126, kRootTwo = 1.4142135623730951;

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

// Whether adding `part` can no longer change a sum. It is true for NaN, so that loops end.
inline bool is_negligible(double part, double sum) { return !(fabs(part) > 0x1p-58 * fabs(sum)); }
inline double raised(double base, double exponent) { return pow(base, exponent); }
inline double value_of(double x) { return x; }

// log(x) - digamma(x), for x >= 12.
inline double digamma_rest(double x) {
  double result = 0.5 / x;
  double power = 1;
  for (int k = 1; const double bernoulli : Bernoulli().numbers) {
    power /= x * x;
    result += bernoulli / (2 * k++) * power;
  }
  return result;
}

inline double digamma(double x) {
  if (x <= 0 && x == floor(x)) return x == 0 ? copysign(kInfinite, -x) : kNan;
  double result = 0;
  if (x < 0) {
    result = -kPi / tan(kPi * (x - round(x)));
    x = 1 - x;
  }
  while (x < 12) result -= 1 / x++;
  return result + log(x) - digamma_rest(x);
}

// The sum over k >= 0 of (x + k)^-s, for s > 1 and x > 0, by the Euler-Maclaurin formula. S is double, or a
// type that carries derivatives.
template <class S>
S hurwitz_zeta(S s, double x) {
  S result = 0;
  while (x < 12 + 2 * value_of(s)) {
    const S term = raised(x++, -s);
    result += term;
    if (value_of(s) > 2 && is_negligible(term, result)) return result;
  }
  S term = raised(x, -s);
  result += raised(x, 1 - s) / (s - 1) + term * 0.5;
  term = term * s * (0.5 / x);
  for (int k = 2; const double bernoulli : Bernoulli().numbers) {
    result += term * bernoulli;
    term = term * ((s + (k - 1)) * (1 / ((k + 1) * x))) * ((s + k) * (1 / ((k + 2) * x)));
    k += 2;
  }
  return result;
}

// The same for any arguments. Left of zero s must be whole, and the negative terms are a difference of two
// sums.
inline double zeta(double s, double x) {
  if (!(s > 1)) return s == 1 ? kInfinite : kNan;
  if (!(x <= 0)) return isinf(x) ? 0 : hurwitz_zeta(s, x);
  if (x == floor(x)) return kInfinite;
  if (s != floor(s)) return kNan;
  const double sign = fmod(s, 2.0) == 0 ? 1 : -1;
  return (hurwitz_zeta(s, x - floor(x)) + sign * hurwitz_zeta(s, ceil(x) - x)) -
         sign * hurwitz_zeta(s, 1 - x);
}

// The derivative of digamma of an order from 1 on: (-1)^(order + 1) order! zeta(order + 1, x)
inline double polygamma(int order, double x) {
  if (x == -kInfinite) return kNan;
  return (order % 2 == 1 ? 1 : -1) * tgamma(order + 1.0) * zeta(order + 1, x);
}

inline double inverse_erf(double x) {
  const double target = fabs(x);
  if (!(target < 1)) return target == 1 ? copysign(kInfinite, x) : kNan;
  if (target < 1e-9) return x / kErfSlopeAtZero;
  // Winitzki's approximation is good to 2e-3, and each of Halley's steps triples the digits.
  constexpr double kFit = 0.147;
  const double log_term = target < 0.5 ? log1p(-target * target) : log((1 - target) * (1 + target));
  const double middle = 2 / (kPi * kFit) + log_term / 2;
  double y = sqrt(-log_term / kFit / (sqrt(middle * middle - log_term / kFit) + middle));
  for (int step = 0; step < 3; ++step) {
    const double error = target < 0.5 ? erf(y) - target : (1 - target) - erfc(y);
    y -= error / (kErfSlopeAtZero * exp(-y * y) + y * error);
  }
  return copysign(y, x);
}

// The derivative y(order) of exp(x^2) erfc(x). They obey y(n + 1) = 2x y(n) + 2n y(n - 1), which cancels
// going up if x is large. There the ratios y(n) / y(n - 1) are found going down, as a continued fraction.
inline double scaled_erfc(int order, double x) {
  if (!(x > 25 || x * sqrt(2.0 * order) > 3.5)) {
    const double square = x * x;
    double value = square > 720 ? kInfinite : exp(square) * (1 + fma(x, x, -square)) * erfc(x);
    if (isinf(value)) return order % 2 == 0 ? value : -value;
    double carried = -kErfSlopeAtZero;
    for (int n = 1; n <= order; ++n) {
      const double next = 2 * x * value + carried;
      carried = 2 * n * value;
      value = next;
    }
    return value;
  }
  const double root_of_depth = sqrt(1.0 * order) + 15 / x;
  double ratio = 0;
  double product = 1;
  for (int n = static_cast<int>(root_of_depth * root_of_depth) + 10; n > 0; --n) {
    ratio = n / (ratio / 2 - x);
    if (n <= order) product *= ratio;
  }
  return kErfSlopeAtZero / 2 / (x - ratio / 2) * product;
}

inline double log_normal_cdf(double x) {
  return x < -1 ? log(scaled_erfc(0, -x / kRootTwo) / 2) - x / 2 * x : log1p(-erfc(x / kRootTwo) / 2);
}

// 2p - 1 would lose a tiny p, so in the tails Halley's method solves log(cdf(-y)) = log(tail).
inline double normal_quantile(double p) {
  const double tail = p < 0.5 ? p : 1 - p;
  if (!(tail > 0 && tail < 0.05)) return tail < 0 ? kNan : kRootTwo * inverse_erf(2 * p - 1);
  const double log_tail = log(tail);
  double y = sqrt(-2 * log_tail - log(-4 * kPi * log_tail));
  for (int step = 0; step < 3; ++step) {
    const double scaled = scaled_erfc(0, y / kRootTwo);
    const double excess = log(scaled / 2) - y / 2 * y - log_tail;
    const double hazard = kErfSlopeAtZero / kRootTwo / scaled;
    y += excess / (hazard + excess * (hazard - y) / 2);
  }
  return p < 0.5 ? -y : y;
}

// The derivative f(order) of sin(x) / x, for a real or complex x of this `size`. They obey
// x f(n) = sin(x + n pi / 2) - n f(n - 1), which cancels near zero, where the Taylor series serves.
template <class T>
T sine_ratio(int order, T x, double size) {
  if (size == 0 || (order > 0 && size < 1 + 0.4 * order)) {
    // The sum of (-1)^((m + order) / 2) x^m / (m! (m + order + 1)), over the m for which m + order is even.
    T term = (order % 2 == 0 ? T{1} : x) * ((order + 1) % 4 < 2 ? 1.0 : -1.0);
    T sum = 0;
    for (int m = order % 2; m < 20 + 2 * order; m += 2) {
      sum += term / (m + order + 1.0);
      term *= -x * x / ((m + 1.0) * (m + 2));
    }
    return sum;
  }
  T value = sin(x) / x;
  for (int n = 1; n <= order; ++n)
    value = ((n % 2 == 0 ? sin(x) : cos(x)) * (n % 4 < 2 ? 1.0 : -1.0) - value * (1.0 * n)) / x;
  return value;
}

}  // namespace tg::formulas
