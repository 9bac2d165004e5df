#include "cpu/elementwise/scalar_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/dtype.h"
#include "core/error.h"
#include "kernels/special.h"

namespace tg::kernels::cpu {
namespace {

template <class T, class Function, int... I>
void map_loop(const void* const* in, void* out, int64_t count) {
  const T* const inputs[] = {static_cast<const T*>(in[I])...};
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = static_cast<T>(Function{}(inputs[I][i]...));
}

template <class T>
struct Installer {
  simd::MapLoop* loops;

  template <class Function>
  void operator()(Fn fn, Function) const {
    simd::MapLoop& loop = loops[static_cast<int>(fn)];
    if constexpr (std::is_invocable_v<Function, T>) {
      loop = map_loop<T, Function, 0>;
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      loop = map_loop<T, Function, 0, 1>;
    } else {
      loop = map_loop<T, Function, 0, 1, 2>;
    }
  }
};

// The sign of the result is the divisor's, as in Python.
double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Works from the exact remainder, since floor(a / b) is off by one when the quotient rounds up.
double floor_divide(double a, double b) {
  if (b == 0 || std::isinf(a)) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

void install_real(Installer<double> define) {
  using T = double;
  define(Fn::Pow, [](T a, T b) { return std::pow(a, b); });
  define(Fn::Hypot, [](T a, T b) { return std::hypot(a, b); });
  define(Fn::Fmod, [](T a, T b) { return std::fmod(a, b); });
  define(Fn::Remainder, [](T a, T b) { return floored_remainder(a, b); });
  define(Fn::FloorDivide, [](T a, T b) { return floor_divide(a, b); });
  define(Fn::TruncDivide, [](T a, T b) { return std::trunc(a / b); });
  define(Fn::Log10, [](T x) { return std::log10(x); });
  define(Fn::XLogY, [](T x, T y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); });
  define(Fn::Tan, [](T x) { return std::tan(x); });
  define(Fn::Asin, [](T x) { return std::asin(x); });
  define(Fn::Acos, [](T x) { return std::acos(x); });
  define(Fn::Atan, [](T x) { return std::atan(x); });
  define(Fn::Atan2, [](T y, T x) { return std::atan2(y, x); });
  define(Fn::Sinh, [](T x) { return std::sinh(x); });
  define(Fn::Cosh, [](T x) { return std::cosh(x); });
  define(Fn::Asinh, [](T x) { return std::asinh(x); });
  define(Fn::Acosh, [](T x) { return std::acosh(x); });
  define(Fn::Atanh, [](T x) { return std::atanh(x); });
  define(Fn::Erfinv, [](T x) { return inverse_erf(x); });
  define(Fn::Lgamma, [](T x) { return log_gamma(x); });
  define(Fn::Polygamma, [](T order, T x) { return polygamma(static_cast<int>(order), x); });
  define(Fn::Logit,
         [](T p) { return std::abs(p - 0.5) < 0.25 ? 2 * std::atanh(2 * p - 1) : std::log(p / (1 - p)); });
}

// Integer arithmetic wraps around, so it is done on unsigned values.
uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }

// The CPU traps on a zero divisor, and on the lowest integer divided by -1.
struct Division {
  int64_t quotient, rest;

  Division(const char* op, int64_t a, int64_t b, bool is_floored) {
    if (b == 0) fail(op, ": ZeroDivisionError: cannot divide the integer ", a, " by zero");
    quotient = b == -1 ? static_cast<int64_t>(-bits(a)) : a / b;
    rest = b == -1 ? 0 : a % b;
    if (is_floored && rest != 0 && (rest < 0) != (b < 0)) {
      --quotient;
      rest += b;
    }
  }
};

uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = bits(base);
  for (uint64_t left = bits(exponent); left > 0; left >>= 1, square *= square) {
    if ((left & 1) != 0) result *= square;
  }
  return result;
}

