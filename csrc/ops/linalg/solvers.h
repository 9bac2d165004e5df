// Linear systems, inverses, determinants and the matrix exponential, all batched.
#pragma once

#include "autograd/var.h"

namespace tg {

// a x = b, or x a = b. Vectors b are recognised as PyTorch does: 1-d, or shaped like a without its last size.
Var solve(const Var& a, const Var& b, bool is_left = true);
Var solve_triangular(const Var& a, const Var& b, bool is_upper, bool is_left = true,
                     bool has_unit_diagonal = false);
Var cholesky_solve(const Var& b, const Var& factor, bool is_upper);
Var inverse(const Var& a);
Var matrix_power(const Var& a, int64_t power);

// The first two derivatives are exact at singular matrices too.
Var det(const Var& a);
// (sign, log of the magnitude)
Vars slogdet(const Var& a);
Var logdet(const Var& a);

Var matrix_exp(const Var& a);

// The inverse of the matrix that has this Cholesky factor.
Var cholesky_inverse(const Var& factor, bool is_upper);

}  // namespace tg
