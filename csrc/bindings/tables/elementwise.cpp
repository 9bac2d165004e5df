// Rows for the elementwise ops.
#include "bindings/exchange/data.h"
#include "bindings/module.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/elementwise_formulas.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

using RoundingMode = std::optional<std::string_view>;

// Large tensors that differ mostly do so from their start, so that is compared first.
bool are_equal(In a, In b) {
  constexpr int64_t kLarge = 1 << 15;
  if (a.shape() != b.shape()) return false;
  if (a.numel() >= kLarge && is_at_hand(a) && is_at_hand(b) && a.size(0) > 1) {
    const auto start = [](In x) { return narrow(detach(x), 0, 0, ceil_div(x.size(0) * 64, x.numel())); };
    if (!are_equal(start(a), start(b))) return false;
  }
  return item_of("equal", all(eq(a, b))).cast<bool>();
}

void unary(Table& table, const Pointwise& op, const char* doc, unsigned forms = kAllForms) {
  table.add_pointwise(forms, concat(op.name(), "(input)").c_str(), op, doc);
}

void binary(Table& table, const Pointwise& op, const char* doc, unsigned forms = kAllForms) {
  table.add_pointwise(forms, concat(op.name(), "(input: Operand, other: Operand)").c_str(), op, doc);
}

void bind_arithmetic(Table& table) {
  binary(table, add, "input + alpha * other");
  table.add(kBoth, "add(input: Operand, other: Operand, *, alpha: Operand)",
            [](In x, In y, In alpha) { return add_scaled("add", x, y, alpha); });
  table.add(kMethod, "add_(self, other: Operand, *, alpha: Operand)",
            [](In x, In y, In alpha) { add_scaled_in_place("add_", x, y, alpha); });
  binary(table, sub, "input - alpha * other");
  table.add(kBoth, "sub(input: Operand, other: Operand, *, alpha: Operand)",
            [](In x, In y, In alpha) { return add_scaled("sub", x, y, -alpha); });
  table.add(kMethod, "sub_(self, other: Operand, *, alpha: Operand)",
            [](In x, In y, In alpha) { add_scaled_in_place("sub_", x, y, -alpha); });
  table.add(
      kFunction, "rsub(input, other: Operand, *, alpha: Operand=1)",
      [](In x, In y, In alpha) { return is_number(alpha, 1) ? y - x : add_scaled("rsub", y, x, -alpha); },
      "other - alpha * input");
  binary(table, mul, "input * other");
  binary(table, div, "input / other, rounded if `rounding_mode` is 'floor' or 'trunc'.");
  table.add(kBoth, "div(input: Operand, other: Operand, *, rounding_mode: str | None)",
            [](In x, In y, RoundingMode mode) { return division(mode)(x, y); });
  table.add(kMethod, "div_(self, other: Operand, *, rounding_mode: str | None)",
            [](In x, In y, RoundingMode mode) { division(mode).in_place("div_", x, {x, y}); });
  table.add_pointwise(kAllForms, "true_divide(input: Operand, other: Operand)", div, "input / other");
  binary(table, floor_divide, "input // other, rounded down as in Python.");
  binary(table, remainder, "input % other, with the sign of `other` as in Python.");
  binary(table, fmod, "The remainder with the sign of `input`, as in C.");
  binary(table, hypot, "sqrt(input^2 + other^2), without overflow.");
  table.add_pointwise(kAllForms | kToFloat32OnGpu, "pow(input: Operand, exponent: Operand)", pow,
                      "input ** exponent");
  table.add_pointwise(kAllForms, "lerp(input, end: Operand, weight: Operand)", lerp,
                      "input + weight * (end - input), exact at both ends.");
  table.add(kBoth, "addcmul(input, tensor1, tensor2, *, value: Operand=1)", addcmul,
            "input + value * tensor1 * tensor2");
  table.add(kMethod, "addcmul_(self, tensor1, tensor2, *, value: Operand=1)", addcmul_in_place,
            "The in-place form of `addcmul`.");
  table.add(kBoth, "addcdiv(input, tensor1, tensor2, *, value: Operand=1)", addcdiv,
            "input + value * tensor1 / tensor2");
  table.add(kMethod, "addcdiv_(self, tensor1, tensor2, *, value: Operand=1)", addcdiv_in_place,
            "The in-place form of `addcdiv`.");
  unary(table, neg, "-input");
  table.add(
      kBoth, "positive(input)",
      [](In x) {
        if (x.dtype() == DType::Bool) fail("positive: is not defined for bool");
        return x;
      },
      "+input, which is the input itself.");
  table.add(
      kBoth | kToFloat32OnGpu, "square(input)",
      [](In x) { return square(x.dtype() == DType::Bool ? cast(x, DType::Int64) : x); }, "input * input");
  unary(table, square, "", kInPlace);
  unary(table, reciprocal, "1 / input", kAllForms | kToFloat32OnGpu);
  unary(table, sqrt, "The square root.");
  unary(table, rsqrt, "1 / sqrt(input)", kAllForms | kToFloat32OnGpu);
  unary(table, sign, "-1, 0 or 1; NaN stays NaN.");
  unary(table, floor, "Rounds down.");
  unary(table, ceil, "Rounds up.");
  unary(table, trunc, "Rounds towards zero.");
  unary(table, round, "Rounds to `decimals` places, with ties to even.");
  table.add(kAllForms, "round(input, decimals)", round_to_decimals);
  table.add(kAllForms, "frac(input)", fractional_part, "input - trunc(input)");
  table.add(kAllForms, "abs(input)", abs, "The magnitude. Its gradient at zero is zero.");
  table.add(kAllForms, "sgn(input)", sgn, "input / abs(input), and 0 at zero; for complex numbers too.");
  for (const auto& [name, existing] : {std::pair{"subtract", "sub"},
                                       {"multiply", "mul"},
                                       {"divide", "div"},

                                       {"negative", "neg"},
                                       {"absolute", "abs"}}) {
    table.alias(name, existing);
  }
  binary(table, copysign, "The input's magnitude with the sign of `other`.");
  table.alias("fix", "trunc");
  table.add(kAllForms, "float_power(input: Operand, exponent: Operand)", float_power,
            "`pow` in double precision.");
  table.add(kAllForms, "deg2rad(input)", radians_of, "Degrees as radians.");
  table.add(kAllForms, "rad2deg(input)", degrees_of, "Radians as degrees.");
}

