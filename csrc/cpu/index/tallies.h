// Many terms that are added to few places, as in `bincount`.
#pragma once

#include "core/tensor.h"

namespace tg::kernels::cpu {

// Whether so many terms repay a table for each block of them.
inline bool repays_tallies(int64_t terms, int64_t places) {
  return terms >= std::max<int64_t>(8 * places, 4096);
}

// table[index[i]] += terms[i], for vectors. The index is contiguous int64, and has been checked. The others
// are both int64, float32 or float64. Each block is summed by itself, so the threads share even one place's
// terms.
void add_by_tallies(const Tensor& table, const Tensor& index, const Tensor& terms);

}  // namespace tg::kernels::cpu
