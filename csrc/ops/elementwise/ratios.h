// Quotients that are 1 at x = 0, with derivatives that do not cancel near it.
#pragma once

#include "autograd/var.h"

namespace tg {

// expm1(x) / x and log1p(x) / x
Var expm1_ratio(const Var& x);
Var log1p_ratio(const Var& x);

}  // namespace tg
