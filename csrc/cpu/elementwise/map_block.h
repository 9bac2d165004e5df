// Lets a kernel run the vector loop of a function of one operand on a block of its own.
#pragma once

#include "cpu/isa.h"

namespace tg::kernels::cpu {

// `out` may be x.
template <class T>
void map_block(Fn fn, const T* x, T* out, int64_t count) {
  const void* const inputs[] = {x};
  loops<T>().map[static_cast<int>(fn)](inputs, out, count);
}

}  // namespace tg::kernels::cpu
