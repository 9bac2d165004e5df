// Rotary position embedding.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

struct RopePairs {
  int64_t count;
  Strided<3> layouts;  // of each pair's first element in x and in y, and of its angle
  const void *x, *cos, *sin;
  void* y;
  int64_t x_partner, y_partner;  // how far on the second element lies
  bool is_inverse;
};

#ifdef __CUDACC_RTC__

// (a, b) -> (a cos - b sin, b cos + a sin)
template <class T>
void rope_pairs(const RopePairs& a) {
  using C = Compute<T>;
  TG_NO_UNROLL for (int64_t i = first_item(); i < a.count; i += item_step()) {
    const Array<int64_t, 3> at = a.layouts.offsets(i);
    const T* x = static_cast<const T*>(a.x) + at[0];
    T* y = static_cast<T*>(a.y) + at[1];
    const C first = convert<C>(x[0]);
    const C second = convert<C>(x[a.x_partner]);
    const C cosine = static_cast<const C*>(a.cos)[at[2]];
    const C sine = static_cast<const C*>(a.sin)[at[2]] * (a.is_inverse ? -1 : 1);
    y[0] = convert<T>(first * cosine - second * sine);
    y[a.y_partner] = convert<T>(second * cosine + first * sine);
  }
}

#endif

}  // namespace tg::gpu
