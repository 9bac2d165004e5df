// Lets the last step of a formula overwrite a temporary, which is still in the cache where new memory is not.
#pragma once

#include "autograd/var.h"

namespace tg {

// mul_add(a, b, c). One of those is `spare`, which the caller does not read again. The result takes its
// memory if nothing else can see that, and nothing records the op.
Var mul_add_over(const Var& spare, const Var& a, const Var& b, const Var& c);

}  // namespace tg
