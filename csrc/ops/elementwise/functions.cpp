#include "ops/elementwise/functions.h"

#include <cmath>
#include <numbers>

#include "kernels/convert.h"
#include "kernels/formulas/orders.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/backward_pass.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using enum Typing;

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

// 1 - x^2, without cancellation near 1.
Var one_minus_square(const Var& x) { return (1 - x) * (1 + x); }

// a / (x^2 + y^2), without overflow, and 0 at the origin.
Var over_squared_radius(const Var& a, At at) {
  const Var radius = nonzero_or_one(hypot(at.x(), at.y()));
  return a / radius / radius;
}

// Where x is 0 the product is 0 for any y, so a y outside the logarithm's domain must not be looked at.
Var harmless_y(At at) {
  return where(logical_and(eq(at.x(), 0), le(at.y(), 0)), 1,
               cast(at.y(), promote(at.x().dtype(), at.y().dtype())));
}

const Pointwise polygamma_op{"polygamma", Fn::Polygamma, Inexact, kNoDerivative,
                             Partial{kX | kY, [](Seed g, At at) {
                                       return g * polygamma(kernels::read<int64_t>(at.raw(0).value()) + 1,
                                                            at.y());
                                     }}};

const Pointwise trigamma{"polygamma", Fn::Trigamma, Inexact,
                         Partial{kX, [](Seed g, At at) { return g * polygamma(2, at.x()); }}};

const UnaryBackward logit_backward{"logit_backward", Fn::LogitBackward, [](Seed g, const Var& p) {
                                     const Var product = p * (1 - p);
                                     return g / where(lt(product, 0), NAN, product);
                                   }};
const Pointwise logit_op{"logit", Fn::Logit, Inexact,
                         Partial{kX, [](Seed g, At at) { return logit_backward(g, at.x()); }}};

}  // namespace

const Pointwise exp{"exp", Fn::Exp, Inexact, Partial{kOut, [](Seed g, At at) { return g * at.out(); }}};
// Not the output plus one, which has no digits left far below zero.
const Pointwise expm1{"expm1", Fn::Expm1, Inexact,
                      Partial{kX, [](Seed g, At at) { return g * exp(at.x()); }}};
const Pointwise log{"log", Fn::Log, Inexact, Partial{kX, [](Seed g, At at) { return g / at.x(); }}};
const Pointwise log1p{"log1p", Fn::Log1p, Inexact,
                      Partial{kX, [](Seed g, At at) { return g / (at.x() + 1); }}};
const Pointwise log2{"log2", Fn::Log2, Inexact,
                     Partial{kX, [](Seed g, At at) { return g * std::numbers::log2e / at.x(); }}};
const Pointwise log10{"log10", Fn::Log10, Inexact,
                      Partial{kX, [](Seed g, At at) { return g * std::numbers::log10e / at.x(); }}};

const Pointwise logaddexp{
    "logaddexp", Fn::LogAddExp, Inexact,
    Partial{kX | kY, [](Seed g, At at) { return g * share_of_exp_sum(at.x(), at.y()); }},
    Partial{kX | kY, [](Seed g, At at) { return g * share_of_exp_sum(at.y(), at.x()); }}};

const Pointwise xlogy{"xlogy", Fn::XLogY, Inexact,
                      Partial{kX | kY, [](Seed g, At at) { return g * log(harmless_y(at)); }},
                      Partial{kX | kY, [](Seed g, At at) { return g * (at.x() / harmless_y(at)); }}};

const Pointwise sin{"sin", Fn::Sin, Inexact, Partial{kX, [](Seed g, At at) { return g * cos(at.x()); }}};
const Pointwise cos{"cos", Fn::Cos, Inexact, Partial{kX, [](Seed g, At at) { return -g * sin(at.x()); }}};
const Pointwise tan{"tan", Fn::Tan, Inexact,
                    Partial{kOut, [](Seed g, At at) { return g * (square(at.out()) + 1); }}};
const Pointwise asin{"asin", Fn::Asin, Inexact,
                     Partial{kX, [](Seed g, At at) { return g * rsqrt(one_minus_square(at.x())); }}};
