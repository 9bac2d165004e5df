// LAPACK on one column-major matrix of float, double or complex128. What returns an int returns its `info`.
#pragma once

#include "core/dtype.h"
#include "cpu/linalg/submatrix.h"

namespace tg::kernels::cpu {

template <class T>
using RealOf = decltype(std::real(T{}));

template <class T>
struct Lapack {
  using Real = RealOf<T>;

  static int lu(int m, int n, T* a, int* pivots);
  // These read the lower triangle.
  static int ldl(int n, T* a, bool is_hermitian, int* pivots);
  static void ldl_solve(int n, int columns, const T* factors, bool is_hermitian, const int* pivots, T* b);
  static int eigh(int n, T* a, Real* values, bool wants_vectors);
  // `vectors` may be null.
  static int eig(int n, T* a, Complex* values, Complex* vectors);
  // u is (m, u_columns) and vh is (vh_rows, n); both are null for the values alone.
  static int svd(int m, int n, T* a, Real* values, T* u, int u_columns, T* vh, int vh_rows);
  // b is (max(m, n), columns), and gets the solution in its first n rows. Returns the rank.
  static int least_squares(int m, int n, T* a, int columns, T* b, Real tolerance);

  // As in kernels/host/linalg.h.
  static void householder(int m, int n, T* a, T* scales);
  // c is (m, columns). `packed` is changed during the call, and restored.
  static void reflect(int m, int reflectors, T* packed, const T* scales, bool is_adjoint, int columns, T* c);
};

// The steps of `eigh` and `svd` that cpu/linalg/condensed.h leaves to LAPACK, for float and double.
template <class T>
struct RealLapack {
  // Turns x into the one entry that its reflector leaves, and the rest of the vector. Returns the scale.
  static T make_reflector(int n, T* x);
  // The values replace the diagonal. The vectors are (n, n), or null for the values alone.
  static int tridiagonal_eigh(int n, T* diagonal, T* beside, T* vectors);
  static int bidiagonal_svd(int n, bool is_upper, T* diagonal, T* beside, T* u, T* vh);
};

// Real matrices have loops of our own for these two, which take row-major matrices.
int complex_cholesky(int n, Complex* lower);
// a is a whole matrix, which may lie transposed.
void complex_substitute(Submatrix<Complex> a, Triangle triangle, Submatrix<Complex> x);

}  // namespace tg::kernels::cpu
