// The incomplete gamma function, with its derivatives by the shape `a`.
//
// The smaller tail is the `weight` x^a exp(-x) / Gamma(a + 1) times a ratio of moderate size. The ratio is a
// series, a continued fraction or a quadrature, worked out in jets of `a`.
#include <array>
#include <cmath>
#include <numbers>

#include "cpu/special/functions.h"
#include "cpu/special/jet.h"

namespace tg::kernels::cpu {
namespace {

// From this shape on, Stirling's series is exact in double.
constexpr double kStirlingShape = 12;

// exp(u) - 1 - u
double exp_excess(double u) {
  if (!(std::abs(u) < 0.5)) return std::expm1(u) - u;
  static constexpr auto kTerms = [] {
    std::array<double, 14> terms{0.5};
    for (int k = 1; k < 14; ++k) terms[k] = terms[k - 1] / (k + 2);
    return terms;
  }();
  double sum = 0;
  for (int k = 13; k >= 0; --k) sum = sum * u + kTerms[k];
  return sum * u * u;
}

// lgamma(1 + a), without the rounding of the sum.
double log_factorial(double a) {
  const double lost = a - ((1 + a) - 1);
  return formulas::log_gamma(1 + a) + (a < 0.25 ? lost * (1.4 * a - std::numbers::egamma) : 0);
}

// A finite a >= 0 and a finite x, which may have underflowed while its logarithm has not.
struct GammaPoint {
  double a, x, log_x;

  // log(x / a), exact where they are close.
  double log_quotient() const {
    const double quotient = x / a;
    if (std::abs(quotient - 1) < 0.5) return std::log1p((x - a) / a);
    return quotient > 1e-300 ? std::log(quotient) : log_x - std::log(a);
  }

  double weight() const {
    if (a < kStirlingShape) return std::exp(a * log_x - x - log_factorial(a));
    double rest = 0;
    double power = 1 / a;
    for (int k = 2; const double bernoulli : formulas::Bernoulli().numbers) {
      rest += bernoulli / (k * (k - 1)) * power;
      power /= a * a;
      k += 2;
    }
    const double w = log_quotient();
    const double deviance = std::abs(w) < 0.5 ? a * exp_excess(w) : (x - a) - a * w;
    return std::exp(-deviance - rest) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) / std::sqrt(a);
  }

  // The weight at a + e over that at a.
  template <int N>
  Jet<N> growth() const {
    if constexpr (N == 1) {
      return 1;
    } else {
      Jet<N> logarithm;
      logarithm.terms[1] = a < kStirlingShape ? log_x - formulas::digamma(a + 1)
                                              : log_quotient() + formulas::digamma_rest(a) - 1 / a;
      for (int k = 2; k < N; ++k)
        logarithm.terms[k] = (k % 2 == 0 ? -1 : 1) * formulas::hurwitz_zeta<double>(k, a + 1) / k;
      return exp_of(logarithm);
    }
  }

  bool has_smaller_lower_tail() const { return x < a + 1; }

  // The smaller tail at a + e, over the weight at a.
  template <int N>
  Jet<N> tail_ratio() const {
    // The series and the fraction would need about 8 sqrt(a) terms there.
    if (a > 100 && x > 0.6 * a && x < 1.6 * a) return growth<N>() * by_quadrature<N>();
    return growth<N>() * (has_smaller_lower_tail() ? by_series<N>() : by_fraction<N>());
  }

  // The sum over n of x^n / ((a + 1) ... (a + n)).
  template <int N>
  Jet<N> by_series() const {
    Jet<N> term = 1;
    Jet<N> sum = 1;
    for (int n = 1; n < kMostTerms && !is_negligible(term, sum); ++n) {
      term = term * (x / Jet<N>::line(a + n));
      sum += term;
    }
    return sum;
  }

  // a / (x + 1 - a + 1 (a - 1) / (x + 3 - a + 2 (a - 2) / ...)), as the sum of the changes that each level
  // makes (Steed's method).
  template <int N>
  Jet<N> by_fraction() const {
    Jet<N> inverse = 1 / Jet<N>::line(x - a + 1, -1);
    Jet<N> change = inverse * Jet<N>::line(a);
    Jet<N> sum = change;
    for (int n = 1; n < kMostTerms && !is_negligible(change, sum); ++n) {
      const Jet<N> carried = Jet<N>::line(a - n) * inverse * n;
      inverse = 1 / (Jet<N>::line(x - a + (2 * n + 1), -1) + carried);
      change = -change * (carried * inverse);
      sum += change;
    }
    return sum;
  }

