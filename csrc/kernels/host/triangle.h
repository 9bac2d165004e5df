// `triu` and `tril`. The GPU runs the op's composite instead.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels::cpu {

// The contiguous `out` gets x's matrices, with zeros on one side of this diagonal, which lies in
// [-rows, columns].
void keep_triangle(bool is_upper, int64_t diagonal, const Tensor& x, const Tensor& out);

}  // namespace tg::kernels::cpu
