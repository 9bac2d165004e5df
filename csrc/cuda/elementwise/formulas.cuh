// The formulas of kernels/formulas/ on single numbers, with the math functions that they expect.
#pragma once

#include "cuda/common/types.cuh"
#include "kernels/formulas/scalar.h"

namespace tg::gpu::math {

constexpr double kSqrtHalf = 0.7071067811865476, kTwoOverSqrtPi = 1.1283791670955126;

template <class V>
using Element = V;

template <class V, class Value>
TG_INLINE V splat(Value value) {
  return static_cast<V>(value);
}
template <class V>
TG_INLINE V indicator(bool truth) {
  return truth ? 1 : 0;
}
TG_INLINE bool any(bool truth) { return truth; }
template <class V>
TG_INLINE bool is_nan(V x) {
  return x != x;
}
template <class V>
TG_INLINE V abs(V x) {
  return fabs(x);
}
template <class V>
TG_INLINE V round(V x) {
  return rint(x);
}

// These three give x when it is NaN.
template <class V>
TG_INLINE V at_least(V x, V bound) {
  return bound > x ? bound : x;
}
template <class V>
TG_INLINE V at_most(V x, V bound) {
  return bound < x ? bound : x;
}
template <class V>
TG_INLINE V clamp(V x, double low, double high) {
  return at_most(at_least(x, splat<V>(low)), splat<V>(high));
}

// These two give NaN when either is NaN.
template <class V>
TG_INLINE V maximum(V a, V b) {
  return is_nan(b) ? b : at_least(a, b);
}
template <class V>
TG_INLINE V minimum(V a, V b) {
  return is_nan(b) ? b : at_most(a, b);
}

template <class V>
TG_INLINE V exp_of_negative(V x) {
  return exp(x);
}
template <class V>
TG_INLINE V expm1_in_range(V x) {
  return expm1(x);
}
template <class V>
TG_INLINE V softplus_excess(V x) {
  return log1p(exp(-abs(x)));
}

// Both sigmoid(x) and 1 - sigmoid(x).
template <class V>
struct Logistic {
  V value, complement;

  TG_INLINE explicit Logistic(V x) {
    const V e = exp(-abs(x));
    const V large = 1 / (e + 1);
    value = x < 0 ? e * large : large;
    complement = x < 0 ? large : e * large;
  }
};

// The standard normal distribution at x.
template <class V>
struct Normal {
  V cdf, density;

  TG_INLINE explicit Normal(V x)
      : cdf(erfc(x * splat<V>(-kSqrtHalf)) / 2),
        density(exp(x * x / -2) * splat<V>(kTwoOverSqrtPi * kSqrtHalf / 2)) {}
};

}  // namespace tg::gpu::math

#define TG_FORMULA_SCOPE tg::gpu::math
#include "kernels/formulas/real.h"

inline int64_t tg::formulas::in_place_of_zero_divisor(const char*, int64_t) { return 1; }

namespace tg::gpu {

template <Fn F, class... T>
concept HasFormula = requires(T... x) { math::formula(Named<F>{}, x...); };
template <Fn F, class... T>
concept HasLogicFormula = requires(T... x) { formulas::logic_formula(Named<F>{}, x...); };

template <Fn F, class T, class... More>
TG_INLINE T apply_formula(T x, More... more) {
  if constexpr (F == Fn::Copy)
    return x;
  else if constexpr (F == Fn::Pow && kIsSame<T, float>)
    return powf(x, more...);
  else if constexpr (kIsReal<T> && HasFormula<F, T, More...>)
    return math::formula(Named<F>{}, x, more...);
  else if constexpr (kIsReal<T>)
    return formulas::rare_formula(Named<F>{}, x, more...);
  else if constexpr (HasLogicFormula<F, T, More...>)
    return formulas::logic_formula(Named<F>{}, x, more...);
  else
    return formulas::integer_formula(Named<F>{}, x, more...);
}

// F of operands of any type, computed in T as kernels::plan_map chose it.
template <Fn F, class T, class... Operand>
TG_INLINE T evaluate(Operand... operands) {
  return apply_formula<F>(convert<T>(operands)...);
}

}  // namespace tg::gpu
