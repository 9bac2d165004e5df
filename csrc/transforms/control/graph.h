// A pure function of tensors, as the list of ops that it applies.
//
// Unlike a replay's trace, which lists kernels on memory, a graph lists ops on values. Calling it applies
// them again, so it can be differentiated and batched like the function that it came from.
#pragma once

#include <functional>
#include <vector>

#include "autograd/op.h"

namespace tg::control {

using Function = std::function<Vars(VarSpan)>;
using Numbers = SmallVector<int, 3>;

struct Graph {
  struct Value {
    Tensor tensor;  // only a literal has storage; for the others this is a layout
    int owner;      // the value in whose memory it lies: itself, unless it is a view
  };
  // An op that writes in place gives a new value here, and leaves the old one as it was.
  struct Call {
    Ref<const Op> op;
    Numbers inputs, outputs;  // -1 for an operand that was left out
    bool is_recorded;         // false under no_grad
  };

  std::vector<Value> values;
  std::vector<Call> calls;
  Numbers inputs, outputs;
  bool is_derivative = false;  // so its results need not round as a plain call's do

  const Tensor& input(int i) const { return values[inputs[i]].tensor; }
  const Tensor& output(int i) const { return values[outputs[i]].tensor; }
  Vars operator()(VarSpan arguments) const;
  // Drops the calls that no output depends on, even if they check something.
  void prune();
};

// A tensor without storage.
Tensor layout(const Shape& shape, DType dtype);
// The strides are kept if they leave no gaps.
Tensor layout_like(const Tensor& tensor);

}  // namespace tg::control
