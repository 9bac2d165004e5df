// Eigenvalues and eigenvectors of any square matrices. Both are complex.
#pragma once

#include "autograd/var.h"

namespace tg {

// (values, vectors), in no order. A vector has length 1, and its largest entry is real.
Vars eig(const Var& a);
Var eigvals(const Var& a);

}  // namespace tg
