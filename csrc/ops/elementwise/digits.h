// Elementwise ops on how numbers are made up: their common factors, exponents and neighbours.
#pragma once

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise gcd, lcm;

// x 2^exponent, with no overflow on the way.
Var ldexp(const Var& x, const Var& exponent);
// A mantissa whose magnitude is in [1/2, 1), and an int32 exponent.
Vars frexp(const Var& x);
// The neighbour of x in the direction of `goal`. Its derivative by x is 1, or 0 at the goal.
Var nextafter(const Var& x, const Var& goal);

}  // namespace tg
