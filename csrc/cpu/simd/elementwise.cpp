// The elementwise functions that have vector loops; cpu/elementwise/scalar_functions.cpp has the rest.
#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

// Whole vectors and the tail run the same instructions, so a result never depends on its position.
template <class T, class Function, int... I>
void map_loop(const void* const* in, void* out, int64_t count) {
  const T* const inputs[] = {static_cast<const T*>(in[I])...};
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    at.store(static_cast<T*>(out), Function{}(at.load(inputs[I])...));
  });
}

template <class T>
struct Installer {
  Loops<T>& loops;

  template <class Function>
  void operator()(Fn fn, Function) const {
    using V = Vec<T>;
    MapLoop& loop = loops.map[static_cast<int>(fn)];
    if constexpr (std::is_invocable_v<Function, V>) {
      loop = map_loop<T, Function, 0>;
    } else if constexpr (std::is_invocable_v<Function, V, V>) {
      loop = map_loop<T, Function, 0, 1>;
    } else {
      loop = map_loop<T, Function, 0, 1, 2>;
    }
  }
};

template <class T>
void install_arithmetic(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::Add, [](V a, V b) { return a + b; });
  define(Fn::Sub, [](V a, V b) { return a - b; });
  define(Fn::Mul, [](V a, V b) { return a * b; });
  define(Fn::Div, [](V a, V b) { return a / b; });
  define(Fn::Direction, [](V x, V length) { return length == 0 ? V{} : x / length; });
  define(Fn::Neg, [](V x) { return -x; });
  define(Fn::Abs, [](V x) { return abs(x); });
  define(Fn::Sign, [](V x) { return is_nan(x) ? x : indicator<V>(x > 0) - indicator<V>(x < 0); });
  define(Fn::Square, [](V x) { return x * x; });
  define(Fn::Cube, [](V x) { return x * x * x; });
  define(Fn::Reciprocal, [](V x) { return 1 / x; });
  define(Fn::Sqrt, [](V x) { return sqrt(x); });
  define(Fn::Rsqrt, [](V x) { return 1 / sqrt(x); });
  define(Fn::MulAdd, [](V a, V b, V c) { return a * b + c; });
  define(Fn::Lerp, [](V a, V b, V weight) {
    // Exact at both ends. When b - a overflows, each end is weighted by itself.
    const V span = b - a;
    const V from_nearer_end = weight < T{0.5} ? a + weight * span : b - (1 - weight) * span;
    const V by_ends = (weight == 1 ? V{} : a * (1 - weight)) + (weight == 0 ? V{} : b * weight);
    return abs(span) == kInfinity<T> ? by_ends : from_nearer_end;
  });
  define(Fn::Floor, [](V x) { return floor(x); });
  define(Fn::Ceil, [](V x) { return -floor(-x); });
  define(Fn::Round, [](V x) { return round(x); });
  define(Fn::Trunc, [](V x) { return copysign(floor(abs(x)), x); });
  define(Fn::CopySign, [](V x, V sign) { return copysign(x, sign); });
}

template <class T>
void install_transcendental(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::Exp, [](V x) TG_LAMBDA_INLINE { return exp(x); });
  define(Fn::Expm1, [](V x) { return expm1(x); });
  define(Fn::Log, [](V x) TG_LAMBDA_INLINE { return log(x); });
  define(Fn::Log1p, [](V x) { return log1p(x); });
  define(Fn::Log2, [](V x) { return log2(x); });
  define(Fn::Sin, [](V x) TG_LAMBDA_INLINE { return sin(x); });
  define(Fn::Cos, [](V x) TG_LAMBDA_INLINE { return cos(x); });
  define(Fn::Tanh, [](V x) TG_LAMBDA_INLINE { return tanh(x); });
  define(Fn::Erf, [](V x) { return erf(x); });
  define(Fn::Erfc, [](V x) { return erfc(x); });
  define(Fn::LogAddExp, [](V a, V b) { return maximum(a, b) + log1p(exp(a == b ? V{} : -abs(a - b))); });
}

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

