// Counts and lists the true elements of a contiguous mask. Each block takes one chunk.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kMaskThreads = 256;
inline constexpr int kFlagsAtOnce = 4;

struct MaskChunks {
  const uint8_t* flags;
  int64_t length, chunk_length;
  int64_t* counts;  // of each chunk
};

struct ListTrue {
  static constexpr int kMostRank = 64;

  MaskChunks mask;
  int64_t* out;  // (rows, rank)
  int64_t rows;
  int rank;
  Divider sizes[kMostRank];
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/reduce/block_scan.cuh"

namespace tg::gpu {

// Calls visit(position, bits) in all threads together, with a bit for each of kFlagsAtOnce flags from there
// on.
template <class Visit>
TG_INLINE void for_each_flags(const MaskChunks& mask, Visit visit) {
  const int64_t end = smaller(mask.length, (blockIdx.x + 1) * mask.chunk_length);
  for (int64_t start = blockIdx.x * mask.chunk_length; start < end; start += kMaskThreads * kFlagsAtOnce) {
    const int64_t first = start + threadIdx.x * kFlagsAtOnce;
    unsigned bits = 0;
    TG_UNROLL for (int k = 0; k < kFlagsAtOnce; ++k) {
      const bool is_true = mask.flags[smaller(first + k, end - 1)] != 0;
      bits |= (is_true && first + k < end ? 1U : 0U) << k;
    }
    visit(first, bits);
  }
}

inline void count_true_in_chunks(const MaskChunks& a) {
  int64_t count = 0;
  for_each_flags(a, [&](int64_t, unsigned bits) { count += __popc(bits); });
  count = block_reduce(count, Plus{});
  if (threadIdx.x == 0) a.counts[blockIdx.x] = count;
}

inline void list_true(const ListTrue& a) {
  int64_t rows_before = 0;
  for (unsigned chunk = threadIdx.x; chunk < blockIdx.x; chunk += kMaskThreads)
    rows_before += a.mask.counts[chunk];
  rows_before = block_reduce(rows_before, Plus{});
  for_each_flags(a.mask, [&](int64_t first, unsigned bits) {
    const Scanned<unsigned> counts = count_before(__popc(bits));
    // Another thread of the host may have changed the mask since its count gave `out` a size.
    for (int64_t row = rows_before + counts.before; bits != 0 && row < a.rows; ++row, bits &= bits - 1) {
      int64_t position = first + __ffs(bits) - 1;
      TG_NO_UNROLL for (int d = a.rank - 1; d > 0; --d) a.out[row * a.rank + d] = a.sizes[d].split(position);
      a.out[row * a.rank] = position;
    }
    rows_before += counts.whole;
  });
}

}  // namespace tg::gpu
#endif
