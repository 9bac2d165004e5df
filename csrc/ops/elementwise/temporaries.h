// Lets the last step of a formula overwrite a temporary, which is still in the cache where new memory is not,
// and lets a temporary lie as an operand does.
#pragma once

#include "autograd/pointwise.h"

namespace tg {

// op(operands), for an op that keeps their dtype. One of them is `spare`, which the caller does not read
// again. The result takes its memory if nothing else can see that, and nothing records the op.
Var apply_over(const Var& spare, const Pointwise& op, std::initializer_list<const Var*> operands);

template <std::same_as<Var>... More>
Var apply_over(const Var& spare, const Pointwise& op, const More&... operands) {
  return apply_over(spare, op, {&operands...});
}

// formula(a, b), laid in memory as `model` is, though a and b may be too small to tell. They must broadcast
// to its shape for that. The formula is elementwise, but may add dimensions at the end.
Var laid_like(const Var& model, Var (*formula)(const Var&, const Var&), const Var& a, const Var& b);

}  // namespace tg