template <class T>
void install_activations(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::Relu, [](V x) { return at_least(x, V{}); });
  define(Fn::ReluBackward, [](V seed, V y) { return y <= 0 ? V{} : seed; });
  define(Fn::TanhCurvature, [](V a, V b, V y) { return a * b * (y * -2); });
  define(Fn::TanhBackward, [](V seed, V y) { return seed * ((1 - y) * (1 + y)); });
  define(Fn::Sigmoid, [](V x) TG_LAMBDA_INLINE { return Logistic(x).value; });
  define(Fn::SigmoidBackward, [](V seed, V y) { return seed * (y * (1 - y)); });
  // The backward passes clamp x to where the slope is flat, which keeps 0 * inf out of them.
  define(Fn::Silu, [](V x) TG_LAMBDA_INLINE { return gated(x, Logistic(x).value); });
  define(Fn::SiluBackward, [](V seed, V x) TG_LAMBDA_INLINE {
    x = clamp(x, -1e3, 1e3);
    const Logistic s(x);
    return seed * (s.value * (x * s.complement + 1));
  });
  define(Fn::SiluCurvature, [](V a, V b, V x) {
    x = clamp(x, -1e3, 1e3);
    return a * b * gate_curvature(x, x, splat<V>(1), V{});
  });
  define(Fn::GeluCurvature, [](V a, V b, V x) {
    x = clamp(x, -40, 40);
    return a * b * (Normal(x).density * (2 - x * x));
  });
  define(Fn::GeluTanhCurvature, [](V a, V b, V x) TG_LAMBDA_INLINE {
    x = clamp(x, -40, 40);
    return a * b *
           gate_curvature(x, x * (x * x * T{kGeluCubic} + T{kGeluLinear}),
                          x * x * T{3 * kGeluCubic} + T{kGeluLinear}, x * T{6 * kGeluCubic});
  });
  define(Fn::Gelu, [](V x) TG_LAMBDA_INLINE { return gated(x, Normal(x).cdf); });
  define(Fn::GeluBackward, [](V seed, V x) TG_LAMBDA_INLINE {
    const Normal normal(x);
    return seed * (clamp(x, -40, 40) * normal.density + normal.cdf);
  });
  define(Fn::GeluTanh, [](V x) TG_LAMBDA_INLINE {
    return gated(x, Logistic(x * (x * x * T{kGeluCubic} + T{kGeluLinear})).value);
  });
  define(Fn::GeluTanhBackward, [](V seed, V x) TG_LAMBDA_INLINE {
    x = clamp(x, -40, 40);
    const Logistic s(x * (x * x * T{kGeluCubic} + T{kGeluLinear}));
    return seed * (s.value * (x * s.complement * (x * x * T{3 * kGeluCubic} + T{kGeluLinear}) + 1));
  });
}

// weight x, in which a weight of zero hides an infinity.
template <class V>
TG_INLINE V weighted(V weight, V x) {
  return weight * (weight == 0 && abs(x) == kInfinity<Element<V>> ? V{} : x);
}

// log(1 + exp(-|x|)), which is all that softplus adds to relu. It is 2 atanh(s), for an s of at most 1/3.
template <class V>
TG_INLINE V softplus_excess(V x) {
  const V e = exp(-abs(x));
  const V s = e / (e + 2);
  return e - s * (e - series<log_term, kIsFloat<V> ? 7 : 16>(s * s) * (s * s));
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

template <class T>
void install_rectifiers(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::LeakyRelu, [](V x, V slope) { return x > 0 ? x : weighted(slope, x); });
  define(Fn::LeakyReluBackward, [](V seed, V x, V slope) { return x > 0 ? seed : seed * slope; });
  define(Fn::Between, [](V x, V low, V high) { return indicator<V>(!(x <= low || x >= high)); });
  define(Fn::HardSigmoid, [](V x) { return clamp(x + 3, 0, 6) / 6; });
  define(Fn::HardSwish, [](V x) { return gated(x, clamp(x + 3, 0, 6) / 6); });
  define(Fn::HardSwishBackward,
         [](V seed, V x) { return x <= -3 ? V{} : (x >= 3 ? seed : seed * (x / 3 + T{0.5})); });
  define(Fn::Elu,
         [](V x, V alpha) TG_LAMBDA_INLINE { return x > 0 ? x : alpha * expm1_in_range(clamp(x, -40, 0)); });
  define(Fn::EluBackward,
         [](V seed, V x, V alpha) TG_LAMBDA_INLINE { return x > 0 ? seed : seed * (alpha * exp(x)); });
  define(Fn::Softplus, [](V x, V threshold) TG_LAMBDA_INLINE {
    return x > threshold ? x : at_least(x, V{}) + softplus_excess(x);
  });
  define(Fn::SoftplusBackward, [](V seed, V x, V threshold) TG_LAMBDA_INLINE {
    return x > threshold ? seed : seed * Logistic(x).value;
  });
  define(Fn::LogSigmoid, [](V x) TG_LAMBDA_INLINE { return at_most(x, V{}) - softplus_excess(x); });
  define(Fn::LogSigmoidBackward, [](V seed, V x) TG_LAMBDA_INLINE { return seed * Logistic(x).complement; });
  define(Fn::Mish, [](V x) TG_LAMBDA_INLINE { return gated(x, MishGate(x).value); });
  define(Fn::MishBackward, [](V seed, V x) TG_LAMBDA_INLINE {
    const MishGate gate(x);
    return seed * (clamp(x, -1e3, 1e3) * gate.slope + gate.value);
  });
}

