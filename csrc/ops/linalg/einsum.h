// Einstein summation, as a well-ordered series of matrix products.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

Var einsum(std::string_view equation, VarSpan operands);

// A chain of matrices, whose ends may be vectors, in the order that takes the fewest multiplications.
Var multi_dot(VarSpan factors);
// The sum of conj(x) y along a dimension, after broadcasting.
Var vecdot(const Var& x, const Var& y, int64_t dim);

}  // namespace tg
