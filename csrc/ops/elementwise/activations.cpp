#include "ops/elementwise/activations.h"

#include <numbers>

#include "autograd/write.h"
#include "kernels/convert.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/backward_pass.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using In = const Var&;
using enum Typing;

// A backward op maps (seed, y) to seed f'(y). It is linear in the seed, and its other partial holds f''.
extern const Pointwise relu_backward, relu6_backward, sigmoid_backward, tanh_backward, silu_backward,
    gelu_backward, gelu_tanh_backward;

template <const Pointwise& Backward>
constexpr Partial kBySeed{kY, [](Seed g, At at) { return Backward(g, at.y()); }};

// A large seed that nothing else can see takes the result, which spares fetching another buffer from memory.
template <const Pointwise& Backward>
Var masked_by_result(Seed g, At at) {
  const Var& y = at.out();
  if (g.numel() < (1 << 15) || !is_exclusive(g) || is_tracked(g) || is_tracked(y) || g.dtype() != y.dtype() ||
      g.shape() != y.shape() || g.as_stored().strides() != y.as_stored().strides())
    return Backward(g, y);
  Backward.in_place("backward", g, {g, y});
  return g;
}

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
const Pointwise relu6_backward{"relu6_backward", Fn::Relu6Backward, Same, kBySeed<relu6_backward>, kFlat};
const Pointwise sigmoid_backward{
    "sigmoid_backward", Fn::SigmoidBackward, Same, kBySeed<sigmoid_backward>,
    Partial{kX | kY, [](Seed g, At at) { return g * at.x() * mul_add(at.y(), -2, 1); }}};
// -2 a b y is linear in each operand, so each partial derivative is the op again.
const Pointwise tanh_curvature{
    "tanh_curvature",
    Fn::TanhCurvature,
    Same,
    Partial{kY | kZ, [](Seed g, At at) { return tanh_curvature(g, at.y(), at.z()); }},
    Partial{kX | kZ, [](Seed g, At at) { return tanh_curvature(at.x(), g, at.z()); }},
    Partial{kX | kY, [](Seed g, At at) { return tanh_curvature(at.x(), at.y(), g); }}};
const Pointwise tanh_backward{
    "tanh_backward", Fn::TanhBackward, Same, kBySeed<tanh_backward>,
    Partial{kX | kY, [](Seed g, At at) { return tanh_curvature(g, at.x(), at.y()); }}};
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

// Through relu_backward it stays tied to x, so a second derivative by x is zero instead of unused.
const BinaryBackward leaky_relu_backward{
    "leaky_relu_backward", Fn::LeakyReluBackward,
    [](Seed g, In x, In slope) { return where(gt(x, 0), relu_backward(g, x), g * slope); }};
const Pointwise leaky_relu_op{
    "leaky_relu", Fn::LeakyRelu, Inexact,
    Partial{kX | kY, [](Seed g, At at) { return leaky_relu_backward(g, at.x(), at.y()); }},
    Partial{kX, [](Seed g, At at) { return g * -relu(-at.x()); }}};

const BinaryBackward elu_backward{"elu_backward", Fn::EluBackward, [](Seed g, In x, In alpha) {
                                    return where(gt(x, 0), g, g * (alpha * exp(clamp_max(x, 0))));
                                  }};
// Of (x, alpha, a factor of the result).
const Pointwise elu_op{"elu",
                       Fn::Elu,
                       Inexact,
                       Partial{kX | kY | kZ,
                               [](Seed g, At at) {
                                 return elu_backward(is_number(at.z(), 1) ? g : g * at.z(), at.x(), at.y());
                               }},
                       kNoDerivative,
                       kNoDerivative};

const BinaryBackward celu_backward{"celu_backward", Fn::CeluBackward, [](Seed g, In x, In alpha) {
                                     return where(gt(x, 0), g, g * exp(clamp_max(x, 0) / alpha));
                                   }};
const Pointwise celu_op{"celu", Fn::Celu, Inexact,
                        Partial{kX | kY, [](Seed g, At at) { return celu_backward(g, at.x(), at.y()); }},
                        kNoDerivative};

const BinaryBackward softplus_backward{
    "softplus_backward", Fn::SoftplusBackward,
    [](Seed g, In x, In threshold) { return where(gt(x, threshold), g, g * sigmoid(x)); }};
const Pointwise softplus_op{
    "softplus",
    Fn::Softplus,
    Inexact,
    Partial{kX | kY | kZ,
            [](Seed g, At at) {
              return softplus_backward(g, is_number(at.y(), 1) ? at.x() : widened(at.x()) * at.y(), at.z());
            }},
    kNoDerivative,
    kNoDerivative};

