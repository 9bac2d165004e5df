// Adds up a hash of each word and its position. Integers add in any order, so atomics may do it.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

struct Fingerprint {
  const void* words;
  int64_t count;
  unsigned long long* total;
};

#ifdef __CUDACC_RTC__
template <class Word>
void add_fingerprint(const Fingerprint& a) {
  unsigned long long sum = 0;
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    uint64_t x =
        static_cast<uint64_t>(static_cast<const Word*>(a.words)[i]) ^ (i + 1) * 0x9E3779B97F4A7C15ULL;
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93ULL;
    x = (x ^ x >> 32) * 0xD6E8FEB86659FD93ULL;
    sum += x ^ x >> 32;
  }
  sum = block_reduce(sum, Plus{});
  if (threadIdx.x == 0) atomicAdd(a.total, sum);
}
#endif

}  // namespace tg::gpu
