#include "cpu/elementwise/scalar_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/dtype.h"
#include "core/error.h"
#include "cpu/isa.h"
#include "cpu/special/functions.h"
#include "cpu/special/jet.h"
#include "kernels/formulas/scalar.h"
#include "kernels/map.h"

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

// Installs the formula that `call` finds for F, if there is one.
template <class T, Fn F, class Call>
void install_formula(Installer<T> define, Call) {
  if constexpr (std::is_invocable_v<Call, Named<F>, T>) define(F, [](T x) { return Call{}(Named<F>{}, x); });
  if constexpr (std::is_invocable_v<Call, Named<F>, T, T>)
    define(F, [](T x, T y) { return Call{}(Named<F>{}, x, y); });
  if constexpr (std::is_invocable_v<Call, Named<F>, T, T, T>)
    define(F, [](T x, T y, T z) { return Call{}(Named<F>{}, x, y, z); });
}

template <int... F>
void install_formulas(ScalarLoops& loops, std::integer_sequence<int, F...>) {
  const auto install = [&]<class T>(Installer<T> define, auto call) {
    (install_formula<T, static_cast<Fn>(F)>(define, call), ...);
  };
  const auto logic = [](auto... x) -> decltype(formulas::logic_formula(x...)) {
    return formulas::logic_formula(x...);
  };
  install(Installer<double>{loops.real},
          [](auto... x) -> decltype(formulas::rare_formula(x...)) { return formulas::rare_formula(x...); });
  install(Installer<int64_t>{loops.integer}, [](auto... x) -> decltype(formulas::integer_formula(x...)) {
    return formulas::integer_formula(x...);
  });
  install(Installer<int64_t>{loops.integer}, logic);
}

template <Fn... Family>
void install_polynomials(Installer<double> define) {
  (define(Family, [](double order, double x,
                     double n) { return orthogonal_polynomial(Family, static_cast<int>(order), x, n); }),
   ...);
}

// The derivative by s has no value where q is negative, since only a whole s has one there.
double zeta_derivative(int order, double s, double q) {
  if (order == 0) return formulas::zeta(s, q);
  if (!(s > 1 && q > 0)) return formulas::kNan;
  if (std::isinf(q)) return 0;
  return derivative_of(order, [&]<int N>(Jet<N>) { return formulas::hurwitz_zeta(Jet<N>::line(s), q); });
}

// Each order arrives as a double, and is a small whole number.
void install_host_only(Installer<double> define) {
  using T = double;
  define(Fn::BesselJ, [](T n, T x) { return bessel_j(static_cast<int>(n), x); });
  define(Fn::BesselY, [](T n, T x) { return bessel_y(static_cast<int>(n), x); });
  define(Fn::BesselI, [](T n, T x) { return bessel_i(static_cast<int>(n), x, false); });
  define(Fn::BesselK, [](T n, T x) { return bessel_k(static_cast<int>(n), x, false); });
  define(Fn::ScaledBesselI, [](T n, T x) { return bessel_i(static_cast<int>(n), x, true); });
  define(Fn::ScaledBesselK, [](T n, T x) { return bessel_k(static_cast<int>(n), x, true); });
  define(Fn::Airy, [](T x) { return airy(x).value; });
  define(Fn::AirySlope, [](T x) { return airy(x).slope; });
  define(Fn::Zeta, [](T n, T s, T q) { return zeta_derivative(static_cast<int>(n), s, q); });
  define(Fn::GammaInc, [](T n, T a, T x) { return lower_gamma(static_cast<int>(n), a, x); });
  define(Fn::GammaIncc, [](T a, T x) { return upper_gamma(a, x); });
  define(Fn::GammaDensity, [](T n, T a, T x) { return gamma_density(static_cast<int>(n), a, x); });
  define(Fn::GammaRatio, [](T n, T a, T log_x) { return gamma_ratio(static_cast<int>(n), a, log_x); });
  install_polynomials<Fn::ChebyshevT, Fn::ChebyshevU, Fn::ChebyshevV, Fn::ChebyshevW, Fn::HermiteH,
                      Fn::HermiteHe, Fn::Laguerre, Fn::Legendre>(define);
}

