// A seed times an elementwise slope: one loop, unless the result will be differentiated again.
#pragma once

#include "autograd/basic_ops.h"

namespace tg {

// The loop and the formula are the same function of (seed, x) or of (seed, x, y).
template <class... Operand>
class BackwardPass {
 public:
  using Formula = Var (*)(const Var& seed, const Operand&...);
  constexpr BackwardPass(const char* name, Fn loop, Formula formula)
      : loop_(name, loop, Typing::Same, kNoDerivative, no_derivative<Operand>()...), formula_(formula) {}

  Var operator()(const Var& seed, const Operand&... operands) const {
    if (!is_tracked(seed) && !(is_tracked(operands) || ...)) return loop_(seed, operands...);
    return formula_(widened(seed), widened(operands)...);
  }

 private:
  template <class>
  static constexpr Partial no_derivative() {
    return kNoDerivative;
  }

  Pointwise loop_;
  Formula formula_;
};
using UnaryBackward = BackwardPass<Var>;
using BinaryBackward = BackwardPass<Var, Var>;

}  // namespace tg
