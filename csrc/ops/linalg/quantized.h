// Products with matrices in 8 or 4 bits, which kernels/host/quantized.h describes.
#pragma once

#include "autograd/var.h"

namespace tg {

// The matrix (rows, columns) as packed bytes, which do not record those two sizes exactly.
Var quantize_weight(const Var& weight, int64_t bits);

// x matrix^T + bias, in x's dtype. The derivatives by x are those of the product without the rounding of x.
Var quantized_linear(const Var& x, const Var& packed, int64_t rows, const Var& bias = {});

// The matrix's rows at these positions, in float32.
Var quantized_embedding(const Var& ids, const Var& packed, int64_t rows, int64_t columns);

}  // namespace tg