const Var& single_factor(In factor) {
  if (factor.rank() > 0)
    fail<ErrorKind::Type>("a factor before the tensors must be a number, not of shape ", factor.shape());
  return factor;
}

// Older scripts and optimizers put the factor first.
void bind_older_arithmetic(Table& table) {
  table.add(kAllForms, "add(input, alpha: Operand, other)",
            [](In x, In alpha, In y) { return add_scaled("add", x, y, single_factor(alpha)); });
  table.add(kAllForms, "sub(input, alpha: Operand, other)",
            [](In x, In alpha, In y) { return add_scaled("sub", x, y, -single_factor(alpha)); });
  table.add(kAllForms, "addcmul(input, value: Operand, tensor1, tensor2)",
            [](In x, In value, In a, In b) { return addcmul(x, a, b, single_factor(value)); });
  table.add(kAllForms, "addcdiv(input, value: Operand, tensor1, tensor2)",
            [](In x, In value, In a, In b) { return addcdiv(x, a, b, single_factor(value)); });
}

void bind_functions(Table& table) {
  unary(table, exp, "e ** input", kAllForms | kToFloat32OnGpu);
  unary(table, expm1, "exp(input) - 1, accurate near zero.", kAllForms | kToFloat32OnGpu);
  unary(table, log, "The natural logarithm.", kAllForms | kToFloat32OnGpu);
  unary(table, log1p, "log(1 + input), accurate near zero.", kAllForms | kToFloat32OnGpu);
  unary(table, log2, "The logarithm to base 2.", kAllForms | kToFloat32OnGpu);
  unary(table, log10, "The logarithm to base 10.", kAllForms | kToFloat32OnGpu);
  table.add(kAllForms, "exp2(input)", power_of_two, "2 ** input");
  binary(table, logaddexp, "log(exp(input) + exp(other)), without overflow.", kBoth);
  table.add(kBoth, "logaddexp2(input, other)", logaddexp2, "`logaddexp` to base 2.");
  binary(table, xlogy, "input * log(other), and 0 where input is 0.");
  unary(table, sin, "The sine.");
  unary(table, cos, "The cosine.");
  unary(table, tan, "The tangent.", kAllForms | kToFloat32OnGpu);
  unary(table, asin, "The inverse sine.", kAllForms | kToFloat32OnGpu);
  unary(table, acos, "The inverse cosine.", kAllForms | kToFloat32OnGpu);
  unary(table, atan, "The inverse tangent.");
  binary(table, atan2, "The angle of the point (other, input).");
  unary(table, sinh, "The hyperbolic sine.", kAllForms | kToFloat32OnGpu);
  unary(table, cosh, "The hyperbolic cosine.", kAllForms | kToFloat32OnGpu);
  unary(table, tanh, "The hyperbolic tangent.");
  unary(table, asinh, "The inverse hyperbolic sine.");
  unary(table, acosh, "The inverse hyperbolic cosine.");
  unary(table, atanh, "The inverse hyperbolic tangent.");
  unary(table, erf, "The error function.");
  unary(table, erfc, "1 - erf(input), accurate in the tail.");
  unary(table, erfinv, "The inverse error function.", kAllForms | kToFloat32OnGpu);
  unary(table, lgamma, "log(abs(gamma(input)))");
  unary(table, digamma, "The derivative of `lgamma`.");
  table.add(kFunction, "polygamma(n, input)", polygamma, "The derivative of `digamma` of order `n`.");
  table.add(
      kMethod | kInPlace, "polygamma(self, n)", [](In x, int64_t order) { return polygamma(order, x); },
      "The derivative of `digamma` of order `n`.");
  table.add(kAllForms, "logit(input, eps=None)", logit,
            "log(input / (1 - input)), with the input first clamped to [eps, 1 - eps].");
  unary(table, relu, "max(input, 0); NaN stays NaN.");
  unary(table, sigmoid, "1 / (1 + exp(-input))");
  for (const char* name : {"sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh"})
    table.alias(concat("arc", name).c_str(), concat("a", name).c_str());
  table.add(
      kFunction, "selu(input)", [](In x) { return selu(x); },
      "`elu`, scaled so that it keeps a mean of 0 and a variance of 1.");
}

