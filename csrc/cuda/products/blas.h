// Matrix products by cuBLASLt.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels::cuda {

// out (batch, m, n) = a (batch, m, k) b (batch, k, n) + bias (n,), with no size of 0. Each matrix of a and b
// lies in whole rows or whole columns, and those of out in rows. The bias is contiguous, and aligned to 16
// bytes. Returns false, having done nothing, if cuBLAS has no kernel.
bool try_blas_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);

// Whether each matrix lies in whole rows, which do not overlap.
bool lies_in_rows(const Tensor& matrices);

}  // namespace tg::kernels::cuda
