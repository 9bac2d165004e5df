// Batched matrix products, split over the pool and sent to BLAS or to our own register tiles.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

// out (..., m, n) = a (..., m, k) b (..., k, n) + bias (n,). Batch dimensions broadcast, transposed operands
// are read as they lie, and the bias may be undefined.
void matmul(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);

}  // namespace tg::kernels
