#include "cuda/reduce/radix_sort.h"

#include <cmath>

#include "cuda/reduce/radix_sort.cuh"

namespace tg::kernels::cuda {

Tensor radix_sorted(Tensor entries, int key_bits) {
  constexpr int64_t kEnoughBlocks = 512;
  constexpr const char* kFile = "cuda/reduce/radix_sort.cuh";
  const int64_t lanes = entries.size(0);
  const int64_t length = entries.size(1);
  const bool is_wide = entries.size(2) == sort_entry_bytes(true);
  // Every block reads the counts of all its lane's chunks, which should not outweigh the entries.
  const int64_t wanted =
      std::min(ceil_div(kEnoughBlocks, lanes), static_cast<int64_t>(std::sqrt(length)) / 4 + 1);
  const int64_t chunk_length = ceil_div(length, wanted * gpu::kRadixTile) * gpu::kRadixTile;
  const int64_t chunks = ceil_div(length, chunk_length);

  const Function& count = kernel(kFile, "count_digits", gpu::kDigitValues, {is_wide});
  const Function& move = kernel(kFile, "move_by_digit", gpu::kDigitValues, {is_wide});
  const Tensor counts = empty_on_gpu({lanes, chunks, gpu::kDigitValues}, DType::Int32);
  Tensor spare = empty_sort_entries(lanes, length, is_wide);
  for (int shift = 0; shift < key_bits; shift += gpu::kDigitBits) {
    const gpu::RadixPass pass{address_of(entries),
                              address_of(spare),
                              counts.data<unsigned>(),
                              length,
                              chunk_length,
                              static_cast<int>(chunks),
                              shift};
    count({lanes * chunks}, pass);
    move({lanes * chunks}, pass);
    std::swap(entries, spare);
  }
  return entries;
}

}  // namespace tg::kernels::cuda
