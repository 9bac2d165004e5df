// Q as a product of Householder's reflectors 1 - scale v v^H. Each v is a column of a matrix below its
// diagonal, with a 1 on the diagonal.
#pragma once

#include "autograd/var.h"

namespace tg {

// (R with the vectors below it, scales)
Vars geqrf(const Var& a);
// As many of Q's first columns as `packed` has.
Var householder_product(const Var& packed, const Var& scales);
// Q c or c Q, for Q or its adjoint.
Var ormqr(const Var& packed, const Var& scales, const Var& c, bool is_left, bool is_adjoint);

}  // namespace tg
