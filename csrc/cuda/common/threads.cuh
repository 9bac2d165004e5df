// How threads find their work, and combine their results. Blocks have one dimension, and whole warps.
//
// Every order of combining depends on the shapes alone, so that a run repeats bit for bit. No kernel adds
// floats with atomics.
#pragma once

#include "cuda/common/types.cuh"

namespace tg::gpu {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// for (int64_t i = first_item(); i < count; i += item_step())
TG_INLINE int64_t first_item() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
TG_INLINE int64_t item_step() { return int64_t{gridDim.x} * blockDim.x; }

template <class T>
TG_INLINE T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
TG_INLINE T larger(T a, T b) {
  return b > a ? b : a;
}

struct Plus {
  template <class T>
  TG_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};
// These two give NaN when either is NaN.
struct Largest {
  template <class T>
  TG_INLINE T operator()(T a, T b) const {
    return b > a || b != b ? b : a;
  }
};
struct Smallest {
  template <class T>
  TG_INLINE T operator()(T a, T b) const {
    return b < a || b != b ? b : a;
  }
};

// Moves any struct of whole 32-bit words between lanes; `move` does it for one word.
template <class T, class Move>
TG_INLINE T shuffle_words(T value, Move move) {
  static_assert(sizeof(T) % 4 == 0);
  unsigned words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
  TG_UNROLL for (unsigned& word : words) word = move(word);
  memcpy(&value, words, sizeof value);
  return value;
}
// All 32 lanes must call these. The value of lane `lane ^ mask`, of lane `from`, and of the lane `distance`
// below.
template <class T>
TG_INLINE T shuffle_xor(T value, int mask) {
  return shuffle_words(value, [&](unsigned word) { return __shfl_xor_sync(kWholeWarp, word, mask); });
}
template <class T>
TG_INLINE T shuffle_from(T value, int from) {
  return shuffle_words(value, [&](unsigned word) { return __shfl_sync(kWholeWarp, word, from); });
}
template <class T>
TG_INLINE T shuffle_up(T value, int distance) {
  return shuffle_words(value, [&](unsigned word) { return __shfl_up_sync(kWholeWarp, word, distance); });
}

// Combines each run of `width` lanes, a power of two, and gives all of them the result. `combine` must not
// care about the order of its two arguments.
template <class T, class Combine>
TG_INLINE T warp_reduce(T value, Combine combine, int width = kWarp) {
  TG_UNROLL for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    if (mask < width) value = combine(value, shuffle_xor(value, mask));
  }
  return value;
}

// The same over the whole block, all of whose threads must call it.
template <class T, class Combine>
TG_INLINE T block_reduce(T value, Combine combine) {
  __shared__ T of_warps[kWarp];
  value = warp_reduce(value, combine);
  if (blockDim.x == kWarp) return value;
  __syncthreads();  // the call before this one may still be reading
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

// True in the last of `blocks` blocks to get here, which can then read, with load_fresh, what the others
// wrote before. That lets one launch finish a sum that many blocks began. All threads must call it. `counter`
// is from cuda::counters.
TG_INLINE bool is_last_block(unsigned* counter, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(counter, blocks - 1) == blocks - 1;
  __syncthreads();
  if (is_last) __threadfence();
  return is_last;
}

// Reads a number past this multiprocessor's cache.
template <class T>
TG_INLINE T load_fresh(const T* from) {
  return __ldcg(from);
}

}  // namespace tg::gpu
