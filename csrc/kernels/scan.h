// Running sums and products along one dimension, counted from the end.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// out[i] = factor[i] out[i - 1] + term[i], with out[0] = term[0]. Without factors this is a running sum.
// When reversed, it runs from the far end.
TG_KERNEL(void, linear_scan, const Tensor& factor, const Tensor& term, int dim, bool is_reversed,
          const Tensor& out);

// The running product, or only its end when `out` has size 1 along `dim`. No partial product overflows.
TG_KERNEL(void, running_product, const Tensor& x, int dim, const Tensor& out);

// out, in float64, has for each element of a floating x the product of the others along the last dimension.
namespace cpu {
void products_of_others(const Tensor& x, const Tensor& out);
}

// out[i] = log(sum over j <= i of exp(x[j]))
TG_KERNEL(void, running_log_sum_exp, const Tensor& x, int dim, const Tensor& out);

}  // namespace tg::kernels
