// The classical orthogonal polynomials and their derivatives, by the recurrence that each family has.
#include <algorithm>
#include <cmath>

#include "cpu/special/functions.h"
#include "kernels/formulas/orders.h"
#include "kernels/formulas/special.h"

namespace tg::kernels::cpu {
namespace {

// The recurrence takes a step for each degree, and so gives NaN above this one.
constexpr double kMaxDegree = 1 << 20;

// divisor p(n + 1) = (slope x + shift) p(n) - back p(n - 1), from p(0) = 1.
struct ThreeTerms {
  double slope, shift, back, divisor = 1;
};

ThreeTerms three_terms(Fn family, double n) {
  switch (family) {
    case Fn::ChebyshevT: return {n == 0 ? 1.0 : 2.0, 0, 1};
    case Fn::ChebyshevU: return {2, 0, 1};
    case Fn::ChebyshevV: return {2, n == 0 ? -1.0 : 0.0, 1};
    case Fn::ChebyshevW: return {2, n == 0 ? 1.0 : 0.0, 1};
    case Fn::HermiteH: return {2, 0, 2 * n};
    case Fn::HermiteHe: return {1, 0, n};
    case Fn::Laguerre: return {-1, 2 * n + 1, n, n + 1};
    default: return {2 * n + 1, 0, n, n + 1};
  }
}

// The derivatives up to `order` go along, by the product rule. They share a power of two, so that a result
// that overflows keeps its sign.
double by_recurrence(Fn family, int order, double x, int degree) {
  constexpr int kShed = 256;
  double now[formulas::kMaxSpecialOrder + 1];
  double before[formulas::kMaxSpecialOrder + 1];
  for (int k = 0; k <= order; ++k) now[k] = k == 0 ? 1 : 0, before[k] = 0;
  int exponent = 0;
  for (int n = 0; n < degree; ++n) {
    const ThreeTerms step = three_terms(family, n);
    double largest = 0;
    for (int k = order; k >= 0; --k) {
      double next = (step.slope * x + step.shift) * now[k] - step.back * before[k];
      if (k > 0) next += k * step.slope * now[k - 1];
      before[k] = now[k];
      now[k] = step.divisor == 1 ? next : next / step.divisor;
      largest = std::max(largest, std::abs(next));
    }
    if (largest < 1e250) continue;
    exponent += kShed;
    for (int k = 0; k <= order; ++k)
      now[k] = std::ldexp(now[k], -kShed), before[k] = std::ldexp(before[k], -kShed);
  }
  return exponent == 0 ? now[order] : std::ldexp(now[order], exponent);
}

// All that counts at a huge x.
double leading_term(Fn family, int order, double x, int degree) {
  double product = 1;
  for (int n = 0; n < degree; ++n) {
    const ThreeTerms step = three_terms(family, n);
    product *= step.slope / step.divisor * (n < degree - order ? x : n + 1);
  }
  return product;
}

// With x = cos t:  T = cos(n t),  U = sin((n + 1) t) / sin t,  V = cos((n + 1/2) t) / cos(t / 2), and W is V
// with sines. Beyond 1 the functions are hyperbolic, and a change of sign in x swaps V and W.
double chebyshev_by_angle(Fn family, double x, double n) {
  if (x < 0) {
    if (family >= Fn::ChebyshevV) family = family == Fn::ChebyshevV ? Fn::ChebyshevW : Fn::ChebyshevV;
    return (std::fmod(n, 2) == 1 ? -1 : 1) * chebyshev_by_angle(family, -x, n);
  }
  const double extra = family == Fn::ChebyshevT ? 0 : (family == Fn::ChebyshevU ? 1 : 0.5);
  const bool has_sines = family == Fn::ChebyshevU || family == Fn::ChebyshevW;
  if (x == 1) return has_sines ? (n + extra) / extra : 1;
  if (std::isinf(x)) return x;
  const double t = x < 1 ? std::acos(x) : std::acosh(x);
  const auto wave = [&](double angle) {
    if (x < 1) return has_sines ? std::sin(angle) : std::cos(angle);
    return has_sines ? -std::expm1(-2 * angle) : 1 + std::exp(-2 * angle);  // without its growth
  };
  const double ratio = wave((n + extra) * t) / wave(extra * t);
  return x < 1 ? ratio : ratio * std::exp(n * t / 2) * std::exp(n * t / 2);
}

}  // namespace

double orthogonal_polynomial(Fn family, int order, double x, double degree) {
  degree = std::trunc(degree);
  if (std::isnan(degree)) return degree;
  if (degree < order) return 0;
  if (family <= Fn::ChebyshevW && order == 0 && degree > 64) return chebyshev_by_angle(family, x, degree);
  if (degree > kMaxDegree) return formulas::kNan;
  return (std::abs(x) > 1e30 ? leading_term : by_recurrence)(family, order, x, static_cast<int>(degree));
}

}  // namespace tg::kernels::cpu