const Pointwise acos{"acos", Fn::Acos, Inexact,
                     Partial{kX, [](Seed g, At at) { return -g * rsqrt(one_minus_square(at.x())); }}};
const Pointwise atan{"atan", Fn::Atan, Inexact,
                     Partial{kX, [](Seed g, At at) { return g / (square(at.x()) + 1); }}};

const Pointwise atan2{"atan2", Fn::Atan2, Inexact,
                      Partial{kX | kY, [](Seed g, At at) { return g * over_squared_radius(at.y(), at); }},
                      Partial{kX | kY, [](Seed g, At at) { return -g * over_squared_radius(at.x(), at); }}};

const Pointwise sinh{"sinh", Fn::Sinh, Inexact, Partial{kX, [](Seed g, At at) { return g * cosh(at.x()); }}};
const Pointwise cosh{"cosh", Fn::Cosh, Inexact, Partial{kX, [](Seed g, At at) { return g * sinh(at.x()); }}};
const Pointwise asinh{"asinh", Fn::Asinh, Inexact, Partial{kX, [](Seed g, At at) {
                                                             return g / (is_complex(g.dtype())
                                                                             ? sqrt(square(at.x()) + 1)
                                                                             : hypot(at.x(), 1));
                                                           }}};
const Pointwise acosh{"acosh", Fn::Acosh, Inexact,
                      Partial{kX, [](Seed g, At at) { return g * rsqrt(at.x() - 1) * rsqrt(at.x() + 1); }}};
const Pointwise atanh{"atanh", Fn::Atanh, Inexact,
                      Partial{kX, [](Seed g, At at) { return g / one_minus_square(at.x()); }}};

const Pointwise erf{"erf", Fn::Erf, Inexact,
                    Partial{kX, [](Seed g, At at) { return g * kErfSlope * exp(-square(at.x())); }}};
const Pointwise erfc{"erfc", Fn::Erfc, Inexact,
                     Partial{kX, [](Seed g, At at) { return g * -kErfSlope * exp(-square(at.x())); }}};
const Pointwise erfinv{"erfinv", Fn::Erfinv, Inexact,
                       Partial{kOut, [](Seed g, At at) { return g / kErfSlope * exp(square(at.out())); }}};
const Pointwise lgamma{"lgamma", Fn::Lgamma, Inexact,
                       Partial{kX, [](Seed g, At at) { return g * digamma(at.x()); }}};
const Pointwise digamma{"digamma", Fn::Digamma, Inexact,
                        Partial{kX, [](Seed g, At at) { return g * trigamma(at.x()); }}};

const Pointwise copysign{
    "copysign", Fn::CopySign, Inexact,
    Partial{kX | kOut, [](Seed g, At at) { return g * (sign(at.x()) * sign(at.out())); }}, kFlat};

Var polygamma(int64_t order, const Var& x) {
  if (order < 0 || order > formulas::kMaxPolygammaOrder)
    fail("polygamma: the order is 0 to ", formulas::kMaxPolygammaOrder, ", not ", order);
  if (order < 2) return order == 0 ? digamma(x) : trigamma(x);
  return polygamma_op(order, x);
}

Var logit(const Var& x, std::optional<double> eps) { return logit_op(eps ? clamp(x, *eps, 1 - *eps) : x); }

// p (p - 1) / 4 log(pi) + the sum over j < p of lgamma(x - j / 2)
Var multigammaln(const Var& x, int64_t dimension) {
  if (dimension < 1) fail("multigammaln: p must be at least 1, not ", dimension);
  const Var halves = cast(arange(dimension, x.device()), inexact_dtype(x.dtype())) / 2;
  const auto p = static_cast<double>(dimension);
  return sum_over(lgamma(unsqueeze(x, -1) - halves), DimSet("mvlgamma", {-1}, x.rank() + 1), false) +
         p * (p - 1) / 4 * std::log(std::numbers::pi);
}

Var share_of_exp_sum(const Var& x, const Var& y) {
  return sigmoid(where(logical_and(eq(x, y), isinf(x)), 0, x - y));
}

}  // namespace tg
