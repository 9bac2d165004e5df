// Matrices in 8 or 4 bits. A packed matrix (rows, columns) is uint8 (rows / 16, columns / 64, 2 bits + 1,
// 64), with both quotients rounded up; cpu/simd/quantized/loops.h says what the bytes are. Any dimensions
// before those four are a batch, with which every other tensor starts too.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

inline constexpr int64_t kPackedRows = 16, kPackedColumns = 64, kPackedLine = 64;

// Refuses values that are not finite.
TG_HOST_KERNEL(1, quantize, const Tensor& matrix, const Tensor& packed);

// out[i, :] = matrix[ids[i], :]. The ids are int64, and are checked to lie below `rows`.
TG_HOST_KERNEL(1, quantized_rows, const Tensor& ids, const Tensor& packed, int64_t rows, const Tensor& out);

// out (..., rows) = x (..., columns) matrix^T. Unless x is float64, it is rounded to bytes in blocks.
TG_HOST_KERNEL(1, quantized_product, const Tensor& x, const Tensor& packed, const Tensor& out);

// out (..., columns) = x (..., rows) matrix, without rounding x.
TG_HOST_KERNEL(1, quantized_adjoint, const Tensor& x, const Tensor& packed, const Tensor& out);

}  // namespace tg::kernels
