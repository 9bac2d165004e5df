// Elementwise work as plain data, from which a kernel is generated: one op, a copy, or a run of them that
// replay fused.
#pragma once

#include "kernels/map.h"

namespace tg::kernels::cuda {

// Values are numbered: first the inputs, and then the result of each step.
struct Expression {
  struct Step {
    MapPlan plan;
    DType result;  // what its value is rounded to, as if it were stored
    int operands[3];
  };

  int input_count = 0;
  SmallVector<Step, 1> steps;
  SmallVector<int, 1> outputs;  // the values to store
};

// Longer ones take NVRTC too long.
inline constexpr int kLongestExpression = 64;

// Position p is element p, in row-major order, of each tensor. All have `count` elements, or are one value
// repeated, which may be on the host. Every input is read before any output is written, position by position.
void evaluate(const Expression& expression, int64_t count, const Operands& inputs, const Operands& outputs);

// Whether all positions of a tensor are one element.
bool is_one_value(const Tensor& tensor);

}  // namespace tg::kernels::cuda
