// The common elementwise functions of real numbers, for both devices.
//
// V is a vector of the CPU or one number of the GPU, and T is the type of its elements. The file that
// includes this one has defined the math functions for V in the namespace TG_FORMULA_SCOPE.
#pragma once

#include "kernels/fn.h"

#define TG_FORMULA(name, ...)              \
  template <class V, class T = Element<V>> \
  TG_INLINE V formula(Named<Fn::name>, __VA_ARGS__)

namespace TG_FORMULA_SCOPE {

TG_FORMULA(Add, V a, V b) { return a + b; }
TG_FORMULA(Sub, V a, V b) { return a - b; }
TG_FORMULA(Mul, V a, V b) { return a * b; }
TG_FORMULA(Div, V a, V b) { return a / b; }
TG_FORMULA(Direction, V x, V length) { return length == 0 ? V{} : x / length; }
TG_FORMULA(Neg, V x) { return -x; }
TG_FORMULA(Abs, V x) { return abs(x); }
TG_FORMULA(Sign, V x) { return is_nan(x) ? x : indicator<V>(x > 0) - indicator<V>(x < 0); }
TG_FORMULA(Square, V x) { return x * x; }
TG_FORMULA(Cube, V x) { return x * x * x; }
TG_FORMULA(One, V) { return splat<V>(1); }
TG_FORMULA(Identity, V x) { return x; }
// A large x is scaled, since its square overflows before the result is zero.
TG_FORMULA(InverseSquare, V x) {
  const V scale = abs(x) > T{0x1p60} ? splat<V>(0x1p-60) : splat<V>(1);
  return scale * scale / ((x * scale) * (x * scale));
}
TG_FORMULA(Reciprocal, V x) { return 1 / x; }
TG_FORMULA(Sqrt, V x) { return sqrt(x); }
TG_FORMULA(Rsqrt, V x) { return 1 / sqrt(x); }
TG_FORMULA(MulAdd, V a, V b, V c) { return a * b + c; }
TG_FORMULA(Lerp, V a, V b, V weight) {
  // Exact at both ends. When b - a overflows, each end is weighted by itself.
  const V span = b - a;
  const V from_nearer_end = weight < T{0.5} ? a + weight * span : b - (1 - weight) * span;
  const V by_ends = (weight == 1 ? V{} : a * (1 - weight)) + (weight == 0 ? V{} : b * weight);
  return abs(span) == kInfinity<T> ? by_ends : from_nearer_end;
}
TG_FORMULA(Floor, V x) { return floor(x); }
TG_FORMULA(Ceil, V x) { return -floor(-x); }
TG_FORMULA(Round, V x) { return round(x); }
TG_FORMULA(Trunc, V x) { return copysign(floor(abs(x)), x); }
TG_FORMULA(TruncDivide, V a, V b) { return formula(Named<Fn::Trunc>{}, a / b); }
TG_FORMULA(Frac, V x) { return x - formula(Named<Fn::Trunc>{}, x); }
// To a multiple of 1 / scale. A number that overflows when scaled has no such digits to lose.
TG_FORMULA(RoundFinely, V x, V scale) {
  const V rounded = round(x * scale) / scale;
  return abs(rounded) < kInfinity<T> ? rounded : x;
}
// To a multiple of the scale, which may itself have overflowed.
TG_FORMULA(RoundCoarsely, V x, V scale) {
  return scale < kInfinity<T> ? round(x / scale) * scale : (abs(x) == kInfinity<T> ? x : x * 0);
}
TG_FORMULA(RealAngle, V x) { return is_nan(x) ? x : (x < 0 ? splat<V>(3.141592653589793) : V{}); }
TG_FORMULA(NanToNum, V x, V filler, V bound) {
  return is_nan(x) ? filler : at_most(at_least(x, -bound), bound);
}
TG_FORMULA(InfToNum, V x, V low, V high) { return abs(x) == kInfinity<T> ? (x < 0 ? low : high) : x; }
TG_FORMULA(CopySign, V x, V sign) { return copysign(x, sign); }

TG_FORMULA(Exp, V x) { return exp(x); }
TG_FORMULA(Exp2, V x) { return exp2(x); }
TG_FORMULA(Expm1, V x) { return expm1(x); }
TG_FORMULA(Log, V x) { return log(x); }
TG_FORMULA(Log1p, V x) { return log1p(x); }
TG_FORMULA(Log2, V x) { return log2(x); }
TG_FORMULA(Sin, V x) { return sin(x); }
TG_FORMULA(Cos, V x) { return cos(x); }
TG_FORMULA(Tanh, V x) { return tanh(x); }
TG_FORMULA(Erf, V x) { return erf(x); }
TG_FORMULA(Erfc, V x) { return erfc(x); }
TG_FORMULA(LogAddExp, V a, V b) { return maximum(a, b) + log1p(exp(a == b ? V{} : -abs(a - b))); }

// x times a gate in [0, 1] that is exactly zero at -inf, where the product's limit is zero too.
template <class V>
TG_INLINE V gated(V x, V gate) {
  return at_least(x, splat<V>(-kHighest<Element<V>>)) * gate;
}

// gelu_tanh(x) = x sigmoid(x (kLinear + kCubic x^2))
constexpr double kGeluLinear = 2 * kTwoOverSqrtPi * kSqrtHalf;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

// With s = sigmoid(u):  (x s)'' = s (1 - s) (2 u' + x (u'' + (1 - 2 s) u'^2))
template <class V>
TG_INLINE V gate_curvature(V x, V u, V slope, V bend) {
  const Logistic s(u);
  return s.value * s.complement * (slope * 2 + x * (bend + (s.complement - s.value) * slope * slope));
}

TG_FORMULA(Relu, V x) { return at_least(x, V{}); }
TG_FORMULA(ReluBackward, V seed, V y) { return y <= 0 ? V{} : seed; }
TG_FORMULA(Relu6, V x) { return at_most(at_least(x, V{}), splat<V>(6)); }
TG_FORMULA(Relu6Backward, V seed, V y) { return y <= 0 || y >= 6 ? V{} : seed; }
TG_FORMULA(TanhCurvature, V a, V b, V y) { return a * b * (y * -2); }
TG_FORMULA(TanhBackward, V seed, V y) { return seed * ((1 - y) * (1 + y)); }
TG_FORMULA(Sigmoid, V x) { return Logistic(x).value; }
TG_FORMULA(SigmoidBackward, V seed, V y) { return seed * (y * (1 - y)); }
TG_FORMULA(Silu, V x) {
  const V e = exp_of_negative(-abs(x));
  return (x < 0 ? gated(x, e) : x) / (e + 1);
}
// The backward passes clamp x to where the slope is flat, which keeps 0 * inf out of them.
TG_FORMULA(SiluBackward, V seed, V x) {
  x = clamp(x, -1e3, 1e3);
  const Logistic s(x);
  return seed * (s.value * (x * s.complement + 1));
}
TG_FORMULA(SiluCurvature, V a, V b, V x) {
  x = clamp(x, -1e3, 1e3);
  return a * b * gate_curvature(x, x, splat<V>(1), V{});
}
TG_FORMULA(GeluCurvature, V a, V b, V x) {
  x = clamp(x, -40, 40);
  return a * b * (Normal(x).density * (2 - x * x));
}
TG_FORMULA(GeluTanhCurvature, V a, V b, V x) {
  x = clamp(x, -40, 40);
  return a * b *
         gate_curvature(x, x * (x * x * T{kGeluCubic} + T{kGeluLinear}),
                        x * x * T{3 * kGeluCubic} + T{kGeluLinear}, x * T{6 * kGeluCubic});
}
TG_FORMULA(Gelu, V x) { return gated(x, Normal(x).cdf); }
TG_FORMULA(GeluBackward, V seed, V x) {
  const Normal normal(x);
  return seed * (clamp(x, -40, 40) * normal.density + normal.cdf);
}
TG_FORMULA(GeluTanh, V x) { return gated(x, Logistic(x * (x * x * T{kGeluCubic} + T{kGeluLinear})).value); }
TG_FORMULA(GeluTanhBackward, V seed, V x) {
  x = clamp(x, -40, 40);
  const Logistic s(x * (x * x * T{kGeluCubic} + T{kGeluLinear}));
  return seed * (s.value * (x * s.complement * (x * x * T{3 * kGeluCubic} + T{kGeluLinear}) + 1));
}

// weight x, in which a weight of zero hides an infinity.
template <class V>
TG_INLINE V weighted(V weight, V x) {
  return weight * (weight == 0 && abs(x) == kInfinity<Element<V>> ? V{} : x);
}

// tanh(softplus(x)) = n / (n + 2), with n = e^x (e^x + 2).
template <class V>
struct MishGate {
  V value, slope;

