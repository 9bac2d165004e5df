// A scan of one value from each thread of a block. For device code only.
#pragma once

#include "cuda/common/threads.cuh"

namespace tg::gpu {

template <class T>
struct Scanned {
  T before, whole;
};

// Scans each run of `depth` threads, a power of two. All threads must call it. `combine` takes the earlier
// value first, and `none` is its identity.
template <class T, class Combine>
TG_INLINE Scanned<T> block_scan(T value, T none, Combine combine, int depth) {
  __shared__ T of_warps[kWarp];
  const int width = smaller(depth, kWarp);
  const int place = threadIdx.x & (width - 1);
  TG_NO_UNROLL for (int distance = 1; distance < width; distance *= 2) {
    const T earlier = shuffle_up(value, distance);
    if (place >= distance) value = combine(earlier, value);
  }
  const T previous = shuffle_up(value, 1);
  const T in_warp = place == 0 ? none : previous;
  if (depth <= kWarp) return {in_warp, shuffle_from(value, (threadIdx.x % kWarp) | (width - 1))};

  const int warp = threadIdx.x / kWarp;
  __syncthreads();  // the call before this one may still be reading
  if (place == kWarp - 1) of_warps[warp] = value;
  __syncthreads();
  const int first = warp & -(depth / kWarp);
  Scanned<T> warps{none, none};
  TG_NO_UNROLL for (int other = first; other < first + depth / kWarp; ++other) {
    if (other == warp) warps.before = warps.whole;
    warps.whole = combine(warps.whole, of_warps[other]);
  }
  return {combine(warps.before, in_warp), warps.whole};
}

// The sums of the earlier threads' counts, and of all.
TG_INLINE Scanned<unsigned> count_before(unsigned count) { return block_scan(count, 0U, Plus{}, blockDim.x); }

}  // namespace tg::gpu
