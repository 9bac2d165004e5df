// Kernels that write without reading an operand.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

template <class T>
struct Range {
  T start, step;
  int64_t count;
  AnyArray out;
};

#ifdef __CUDACC_RTC__
template <class T>
void fill_range(const Range<T>& a) {
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    if constexpr (kIsReal<T>)
      a.out.store(i, a.start + static_cast<T>(i) * a.step);
    else
      a.out.store(i, static_cast<T>(static_cast<uint64_t>(a.start) + static_cast<uint64_t>(i) * a.step));
  }
}
#endif

}  // namespace tg::gpu
