// Products of a few rows with a matrix whose columns are contiguous: a linear layer on one token at a time.
#pragma once

#include "core/tensor.h"

namespace tg::kernels::cpu {

// Whether `row_product` takes these operands of `matmul`, and is the faster way.
bool is_row_product(const Tensor& a, const Tensor& b, const Tensor& out);

// out = a b + bias with float32 sums. A 16-bit b is read as it is, with no widened copy.
void row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);

}  // namespace tg::kernels::cpu
