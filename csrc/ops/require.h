// A check on values that is itself an op, so vmap can batch it and a replay repeats it.
#pragma once

#include "autograd/var.h"

namespace tg {

// Fails with the message unless every element is true.
void require(const Var& condition, std::string_view message, ErrorKind kind = ErrorKind::Runtime);

}  // namespace tg
