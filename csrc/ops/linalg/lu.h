// The LU factorization with partial pivoting: a = P L U.
#pragma once

#include "autograd/var.h"

namespace tg {

// (L and U in one matrix, pivots, info). With `checks`, a zero pivot raises an error in the name of `op`.
Vars lu_factor(const char* op, const Var& a, bool checks);
// The same with no derivative, and in the precision that they were computed in.
Vars lu_for_solving(const char* op, const Var& a, bool checks);

// (P, L, U). What is not wanted is empty.
Vars lu_unpack(const Var& factors, const Var& pivots, bool wants_triangles = true, bool wants_rows = true);

// Solves a x = b or x a = b, for a or its adjoint, from a's factors.
Var lu_solve(const Var& factors, const Var& pivots, const Var& b, bool is_left, bool is_adjoint);

// Gives `factors`, those of x without pivoting, their derivatives by x.
Var as_unpivoted_lu(const Var& x, const Var& factors);

// Refuses pivots that are not int32, or not one for each step on each of these matrices.
void check_pivots(const char* op, const Var& factors, const Var& pivots);

}  // namespace tg
