// Weighted sums of a few inputs along one dimension, with a thread for each output.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kResampleThreads = 256;

// As kernels::Taps::Entry.
struct alignas(16) ResampleTap {
  int64_t source;
  double weight;
};

struct ResampleLanes {
  Strided<3> layout;  // the input's lane, the output, and the output's position in its lane
  const void* x;
  void* out;
  const ResampleTap* taps;
  const int64_t* ends;
  int64_t step, count;
};

#ifdef __CUDACC_RTC__

template <class T>
void resample_lanes(const ResampleLanes& a) {
  using C = Compute<T>;
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    const Array<int64_t, 3> at = a.layout.offsets(i);
    const T* lane = static_cast<const T*>(a.x) + at[0];
    C total = 0;
    for (int64_t k = a.ends[at[2]]; k < a.ends[at[2] + 1]; ++k) {
      const ResampleTap tap = a.taps[k];
      total += static_cast<C>(tap.weight) * convert<C>(lane[tap.source * a.step]);
    }
    static_cast<T*>(a.out)[at[1]] = convert<T>(total);
  }
}

#endif

}  // namespace tg::gpu
