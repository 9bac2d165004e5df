// Families of ops, each of which derives most rules for its members.
//
// Ops count dimensions from the end, so leading ones pass through: the usual vmap rule is the op itself.
#pragma once

#include "autograd/apply.h"

namespace tg {

// Gives every input a batch dimension, and applies the same op.
Vars batch_by_expanding(const Op& op, const Batch& batch);

// An op that has no derivative: its results are constants.
class Constant : public Op {
 public:
  using Op::Op;
  int differentiable_outputs() const final { return 0; }
  Reads reads(uint32_t) const final { return {}; }
  Vars vjp(VarSpan, const Saved&) const final { return {}; }
  Vars jvp(VarSpan, const Saved&) const final { return {}; }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
};

// Linear in its first input. The others, such as indices, have no derivative.
class Linear : public Op {
 public:
  using Op::Op;
  virtual Var adjoint(const Var& seed, const Saved& saved) const = 0;

  Reads reads(uint32_t) const override { return {.inputs = ~1U}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const final { return {adjoint(seeds[0], saved)}; }
  Vars jvp(VarSpan tangents, const Saved& saved) const override;
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
};

// Shows its input's elements under other strides.
class View : public Linear {
 public:
  explicit View(const char* name) : Linear(name, Kind::View) {}
  virtual Tensor view(const Tensor& x) const = 0;

  // The same view of a tangent or gradient, whose layout may need a copy first.
  virtual Var of(const Var& x) const { return apply(*this, {x}); }

  Specs infer(const Operands& in) const final { return {Spec::like(view(in[0]), in[0].dtype())}; }
  void run(const Operands&, const Operands&) const final {}
  Vars jvp(VarSpan tangents, const Saved&) const final { return {of(tangents[0])}; }
};

// A view that leaves out or repeats elements, whose adjoint spreads the seed over zeros.
class PartialView : public View {
 public:
  using View::View;
  // The layout that `view` expects of an input of this shape; empty when any will do.
  virtual Strides expected_strides(const Shape&) const { return {}; }

  Var adjoint(const Var& seed, const Saved& saved) const override;
  void add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const final;
};

// A fused kernel with a reverse rule. Forward mode and vmap take its composite, unless it says otherwise.
class Fused : public Op {
 public:
  using Op::Op;
  Vars composite(VarSpan inputs) const override = 0;

  bool has_rule(Mode mode) const override { return mode == Mode::Reverse; }
  Vars jvp(VarSpan, const Saved&) const override { return {}; }
  Vars batch(const Batch&) const override { return {}; }
};

// The fused backward pass of a Fused op. Whatever differentiates it gets its composite.
class FusedBackward : public Fused {
 public:
  using Fused::Fused;
  bool has_rule(Mode) const final { return false; }
  Reads reads(uint32_t) const final { return {}; }
  Vars vjp(VarSpan, const Saved&) const final { return {}; }
};

}  // namespace tg