void bind_logic(Table& table) {
  binary(table, eq, "input == other");
  binary(table, ne, "input != other");
  binary(table, lt, "input < other");
  binary(table, le, "input <= other");
  binary(table, gt, "input > other");
  binary(table, ge, "input >= other");
  unary(table, isnan, "Which elements are NaN.", kBoth);
  unary(table, isinf, "Which elements are infinite.", kBoth);
  unary(table, isfinite, "Which elements are neither infinite nor NaN.", kBoth);
  binary(table, logical_and, "Where both are nonzero.");
  binary(table, logical_or, "Where either is nonzero.");
  binary(table, logical_xor, "Where exactly one is nonzero.");
  unary(table, logical_not, "Where the input is zero.");
  binary(table, bitwise_and, "input & other");
  binary(table, bitwise_or, "input | other");
  binary(table, bitwise_xor, "input ^ other");
  binary(table, bitwise_left_shift, "input << other");
  binary(table, bitwise_right_shift, "input >> other");
  table.add(kAllForms, "bitwise_not(input)", bitwise_not, "~input");
  table.add(kBoth, "isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", isclose,
            "Where abs(input - other) <= atol + rtol * abs(other).");
  table.add(
      kBoth, "allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)",
      [](In a, In b, double rtol, double atol, bool equal_nan) {
        return item_of("allclose", all(isclose(a, b, rtol, atol, equal_nan))).cast<bool>();
      },
      "Whether `isclose` holds everywhere.");
  table.add(kBoth, "equal(input, other)", are_equal, "Whether both have the same shape and elements.");
  for (const auto& [name, existing] : {std::pair{"not_equal", "ne"},
                                       {"less", "lt"},
                                       {"less_equal", "le"},
                                       {"greater", "gt"},
                                       {"greater_equal", "ge"}})
    table.alias(name, existing);
  table.add(
      kBoth, "isreal(input)",
      [](In x) {
        return is_complex(x.dtype()) ? eq(imag(x), 0) : full(x.shape(), true, DType::Bool, x.device());
      },
      "Which elements have no imaginary part.");
  table.add(kBoth, "isposinf(input)", is_plus_infinity, "Which elements are inf.");
  table.add(kBoth, "isneginf(input)", is_minus_infinity, "Which elements are -inf.");
  table.add(kBoth, "signbit(input)", has_minus_sign, "Which elements have a minus sign, as -0.0 does.");
}

