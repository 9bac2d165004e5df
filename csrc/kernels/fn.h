// The names of the elementwise loops.
#pragma once

#include <cstdint>

namespace tg {

// clang-format off
enum class Fn : uint8_t {
  // Arithmetic.
  Add, Sub, Mul, Div, Neg, Conj, Abs, Sign, Square, Cube, Reciprocal, Sqrt, Rsqrt, Pow, Hypot, Direction,
  MulAdd, Lerp, Fmod, Remainder, FloorDivide, TruncDivide, Floor, Ceil, Round, Trunc, CopySign,
  One, Identity, InverseSquare, Frac, RoundFinely, RoundCoarsely, RealAngle, Weighted, NanToNum,
  InfToNum, Gcd, Lcm, NextAfter, Ldexp, BinaryExponent, FmodQuotient, NarrowPow,
  // Exponentials and trigonometry.
  Exp, Exp2, Expm1, Log, Log1p, Log2, Log10, LogAddExp, LogAddExp2, XLogY,
  Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  // Special functions.
  Erf, Erfc, Erfcx, Erfinv, LogNdtr, Ndtri, Lgamma, Digamma, Trigamma, Polygamma, SineRatio, Sinc,
  Entr, XLog1pY, Logit,
  // Special functions that only the CPU has.
  BesselJ, BesselY, BesselI, BesselK, ScaledBesselI, ScaledBesselK, Airy, AirySlope, Zeta,
  GammaInc, GammaIncc, GammaDensity, GammaRatio,
  ChebyshevT, ChebyshevU, ChebyshevV, ChebyshevW, HermiteH, HermiteHe, Laguerre, Legendre,
  // Piecewise polynomial activations and losses, and their backward passes.
  LeakyRelu, LeakyReluBackward, Between, Within, HardSigmoid, HardSigmoidBackward, HardSwish, HardSwishBackward,
  SquaredError, SquaredErrorBackward, AbsoluteError, AbsoluteErrorBackward, Huber, HuberBackward, SmoothL1,
  TanhCurvature, KeepAbove, KeepWithin, KeepOutside, Threshold, SoftShrink, SoftSign, SoftSignBackward,
  // The other activations and losses.
  Relu, ReluBackward, Relu6, Relu6Backward, Sigmoid, SigmoidBackward, TanhBackward, Silu, SiluBackward,
  SiluCurvature, Gelu, GeluBackward, GeluCurvature, GeluTanh, GeluTanhBackward, GeluTanhCurvature,
  Elu, EluBackward, Celu, CeluBackward, Softplus, SoftplusBackward, LogSigmoid, LogSigmoidBackward,
  Mish, MishBackward, Glu, GluBackward, LogitBackward,
  BinaryEntropy, BinaryEntropyBackward, LogitEntropy, LogitEntropyBackward, RelativeEntropy,
  // Comparison, logic and selection.
  Eq, Ne, Lt, Le, Gt, Ge, IsNan, IsInf, IsFinite, LogicalAnd, LogicalOr, LogicalXor, LogicalNot,
  BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseNot, ShiftLeft, ShiftRight,
  Maximum, Minimum, Clamp, Where,
  // What a fused run makes of a copy. It has no loop, and only converts.
  Copy,
  Count
};
// clang-format on
inline constexpr int kFnCount = static_cast<int>(Fn::Count);

// A GPU's tensors go through the host for these.
constexpr bool is_host_only(Fn fn) { return fn >= Fn::BesselJ && fn <= Fn::Legendre; }

// Picks a function's formula from among the overloads in kernels/formulas/.
template <Fn>
struct Named {};

}  // namespace tg
