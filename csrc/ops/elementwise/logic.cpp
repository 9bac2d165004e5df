#include "ops/elementwise/logic.h"

#include <cmath>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/temporaries.h"
#include "ops/shape/creation.h"

namespace tg {
namespace {

using enum Typing;

// The gradient of max(a, b) by a.
Var to_the_larger(Seed seed, const Var& a, const Var& b) {
  return where(lt(a, b), 0, where(eq(a, b), seed / 2, seed));
}

const Pointwise where_op{"where",
                         Fn::Where,
                         Select,
                         kNoDerivative,
                         Partial{kX, [](Seed g, At at) { return where(at.raw(0), g, 0); }},
                         Partial{kX, [](Seed g, At at) { return where(at.raw(0), 0, g); }}};

// The seed where low <= x <= high. Comparisons round a bound to 16 bits, and record nothing.
Var only_within(Seed seed, At at) {
  static const Pointwise within{"within", Fn::Within, Same, kNoDerivative, kNoDerivative, kNoDerivative};
  const Var x = at.x(), low = at.y(), high = at.z();
  if (is_half(seed.dtype()) || is_half(x.dtype()) || is_tracked(x) || is_tracked(low) || is_tracked(high))
    return where(logical_and(ge(x, low), le(x, high)), seed, 0);
  const Var is_inside = within(x, low, high);
  return apply_over(is_inside, keep_above, seed, is_inside, Var(0));
}

// min(max(x, low), high), so the upper bound wins when they cross.
const Pointwise clamp_op{
    "clamp",
    Fn::Clamp,
    Same,
    Partial{kX | kY | kZ, only_within},
    Partial{kX | kY | kZ,
            [](Seed g, At at) { return where(logical_and(lt(at.x(), at.y()), le(at.y(), at.z())), g, 0); }},
    Partial{kX | kY | kZ,
            [](Seed g, At at) { return where(logical_or(gt(at.x(), at.z()), gt(at.y(), at.z())), g, 0); }}};

template <const Pointwise& Keep>
constexpr Partial kKept{kY | kZ, [](Seed g, At at) { return Keep(g, at.y(), at.z()); }};

// Of (x, what stands for NaN, the largest size).
const Pointwise nan_to_num_op{
    "nan_to_num",  Fn::NanToNum,
    Same,          Partial{kX | kZ, [](Seed g, At at) { return keep_within(g, at.x(), at.z()); }},
    kNoDerivative, kNoDerivative};

// Of (x, what stands for -inf, what stands for inf).
const Pointwise inf_to_num{
    "nan_to_num",
    Fn::InfToNum,
    Same,
    Partial{kX, [](Seed g, At at) { return keep_within(g, at.x(), float_limits(g.dtype()).highest); }},
    kNoDerivative,
    kNoDerivative};

const Pointwise bitwise_not_op{"bitwise_not", Fn::BitwiseNot, Same, kNoDerivative};

}  // namespace

const Pointwise eq{"eq", Fn::Eq, Predicate, kNoDerivative, kNoDerivative};
const Pointwise ne{"ne", Fn::Ne, Predicate, kNoDerivative, kNoDerivative};
const Pointwise lt{"lt", Fn::Lt, Predicate, kNoDerivative, kNoDerivative};
const Pointwise le{"le", Fn::Le, Predicate, kNoDerivative, kNoDerivative};
const Pointwise gt{"gt", Fn::Gt, Predicate, kNoDerivative, kNoDerivative};
const Pointwise ge{"ge", Fn::Ge, Predicate, kNoDerivative, kNoDerivative};
const Pointwise isnan{"isnan", Fn::IsNan, Predicate, kNoDerivative};
const Pointwise isinf{"isinf", Fn::IsInf, Predicate, kNoDerivative};
const Pointwise isfinite{"isfinite", Fn::IsFinite, Predicate, kNoDerivative};
const Pointwise logical_and{"logical_and", Fn::LogicalAnd, Predicate, kNoDerivative, kNoDerivative};
const Pointwise logical_or{"logical_or", Fn::LogicalOr, Predicate, kNoDerivative, kNoDerivative};
const Pointwise logical_xor{"logical_xor", Fn::LogicalXor, Predicate, kNoDerivative, kNoDerivative};
const Pointwise logical_not{"logical_not", Fn::LogicalNot, Predicate, kNoDerivative};
const Pointwise bitwise_and{"bitwise_and", Fn::BitwiseAnd, Same, kNoDerivative, kNoDerivative};
const Pointwise bitwise_or{"bitwise_or", Fn::BitwiseOr, Same, kNoDerivative, kNoDerivative};
const Pointwise bitwise_xor{"bitwise_xor", Fn::BitwiseXor, Same, kNoDerivative, kNoDerivative};
const Pointwise bitwise_left_shift{"bitwise_left_shift", Fn::ShiftLeft, Signed, kNoDerivative, kNoDerivative};
const Pointwise bitwise_right_shift{"bitwise_right_shift", Fn::ShiftRight, Signed, kNoDerivative,
                                    kNoDerivative};

const Pointwise maximum{"maximum", Fn::Maximum, Same,
                        Partial{kX | kY, [](Seed g, At at) { return to_the_larger(g, at.x(), at.y()); }},
                        Partial{kX | kY, [](Seed g, At at) { return to_the_larger(g, at.y(), at.x()); }}};
const Pointwise minimum{"minimum", Fn::Minimum, Same,
                        Partial{kX | kY, [](Seed g, At at) { return to_the_larger(g, at.y(), at.x()); }},
                        Partial{kX | kY, [](Seed g, At at) { return to_the_larger(g, at.x(), at.y()); }}};

const Pointwise clamp_min{"clamp_min", Fn::Maximum, Same,
                          Partial{kX | kY, [](Seed g, At at) { return where(ge(at.x(), at.y()), g, 0); }},
                          Partial{kX | kY, [](Seed g, At at) { return where(lt(at.x(), at.y()), g, 0); }}};
const Pointwise clamp_max{"clamp_max", Fn::Minimum, Same,
                          Partial{kX | kY, [](Seed g, At at) { return where(le(at.x(), at.y()), g, 0); }},
                          Partial{kX | kY, [](Seed g, At at) { return where(gt(at.x(), at.y()), g, 0); }}};

const Pointwise keep_above{"where", Fn::KeepAbove, Same, kKept<keep_above>, kFlat, kNoDerivative};
const Pointwise keep_within{"where", Fn::KeepWithin, Same, kKept<keep_within>, kFlat, kNoDerivative};
const Pointwise keep_outside{"where", Fn::KeepOutside, Same, kKept<keep_outside>, kFlat, kNoDerivative};

const Pointwise weighted{
    "mul", Fn::Weighted, Inexact,
    Partial{kX | kY,
            [](Seed g, At at) { return g * where(logical_and(eq(at.x(), 0), isinf(at.y())), 0, at.y()); }},
    Partial{kX, [](Seed g, At at) { return g * at.x(); }}};

Var bitwise_not(const Var& x) { return x.dtype() == DType::Bool ? logical_not(x) : bitwise_not_op(x); }

Var where(const Var& condition, const Var& a, const Var& b) {
  if (condition.dtype() != DType::Bool && condition.dtype() != DType::UInt8)
    fail("where: the condition must be bool, not ", condition.dtype());
  return where_op(condition, a, b);
}

namespace {

Var checked_filler(const Var& x, const Var& mask, const Var& value) {
  if (mask.dtype() != DType::Bool) fail("masked_fill: the mask must be bool, not ", mask.dtype());
  check_single("masked_fill", value);
  if (!value.as_stored().is_number() && is_complex(value.dtype()) && !is_complex(x.dtype()))
    fail("masked_fill: a value of ", value.dtype(), " does not fit ", x.dtype());
  return fill_value("masked_fill", value, x.dtype());
}

}  // namespace

Var masked_fill(const Var& x, const Var& mask, const Var& value) {
  return where_op(mask, checked_filler(x, mask, value), x);
}

void masked_fill_in_place(const char* writer, const Var& x, const Var& mask, const Var& value) {
  where_op.in_place(writer, x, {mask, checked_filler(x, mask, value), x});
}

Var clamp(const Var& x, const Var& low, const Var& high) {
  if (!low && !high) fail("clamp: needs min, max or both");
  if (low && high) return clamp_op(x, low, high);
  return low ? clamp_min(x, low) : clamp_max(x, high);
}

void clamp_in_place(const Var& x, const Var& low, const Var& high) {
  if (!low && !high) fail("clamp_: needs min, max or both");
  if (low && high) return clamp_op.in_place("clamp_", x, {x, low, high});
  (low ? clamp_min : clamp_max).in_place("clamp_", x, {x, low ? low : high});
}

Var nan_to_num(const Var& x, std::optional<double> nan, std::optional<double> posinf,
               std::optional<double> neginf) {
  if (!is_inexact(x.dtype())) return clone(x);
  if (is_complex(x.dtype())) return as_complex(nan_to_num(view_as_real(x), nan, posinf, neginf));
  const double highest = float_limits(x.dtype()).highest;
  const double high = posinf.value_or(highest);
  const double low = neginf.value_or(-highest);
  if (high == -low && (high == highest || high == INFINITY)) return nan_to_num_op(x, nan.value_or(0), high);
  // Neither step may replace what the other has put in.
  if (std::isnan(low) || std::isnan(high)) return where(isnan(x), nan.value_or(0), inf_to_num(x, low, high));
  const Var bounded = inf_to_num(x, low, high);
  return apply_over(bounded, nan_to_num_op, bounded, Var(nan.value_or(0)), Var(INFINITY));
}

// |a - b| <= atol + rtol |b|
Var isclose(const Var& a, const Var& b, double rtol, double atol, bool equal_nan) {
  if (a.dtype() != b.dtype())
    fail("isclose: cannot compare ", a.dtype(), " with ", b.dtype(), "; convert one with to()");
  if (!(rtol >= 0 && atol >= 0))
    fail("isclose: rtol and atol must not be negative, but are ", rtol, " and ", atol);
  const DType dtype = is_inexact(a.dtype()) ? at_least_float32(a.dtype()) : DType::Float64;
  const Var x = cast(detach(a), dtype);
  const Var y = cast(detach(b), dtype);
  const Var gap = abs(x - y);
  const Var is_close = logical_or(eq(a, b), logical_and(isfinite(gap), le(gap, mul_add(abs(y), rtol, atol))));
  const Var is_near = is_inexact(a.dtype()) || rtol + atol > 0 ? is_close : eq(a, b);
  return equal_nan ? logical_or(is_near, logical_and(isnan(x), isnan(y))) : is_near;
}

}  // namespace tg
