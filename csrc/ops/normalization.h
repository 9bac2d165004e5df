// Layer norm and RMS norm over the last dimensions. The weight and the bias may be undefined.
#pragma once

#include "autograd/var.h"

namespace tg {

Var layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias,
               double epsilon);
// Without an epsilon, the machine epsilon of the dtype that it computes in.
Var rms_norm(const Var& x, const Shape& normalized_shape, const Var& weight, std::optional<double> epsilon);

}  // namespace tg
