// Lets the last step of a formula overwrite a temporary, which is still in the cache where new memory is not.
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

}  // namespace tg
