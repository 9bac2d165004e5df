// Elementwise work as plain data, which each device runs in one pass: one op, a copy, or a run of them that
// replay fused. The GPU generates a kernel from it, and the CPU takes each block through its loops in turn.
#pragma once

#include <map>
#include <memory>

#include "kernels/map.h"

namespace tg::kernels {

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

// Whether all positions of a tensor are one element.
inline bool is_one_value(const Tensor& tensor) {
  for (int d = 0; d < tensor.rank(); ++d) {
    if (tensor.size(d) != 1 && tensor.stride(d) != 0) return false;
  }
  return true;
}

namespace cpu {

// Blocks filled with one constant, which the expressions of a program share.
using ConstantBlocks = std::map<std::tuple<std::string, DType, int64_t>, Tensor>;

// An expression that is bound to its operands' storages, wherever their memory is when it runs.
class BoundExpression {
 public:
  virtual ~BoundExpression() = default;
  virtual void run() const = 0;
  // In additions of two elements.
  virtual int64_t work() const = 0;
};

// Position p is element p, in row-major order, of each tensor. All have `count` elements, and the outputs are
// contiguous. Each output is written by its step, so it may take the place of an input or an earlier output
// that no later step reads. An input that `is_constant` never changes, and may be read now.
std::unique_ptr<BoundExpression> bind(const Expression& expression, int64_t count, const Operands& inputs,
                                      std::span<const bool> is_constant, const Operands& outputs,
                                      ConstantBlocks& constants);

// Changes with the instruction set. A bound expression keeps the loops of the one that it was bound under.
const void* current_loops();

}  // namespace cpu
}  // namespace tg::kernels