void bind_selection(Table& table) {
  binary(table, maximum, "The larger of each pair. NaN wins, and ties share the gradient.", kBoth);
  binary(table, minimum, "The smaller of each pair. NaN wins, and ties share the gradient.", kBoth);
  table.add(kBoth, "clamp(input, min: Operand=None, max: Operand=None)", clamp,
            "Limits the elements to [min, max].");
  table.add(kMethod, "clamp_(self, min: Operand=None, max: Operand=None)", clamp_in_place,
            in_place_doc("clamp").c_str());
  table.alias("clip", "clamp");
  table.add_pointwise(kAllForms, "clamp_min(input, min: Operand)", clamp_min,
                      "Raises the elements to at least `min`.");
  table.add_pointwise(kAllForms, "clamp_max(input, max: Operand)", clamp_max,
                      "Lowers the elements to at most `max`.");
  table.add(kFunction, "where(condition, input: Operand, other: Operand)", where,
            "`input` where the condition holds, and `other` elsewhere. With the condition alone, its true "
            "positions.");
  table.add(
      kMethod, "where(self, condition, other: Operand)",
      [](In x, In condition, In other) { return where(condition, x, other); },
      "This tensor where the condition holds, and `other` elsewhere.");
  table.add(kAllForms, "masked_fill(input, mask, value: Operand)", masked_fill,
            "`value` where the mask is true, and the input elsewhere.");
  table.add(kAllForms, "nan_to_num(input, nan: float | None=0.0, posinf=None, neginf=None)", nan_to_num,
            "Replaces NaN and the infinities; by default the latter become the dtype's limits.");
  table.add(kBoth, "fmax(input, other)", larger_number,
            "The larger of each pair. NaN loses, and a tie's gradient goes to the input.");
  table.add(kBoth, "fmin(input, other)", smaller_number,
            "The smaller of each pair. NaN loses, and a tie's gradient goes to the input.");
  table.add(kAllForms, "heaviside(input, values)", heaviside,
            "0 below zero, 1 above it, and `values` at zero.");
}

void bind_complex(Table& table) {
  table.add(kFunction, "real(input)", real, "A view of the real part.");
  table.add(kFunction, "imag(input)", imag, "A view of the imaginary part.");
  table.add(kBoth, "conj(input)", conj, "The complex conjugate: a new tensor, or a real input itself.");
  table.add(kAllForms, "conj_physical(input)", conj, "The same as `conj`.");
  table.add(
      kBoth, "resolve_conj(input)", [](In x) { return x; }, "The input itself: `conj` is never lazy here.");
  table.add(
      kBoth, "resolve_neg(input)", [](In x) { return x; }, "The input itself: `neg` is never lazy here.");
  table.add(kBoth, "is_conj(input)", [](In) { return false; }, "False: `conj` is never lazy here.");
  table.add(kBoth, "is_neg(input)", [](In) { return false; }, "False: `neg` is never lazy here.");
  table.add(kBoth, "angle(input)", angle, "The argument, in radians.");
  table.add(kFunction, "complex(real, imag)", make_complex, "Complex numbers from their parts.");
  table.add(kFunction | kToFloat32, "polar(abs, angle)", polar,
            "Complex numbers from their magnitudes and arguments.");
  table.add(kFunction, "view_as_real(input)", view_as_real,
            "A view of complex numbers as pairs, in a new last dimension.");
  table.add(kFunction | kToFloat32, "view_as_complex(input)", view_as_complex,
            "A view of the pairs in the last dimension as complex numbers.");
}

}  // namespace

void bind_elementwise(Table& table) {
  bind_arithmetic(table);
  bind_older_arithmetic(table);
  bind_functions(table);
  bind_logic(table);
  bind_selection(table);
  bind_complex(table);
}

}  // namespace tg::python