const UnaryBackward softsign_backward{"softsign_backward", Fn::SoftSignBackward,
                                      [](Seed g, In x) { return g * square(reciprocal(abs(x) + 1)); }};
const Pointwise softsign_op{"softsign", Fn::SoftSign, Inexact,
                            Partial{kX, [](Seed g, At at) { return softsign_backward(g, at.x()); }}};

const Pointwise threshold_op{
    "threshold",   Fn::Threshold,
    Same,          Partial{kX | kY, [](Seed g, At at) { return keep_above(g, at.x(), at.y()); }},
    kNoDerivative, kNoDerivative};
const Pointwise softshrink_op{"softshrink", Fn::SoftShrink, Inexact,
                              Partial{kX | kY, [](Seed g, At at) { return keep_outside(g, at.x(), at.y()); }},
                              kNoDerivative};

// Whether a loop compares it with a number as `le` does, which first rounds that to 16 bits.
bool is_wide_float(const Var& x) { return is_floating(x.dtype()) && !is_half(x.dtype()); }

const UnaryBackward logsigmoid_backward{"logsigmoid_backward", Fn::LogSigmoidBackward,
                                        [](Seed g, In x) { return g * sigmoid(-x); }};

// With t = tanh(softplus(x)):  t + x sigmoid(x) (1 - t^2)
const UnaryBackward mish_backward{"mish_backward", Fn::MishBackward, [](Seed g, In x) {
                                    const Var gate = tanh(-logsigmoid(-x));
                                    return g * (gate + tanh_backward(tamed(x) * sigmoid(x), gate));
                                  }};

const UnaryBackward hardswish_backward{
    "hardswish_backward", Fn::HardSwishBackward,
    [](Seed g, In x) { return where(le(x, -3), 0, where(ge(x, 3), g, g * (clamp(x, -3, 3) / 3 + 0.5))); }};

// The seed where low < x < high, and zero elsewhere.
Var only_between(Seed seed, In x, In low, In high) {
  static const Pointwise between{"between", Fn::Between, Same, kFlat, kNoDerivative, kNoDerivative};
  return relu_backward(seed, between(x, low, high));
}

const UnaryBackward hardsigmoid_backward{"hardsigmoid_backward", Fn::HardSigmoidBackward,
                                         [](Seed g, In x) { return only_between(g / 6, x, -3, 3); }};

const BinaryBackward glu_backward{"glu_backward", Fn::GluBackward, [](Seed g, In x, In gate) {
                                    return g * (x * (sigmoid(gate) * sigmoid(-gate)));
                                  }};
// x sigmoid(gate)
const Pointwise glu_op{"glu", Fn::Glu, Inexact, Partial{kY, [](Seed g, At at) { return glu_op(g, at.y()); }},
                       Partial{kX | kY, [](Seed g, At at) { return glu_backward(g, at.x(), at.y()); }}};

const Pointwise hardtanh_op{"hardtanh",
                            Fn::Clamp,
                            Signed,
                            Partial{kX | kY | kZ, [](Seed g, At at) { return only_between(g, at.x(), at.y(), at.z()); }},
                            kNoDerivative,
                            kNoDerivative};

// hardtanh's commonest case has bounds that every floating dtype holds, so the result alone tells the
// derivative.
const Pointwise floating_relu6{"relu6", Fn::Relu6, Same, Partial{kOut, masked_by_result<relu6_backward>}};

// A bound or a fill, as a plain number. An integer stays one, since a double would lose its last digits.
Var setting(const char* op, const Var& given) {
  if (given.value().is_number() && !is_complex(given.dtype())) return given;
  if (given.numel() != 1 || is_complex(given.dtype()) || is_tracked(given))
    fail<ErrorKind::Type>(op, ": needs a real number without a derivative, not ", given.dtype(), " ",
                          given.shape());
  if (is_floating(given.dtype())) return kernels::read<double>(given.value());
  return kernels::read<int64_t>(given.value());
}

Var activated(const Pointwise& op, VarSpan inputs, bool is_in_place, const char* writer) {
  if (!is_in_place) return apply(op, inputs);
  op.in_place(writer, inputs[0], inputs);
  return inputs[0];
}

}  // namespace

const Pointwise relu{"relu", Fn::Relu, Signed, Partial{kOut, masked_by_result<relu_backward>}};
const Pointwise sigmoid{"sigmoid", Fn::Sigmoid, Inexact,
                        Partial{kOut, [](Seed g, At at) { return sigmoid_backward(g, at.out()); }}};
const Pointwise tanh{"tanh", Fn::Tanh, Inexact,
                     Partial{kOut, [](Seed g, At at) { return tanh_backward(g, at.out()); }}};
const Pointwise silu{"silu", Fn::Silu, Inexact,
                     Partial{kX, [](Seed g, At at) { return silu_backward(g, at.x()); }}};
