// Batched matrix products.
#pragma once

#include "kernels/host/epilogue.h"
#include "kernels/kernel.h"

namespace tg::kernels {

// Whether the GPU may round float32 operands to TF32's 11 bits, and multiply them on its tensor cores.
inline std::atomic<bool> allows_tf32_products{false}, allows_tf32_convolutions{false};

// out (..., m, n) = a (..., m, k) b (..., k, n) + bias (n,). Batch dimensions broadcast, transposed operands
// are read as they lie, and the bias may be undefined.
TG_KERNEL(void, matmul, const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);
namespace cpu {
// The epilogue is null unless `out` is contiguous float32.
void matmul_with_epilogue(const Tensor& a, const Tensor& b, const Tensor& bias, const Epilogue* epilogue,
                          const Tensor& out);
}  // namespace cpu

}  // namespace tg::kernels
