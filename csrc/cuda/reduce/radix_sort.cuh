// One pass of a stable radix sort of contiguous lanes of entries. A block takes one chunk of one lane.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigitValues = 1 << kDigitBits;  // also the threads of a block
inline constexpr int kRadixItems = 8;
inline constexpr int kRadixTile = kDigitValues * kRadixItems;

struct RadixPass {
  const void* from;
  void* to;
  unsigned* counts;  // (lanes, chunks, kDigitValues)
  int64_t length, chunk_length;
  int chunks, shift;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/reduce/block_scan.cuh"
#include "cuda/reduce/sort_entries.cuh"

namespace tg::gpu {

// Calls visit(entries, digits) for each tile of the block's chunk. A warp has a stretch of the tile, and its
// k-th entries lie side by side. Past the end, the digit is kDigitValues.
template <class Key, class Visit>
TG_INLINE void for_each_radix_tile(const RadixPass& a, Visit visit) {
  const auto* from = static_cast<const SortEntry<Key>*>(a.from) + blockIdx.x / a.chunks * a.length;
  const int64_t begin = blockIdx.x % a.chunks * a.chunk_length;
  const int64_t end = smaller(a.length, begin + a.chunk_length);
  for (int64_t start = begin; start < end; start += kRadixTile) {
    const int64_t first = start + threadIdx.x / kWarp * kWarp * kRadixItems + threadIdx.x % kWarp;
    Array<SortEntry<Key>, kRadixItems> entries;
    Array<unsigned, kRadixItems> digits;
    TG_UNROLL for (int k = 0; k < kRadixItems; ++k) entries[k] = from[smaller(first + k * kWarp, end - 1)];
    TG_UNROLL for (int k = 0; k < kRadixItems; ++k) digits[k] =
        first + k * kWarp < end ? (entries[k].key >> a.shift) % kDigitValues : kDigitValues;
    visit(entries, digits);
  }
}

template <bool IsWide>
void count_digits(const RadixPass& a) {
  __shared__ unsigned counts[kDigitValues];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for_each_radix_tile<KeyOfWidth<IsWide>>(a, [&](const auto&, const auto& digits) {
    TG_UNROLL for (int k = 0; k < kRadixItems; ++k) {
      if (digits[k] < kDigitValues) atomicAdd(&counts[digits[k]], 1U);
    }
  });
  __syncthreads();
  a.counts[first_item()] = counts[threadIdx.x];
}

// The lanes of the warp that have this digit.
TG_INLINE unsigned lanes_with_digit(unsigned digit) {
  unsigned same = kWholeWarp;
  TG_UNROLL for (int bit = 0; bit <= kDigitBits; ++bit) {
    const bool is_set = digit >> bit & 1;
    const unsigned set = __ballot_sync(kWholeWarp, is_set);
    same &= is_set ? set : ~set;
  }
  return same;
}

template <bool IsWide>
void move_by_digit(const RadixPass& a) {
  using Entry = SortEntry<KeyOfWidth<IsWide>>;
  constexpr int kWarps = kDigitValues / kWarp;
  // For each warp and digit, first how many entries it has, and then where they go.
  __shared__ unsigned places[kWarps][kDigitValues + 1];
  const int64_t lane = blockIdx.x / a.chunks;
  const int chunk = blockIdx.x % a.chunks;

  // Thread d keeps the next place for digit d: after all smaller digits, and this one in earlier chunks.
  const unsigned* counts = a.counts + lane * a.chunks * kDigitValues + threadIdx.x;
  unsigned next = 0;
  unsigned total = 0;
  constexpr int kAtOnce = 16;
  for (int first = 0; first < a.chunks; first += kAtOnce) {
    TG_UNROLL for (int k = 0; k < kAtOnce; ++k) {
      const unsigned count = counts[smaller(first + k, a.chunks - 1) * kDigitValues];
      total += first + k < a.chunks ? count : 0;
      next += first + k < chunk ? count : 0;
    }
  }
  next += count_before(total).before;

  unsigned* own = places[threadIdx.x / kWarp];
  const unsigned earlier_lanes = (1U << threadIdx.x % kWarp) - 1;
  for_each_radix_tile<KeyOfWidth<IsWide>>(a, [&](const auto& entries, const auto& digits) {
    for (int digit = threadIdx.x % kWarp; digit <= kDigitValues; digit += kWarp) own[digit] = 0;
    __syncwarp();
    unsigned ranks[kRadixItems];
    TG_UNROLL for (int k = 0; k < kRadixItems; ++k) {
      const unsigned same = lanes_with_digit(digits[k]);
      ranks[k] = own[digits[k]] + __popc(same & earlier_lanes);
      __syncwarp();
      if ((same & earlier_lanes) == 0) own[digits[k]] += __popc(same);
      __syncwarp();
    }
    __syncthreads();
    TG_UNROLL for (int warp = 0; warp < kWarps; ++warp) {
      const unsigned count = places[warp][threadIdx.x];
      places[warp][threadIdx.x] = next;
      next += count;
    }
    __syncthreads();
    TG_UNROLL for (int k = 0; k < kRadixItems; ++k) {
      if (digits[k] < kDigitValues)
        static_cast<Entry*>(a.to)[lane * a.length + own[digits[k]] + ranks[k]] = entries[k];
    }
    __syncwarp();
  });
}

}  // namespace tg::gpu
#endif
