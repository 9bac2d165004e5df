// The GPU runs this op's composite instead.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels::cpu {

// The cross products along `dim`. All three have one shape, and are float32 or float64.
void cross(const Tensor& a, const Tensor& b, int dim, const Tensor& out);

}  // namespace tg::kernels::cpu
