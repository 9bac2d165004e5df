// Matrix products, and the products built on them.
#pragma once

#include "autograd/op.h"
#include "autograd/var.h"
#include "kernels/host/epilogue.h"

namespace tg {

// Batched and broadcast; a vector counts as one row or one column.
Var matmul(const Var& a, const Var& b);
// The same, for operands of exactly these ranks and with no broadcasting.
Var product_of_ranks(const char* op, const Var& a, int a_rank, const Var& b, int b_rank);

// A matmul that the CPU does not round at any precision, for formulas that would amplify the error.
Var precise_matmul(const Var& a, const Var& b);

// x (..., in) weight (out, in)^T + bias (out,), which may be undefined.
Var linear(const Var& x, const Var& weight, const Var& bias = {});
// The same, where a float32 x may also meet a 16-bit weight and bias.
Var mixed_linear(const Var& x, const Var& weight, const Var& bias = {});

// beta input + alpha product. When beta is 0 the input is not read, so its NaNs do not spread.
Var add_product(const char* op, const Var& input, const Var& product, const Var& beta, const Var& alpha);
// The same, of a `product_of_ranks`.
Var add_product_of_ranks(const char* op, const Var& input, const Var& a, int a_rank, const Var& b, int b_rank,
                         const Var& beta, const Var& alpha);
// The same, of the sum of a batch of products, and of an outer product.
Var addbmm(const Var& input, const Var& a, const Var& b, const Var& beta, const Var& alpha);
Var addr(const Var& input, const Var& a, const Var& b, const Var& beta, const Var& alpha);

Var outer(const Var& a, const Var& b);
Var kron(const Var& a, const Var& b);
Var cross(const Var& a, const Var& b, std::optional<int64_t> dim);
Var trace(const Var& x);
Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims);
// Contracts the last `count` dimensions of a with the first of b.
Var contract_ends(const Var& a, const Var& b, int64_t count);
// Contracts the last dimension of each.
Var inner_product(const Var& a, const Var& b);
// out[..., o] = a[..., i] weight[o, i, j] b[..., j] + bias[o]
Var bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias);

// Whether this is the op behind `matmul` and `linear`, whose inputs are (a, b) or (a, b, bias).
bool is_matmul(const Op& op);
// Runs such an op on the CPU, into contiguous float32.
void run_matmul(const Op& op, const Tensor& a, const Tensor& b, const Tensor& bias,
                const kernels::Epilogue& epilogue, const Tensor& out);

}  // namespace tg