// What integers and complex numbers have in common.
template <class T>
void install_logic(Installer<T> define) {
  define(Fn::Eq, [](T a, T b) { return a == b; });
  define(Fn::Ne, [](T a, T b) { return a != b; });
  define(Fn::LogicalAnd, [](T a, T b) { return a != T{} && b != T{}; });
  define(Fn::LogicalOr, [](T a, T b) { return a != T{} || b != T{}; });
  define(Fn::LogicalXor, [](T a, T b) { return (a != T{}) != (b != T{}); });
  define(Fn::LogicalNot, [](T x) { return x == T{}; });
  define(Fn::Where, [](T condition, T a, T b) { return condition != T{} ? a : b; });
}

void install_integer(Installer<int64_t> define) {
  using T = int64_t;
  install_logic(define);
  define(Fn::Add, [](T a, T b) { return bits(a) + bits(b); });
  define(Fn::Sub, [](T a, T b) { return bits(a) - bits(b); });
  define(Fn::Mul, [](T a, T b) { return bits(a) * bits(b); });
  define(Fn::MulAdd, [](T a, T b, T c) { return bits(a) * bits(b) + bits(c); });
  define(Fn::Neg, [](T x) { return -bits(x); });
  define(Fn::Abs, [](T x) { return x < 0 ? -bits(x) : bits(x); });
  define(Fn::Sign, [](T x) { return std::clamp<T>(x, -1, 1); });
  define(Fn::Square, [](T x) { return bits(x) * bits(x); });
  define(Fn::Pow, [](T a, T b) { return integer_power(a, b); });
  define(Fn::Fmod, [](T a, T b) { return Division("fmod", a, b, false).rest; });
  define(Fn::Remainder, [](T a, T b) { return Division("remainder", a, b, true).rest; });
  define(Fn::TruncDivide, [](T a, T b) { return Division("div", a, b, false).quotient; });
  define(Fn::FloorDivide, [](T a, T b) { return Division("floor_divide", a, b, true).quotient; });
  for (const Fn fn : {Fn::Floor, Fn::Ceil, Fn::Round, Fn::Trunc}) define(fn, [](T x) { return x; });
  for (const Fn fn : {Fn::IsNan, Fn::IsInf}) define(fn, [](T) { return false; });
  define(Fn::IsFinite, [](T) { return true; });
  define(Fn::Relu, [](T x) { return std::max<T>(x, 0); });
  define(Fn::Lt, [](T a, T b) { return a < b; });
  define(Fn::Le, [](T a, T b) { return a <= b; });
  define(Fn::Gt, [](T a, T b) { return a > b; });
  define(Fn::Ge, [](T a, T b) { return a >= b; });
  define(Fn::BitwiseAnd, [](T a, T b) { return a & b; });
  define(Fn::BitwiseOr, [](T a, T b) { return a | b; });
  define(Fn::BitwiseXor, [](T a, T b) { return a ^ b; });
  define(Fn::BitwiseNot, [](T x) { return ~x; });
  define(Fn::ShiftLeft, [](T a, T b) { return bits(b) < 64 ? bits(a) << b : 0; });
  define(Fn::ShiftRight, [](T a, T b) { return a >> std::min<uint64_t>(bits(b), 63); });
  define(Fn::Maximum, [](T a, T b) { return std::max(a, b); });
  define(Fn::Minimum, [](T a, T b) { return std::min(a, b); });
  define(Fn::Clamp, [](T x, T low, T high) { return std::min(std::max(x, low), high); });
}

Complex complex_power(Complex base, Complex exponent) {
  if (exponent == 0.0) return 1;
  if (base == 0.0 && exponent.real() > 0) return 0;
  return std::exp(exponent * std::log(base));
}

// exp(a) cos(b) - 1 = expm1(a) cos(b) - 2 sin(b / 2)^2
Complex complex_expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex complex_log1p(Complex z) {
  if (std::abs(z) > 0.5) return std::log(1.0 + z);
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::arg(1.0 + z)};
}

