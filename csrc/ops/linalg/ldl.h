// The LDL factorization of symmetric or Hermitian matrices that need not be definite.
//
// It reads the lower triangle. Its derivatives are those along symmetric directions, with the pivots fixed.
#pragma once

#include "autograd/var.h"

namespace tg {

// (L and D in one matrix, pivots, info), as LAPACK packs them. With `checks`, a singular D is an error.
Vars ldl_factor(const Var& a, bool is_hermitian, bool checks);
Var ldl_solve(const Var& factors, const Var& pivots, const Var& b, bool is_hermitian);

}  // namespace tg
