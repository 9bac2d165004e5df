// LAPACK on one column-major matrix of double or complex128. Each function returns LAPACK's `info`.
#pragma once

#include "core/dtype.h"

namespace tg::kernels::cpu {

template <class T>
struct Lapack {
  static int lu(int n, T* a, int* pivots);
  static int lu_solve(int n, int columns, const T* lu, const int* pivots, T* b);
  static int triangular_solve(int n, int columns, const T* a, bool is_upper, bool has_unit_diagonal, T* b);
  // These two read the lower triangle.
  static int cholesky(int n, T* a);
  static int eigh(int n, T* a, double* values, bool wants_vectors);
  // u is (m, u_columns) and vh is (vh_rows, n); both are null for the values alone.
  static int svd(int m, int n, T* a, double* values, T* u, int u_columns, T* vh, int vh_rows);
  // Leaves R in a's upper triangle, and fills q (m, q_columns).
  static int qr(int m, int n, T* a, T* q, int q_columns);
};

}  // namespace tg::kernels::cpu
