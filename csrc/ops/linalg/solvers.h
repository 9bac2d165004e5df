// Linear systems, inverses, determinants and the matrix exponential, all batched.
#pragma once

#include "autograd/var.h"
#include "kernels/host/linalg.h"

namespace tg {

// a x = b, or x a = b. Vectors b are recognised as PyTorch does: 1-d, or shaped like a without its last size.
Var solve(const Var& a, const Var& b, bool is_left = true);
Var solve_triangular(const Var& a, const Var& b, bool is_upper, bool is_left = true,
                     bool has_unit_diagonal = false);
// Where these do not check, a singular matrix gives infinities. They return (x, the LU factorization's info).
Vars solve_with_info(const Var& a, const Var& b, bool is_left, bool checks);
Vars solve_matrices(const char* op, const Var& a, const Var& b, bool is_left, bool checks);
Vars inverse_with_info(const Var& a, bool checks);

// For derivative rules and the like, so they check nothing. The factors are constants.
Var over_triangle(const Var& a, kernels::Triangle triangle, const Var& b, bool is_left = true);
Var solve_from_factors(const Var& factors, const Var& pivots, bool transposes, const Var& b);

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

// The inverse of the matrix whose rows are a's first `row_rank` dimensions, with the others in front.
Var tensor_inverse(const Var& a, int64_t row_rank);
// The x whose contraction with a's last dimensions gives b. `last_dims` are moved to a's end first.
Var tensor_solve(const Var& a, const Var& b, const Dims& last_dims);

// The powers 0, 1, ... of each element, along a new last dimension.
Var vandermonde(const Var& x, std::optional<int64_t> powers);

}  // namespace tg
