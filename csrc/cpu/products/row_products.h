// Products of rows with a matrix whose columns are contiguous: a linear layer on one token, or on a prompt.
#pragma once

#include "kernels/host/epilogue.h"

namespace tg::kernels::cpu {

// Whether `row_product` takes these operands of `matmul`, and is the faster way: they are a few rows.
bool is_row_product(const Tensor& a, const Tensor& b, const Tensor& out);

// out = a b + bias with float32 sums. A 16-bit b is read as it is, with no widened copy.
void row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out);

// The same for many rows, where the precision allows 16 bits. The weight is rounded straight from its own
// dtype, and fetched while the panel before is multiplied.
bool is_rounded_row_product(const Tensor& a, const Tensor& b, const Tensor& out);
void rounded_row_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Epilogue* epilogue,
                         const Tensor& out);

}  // namespace tg::kernels::cpu