// Each takes a prediction and a target.
template <class T>
void install_losses(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::SquaredError, [](V x, V y) { return (x - y) * (x - y); });
  define(Fn::SquaredErrorBackward, [](V seed, V x, V y) { return seed * (x - y) * 2; });
  define(Fn::AbsoluteError, [](V x, V y) { return abs(x - y); });
  define(Fn::AbsoluteErrorBackward, [](V seed, V x, V y) {
    return seed * (is_nan(x - y) ? x - y : indicator<V>(x > y) - indicator<V>(x < y));
  });
  define(Fn::Huber, [](V x, V y, V delta) {
    const V gap = abs(x - y);
    return gap < delta ? gap / 2 * gap : delta * (gap - delta / 2);
  });
  define(Fn::HuberBackward,
         [](V seed, V error, V delta) { return seed * at_most(at_least(error, -delta), delta); });
  define(Fn::SmoothL1, [](V x, V y, V beta) {
    const V gap = abs(x - y);
    return gap < beta ? gap / beta * (gap / 2) : gap - beta / 2;
  });
  // The bounds on the logarithms and on the divisor are PyTorch's.
  define(Fn::BinaryEntropy, [](V p, V y) TG_LAMBDA_INLINE {
    return (y - 1) * at_least(log1p(-p), splat<V>(-100)) - y * at_least(log(p), splat<V>(-100));
  });
  define(Fn::BinaryEntropyBackward,
         [](V seed, V p, V y) { return seed * ((p - y) / at_least((1 - p) * p, splat<V>(1e-12))); });
  define(Fn::LogitEntropy,
         [](V x, V y) TG_LAMBDA_INLINE { return weighted(x > 0 ? 1 - y : -y, x) + softplus_excess(x); });
  define(Fn::LogitEntropyBackward, [](V seed, V x, V y) TG_LAMBDA_INLINE {
    const Logistic s(x);
    return seed * ((1 - y) * s.value - y * s.complement);
  });
  define(Fn::RelativeEntropy,
         [](V log_q, V p) TG_LAMBDA_INLINE { return weighted(p, (p == 0 ? V{} : log(p)) - log_q); });
}

// Truth values are 0 and 1 in the type of the operands; the caller narrows them to bool.
template <class T>
void install_comparisons(Installer<T> define) {
  using V = Vec<T>;
  define(Fn::Eq, [](V a, V b) { return indicator<V>(a == b); });
  define(Fn::Ne, [](V a, V b) { return indicator<V>(a != b); });
  define(Fn::Lt, [](V a, V b) { return indicator<V>(a < b); });
  define(Fn::Le, [](V a, V b) { return indicator<V>(a <= b); });
  define(Fn::Gt, [](V a, V b) { return indicator<V>(a > b); });
  define(Fn::Ge, [](V a, V b) { return indicator<V>(a >= b); });
  define(Fn::IsNan, [](V x) { return indicator<V>(is_nan(x)); });
  define(Fn::IsInf, [](V x) { return indicator<V>(abs(x) == kInfinity<T>); });
  define(Fn::IsFinite, [](V x) { return indicator<V>(abs(x) < kInfinity<T>); });
  define(Fn::LogicalAnd, [](V a, V b) { return indicator<V>((a != 0) & (b != 0)); });
  define(Fn::LogicalOr, [](V a, V b) { return indicator<V>((a != 0) | (b != 0)); });
  define(Fn::LogicalXor, [](V a, V b) { return indicator<V>((a != 0) ^ (b != 0)); });
  define(Fn::LogicalNot, [](V x) { return indicator<V>(x == 0); });
  define(Fn::Maximum, [](V a, V b) { return maximum(a, b); });
  define(Fn::Minimum, [](V a, V b) { return minimum(a, b); });
  define(Fn::Clamp, [](V x, V low, V high) { return minimum(maximum(x, low), high); });
  define(Fn::Where, [](V condition, V a, V b) { return condition != 0 ? a : b; });
}

// exp(y log|x|) in double, whose spare digits absorb the error that the product magnifies.
void float_power(const void* const* in, void* out, int64_t count) {
  using V = Vec<double>;
  using Narrow = Vec<float, kLanes<double>>;
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const int64_t lanes = smaller(kLanes<double>, count - i);
    const auto widened = [&](const void* array) TG_LAMBDA_INLINE {
      const Vec<float> loaded = load_first(static_cast<const float*>(array) + i, lanes);
      Narrow half;
      __builtin_memcpy(&half, &loaded, sizeof half);
      return __builtin_convertvector(half, V);
    };
    const V x = widened(in[0]);
    const V y = widened(in[1]);
    V power = exp(y == 0 || (abs(x) == 1 && (x > 0 || !is_nan(y))) ? V{} : y * log(abs(x)));
    if (any(to_bits(x) < 0)) {
      const auto is_whole = round(y) == y;
      power = is_whole && round(y / 2) != y / 2 ? copysign(power, x) : power;
      power = !is_whole && x < 0 && x > -kInfinity<double> ? splat<V>(kNan<double>) : power;
    }
    const auto half = __builtin_convertvector(power, Narrow);
    Vec<float> stored{};
    __builtin_memcpy(&stored, &half, sizeof half);
    store_first(static_cast<float*>(out) + i, stored, lanes);
  }
}

template <class T>
void install(Loops<T>& loops) {
  install_arithmetic<T>({loops});
  install_transcendental<T>({loops});
  install_activations<T>({loops});
  install_rectifiers<T>({loops});
  install_losses<T>({loops});
  install_comparisons<T>({loops});
}

}  // namespace

void install_elementwise(Table& table) {
  install(table.f32);
  install(table.f64);
  table.f32.map[static_cast<int>(Fn::Pow)] = float_power;
}

}  // namespace tg::simd::TG_ISA
