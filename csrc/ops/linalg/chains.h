// Products whose cost depends on how they are arranged.
#pragma once

#include "autograd/var.h"

namespace tg {

// In the order that takes the fewest operations. The two ends may be vectors.
Var multi_dot(VarSpan factors);

// The sum of conj(x) y along `dim`, after broadcasting.
Var vecdot(const Var& x, const Var& y, int64_t dim);

}  // namespace tg
