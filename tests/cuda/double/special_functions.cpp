// The functions that CUDA has and the C library lacks. Long doubles make up for plain formulas.
#include <cmath>
#include <numbers>

#include "double.h"

namespace {

constexpr long double kPi = std::numbers::pi_v<long double>;

// The x in [0, 28] at which `is_below` turns false.
template <class IsBelow>
double bisect(IsBelow is_below) {
  uint64_t low = 0;
  auto high = std::bit_cast<uint64_t>(28.0);
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (is_below(std::bit_cast<double>(middle)))
      low = middle + 1;
    else
      high = middle;
  }
  return std::bit_cast<double>(low);
}

double bessel_i(int order, double x) {
  if (!(std::abs(x) < 750)) return (order == 0 ? std::abs(x) : x) * INFINITY;
  long double term = order == 0 ? 1 : x / 2.0L;
  long double sum = term;
  for (int k = 1; std::abs(term) > 1e-20L * std::abs(sum); ++k)
    sum += term *= x / 4.0L * x / (k * (k + order));
  return sum;
}

}  // namespace

EXPORT double double_rsqrt(double x) { return 1 / sqrtl(x); }

EXPORT double double_sinpi(double x) {
  const double turn = std::remainder(x, 2);
  return sinl(kPi * (std::abs(turn) > 0.5 ? std::copysign(1, turn) - turn : turn));
}

EXPORT double double_cospi(double x) { return sinl(kPi * (0.5L - std::abs(std::remainder(x, 2)))); }

EXPORT double double_erfcinv(double y) {
  if (!(y > 0 && y <= 1)) return y == 0 ? INFINITY : y > 1 && y <= 2 ? -double_erfcinv(2 - y) : NAN;
  return bisect([&](double x) { return y > 0.5 ? std::erf(x) < 1 - y : std::erfc(x) > y; });
}

EXPORT double double_erfinv(double y) {
  const double size = std::abs(y);
  return std::copysign(
      size < 0.5 ? bisect([&](double x) { return std::erf(x) < size; }) : double_erfcinv(1 - size), y);
}

EXPORT double double_erfcx(double x) {
  if (x < 30) return expl(1.0L * x * x) * erfcl(x);
  long double fraction = x;
  for (int k = 20; k > 0 && std::isfinite(x); --k) fraction = x + k / 2.0L / fraction;
  return 1 / (fraction * sqrtl(kPi));
}

EXPORT double double_normcdf(double x) { return erfcl(-x / sqrtl(2)) / 2; }
EXPORT double double_normcdfinv(double p) { return -sqrtl(2) * double_erfcinv(2 * p); }
EXPORT double double_cyl_bessel_i0(double x) { return bessel_i(0, x); }
EXPORT double double_cyl_bessel_i1(double x) { return bessel_i(1, x); }
