#include "kernels/special.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace tg::kernels {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
using std::numbers::pi;

// The Bernoulli numbers B2, B4, ...
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

double digamma_of_positive(double x) {
  double result = 0;
  while (x < 12) result -= 1 / x++;
  result += std::log(x) - 0.5 / x;
  double power = 1;
  for (int k = 1; const double bernoulli : kBernoulli) {
    power /= x * x;
    result -= bernoulli / (2 * k++) * power;
  }
  return result;
}

// The sum over k >= 0 of (x + k)^-s, by the Euler-Maclaurin formula.
double hurwitz_zeta(int s, double x) {
  double result = 0;
  while (x < 12 + 2 * s) result += std::pow(x++, -s);
  double term = std::pow(x, -s);
  result += std::pow(x, 1 - s) / (s - 1) + term / 2;
  term *= s / (2 * x);
  for (int k = 2; const double bernoulli : kBernoulli) {
    result += bernoulli * term;
    term *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return result;
}

}  // namespace

double inverse_erf(double x) {
  const double target = std::abs(x);
  if (!(target < 1)) return target == 1 ? std::copysign(kInfinity, x) : kNan;
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  if (target < 1e-9) return x / kSlope;
  // Winitzki's approximation is good to 2e-3, and each of Halley's steps triples the digits.
  constexpr double kFit = 0.147;
  const double log_term = target < 0.5 ? std::log1p(-target * target) : std::log((1 - target) * (1 + target));
  const double middle = 2 / (pi * kFit) + log_term / 2;
  double y = std::sqrt(-log_term / kFit / (std::sqrt(middle * middle - log_term / kFit) + middle));
  for (int step = 0; step < 3; ++step) {
    const double error = target < 0.5 ? std::erf(y) - target : (1 - target) - std::erfc(y);
    y -= error / (kSlope * std::exp(-y * y) + y * error);
  }
  return std::copysign(y, x);
}

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes the sign to a global
}

double polygamma(int order, double x) {
  if (std::isnan(x) || x == -kInfinity) return kNan;
  const bool is_pole = x <= 0 && x == std::floor(x);
  if (order == 0) {
    if (is_pole) return x == 0 ? std::copysign(kInfinity, -x) : kNan;
    return x > 0 ? digamma_of_positive(x)
                 : digamma_of_positive(1 - x) - pi / std::tan(pi * (x - std::round(x)));
  }
  // (-1)^(order + 1) order! zeta(order + 1, x)
  const int s = order + 1;
  const double sign = s % 2 == 0 ? 1 : -1;
  if (is_pole) return sign * kInfinity;
  const double fraction = x - std::floor(x);
  // Left of zero, the sum's negative terms are a difference of two sums.
  const double zeta =
      x > 0 ? hurwitz_zeta(s, x)
            : hurwitz_zeta(s, fraction) + sign * (hurwitz_zeta(s, std::ceil(x) - x) - hurwitz_zeta(s, 1 - x));
  return sign * std::tgamma(s) * zeta;
}

}  // namespace tg::kernels
