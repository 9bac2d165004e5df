// Bessel functions of whole orders, and Airy's function.
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "cpu/special/functions.h"
#include "kernels/formulas/special.h"

namespace tg::kernels::cpu {
namespace {

using formulas::is_negligible;

// Hankel's expansion: the sum of c(k) step^k, with c(k) = c(k - 1) (4 order^2 - (2k - 1)^2) / (8k). It is
// split by k mod 4, for the callers to put in the signs. It diverges in the end, but not before its terms are
// negligible if 1 / step is above 20 + order^2 / 2.
std::array<double, 4> hankel_sums(double order, double step) {
  std::array<double, 4> sums{};
  double term = 1;
  for (int k = 1; k < 48 && !is_negligible(term, 1); ++k) {
    term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) * step / (8 * k);
    sums[k % 4] += term;
  }
  sums[0] += 1;
  return sums;
}
double hankel_sum(double order, double step) {
  const auto sums = hankel_sums(order, step);
  return sums[3] + sums[2] + sums[1] + sums[0];
}

// The sum of (x / 2)^(2k + order) / (k! (k + order)!), whose terms have one sign.
double i_series(int order, double x) {
  double term = 1;
  for (int k = 1; k <= order; ++k) term *= x / (2 * k);
  double sum = term;
  const double quarter_square = x * x / 4;
  for (int k = 1; !is_negligible(term, sum); ++k) sum += term *= quarter_square / (k * (k + order));
  return sum;
}

struct FirstOrders {
  double zero, one;
};

// K0 is the sum of (H(k) - log(x / 2) - gamma) (x / 2)^2k / k!^2, with the harmonic numbers H. K1 is -K0'.
FirstOrders k_series(double x) {
  double factor = std::numbers::ln2 - std::numbers::egamma - std::log(x);
  FirstOrders sums{factor, 1};
  double term = 1;
  for (int k = 1; k <= 10; ++k) {
    term *= x * x / (4 * k * k);
    factor += 1.0 / k;
    sums.zero += term * factor;
    sums.one += term * (1 - 2 * k * factor);
  }
  return {sums.zero, sums.one / x};
}

// exp(x) K0(x) is the integral of exp(-u^2) / sqrt(2x + u^2) over the real line, and K1 has the further
// factor 1 + u^2 / x. For x >= 1 the integrand is smooth enough that this trapezoid rule is exact in double.
FirstOrders scaled_k_integral(double x) {
  constexpr int kNodes = 30;
  constexpr double kStep = 7.0 / 32;
  static const auto weights = [] {
    std::array<double, kNodes> all{};
    for (int i = 0; i < kNodes; ++i) all[i] = (i == 0 ? 1 : 2) * kStep * std::exp(-i * kStep * i * kStep);
    return all;
  }();
  double plain = 0;
  double moment = 0;
  for (int i = kNodes - 1; i >= 0; --i) {
    const double square = i * kStep * i * kStep;
    const double term = weights[i] / std::sqrt(x + square / 2);
    plain += term;
    moment += term * square;
  }
  return {plain / std::numbers::sqrt2, (plain + moment / x) / std::numbers::sqrt2};
}

// Beyond this, Airy's function is its expansion in 1 / z, for z = 2/3 |x|^(3/2).
constexpr int kAiryReach = 10;

// It is a Bessel function of order 1/3 in z, and its slope one of order 2/3.
AiryValues far_airy(double x) {
  const double root = std::sqrt(std::abs(x));
  const double z = std::abs(x) / 1.5 * root;
  const double fourth_root = std::sqrt(root);
  if (x > 0) {
    const double scale = std::exp(-z) * std::numbers::inv_sqrtpi / 2;
    return {scale * hankel_sum(1.0 / 3, 1 / z) / fourth_root,
            -scale * hankel_sum(2.0 / 3, 1 / z) * fourth_root};
  }
  if (std::isinf(z)) return {0, formulas::kNan};
  // Of z - pi / 4, over sqrt(pi).
  constexpr double kScale = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const double cosine = (std::sin(z) + std::cos(z)) * kScale;
  const double sine = (std::sin(z) - std::cos(z)) * kScale;
  const auto u = hankel_sums(1.0 / 3, 1 / z);
  const auto v = hankel_sums(2.0 / 3, 1 / z);
  return {(cosine * (u[0] - u[2]) - sine * (u[1] - u[3])) / fourth_root,
          (sine * (v[0] - v[2]) + cosine * (v[1] - v[3])) * fourth_root};
}

// The values at x + step, for a step of up to 1/8, by the Taylor series that y'' = x y gives.
AiryValues airy_step(double x, AiryValues at_x, double step) {
  constexpr int kTerms = 15;
  double terms[kTerms] = {at_x.value, at_x.slope, x * at_x.value / 2};
#pragma GCC unroll 15
  for (int k = 3; k < kTerms; ++k) terms[k] = (x * terms[k - 2] + terms[k - 3]) * (1.0 / (k * (k - 1)));
  AiryValues result{};
#pragma GCC unroll 15
  for (int k = kTerms - 1; k >= 0; --k)
    result = {result.value * step + terms[k], result.slope * step + result.value};
  return result;
}

}  // namespace

double bessel_j(int order, double x) { return ::jn(order, x); }
double bessel_y(int order, double x) { return ::yn(order, x); }

double bessel_i(int order, double x, bool is_scaled) {
  const double size = std::abs(x);
  if (!(size > 20 + order * order / 2.0)) return i_series(order, x) * (is_scaled ? std::exp(-size) : 1);
  const double sign = x < 0 && order % 2 == 1 ? -1 : 1;
  const double scaled = sign * hankel_sum(order, -1 / size) *
                        (std::numbers::inv_sqrtpi / std::numbers::sqrt2) / std::sqrt(size);
  if (is_scaled) return scaled;
  const double half = std::exp(size / 2);  // exp(size) overflows before the result does
  return std::isinf(half) ? sign * half : scaled * half * half;
}

double bessel_k(int order, double x, bool is_scaled) {
  if (!(x > 0)) return x == 0 ? formulas::kInfinite : formulas::kNan;
  const bool is_near = x < 1;
  auto [value, next] = is_near ? k_series(x) : scaled_k_integral(x);
  for (int k = 1; k <= order; ++k) value = std::exchange(next, value + 2 * k / x * next);
  return is_near == is_scaled ? value * std::exp(is_near ? x : -x) : value;
}

AiryValues airy(double x) {
  if (x > 110) return {0, -0.0};
  if (!(std::abs(x) < kAiryReach)) return far_airy(x);
  // At each eighth. Leftwards Ai grows or swings, so the steps do not magnify errors.
  constexpr int kMiddle = 8 * kAiryReach;
  static const auto nodes = [] {
    std::array<AiryValues, 2 * kMiddle + 1> all{};
    all.back() = far_airy(kAiryReach);
    for (int i = 2 * kMiddle; i > 0; --i) all[i - 1] = airy_step((i - kMiddle) / 8.0, all[i], -0.125);
    // Ai(0) is known more exactly than the starting value.
    const double scale = 1 / (std::cbrt(9.0) * std::tgamma(2.0 / 3) * all[kMiddle].value);
    for (AiryValues& node : all) node = {node.value * scale, node.slope * scale};
    return all;
  }();
  const int eighths = static_cast<int>(std::floor(8 * x + 0.5));
  return airy_step(eighths / 8.0, nodes[kMiddle + eighths], x - eighths / 8.0);
}

}  // namespace tg::kernels::cpu
