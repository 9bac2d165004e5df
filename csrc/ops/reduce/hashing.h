// A checksum of elements that does not depend on their order.
#pragma once

#include "autograd/var.h"

namespace tg {

// uint64: the exclusive or of the elements' bits, as float64 or as int64.
Var xor_of_bits(const Var& x, const Dims& dims, bool keepdim);

}  // namespace tg
