#include "ops/elementwise/arithmetic.h"

#include <cmath>

#include "autograd/write.h"
#include "kernels/convert.h"
#include "ops/elementwise/chain.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/temporaries.h"

namespace tg {
namespace {

// y x^(y - 1). Where y = 0 the slope is 0, even though the power overflows.
Var power_by_base(Seed seed, At at) {
  const Var x = at.x();
  const Var y = at.y();
  if (!y.as_stored().is_number())
    return seed * (y * pow(x, where(logical_and(eq(y, 0), logical_not(isfinite(1 / x))), 0, y - 1)));
  if (is_number(y, 0)) return zeros_like(seed);
  return seed * (y * (is_number(y, 2) ? x : pow(x, y - 1)));
}

// x^y log x, whose limit at x = 0 is 0.
Var power_by_exponent(Seed seed, At at) {
  const Var x = cast(at.x(), seed.dtype());
  return seed * (at.out() * log(where(logical_and(eq(x, 0), isfinite(at.out())), 1, x)));
}

const Pointwise real_abs{"abs", Fn::Abs, Typing::Signed,
                         Partial{kX, [](Seed g, At at) { return g * sign(at.x()); }}};

constexpr Partial kNegated{kNothing, [](Seed g, At) { return -g; }};
constexpr Partial kByNumerator{kY, [](Seed g, At at) { return g / at.y(); }};
// Dividing twice, since y^2 may overflow.
constexpr Partial kByDenominator{kX | kY, [](Seed g, At at) { return -g * (at.x() / at.y() / at.y()); }};

void check_factor(const char* op, DType dtype, const Var& factor) {
  if (category(factor.dtype()) > std::max(category(dtype), Category::Integer))
    fail(op, ": a factor of ", factor.dtype(), " does not fit tensors of ", dtype);
}

// The dtype of x + factor f(a, b). It is computed in at least float32, where f has room that a or b may lack.
DType common_dtype(const char* op, const Var& x, const Var& a, const Var& b, const Var& factor) {
  Promotion promotion;
  for (const Var& operand : {x, a, b}) promotion.add(operand.as_stored());
  check_factor(op, promotion.result(), factor);
  return promotion.result();
}

const Chain addcmul_chain("addcmul", Fn::Mul), addcdiv_chain("addcdiv", Fn::Div);

// x = formula(x, a, b, factor), which is the chain of these operands.
void write_sum(const char* writer, decltype(addcmul) formula, const Chain& chain, VarSpan operands,
               const Var& a, const Var& b, const Var& factor) {
  const Var& x = operands[3];
  if (Chain::suits_in_place(operands)) return apply_into(writer, chain, operands, {x});
  // A rule may save an operand that the write is about to change.
  const bool is_recorded = std::ranges::any_of(operands, is_tracked);
  const auto kept = [&](const Var& operand) {
    return is_recorded ? protect_from_write(operand, x) : operand;
  };
  write_result(writer, x, formula(kept(x), kept(a), kept(b), kept(factor)));
}

// The multiple of y that fmod takes away from x.
const Pointwise fmod_quotient{"fmod_quotient", Fn::FmodQuotient, Typing::Inexact, kFlat, kFlat};

const Pointwise round_finely{"round", Fn::RoundFinely, Typing::Inexact, kFlat, kNoDerivative};
const Pointwise round_coarsely{"round", Fn::RoundCoarsely, Typing::Inexact, kFlat, kNoDerivative};

// To a multiple of 10^-decimals, with ties to even. A double would lose the last digits of an int64.
Var round_integers(const Var& x, int64_t decimals) {
  constexpr int kMostDigits = 18;
  if (decimals < -kMostDigits) return x * 0;
  int64_t unit = 1;
  for (int64_t i = decimals; i < 0; ++i) unit *= 10;
  const Var wide = cast(x, DType::Int64);
  const Var below = floor_divide(wide, unit);
  return cast((below + gt(remainder(wide, unit) + remainder(below, 2), unit / 2)) * unit, x.dtype());
}

}  // namespace

const Pointwise sub{"sub", Fn::Sub, Typing::Signed, kUnit, kNegated};
const Pointwise neg{"neg", Fn::Neg, Typing::Signed, kNegated};

const Pointwise mul{"mul", Fn::Mul, Typing::Same, Partial{kY, [](Seed g, At at) { return g * at.y(); }},
                    Partial{kX, [](Seed g, At at) { return g * at.x(); }}};

const Pointwise div{"div", Fn::Div, Typing::Inexact, kByNumerator, kByDenominator};
const Pointwise direction{"direction", Fn::Direction, Typing::Inexact, kByNumerator, kByDenominator};

const Pointwise mul_add{"mul_add",
                        Fn::MulAdd,
                        Typing::Same,
                        Partial{kY, [](Seed g, At at) { return g * at.y(); }},
                        Partial{kX, [](Seed g, At at) { return g * at.x(); }},
                        kUnit};

const Pointwise lerp{"lerp",
                     Fn::Lerp,
                     Typing::Inexact,
                     Partial{kZ, [](Seed g, At at) { return g * (1 - at.z()); }},
                     Partial{kZ, [](Seed g, At at) { return g * at.z(); }},
                     Partial{kX | kY, [](Seed g, At at) { return g * (at.y() - at.x()); }}};

const Pointwise pow{"pow", Fn::Pow, Typing::Same, Partial{kX | kY, power_by_base},
                    Partial{kX | kOut, power_by_exponent}};

const Pointwise square{"square", Fn::Square, Typing::Same,
                       Partial{kX, [](Seed g, At at) { return g * at.x() * 2; }}};

const Pointwise reciprocal{"reciprocal", Fn::Reciprocal, Typing::Inexact,
                           Partial{kOut, [](Seed g, At at) { return -g * at.out() * at.out(); }}};

const Pointwise sqrt{"sqrt", Fn::Sqrt, Typing::Inexact,
                     Partial{kOut, [](Seed g, At at) { return g / (at.out() * 2); }}};

const Pointwise rsqrt{"rsqrt", Fn::Rsqrt, Typing::Inexact,
                      Partial{kOut, [](Seed g, At at) { return g * -0.5 * at.out() * at.out() * at.out(); }}};

const Pointwise hypot{
    "hypot", Fn::Hypot, Typing::Inexact,
    Partial{kX | kY, [](Seed g, At at) { return g * direction(at.x(), hypot(at.x(), at.y())); }},
    Partial{kX | kY, [](Seed g, At at) { return g * direction(at.y(), hypot(at.x(), at.y())); }}};

const Pointwise fmod{"fmod", Fn::Fmod, Typing::Signed, kUnit,
                     Partial{kX | kY, [](Seed g, At at) { return g * fmod_quotient(at.x(), -at.y()); }}};

const Pointwise remainder{"remainder", Fn::Remainder, Typing::Signed, kUnit,
                          Partial{kX | kY, [](Seed g, At at) { return -g * floor_divide(at.x(), at.y()); }}};

const Pointwise floor_divide{"floor_divide", Fn::FloorDivide, Typing::Signed, kFlat, kFlat};
const Pointwise trunc_divide{"div", Fn::TruncDivide, Typing::Signed, kFlat, kFlat};
const Pointwise floor{"floor", Fn::Floor, Typing::Signed, kFlat};
const Pointwise ceil{"ceil", Fn::Ceil, Typing::Signed, kFlat};
const Pointwise trunc{"trunc", Fn::Trunc, Typing::Signed, kFlat};
const Pointwise round{"round", Fn::Round, Typing::Signed, kFlat};
const Pointwise sign{"sign", Fn::Sign, Typing::Same, kFlat};

bool is_number(const Var& x, double value) {
  return x.as_stored().is_number() && kernels::read<Complex>(x.as_stored()) == value;
}

const Pointwise& division(std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return div;
  if (rounding_mode == "floor") return floor_divide;
  if (rounding_mode == "trunc") return trunc_divide;
  fail("div: rounding_mode is None, 'floor' or 'trunc', not '", *rounding_mode, "'");
}

Var abs(const Var& x) { return is_complex(x.dtype()) ? hypot(real(x), imag(x)) : real_abs(x); }

Var abs_squared(const Var& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

Var sgn(const Var& x) {
  return is_complex(x.dtype()) ? where(eq(x, 0), 0, x / nonzero_or_one(abs(x))) : sign(x);
}

Var round_to_decimals(const Var& x, int64_t decimals) {
  if (decimals == 0 || (decimals > 0 && !is_inexact(x.dtype()))) return round(x);
  if (is_integer(x.dtype())) return round_integers(x, decimals);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return cast((decimals > 0 ? round_finely : round_coarsely)(x, scale), x.dtype());
}

Var nonzero_or_one(const Var& x) { return where(eq(x, 0), 1, x); }

Var add_scaled(const char* op, const Var& x, const Var& other, const Var& factor) {
  const DType dtype = result_dtype(x.as_stored(), other.as_stored());
  check_factor(op, dtype, factor);
  const Var total = mul_add(other, factor, x);
  return dtype == DType::Bool ? cast(total, dtype) : total;
}

void add_scaled_in_place(const char* op, const Var& x, const Var& other, const Var& factor) {
  check_factor(op, result_dtype(x.as_stored(), other.as_stored()), factor);
  mul_add.in_place(op, x, {other, factor, x});
}

Var addcmul(const Var& x, const Var& a, const Var& b, const Var& factor) {
  const DType dtype = common_dtype("addcmul", x, a, b, factor);
  const DType wide = at_least_float32(dtype);
  if (is_number(factor, 1)) return cast(mul_add(cast(a, wide), cast(b, wide), x), dtype);
  if (Chain::suits({a, factor, b, x})) return apply(addcmul_chain, {a, factor, b, x});
  const Var scaled = cast(a, wide) * factor;
  return cast(apply_over(scaled, mul_add, scaled, cast(b, wide), x), dtype);
}

Var addcdiv(const Var& x, const Var& a, const Var& b, const Var& factor) {
  if (!is_inexact(a.dtype()) && !is_inexact(b.dtype()))
    fail("addcdiv: cannot divide ", a.dtype(), " by ", b.dtype(), "; convert one to floating");
  const DType dtype = common_dtype("addcdiv", x, a, b, factor);
  const DType wide = at_least_float32(dtype);
  if (Chain::suits({a, b, factor, x})) return apply(addcdiv_chain, {a, b, factor, x});
  const Var ratio =
      laid_like(x, [](const Var& p, const Var& q) { return p / q; }, cast(a, wide), cast(b, wide));
  return cast(apply_over(ratio, mul_add, ratio, factor, x), dtype);
}

void addcmul_in_place(const Var& x, const Var& a, const Var& b, const Var& factor) {
  write_sum("addcmul_", addcmul, addcmul_chain, {a, factor, b, x}, a, b, factor);
}

void addcdiv_in_place(const Var& x, const Var& a, const Var& b, const Var& factor) {
  write_sum("addcdiv_", addcdiv, addcdiv_chain, {a, b, factor, x}, a, b, factor);
}

}  // namespace tg
