// Cuts work into an even number of equal blocks, so that two threads finish together, and each gets the half
// that it had in the kernels before.
#pragma once

#include "core/shape.h"

namespace tg::kernels::cpu {

// The blocks' length, which is about `longest` or less, and a multiple of `unit`.
inline int64_t even_length(int64_t count, int64_t longest, int64_t unit = 1) {
  return unit * ceil_div(count, unit * 2 * ceil_div(count, 2 * longest));
}

// The same, but work that fits one block stays whole.
inline int64_t even_grain(int64_t count, int64_t longest, int64_t unit = 1) {
  return count <= longest ? longest : even_length(count, longest, unit);
}

}  // namespace tg::kernels::cpu