  // With the variable of integration as x exp(u), the integrand is a exp((a - x) u - x exp_excess(u)). It is
  // followed from u = 0 until it has fallen by exp(-depth).
  template <int N>
  Jet<N> by_quadrature() const {
    const double depth = 40 + 2 * N;
    const double gap = x - a;
    const auto fall = [&](double u) { return gap * u + x * exp_excess(u); };
    double end = 2 * depth / (std::abs(gap) + std::hypot(gap, std::sqrt(2 * depth) * std::sqrt(x)));
    if (has_smaller_lower_tail()) end = -end;
    end -= (fall(end) - depth) / (gap + x * std::expm1(end));
    Jet<N> sum;
    for (const auto& [place, share] : gauss_rule())
      sum += Jet<N>::exponential(share * std::exp(-fall(place * end)), place * end);
    return sum * std::abs(end) * Jet<N>::line(a);
  }

  static constexpr int kMostTerms = 1000;
  static constexpr int kNodes = 28;

  // Gauss and Legendre's nodes in (0, 1), each with its share of the sum, by Newton's method.
  static const std::array<std::array<double, 2>, kNodes>& gauss_rule() {
    static const auto rule = [] {
      std::array<std::array<double, 2>, kNodes> nodes{};
      for (int i = 0; i < kNodes; ++i) {
        double t = std::cos(std::numbers::pi * (i + 0.75) / (kNodes + 0.5));
        const auto legendre = [&](int order) {
          return orthogonal_polynomial(Fn::Legendre, order, t, kNodes);
        };
        for (int step = 0; step < 5; ++step) t -= legendre(0) / legendre(1);
        nodes[i] = {(1 + t) / 2, 1 / ((1 - t) * (1 + t) * legendre(1) * legendre(1))};
      }
      return nodes;
    }();
    return rule;
  }
};

// For a small `a` and x, P is near 1 though x is below a + 1. With f = x^a / Gamma(a + 1),
// Q = 1 - f - f a (the sum over n > 0 of (-x)^n / (n! (a + n))).
double upper_gamma_of_small_shape(double a, double x) {
  double term = 1;
  double sum = 0;
  for (int n = 1; n < 30; ++n) sum += (term *= -x / n) / (a + n);
  const double log_f = a * std::log(x) - log_factorial(a);
  return -std::expm1(log_f) - std::exp(log_f) * a * sum;
}

// Whether P is 0, 1 or undefined, without a sum.
bool is_gamma_edge(double a, double x) { return !(a >= 0 && x > 0) || std::isinf(a) || std::isinf(x); }
double lower_gamma_at_edge(double a, double x) {
  if (!(a >= 0 && x >= 0) || a == x) return formulas::kNan;
  return x > a ? 1 : 0;
}

}  // namespace

double lower_gamma(int order, double a, double x) {
  if (is_gamma_edge(a, x)) return lower_gamma_at_edge(a, x) * (order == 0 ? 1 : 0);
  if (a == 0 && order == 0) return 1;
  const GammaPoint at{a, x, std::log(x)};
  const double tail = at.weight() * derivative_of(order, [&]<int N>(Jet<N>) { return at.tail_ratio<N>(); });
  if (order > 0) return at.has_smaller_lower_tail() ? tail : -tail;
  return at.has_smaller_lower_tail() ? std::min(tail, 1.0) : 1 - tail;
}

double upper_gamma(double a, double x) {
  if (is_gamma_edge(a, x)) return 1 - lower_gamma_at_edge(a, x);
  const GammaPoint at{a, x, std::log(x)};
  if (!at.has_smaller_lower_tail()) return at.weight() * value_of(at.tail_ratio<1>());
  return a < 1 ? upper_gamma_of_small_shape(a, x) : 1 - lower_gamma(0, a, x);
}

double gamma_density(int order, double a, double x) {
  if (is_gamma_edge(a, x)) {
    if (x != 0 || !(a > 0 && a <= 1)) return 0 * lower_gamma_at_edge(a, x);
    return a == 1 && order == 0 ? 1 : (order % 2 == 0 ? formulas::kInfinite : -formulas::kInfinite);
  }
  const GammaPoint at{a, x, std::log(x)};
  // The weight alone may underflow at a tiny x.
  const double scale =
      a < kStirlingShape ? std::exp((a - 1) * at.log_x - x - log_factorial(a)) : at.weight() / x;
  return scale * derivative_of(order, [&]<int N>(Jet<N>) { return at.growth<N>() * Jet<N>::line(a); });
}

double gamma_ratio(int order, double a, double log_x) {
  const GammaPoint at{a, std::exp(log_x), log_x};
  if (!(a > 0) || !std::isfinite(a) || !std::isfinite(at.x)) return formulas::kNan;
  const double ratio = derivative_of(order, [&]<int N>(Jet<N>) { return at.tail_ratio<N>(); }) / a;
  return at.has_smaller_lower_tail() ? ratio : -ratio;
}

}  // namespace tg::kernels::cpu