const Pointwise logsigmoid{"logsigmoid", Fn::LogSigmoid, Inexact,
                           Partial{kX, [](Seed g, At at) { return logsigmoid_backward(g, at.x()); }}};
const Pointwise mish{"mish", Fn::Mish, Inexact,
                     Partial{kX, [](Seed g, At at) { return mish_backward(g, at.x()); }}};
const Pointwise hardsigmoid{"hardsigmoid", Fn::HardSigmoid, Inexact,
                            Partial{kX, [](Seed g, At at) { return hardsigmoid_backward(g, at.x()); }}};
const Pointwise hardswish{"hardswish", Fn::HardSwish, Inexact,
                          Partial{kX, [](Seed g, At at) { return hardswish_backward(g, at.x()); }}};

Var gelu(const Var& x, std::string_view approximate) {
  if (approximate != "none" && approximate != "tanh")
    fail("gelu: approximate is 'none' or 'tanh', not '", approximate, "'");
  return approximate == "tanh" ? gelu_tanh(x) : gelu_erf(x);
}

Var leaky_relu(const Var& x, const Var& slope, bool is_in_place) {
  return activated(leaky_relu_op, {x, slope}, is_in_place, "leaky_relu_");
}

Var prelu(const Var& x, const Var& slopes) {
  const int64_t channels = x.rank() > 1 ? x.size(1) : 1;
  if (slopes.rank() > 1 || (slopes.numel() != 1 && slopes.numel() != channels))
    fail("prelu: an input of shape ", x.shape(), " takes 1 or ", channels, " weights, not shape ",
         slopes.shape());
  return leaky_relu_op(x,
                       view(slopes, x.rank() > 1 ? Shape{slopes.numel()} + Shape(x.rank() - 2, 1) : Shape()));
}

Var elu(const Var& x, double alpha, bool is_in_place) {
  return activated(elu_op, {x, alpha, 1}, is_in_place, "elu_");
}

Var celu(const Var& x, double alpha, bool is_in_place) {
  if (alpha == 0) fail("celu: alpha must not be 0");
  return activated(celu_op, {x, alpha}, is_in_place, "celu_");
}

Var selu(const Var& x, bool is_in_place) {
  return activated(elu_op, {x, kSeluAlpha, kSeluScale}, is_in_place, "selu_");
}

Var softplus(const Var& x, double beta, double threshold) { return softplus_op(x, beta, threshold); }

Var softsign(const Var& x) { return is_complex(x.dtype()) ? x / (abs(x) + 1) : softsign_op(x); }

Var glu(const Var& x, int64_t dim) {
  const int d = wrap_dim("glu", dim, x.rank());
  if (x.rank() == 0 || x.size(d) % 2 != 0) fail("glu: cannot halve dimension ", dim, " of shape ", x.shape());
  const int64_t half = x.size(d) / 2;
  const Var value = narrow(x, d, 0, half), gate = narrow(x, d, half, half);
  return is_complex(x.dtype()) ? value * sigmoid(gate) : glu_op(value, gate);
}

Var hardtanh(const Var& x, const Var& given_low, const Var& given_high, bool is_in_place) {
  const Var low = setting("hardtanh", given_low), high = setting("hardtanh", given_high);
  const auto least = kernels::read<double>(low.value()), most = kernels::read<double>(high.value());
  if (least > most) fail<ErrorKind::Value>("hardtanh: min_val ", least, " is above max_val ", most);
  if (is_floating(x.dtype()) && least == 0 && most == 6)
    return activated(floating_relu6, {x}, is_in_place, "relu6_");
  const auto bound = [&](const Var& value) {
    return is_inexact(x.dtype()) ? value : fill_value("hardtanh", value, x.dtype());
  };
  return activated(hardtanh_op, {x, bound(low), bound(high)}, is_in_place, "hardtanh_");
}

Var threshold(const Var& x, const Var& given_bound, const Var& given_value, bool is_in_place) {
  const Var bound = setting("threshold", given_bound), value = setting("threshold", given_value);
  if (is_wide_float(x))
    return activated(threshold_op, {x, bound, fill_value("threshold", value, x.dtype())}, is_in_place,
                     "threshold_");
  if (!is_in_place) return masked_fill(x, le(x, bound), value);
  write_result("threshold_", x, threshold(x, bound, value));
  return x;
}

Var hardshrink(const Var& x, double width) {
  return is_wide_float(x) ? keep_outside(x, detach(x), width) : where(le(abs(detach(x)), width), 0, x);
}

Var softshrink(const Var& x, double width) {
  if (!(width >= 0)) fail("softshrink: lambd must not be negative, but is ", width);
  return softshrink_op(x, width);
}

}  // namespace tg
