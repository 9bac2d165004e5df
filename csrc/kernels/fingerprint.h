// A hash of all of a tensor's elements and their positions.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// x is a contiguous vector, and `out` one int64. Equal bits on one device give equal results.
TG_KERNEL(void, fingerprint, const Tensor& x, const Tensor& out);

}  // namespace tg::kernels
