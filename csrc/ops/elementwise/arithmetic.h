// Elementwise arithmetic, and the operators that let rules read as formulas.
#pragma once

#include <string_view>

#include "autograd/basic_ops.h"

namespace tg {

extern const Pointwise sub, mul, div, neg, pow, square, reciprocal, sqrt, rsqrt, hypot;
extern const Pointwise fmod, remainder, floor_divide, trunc_divide, floor, ceil, trunc, round, sign;
extern const Pointwise mul_add;  // x y + z
extern const Pointwise lerp;
// x / length, and 0 where the length is 0. Its own derivative does not exist there, and is not finite.
extern const Pointwise direction;

inline Var operator+(const Var& a, const Var& b) { return add(a, b); }
inline Var operator-(const Var& a, const Var& b) { return sub(a, b); }
inline Var operator*(const Var& a, const Var& b) { return mul(a, b); }
inline Var operator/(const Var& a, const Var& b) { return div(a, b); }
inline Var operator-(const Var& x) { return neg(x); }

// Whether x is a plain number, and this one.
bool is_number(const Var& x, double value);

// The op behind `div` for a rounding mode: none, "floor" or "trunc".
const Pointwise& division(std::optional<std::string_view> rounding_mode);

Var abs(const Var& x);
Var abs_squared(const Var& x);
// x / |x|, and 0 at 0.
Var sgn(const Var& x);
Var round_to_decimals(const Var& x, int64_t decimals);
// x with its zeros replaced by ones: a divisor for formulas whose numerator is zero there too.
Var nonzero_or_one(const Var& x);

// x + factor other. The factor may not be of a higher category than the tensors.
Var add_scaled(const char* op, const Var& x, const Var& other, const Var& factor);
void add_scaled_in_place(const char* op, const Var& x, const Var& other, const Var& factor);
// x + factor a b, and x + factor a / b
Var addcmul(const Var& x, const Var& a, const Var& b, const Var& factor);
Var addcdiv(const Var& x, const Var& a, const Var& b, const Var& factor);
void addcmul_in_place(const Var& x, const Var& a, const Var& b, const Var& factor);
void addcdiv_in_place(const Var& x, const Var& a, const Var& b, const Var& factor);

}  // namespace tg
