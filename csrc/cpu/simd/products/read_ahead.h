// Fetching a weight ahead of the loop that reads it. The hardware's own prefetcher stops at each page, and
// loses track of rows that are read side by side.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

inline constexpr int64_t kBytesAhead = 4096;

// A single row reads each weight once. AMD's CPUs deliver such lines a few percent faster when they are told
// not to keep them. Others are not told, since the hint means something else to each maker.
TG_INLINE bool skips_caches([[maybe_unused]] int64_t rows) {
#ifdef __x86_64__
  return rows == 1 && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// Asks for the next `Bytes` bytes, and moves past them. The address may lie beyond the weight.
template <int64_t Bytes>
TG_INLINE void read_ahead(uintptr_t& address, bool skips_caches) {
  const auto* start = reinterpret_cast<const char*>(address);  // NOLINT(performance-no-int-to-ptr)
#pragma GCC unroll 34
  for (int64_t i = 0; i < Bytes; i += 64)
    skips_caches ? __builtin_prefetch(start + i, 0, 0) : __builtin_prefetch(start + i);
  address += Bytes;
}

}  // namespace tg::simd::TG_ISA
