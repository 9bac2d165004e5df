// Products of complex and of integer matrices, as real ones, which have the register tiles.
#pragma once

#include "core/tensor.h"

namespace tg::kernels::cpu {

// As `matmul`. Returns false, having done nothing, where that would be slower, or would round an integer.
bool try_through_reals(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);

}  // namespace tg::kernels::cpu
