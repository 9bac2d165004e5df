// Plain loops for one small complex matrix, which end before OpenBLAS has set up its buffers.
#pragma once

#include "cpu/linalg/submatrix.h"

namespace tg::kernels::cpu {

inline constexpr int64_t kPlainComplexArea = 49;

// These two return LAPACK's `info`.
int plain_complex_lu(Submatrix<Complex> a, int* pivots);
int plain_complex_cholesky(Submatrix<Complex> a);
// x = a^-1 x
void plain_complex_substitute(Submatrix<Complex> a, Triangle triangle, Submatrix<Complex> x);

}  // namespace tg::kernels::cpu
