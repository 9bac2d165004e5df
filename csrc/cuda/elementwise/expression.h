// Runs an Expression through a kernel that is generated from it.
#pragma once

#include "kernels/expression.h"

namespace tg::kernels::cuda {

// Longer ones take NVRTC too long.
inline constexpr int kLongestExpression = 64;

// Position p is element p, in row-major order, of each tensor. All have `count` elements, or are one value
// repeated, which may be on the host. Every input is read before any output is written, position by position.
void evaluate(const Expression& expression, int64_t count, const Operands& inputs, const Operands& outputs);

}  // namespace tg::kernels::cuda
