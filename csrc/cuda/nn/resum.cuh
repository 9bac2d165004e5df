// Mends a product in which zero weights met NaNs or infinities.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

struct Resum {
  int64_t count, depth;
  Strided<2> layouts;  // of each sum's first weight and first term
  const void *weights, *rows;
  void* out;
  int64_t weight_step, row_step;
};

#ifdef __CUDACC_RTC__

template <class T>
void resum_skipping_zeros(const Resum& a) {
  TG_NO_UNROLL for (int64_t i = first_item(); i < a.count; i += item_step()) {
    T& out = static_cast<T*>(a.out)[i];
    if (out * 0 == 0) continue;  // it is finite
    const Array<int64_t, 2> at = a.layouts.offsets(i);
    double sum = 0;
    TG_NO_UNROLL for (int64_t j = 0; j < a.depth; ++j) {
      const double weight = static_cast<const T*>(a.weights)[at[0] + j * a.weight_step];
      if (weight != 0) sum += weight * static_cast<const T*>(a.rows)[at[1] + j * a.row_step];
    }
    out = static_cast<T>(sum);
  }
}

#endif

}  // namespace tg::gpu
