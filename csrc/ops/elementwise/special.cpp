// Most of these ops take an order as their first operand, and their derivative is the same op at the next
// order. So no derivative is a difference of lower ones that cancels.
#include "ops/elementwise/special.h"

#include <numbers>

#include "kernels/convert.h"
#include "kernels/formulas/orders.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"

namespace tg {
namespace {

using enum Typing;

constexpr double kRootTwoPi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;
constexpr unsigned kAllThree = kX | kY | kZ;

int64_t order_at(At at) { return kernels::read<int64_t>(at.raw(0).value()); }

int64_t next_order(const Pointwise& op, At at) {
  if (order_at(at) >= formulas::kMaxSpecialOrder)
    fail(op.name(), ": has derivatives up to order ", formulas::kMaxSpecialOrder, " only");
  return order_at(at) + 1;
}

// A slope of several terms is worked out in double, and rounded once.
Var in_double(const Var& x) { return cast(x, promote(x.dtype(), DType::Float64)); }
Var times_slope(Seed g, const Var& slope) { return cast(g * slope, g.dtype()); }

// For op(order, y) and op(order, y, z), whose order counts derivatives by y.
template <const Pointwise& Op>
constexpr Partial kNextOfOne{kX | kY, [](Seed g, At at) { return g * Op(next_order(Op, at), at.y()); }};
template <const Pointwise& Op>
constexpr Partial kNextOfTwo{
    kAllThree, [](Seed g, At at) { return times_slope(g, Op(next_order(Op, at), at.y(), at.raw(2))); }};

// Every kind of Bessel function has f'(n) = (Below f(n - 1) + Above f(n + 1)) / 2, and f'(0) = Above f(1).
template <int Below, int Above>
Var bessel_slope(const Pointwise& op, At at, const Var& x) {
  const Var above = Above * op(next_order(op, at), x);
  return order_at(at) == 0 ? above : (Below * op(order_at(at) - 1, x) + above) / 2;
}
template <const Pointwise& Op, int Below, int Above>
constexpr Partial kBesselSlope{kX | kY, [](Seed g, At at) {
                                 return times_slope(g, bessel_slope<Below, Above>(Op, at, in_double(at.y())));
                               }};

const Pointwise erfcx_op{"erfcx", Fn::Erfcx, Inexact, kNoDerivative, kNextOfOne<erfcx_op>};
const Pointwise sine_ratio{"sinc", Fn::SineRatio, Inexact, kNoDerivative, kNextOfOne<sine_ratio>};

const Pointwise real_sinc{"sinc", Fn::Sinc, Inexact,
                          Partial{kX, [](Seed g, At at) {
                                    const Var angle = in_double(at.x()) * std::numbers::pi;
                                    return times_slope(g, sine_ratio(1, angle) * std::numbers::pi);
                                  }}};

const Pointwise airy_slope{"airy_ai", Fn::AirySlope, Inexact,
                           Partial{kX, [](Seed g, At at) { return g * (at.x() * airy_ai(at.x())); }}};

// The density over the distribution function. Left of zero both may underflow, and the ratio is erfcx's.
Var log_ndtr_slope(const Var& x) {
  const Var is_left = lt(x, 0);
  const Var left = where(is_left, x, 0) / -std::numbers::sqrt2;
  const Var right = where(is_left, 0, x) / -std::numbers::sqrt2;
  return where(is_left, reciprocal(erfcx(left)), exp(-square(right)) / erfc(right)) * (2 / kRootTwoPi);
}

// Where x is 0 the product is 0 for any y, so a y outside the logarithm's domain must not be looked at.
Var harmless_shift(At at) {
  return where(logical_and(eq(at.x(), 0), le(at.y(), -1)), 0,
               cast(at.y(), promote(at.x().dtype(), at.y().dtype())));
}

// By q, zeta(s, q) has the slope -s zeta(s + 1, q). Its derivatives by s follow by the product rule.
const Pointwise zeta_op{"zeta",
                        Fn::Zeta,
                        Inexact,
                        kNoDerivative,
                        kNextOfTwo<zeta_op>,
                        Partial{kAllThree, [](Seed g, At at) {
                                  const int64_t order = order_at(at);
                                  const Var s = in_double(at.y());
                                  const Var q = in_double(at.z());
                                  Var fall = s * zeta_op(order, s + 1, q);
                                  if (order > 0) fall = fall + order * zeta_op(order - 1, s + 1, q);
                                  return times_slope(g, -fall);
                                }}};

// By x, the density has the slope density ((a - 1) / x - 1); and so on by the product rule.
const Pointwise gamma_density{"igamma",
                              Fn::GammaDensity,
                              Inexact,
                              kNoDerivative,
                              kNextOfTwo<gamma_density>,
                              Partial{kAllThree, [](Seed g, At at) {
                                        const int64_t order = order_at(at);
                                        const Var a = in_double(at.y());
                                        const Var x = in_double(at.z());
                                        const Var is_flat =
                                            logical_or(isinf(x), logical_and(eq(x, 0), gt(a, 2)));
                                        const Var divisor = where(is_flat, 1, x);
                                        Var slope = gamma_density(order, a, x) * (a - 1 - divisor);
                                        if (order > 0) slope = slope + order * gamma_density(order - 1, a, x);
                                        return times_slope(g, slope / divisor);
                                      }}};

const Pointwise igamma_op{
    "igamma",
    Fn::GammaInc,
    Inexact,
    kNoDerivative,
    kNextOfTwo<igamma_op>,
    Partial{kAllThree, [](Seed g, At at) { return g * gamma_density(order_at(at), at.y(), at.z()); }}};

// With w = dP/dlog(x) = exp(a log_x - x) / Gamma(a), the derivative of w by a of this order, over w. These
// are the complete Bell polynomials in the derivatives of log w.
Var relative_weight_derivative(int64_t order, const Var& a, const Var& log_x) {
  std::vector<Var> of_log{log_x - digamma(a)};
  std::vector<Var> results{1};
  for (int64_t n = 0; n < order; ++n) {
    if (n > 0) of_log.push_back(-polygamma(n, a));
    Var sum;
    for (int64_t i = 0, choices = 1; i <= n; choices = choices * (n - i) / (i + 1), ++i)
      sum = add_optional(sum, choices * results[n - i] * of_log[i]);
    results.push_back(sum);
  }
  return results.back();
}

// (order, a, log x) -> that derivative of P by a, over w
const Pointwise gamma_ratio{"gamma_quantile_slope",
                            Fn::GammaRatio,
                            Inexact,
                            kNoDerivative,
                            Partial{kAllThree | kOut,
                                    [](Seed g, At at) {
                                      return g * (gamma_ratio(next_order(gamma_ratio, at), at.y(), at.z()) -
                                                  at.out() * relative_weight_derivative(1, at.y(), at.z()));
                                    }},
                            Partial{kAllThree | kOut, [](Seed g, At at) {
                                      return g * (relative_weight_derivative(order_at(at), at.y(), at.z()) -
                                                  at.out() * (at.y() - exp(at.z())));
                                    }}};

template <const Pointwise& Op>
constexpr Pointwise polynomials(const char* name, Fn fn) {
  return {name, fn, Inexact, kNoDerivative, kNextOfTwo<Op>, kFlat};
}

}  // namespace

const Pointwise log_ndtr{
    "log_ndtr", Fn::LogNdtr, Inexact,
    Partial{kX, [](Seed g, At at) { return times_slope(g, log_ndtr_slope(in_double(at.x()))); }}};
const Pointwise ndtri{
    "ndtri", Fn::Ndtri, Inexact,
    Partial{kOut, [](Seed g, At at) { return g * kRootTwoPi * exp(square(at.out()) / 2); }}};
const Pointwise entr{"entr", Fn::Entr, Inexact,
                     Partial{kX, [](Seed g, At at) { return g * (-1 - log(at.x())); }}};
const Pointwise xlog1py{
    "xlog1py", Fn::XLog1pY, Inexact,
    Partial{kX | kY, [](Seed g, At at) { return g * log1p(harmless_shift(at)); }},
    Partial{kX | kY, [](Seed g, At at) { return g * (at.x() / (harmless_shift(at) + 1)); }}};
const Pointwise airy_ai{"airy_ai", Fn::Airy, Inexact,
                        Partial{kX, [](Seed g, At at) { return g * airy_slope(at.x()); }}};

const Pointwise bessel_j{"bessel_j", Fn::BesselJ, Inexact, kNoDerivative, kBesselSlope<bessel_j, 1, -1>};
const Pointwise bessel_y{"bessel_y", Fn::BesselY, Inexact, kNoDerivative, kBesselSlope<bessel_y, 1, -1>};
const Pointwise bessel_i{"modified_bessel_i", Fn::BesselI, Inexact, kNoDerivative,
                         kBesselSlope<bessel_i, 1, 1>};
const Pointwise bessel_k{"modified_bessel_k", Fn::BesselK, Inexact, kNoDerivative,
                         kBesselSlope<bessel_k, -1, -1>};
const Pointwise scaled_bessel_i{
    "scaled_modified_bessel_i", Fn::ScaledBesselI, Inexact, kNoDerivative,
    Partial{kX | kY, [](Seed g, At at) {
              const Var x = in_double(at.y());
              return times_slope(
                  g, bessel_slope<1, 1>(scaled_bessel_i, at, x) - sign(x) * scaled_bessel_i(order_at(at), x));
            }}};
const Pointwise scaled_bessel_k{"scaled_modified_bessel_k", Fn::ScaledBesselK, Inexact, kNoDerivative,
                                Partial{kX | kY, [](Seed g, At at) {
                                          const Var x = in_double(at.y());
                                          return times_slope(g, bessel_slope<-1, -1>(scaled_bessel_k, at, x) +
                                                                    scaled_bessel_k(order_at(at), x));
                                        }}};

const Pointwise igammac{
    "igammac", Fn::GammaIncc, Inexact,
    Partial{kX | kY, [](Seed g, At at) { return -g * igamma_op(1, at.x(), at.y()); }},
    Partial{kX | kY, [](Seed g, At at) { return -g * gamma_density(0, at.x(), at.y()); }}};

const Pointwise chebyshev_t = polynomials<chebyshev_t>("chebyshev_polynomial_t", Fn::ChebyshevT);
const Pointwise chebyshev_u = polynomials<chebyshev_u>("chebyshev_polynomial_u", Fn::ChebyshevU);
const Pointwise chebyshev_v = polynomials<chebyshev_v>("chebyshev_polynomial_v", Fn::ChebyshevV);
const Pointwise chebyshev_w = polynomials<chebyshev_w>("chebyshev_polynomial_w", Fn::ChebyshevW);
const Pointwise hermite_h = polynomials<hermite_h>("hermite_polynomial_h", Fn::HermiteH);
const Pointwise hermite_he = polynomials<hermite_he>("hermite_polynomial_he", Fn::HermiteHe);
const Pointwise laguerre = polynomials<laguerre>("laguerre_polynomial_l", Fn::Laguerre);
const Pointwise legendre = polynomials<legendre>("legendre_polynomial_p", Fn::Legendre);

Var erfcx(const Var& x) { return erfcx_op(0, x); }
Var spherical_bessel_j0(const Var& x) { return sine_ratio(0, x); }
Var sinc(const Var& x) {
  if (!is_complex(x.dtype())) return real_sinc(x);
  return cast(sine_ratio(0, in_double(x) * std::numbers::pi), x.dtype());
}

Var zeta(const Var& s, const Var& q) { return zeta_op(0, s, q); }
Var igamma(const Var& a, const Var& x) { return igamma_op(0, a, x); }
Var gamma_quantile_slope(const Var& a, const Var& log_x) { return -gamma_ratio(1, a, log_x); }

Var shifted_polynomial(const Pointwise& family, const Var& x, const Var& degree) {
  const DType dtype = inexact_dtype(result_dtype(x.as_stored(), degree.as_stored()));
  return cast(family(0, 2 * in_double(x) - 1, in_double(degree)), dtype);
}

}  // namespace tg