  TG_INLINE explicit MishGate(V x) {
    const V e = exp(at_most(x, splat<V>(40)));
    const V n = e * (e + 2);
    const V inverse = 1 / (n + 2);
    value = x > 20 ? splat<V>(1) : n * inverse;
    slope = x > 40 ? V{} : (e * inverse * 2) * ((e + 1) * inverse * 2);
  }
};

TG_FORMULA(Weighted, V weight, V x) { return weighted(weight, x); }
TG_FORMULA(KeepAbove, V value, V x, V bound) { return x <= bound ? V{} : value; }
TG_FORMULA(KeepWithin, V value, V x, V width) { return abs(x) <= width ? value : V{}; }
TG_FORMULA(KeepOutside, V value, V x, V width) { return abs(x) <= width ? V{} : value; }
TG_FORMULA(Threshold, V x, V bound, V filler) { return x <= bound ? filler : x; }
TG_FORMULA(SoftShrink, V x, V width) { return x - at_most(at_least(x, -width), width); }
TG_FORMULA(SoftSign, V x) {
  x = clamp(x, -1e30, 1e30);
  return x / (abs(x) + 1);
}
TG_FORMULA(SoftSignBackward, V seed, V x) {
  const V inverse = 1 / (abs(x) + 1);
  return seed * inverse * inverse;
}
TG_FORMULA(LeakyRelu, V x, V slope) { return x > 0 ? x : weighted(slope, x); }
TG_FORMULA(LeakyReluBackward, V seed, V x, V slope) { return x > 0 ? seed : seed * slope; }
TG_FORMULA(Between, V x, V low, V high) { return indicator<V>(!(x <= low || x >= high)); }
TG_FORMULA(Within, V x, V low, V high) { return indicator<V>(x >= low && x <= high); }
TG_FORMULA(HardSigmoid, V x) { return clamp(x + 3, 0, 6) / 6; }
TG_FORMULA(HardSigmoidBackward, V seed, V x) { return abs(x) >= 3 ? V{} : seed / 6; }
TG_FORMULA(HardSwish, V x) { return gated(x, clamp(x + 3, 0, 6) / 6); }
TG_FORMULA(HardSwishBackward, V seed, V x) {
  return x <= -3 ? V{} : (x >= 3 ? seed : seed * (x / 3 + T{0.5}));
}
TG_FORMULA(Elu, V x, V alpha, V scale) {
  if (!any(x <= 0)) return x * scale;
  return (x > 0 ? x : alpha * expm1_in_range(clamp(x, -40, 0))) * scale;
}
TG_FORMULA(Celu, V x, V alpha) { return x > 0 ? x : alpha * expm1(at_most(x, V{}) / alpha); }
TG_FORMULA(CeluBackward, V seed, V x, V alpha) { return x > 0 ? seed : seed * exp(x / alpha); }
TG_FORMULA(EluBackward, V seed, V x, V alpha) {
  if (!any(x <= 0 || is_nan(x))) return seed;
  return x > 0 ? seed : seed * (alpha * exp(x));
}
TG_FORMULA(Softplus, V x, V beta, V threshold) {
  const V scaled = x * beta;
  return scaled > threshold ? x : (at_least(scaled, V{}) + softplus_excess(scaled)) / beta;
}
TG_FORMULA(SoftplusBackward, V seed, V x, V threshold) {
  return x > threshold ? seed : seed * Logistic(x).value;
}
TG_FORMULA(LogSigmoid, V x) { return at_most(x, V{}) - softplus_excess(x); }
TG_FORMULA(LogSigmoidBackward, V seed, V x) { return seed * Logistic(x).complement; }
TG_FORMULA(Mish, V x) { return gated(x, MishGate(x).value); }
TG_FORMULA(MishBackward, V seed, V x) {
  const MishGate gate(x);
  return seed * (clamp(x, -1e3, 1e3) * gate.slope + gate.value);
}
TG_FORMULA(Glu, V x, V gate) { return x * Logistic(gate).value; }
TG_FORMULA(GluBackward, V seed, V x, V gate) {
  const Logistic s(gate);
  return seed * (x * (s.value * s.complement));
}
TG_FORMULA(LogitBackward, V seed, V p) {
  const V product = p * (1 - p);
  return seed / (product < 0 ? splat<V>(kInfinity<T>) * 0 : product);
}

// Each takes a prediction and a target.
TG_FORMULA(SquaredError, V x, V y) { return (x - y) * (x - y); }
TG_FORMULA(SquaredErrorBackward, V seed, V x, V y) { return seed * (x - y) * 2; }
TG_FORMULA(AbsoluteError, V x, V y) { return abs(x - y); }
TG_FORMULA(AbsoluteErrorBackward, V seed, V x, V y) {
  return seed * (is_nan(x - y) ? x - y : indicator<V>(x > y) - indicator<V>(x < y));
}
TG_FORMULA(Huber, V x, V y, V delta) {
  const V gap = abs(x - y);
  return gap < delta ? gap / 2 * gap : delta * (gap - delta / 2);
}
TG_FORMULA(HuberBackward, V seed, V error, V delta) { return seed * at_most(at_least(error, -delta), delta); }
TG_FORMULA(SmoothL1, V x, V y, V beta) {
  const V gap = abs(x - y);
  return gap < beta ? gap / beta * (gap / 2) : gap - beta / 2;
}
// The bounds on the logarithms and on the divisor are PyTorch's.
TG_FORMULA(BinaryEntropy, V p, V y) {
  return (y - 1) * at_least(log1p(-p), splat<V>(-100)) - y * at_least(log(p), splat<V>(-100));
}
TG_FORMULA(BinaryEntropyBackward, V seed, V p, V y) {
  return seed * ((p - y) / at_least((1 - p) * p, splat<V>(1e-12)));
}
TG_FORMULA(LogitEntropy, V x, V y) { return weighted(x > 0 ? 1 - y : -y, x) + softplus_excess(x); }
TG_FORMULA(LogitEntropyBackward, V seed, V x, V y) {
  const Logistic s(x);
  return seed * ((1 - y) * s.value - y * s.complement);
}
TG_FORMULA(RelativeEntropy, V log_q, V p) { return weighted(p, (p == 0 ? V{} : log(p)) - log_q); }

// Truth values are 0 and 1 in the type of the operands; the caller narrows them to bool.
TG_FORMULA(Eq, V a, V b) { return indicator<V>(a == b); }
TG_FORMULA(Ne, V a, V b) { return indicator<V>(a != b); }
TG_FORMULA(Lt, V a, V b) { return indicator<V>(a < b); }
TG_FORMULA(Le, V a, V b) { return indicator<V>(a <= b); }
TG_FORMULA(Gt, V a, V b) { return indicator<V>(a > b); }
TG_FORMULA(Ge, V a, V b) { return indicator<V>(a >= b); }
TG_FORMULA(IsNan, V x) { return indicator<V>(is_nan(x)); }
TG_FORMULA(IsInf, V x) { return indicator<V>(abs(x) == kInfinity<T>); }
TG_FORMULA(IsFinite, V x) { return indicator<V>(abs(x) < kInfinity<T>); }
TG_FORMULA(LogicalAnd, V a, V b) { return indicator<V>((a != 0) & (b != 0)); }
TG_FORMULA(LogicalOr, V a, V b) { return indicator<V>((a != 0) | (b != 0)); }
TG_FORMULA(LogicalXor, V a, V b) { return indicator<V>((a != 0) ^ (b != 0)); }
TG_FORMULA(LogicalNot, V x) { return indicator<V>(x == 0); }
TG_FORMULA(Maximum, V a, V b) { return maximum(a, b); }
TG_FORMULA(Minimum, V a, V b) { return minimum(a, b); }
TG_FORMULA(Clamp, V x, V low, V high) { return minimum(maximum(x, low), high); }
TG_FORMULA(Where, V condition, V a, V b) { return condition != 0 ? a : b; }

}  // namespace TG_FORMULA_SCOPE

#undef TG_FORMULA
