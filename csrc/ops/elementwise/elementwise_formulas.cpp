#include "ops/elementwise/elementwise_formulas.h"

#include <numbers>

#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/digits.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"

namespace tg {
namespace {

const Pointwise frac_op{"frac", Fn::Frac, Typing::Same, kUnit};
const Pointwise exp2_op{"exp2", Fn::Exp2, Typing::Inexact,
                        Partial{kOut, [](Seed g, At at) { return g * at.out() * std::numbers::ln2; }}};

// g 2^x / (2^x + 2^y), in float64 so that the change of base rounds nothing that float32 could see.
Var times_share(Seed g, const Var& x, const Var& y) {
  const Var gap = (cast(x, DType::Float64) - cast(y, DType::Float64)) * std::numbers::ln2;
  return g * cast(sigmoid(where(logical_and(eq(x, y), isinf(x)), 0, gap)), g.dtype());
}
const Pointwise logaddexp2_op{"logaddexp2", Fn::LogAddExp2, Typing::Inexact,
                              Partial{kX | kY, [](Seed g, At at) { return times_share(g, at.x(), at.y()); }},
                              Partial{kX | kY, [](Seed g, At at) { return times_share(g, at.y(), at.x()); }}};

}  // namespace

Var fractional_part(const Var& x) { return is_floating(x.dtype()) ? frac_op(x) : x - trunc(x); }

Var power_of_two(const Var& x) { return is_complex(x.dtype()) ? ldexp(1.0, x) : exp2_op(x); }

Var logaddexp2(const Var& a, const Var& b) {
  const DType dtype = result_dtype(a.as_stored(), b.as_stored());
  if (!is_complex(dtype)) return logaddexp2_op(a, b);
  const auto in_base_e = [](const Var& x) { return cast(x, DType::Complex128) * std::numbers::ln2; };
  return cast(logaddexp(in_base_e(a), in_base_e(b)) / std::numbers::ln2, dtype);
}

Var float_power(const Var& x, const Var& y) {
  return pow(cast(x, promote(x.dtype(), DType::Float64)),
             y.as_stored().is_number() ? y : cast(y, promote(y.dtype(), DType::Float64)));
}

Var radians_of(const Var& degrees) { return degrees * (std::numbers::pi / 180); }
Var degrees_of(const Var& radians) { return radians * (180 / std::numbers::pi); }

Var relu6(const Var& x) { return hardtanh(x, 0, 6); }
Var tanhshrink(const Var& x) { return x - tanh(x); }

Var heaviside(const Var& x, const Var& at_zero) {
  return where(eq(x, 0), at_zero, cast(gt(x, 0), x.dtype()));
}

Var larger_number(const Var& a, const Var& b) { return where(logical_or(ge(a, b), isnan(b)), a, b); }
Var smaller_number(const Var& a, const Var& b) { return where(logical_or(le(a, b), isnan(b)), a, b); }

Var is_plus_infinity(const Var& x) { return logical_and(isinf(x), gt(x, 0)); }
Var is_minus_infinity(const Var& x) { return logical_and(isinf(x), lt(x, 0)); }
Var has_minus_sign(const Var& x) { return lt(copysign(1, detach(x)), 0); }

}  // namespace tg
