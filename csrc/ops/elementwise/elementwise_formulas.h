// Elementwise functions that are short formulas over other ops. The first two also have loops, for real
// numbers.
#pragma once

#include "autograd/var.h"

namespace tg {

// x - trunc(x)
Var fractional_part(const Var& x);
Var power_of_two(const Var& x);
// log2(2^a + 2^b)
Var logaddexp2(const Var& a, const Var& b);
// x to the power y, in double precision.
Var float_power(const Var& x, const Var& y);
Var radians_of(const Var& degrees);
Var degrees_of(const Var& radians);
Var relu6(const Var& x);
Var tanhshrink(const Var& x);
Var heaviside(const Var& x, const Var& at_zero);

// A NaN loses, and a tie's gradient goes to a.
Var larger_number(const Var& a, const Var& b);
Var smaller_number(const Var& a, const Var& b);

Var is_plus_infinity(const Var& x);
Var is_minus_infinity(const Var& x);
// True of -0.0 too.
Var has_minus_sign(const Var& x);

}  // namespace tg
