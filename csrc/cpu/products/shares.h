// The last step of a sum that was cut into shares.
#pragma once

#include "cpu/isa.h"

namespace tg::kernels::cpu {

// Elements [begin, end) of the total, from two or more contiguous shares (count, ...), added in order.
template <class T>
void add_shares(const Tensor& shares, int64_t begin, int64_t end, T* total) {
  const int64_t length = shares.numel() / shares.size(0);
  for (int64_t share = 1; share < shares.size(0); ++share) {
    const void* terms[] = {(share == 1 ? shares.data<T>() : total) + begin,
                           shares.data<T>() + share * length + begin};
    loops<T>().map[static_cast<int>(Fn::Add)](terms, total + begin, end - begin);
  }
}

}  // namespace tg::kernels::cpu
