// The product behind kernels::matmul, for kernels that have a precision setting of their own.
#pragma once

#include "kernels/matmul.h"

namespace tg::kernels::cuda {

void multiply(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out, bool allows_tf32);

}  // namespace tg::kernels::cuda
