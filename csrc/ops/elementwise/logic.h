// Elementwise comparison, logic, bits and selection.
#pragma once

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise eq, ne, lt, le, gt, ge, isnan, isinf, isfinite;
extern const Pointwise logical_and, logical_or, logical_xor, logical_not;
extern const Pointwise bitwise_and, bitwise_or, bitwise_xor, bitwise_left_shift, bitwise_right_shift;
// Ties share the gradient.
extern const Pointwise maximum, minimum;
// At a bound, the gradient goes to the input.
extern const Pointwise clamp_min, clamp_max;

// Of floating (value, x, bound), the value where x is above the bound or NaN, where |x| is at most the bound,
// and where it is not. Elsewhere they give zero.
extern const Pointwise keep_above, keep_within, keep_outside;

// weight x, in which a weight of zero hides an infinity, in the gradient too.
extern const Pointwise weighted;

Var bitwise_not(const Var& x);

// The branch not taken gets a gradient of zero, and its values never reach the result.
Var where(const Var& condition, const Var& a, const Var& b);
Var masked_fill(const Var& x, const Var& mask, const Var& value);
void masked_fill_in_place(const char* writer, const Var& x, const Var& mask, const Var& value);

// Either bound may be undefined.
Var clamp(const Var& x, const Var& low, const Var& high);
void clamp_in_place(const Var& x, const Var& low, const Var& high);
Var nan_to_num(const Var& x, std::optional<double> nan, std::optional<double> posinf,
               std::optional<double> neginf);

Var isclose(const Var& a, const Var& b, double rtol, double atol, bool equal_nan);

}  // namespace tg
