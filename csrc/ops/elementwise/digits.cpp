#include "ops/elementwise/digits.h"

#include <numbers>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"

namespace tg {
namespace {

const Pointwise ldexp_op{"ldexp", Fn::Ldexp, Typing::Inexact,
                         Partial{kY, [](Seed g, At at) { return cast(ldexp(g, at.raw(1)), g.dtype()); }},
                         Partial{kOut, [](Seed g, At at) { return g * at.out() * std::numbers::ln2; }}};
const Pointwise binary_exponent{"frexp", Fn::BinaryExponent, Typing::Same, kNoDerivative};
// The loop may work in a wider dtype, so its last operand tells it how many bits the dtype's fraction has.
const Pointwise nextafter_op{
    "nextafter",  Fn::NextAfter,
    Typing::Same, Partial{kX | kY, [](Seed g, At at) { return where(eq(at.x(), at.y()), 0, g); }},
    kFlat,        kNoDerivative};

}  // namespace

const Pointwise gcd{"gcd", Fn::Gcd, Typing::Signed, kNoDerivative, kNoDerivative};
const Pointwise lcm{"lcm", Fn::Lcm, Typing::Signed, kNoDerivative, kNoDerivative};

Var ldexp(const Var& x, const Var& exponent) { return ldexp_op(x, exponent); }

Vars frexp(const Var& x) {
  if (!is_floating(x.dtype())) fail("frexp: needs a floating tensor, not ", x.dtype());
  const Var exponent = binary_exponent(detach(x));
  return {ldexp(x, -exponent), cast(exponent, DType::Int32)};
}

Var nextafter(const Var& x, const Var& goal) {
  const DType dtype = result_dtype(x.as_stored(), goal.as_stored());
  if (!is_floating(dtype)) fail("nextafter: needs floating tensors, not ", x.dtype(), " and ", goal.dtype());
  return nextafter_op(cast(x, dtype), cast(goal, dtype), float_limits(dtype).digits - 1);
}

}  // namespace tg