void install_complex(Installer<Complex> define) {
  using T = Complex;
  install_logic(define);
  define(Fn::Add, [](T a, T b) { return a + b; });
  define(Fn::Sub, [](T a, T b) { return a - b; });
  define(Fn::Mul, [](T a, T b) { return a * b; });
  define(Fn::Div, [](T a, T b) { return a / b; });
  define(Fn::MulAdd, [](T a, T b, T c) { return a * b + c; });
  define(Fn::Lerp,
         [](T a, T b, T w) { return std::abs(w) < 0.5 ? a + w * (b - a) : b - (1.0 - w) * (b - a); });
  define(Fn::Neg, [](T z) { return -z; });
  define(Fn::Conj, [](T z) { return std::conj(z); });
  define(Fn::Square, [](T z) { return z * z; });
  define(Fn::Reciprocal, [](T z) { return 1.0 / z; });
  define(Fn::Sqrt, [](T z) { return std::sqrt(z); });
  define(Fn::Rsqrt, [](T z) { return 1.0 / std::sqrt(z); });
  define(Fn::Pow, [](T a, T b) { return complex_power(a, b); });
  define(Fn::Exp, [](T z) { return std::exp(z); });
  define(Fn::Expm1, [](T z) { return complex_expm1(z); });
  define(Fn::Log, [](T z) { return std::log(z); });
  define(Fn::LogAddExp, [](T a, T b) {
    return a.real() < b.real() ? b + complex_log1p(std::exp(a - b)) : a + complex_log1p(std::exp(b - a));
  });
  define(Fn::Log1p, [](T z) { return complex_log1p(z); });
  define(Fn::Log2, [](T z) { return std::log(z) * std::numbers::log2e; });
  define(Fn::Log10, [](T z) { return std::log(z) * std::numbers::log10e; });
  define(Fn::Sin, [](T z) { return std::sin(z); });
  define(Fn::Cos, [](T z) { return std::cos(z); });
  define(Fn::Tan, [](T z) { return std::tan(z); });
  define(Fn::Asin, [](T z) { return std::asin(z); });
  define(Fn::Acos, [](T z) { return std::acos(z); });
  define(Fn::Atan, [](T z) { return std::atan(z); });
  define(Fn::Sinh, [](T z) { return std::sinh(z); });
  define(Fn::Cosh, [](T z) { return std::cosh(z); });
  define(Fn::Tanh, [](T z) { return std::tanh(z); });
  define(Fn::Asinh, [](T z) { return std::asinh(z); });
  define(Fn::Acosh, [](T z) { return std::acosh(z); });
  define(Fn::Atanh, [](T z) { return std::atanh(z); });
  define(Fn::Sigmoid,
         [](T z) { return z.real() < 0 ? std::exp(z) / (1.0 + std::exp(z)) : 1.0 / (1.0 + std::exp(-z)); });
  define(Fn::SigmoidBackward, [](T seed, T y) { return seed * y * (1.0 - y); });
  define(Fn::TanhCurvature, [](T a, T b, T y) { return a * b * (y * -2.0); });
  define(Fn::TanhBackward, [](T seed, T y) { return seed * (1.0 - y) * (1.0 + y); });
  define(Fn::IsNan, [](T z) { return std::isnan(z.real()) || std::isnan(z.imag()); });
  define(Fn::IsInf, [](T z) { return std::isinf(z.real()) || std::isinf(z.imag()); });
  define(Fn::IsFinite, [](T z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); });
}

}  // namespace

const ScalarLoops& scalar_loops() {
  static const ScalarLoops loops = [] {
    ScalarLoops all{};
    install_real({all.real});
    install_integer({all.integer});
    install_complex({all.complex});
    return all;
  }();
  return loops;
}

}  // namespace tg::kernels::cpu
