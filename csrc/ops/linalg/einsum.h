// Einstein summation, as a well-ordered series of matrix products.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

Var einsum(std::string_view equation, VarSpan operands);

}  // namespace tg
