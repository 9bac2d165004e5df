// mul_add(first(a, b), c, x) in one pass over memory, for large tensors whose ops nothing records. It gives
// the bits of the two ops.
#pragma once

#include "autograd/families.h"
#include "kernels/fn.h"

namespace tg {

class Chain final : public Constant {
 public:
  Chain(const char* name, Fn first) : Constant(name), first_(first) {}

  // Of (a, b, c, x). The first has to lie as x does, and so do the others unless they are 0-d.
  static bool suits(VarSpan operands);
  // Whether x can also take the result.
  static bool suits_in_place(VarSpan operands);

  Specs infer(const Operands& in) const override { return {Spec::like(in[3], in[3].dtype())}; }
  void run(const Operands& in, const Operands& out) const override;

 private:
  Fn first_;
};

}  // namespace tg
