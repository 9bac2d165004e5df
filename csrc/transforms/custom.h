// Ops whose values and rules come from outside the library.
#pragma once

#include "autograd/op.h"

namespace tg {

// (arguments..., results...) -> results. The caller computes the results outside the graph, and this op
// attaches its rules to them without a copy. Under vmap the rules run inside a vmap of their own.
class CustomOp : public Op {
 public:
  // Only the first `differentiable` results can have a derivative. The name must outlive the op.
  CustomOp(const char* name, int arguments, int differentiable, Reads saved)
      : Op(name), arguments_(arguments), differentiable_(differentiable), saved_(saved) {}

  int argument_count() const { return arguments_; }

  Specs infer(const Operands& in) const override;
  void run(const Operands&, const Operands&) const final {}
  bool only_moves(int) const final { return true; }
  Reads reads(uint32_t) const final { return saved_; }
  int differentiable_outputs() const final { return differentiable_; }
  Vars batch(const Batch& batch) const final;

 private:
  int arguments_, differentiable_;
  Reads saved_;
};

}  // namespace tg
