// What singular values give: pseudo-inverses, ranks, least squares and matrix norms.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// Singular values up to max(atol, rtol * the largest) count as zero. By default rtol is max(m, n) epsilons.
struct Tolerance {
  Var absolute, relative;  // each undefined, a number, or a tensor that broadcasts against the batch
};

// The Hermitian matrices that have these lower triangles. The gradient passes as if they had been given
// whole.
Var from_lower_triangle(const char* op, const Var& a);

// A Hermitian matrix is read from its lower triangle.
Var pinv(const Var& a, const Tolerance& tolerance, bool is_hermitian = false);
Var matrix_rank(const Var& a, const Tolerance& tolerance);

// (solution, residuals, rank, singular values). The solution is the shortest, whatever the driver, which
// chooses only which of the others are filled in.
Vars lstsq(const Var& a, const Var& b, std::optional<double> rcond, std::optional<std::string_view> driver);

// A number, or the name "fro" or "nuc".
struct NormOrder {
  double power = 2;
  std::string_view name;
};

Var matrix_norm(const Var& a, NormOrder order, const Dims& dims, bool keepdim, std::optional<DType> dtype);
// A vector norm over one dimension, a matrix norm over two, and without an order the norm of everything.
Var linalg_norm(const Var& a, std::optional<NormOrder> order, const Dims& dims, bool keepdim,
                std::optional<DType> dtype);

// norm(a) norm(a^-1), by default in the spectral norm. It is infinite for a singular matrix.
Var condition_number(const Var& a, std::optional<NormOrder> order);

// (u, values, v), and not vh. Without vectors, u and v are zeros.
Vars svd_with_v(const Var& a, bool is_reduced, bool wants_vectors);

}  // namespace tg
