#include "ops/activations.h"

#include <numbers>

#include "ops/arithmetic.h"
#include "ops/functions.h"
#include "ops/logic.h"

namespace tg {
namespace {

using Seed = const Var&;
using At = const Point&;
using enum Typing;

// A backward op maps (seed, y) to seed f'(y). It is linear in the seed, and its other partial holds f''.
extern const Pointwise relu_backward, sigmoid_backward, tanh_backward, silu_backward, gelu_backward,
    gelu_tanh_backward;

template <const Pointwise& Backward>
constexpr Partial kBySeed{kY, [](Seed g, At at) { return Backward(g, at.y()); }};

// Out here the curvature is zero, and infinities would turn that into NaN.
Var tamed(const Var& x) { return clamp(x, -1e3, 1e3); }

// With s = sigmoid(u):  (x s)'' = s (1 - s) (2 u' + x (u'' + (1 - 2 s) u'^2))
Var gate_curvature(const Var& x, const Var& u, const Var& slope, const Var& bend) {
  const Var s = sigmoid(u);
  return s * sigmoid(-u) * (slope * 2 + x * (bend + (1 - s * 2) * square(slope)));
}

Var gelu_tanh_curvature(const Var& x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Var squared = square(x);
  return gate_curvature(x, x * (squared * kCubic + kLinear), squared * (3 * kCubic) + kLinear,
                        x * (6 * kCubic));
}

// density(x) (2 - x^2)
Var gelu_curvature(const Var& x) {
  const Var squared = square(x);
  return exp(squared * -0.5) * (2 - squared) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// g seed f''(x): one loop, unless it will be differentiated again. The formula runs in float32, since its
// intermediates overflow 16 bits.
template <Var Curvature(const Var&), Fn Loop>
constexpr Partial kByInput{kX | kY, [](Seed g, At at) {
                             static const Pointwise fused{"curvature",   Loop,          Same,
                                                          kNoDerivative, kNoDerivative, kNoDerivative};
                             if (!is_tracked(g) && !is_tracked(at.x()) && !is_tracked(at.y()))
                               return fused(g, at.x(), at.y());
                             return g * at.x() * Curvature(tamed(cast(at.y(), at_least_float32(g.dtype()))));
                           }};

Var silu_curvature(const Var& x) { return gate_curvature(x, x, 1, 0); }

const Pointwise relu_backward{"relu_backward", Fn::ReluBackward, Same, kBySeed<relu_backward>, kFlat};
const Pointwise sigmoid_backward{
    "sigmoid_backward", Fn::SigmoidBackward, Same, kBySeed<sigmoid_backward>,
    Partial{kX | kY, [](Seed g, At at) { return g * at.x() * mul_add(at.y(), -2, 1); }}};
const Pointwise tanh_backward{"tanh_backward", Fn::TanhBackward, Same, kBySeed<tanh_backward>,
                              Partial{kX | kY, [](Seed g, At at) { return g * at.x() * (at.y() * -2); }}};
const Pointwise silu_backward{"silu_backward", Fn::SiluBackward, Same, kBySeed<silu_backward>,
                              kByInput<silu_curvature, Fn::SiluCurvature>};
const Pointwise gelu_backward{"gelu_backward", Fn::GeluBackward, Same, kBySeed<gelu_backward>,
                              kByInput<gelu_curvature, Fn::GeluCurvature>};
const Pointwise gelu_tanh_backward{"gelu_backward", Fn::GeluTanhBackward, Same, kBySeed<gelu_tanh_backward>,
                                   kByInput<gelu_tanh_curvature, Fn::GeluTanhCurvature>};

const Pointwise gelu_erf{"gelu", Fn::Gelu, Inexact,
                         Partial{kX, [](Seed g, At at) { return gelu_backward(g, at.x()); }}};
const Pointwise gelu_tanh{"gelu", Fn::GeluTanh, Inexact,
                          Partial{kX, [](Seed g, At at) { return gelu_tanh_backward(g, at.x()); }}};

}  // namespace

const Pointwise relu{"relu", Fn::Relu, Signed,
                     Partial{kOut, [](Seed g, At at) { return relu_backward(g, at.out()); }}};
const Pointwise sigmoid{"sigmoid", Fn::Sigmoid, Inexact,
                        Partial{kOut, [](Seed g, At at) { return sigmoid_backward(g, at.out()); }}};
const Pointwise tanh{"tanh", Fn::Tanh, Inexact,
                     Partial{kOut, [](Seed g, At at) { return tanh_backward(g, at.out()); }}};
const Pointwise silu{"silu", Fn::Silu, Inexact,
                     Partial{kX, [](Seed g, At at) { return silu_backward(g, at.x()); }}};

Var gelu(const Var& x, std::string_view approximate) {
  if (approximate != "none" && approximate != "tanh")
    fail("gelu: approximate is 'none' or 'tanh', not '", approximate, "'");
  return approximate == "tanh" ? gelu_tanh(x) : gelu_erf(x);
}

}  // namespace tg
