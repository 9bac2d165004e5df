// A body that runs again and again, and the bodies that its forward derivative and its batched form run.
#pragma once

#include "transforms/control/calculus.h"

namespace tg::control {

// The body takes the fixed inputs, the carries and one slice of each sequence. It gives the next carries, and
// one slice of each stacked result. An op on a loop has its operands in the same order.
struct Loop {
  std::shared_ptr<const Body> body;
  int fixed, carried;

  const Graph& graph() const { return body->graph; }
  int sequences() const { return graph().inputs.size() - fixed - carried; }
  int stacked() const { return graph().outputs.size() - carried; }
};

// Applies an op to another loop and its operands.
using LoopOp = FunctionRef<Vars(const Loop&, VarSpan)>;

// The forward rule of such an op. The last carry stays the last.
Vars loop_tangents(const Loop& loop, VarSpan inputs, VarSpan tangents, LoopOp op);

// The loop on batches: those inputs have one, and any carry that comes to depend on them.
Derived batched_loop(const Loop& loop, const Mask& is_batched, int64_t size);
// The vmap rule, given that.
Vars loop_batch(const Loop& loop, const Derived& batched, const Batch& batch, LoopOp op);

// Takes a body's carries from step to step, in two sets of memory by turns.
class Carrier {
 public:
  Carrier(const Loop& loop, const Operands& in);

  Runner& runner() { return runner_; }
  void step();
  const Tensor& carry(int i) const { return sets_[turn_][i]; }
  void finish(const Operands& out) const;

 private:
  Runner runner_;
  int fixed_, turn_ = 0;
  std::vector<Tensor> sets_[2];
};

// The ops. A scan's sequences and stacked results have `length` as their first dimension.
Vars scan(const Loop& loop, int64_t length, bool is_reversed, VarSpan inputs);
// Backward keeps about 2 sqrt(length) carries in place of all, and the body runs once more.
Vars scan_in_blocks(const Loop& loop, int64_t length, bool is_reversed, VarSpan inputs);
// The last carry is a 0-d bool, and the loop goes on while it is true. There are no sequences.
Vars repeat_while(const Loop& loop, VarSpan inputs);

}  // namespace tg::control
