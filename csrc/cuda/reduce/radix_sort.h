// A stable sort of long lanes of gpu::SortEntry.
#pragma once

#include "cuda/launch.h"

namespace tg::kernels::cuda {

// Keys of more than 32 bits make entries wide.
inline int64_t sort_entry_bytes(bool is_wide) { return is_wide ? 16 : 8; }
inline Tensor empty_sort_entries(int64_t lanes, int64_t length, bool is_wide) {
  return empty_on_gpu({lanes, length, sort_entry_bytes(is_wide)}, DType::UInt8);
}

// Sorts each lane, which is shorter than 2^32, by the lowest `key_bits` of the keys. It spoils `entries`.
Tensor radix_sorted(Tensor entries, int key_bits);

}  // namespace tg::kernels::cuda