Complex complex_power(Complex base, Complex exponent) {
  if (exponent == 0.0) return 1;
  if (base == 0.0 && exponent.real() > 0) return 0;
  // Products are faster than a logarithm, and exact where a whole power can be.
  if (const double n = exponent.real(); exponent.imag() == 0 && std::abs(n) <= 64 && n == std::trunc(n)) {
    Complex power = 1;
    Complex square = base;
    for (auto left = static_cast<int>(std::abs(n)); left > 0; left >>= 1, square *= square) {
      if (left % 2 == 1) power *= square;
    }
    if (std::isnormal(std::abs(power.real()) + std::abs(power.imag()))) return n > 0 ? power : 1.0 / power;
  }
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
  define(Fn::Sqrt, [](T z) { return std::sqrt(z); });
  define(Fn::Rsqrt, [](T z) { return 1.0 / std::sqrt(z); });
  define(Fn::Pow, [](T a, T b) { return complex_power(a, b); });
  define(Fn::Ldexp, [](T a, T b) {
    const auto scaled = [&](double part) {
      return formulas::rare_formula(Named<Fn::Ldexp>{}, part, b.real());
    };
    // A size of zero needs no angle, which may be NaN.
    if (b.imag() != 0 && b.real() != -INFINITY) a *= std::exp(T(0, b.imag() * std::numbers::ln2));
    return T(scaled(a.real()), scaled(a.imag()));
  });
  define(Fn::SineRatio,
         [](T order, T z) { return formulas::sine_ratio(static_cast<int>(order.real()), z, std::abs(z)); });
  define(Fn::Expm1, [](T z) { return complex_expm1(z); });
  define(Fn::Log, [](T z) { return std::log(z); });
  define(Fn::LogAddExp, [](T a, T b) {
    if (a.real() == b.real() && std::isinf(a.real()))  // their difference would be NaN
      return a.real() < 0 ? a : T(a.real(), std::arg(std::exp(T(0, a.imag())) + std::exp(T(0, b.imag()))));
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
}

// Over bool, whose bytes may hold anything if they came from outside.
void install_truths(Installer<uint8_t> define) {
  using T = uint8_t;
  for (const Fn fn : {Fn::LogicalAnd, Fn::BitwiseAnd, Fn::Mul})
    define(fn, [](T a, T b) { return std::min(a, b) != 0; });
  for (const Fn fn : {Fn::LogicalOr, Fn::BitwiseOr, Fn::Add})
    define(fn, [](T a, T b) { return (a | b) != 0; });
  for (const Fn fn : {Fn::LogicalXor, Fn::BitwiseXor, Fn::Ne})
    define(fn, [](T a, T b) { return (a == 0) != (b == 0); });
  define(Fn::Eq, [](T a, T b) { return (a == 0) == (b == 0); });
  define(Fn::LogicalNot, [](T x) { return x == 0; });
}

template <int F>
void quick_or_scalar(const void* const* in, void* out, int64_t count) {
  const simd::MapLoop scalar = scalar_loops().real[F];
  const simd::QuickLoop quick = simd_table().quick_map[F];
  quick ? quick(in, out, count, scalar) : scalar(in, out, count);
}

template <int... F>
void install_quick_forms(ScalarLoops& loops, std::integer_sequence<int, F...>) {
  ((loops.quick_real[F] = loops.real[F] ? quick_or_scalar<F> : nullptr), ...);
}

}  // namespace

const ScalarLoops& scalar_loops() {
  static const ScalarLoops loops = [] {
    ScalarLoops all{};
    install_formulas(all, std::make_integer_sequence<int, kFnCount>());
    install_host_only({all.real});
    install_complex({all.complex});
    install_truths({all.truth});
    install_quick_forms(all, std::make_integer_sequence<int, kFnCount>());
    return all;
  }();
  return loops;
}

}  // namespace tg::kernels::cpu

int64_t tg::formulas::in_place_of_zero_divisor(const char* op, int64_t dividend) {
  kernels::fail_zero_divisor(op, dividend);
}
