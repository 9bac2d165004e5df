#include "cpu/index/crowds.h"

#include <bit>

#include "core/allocator.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {

Crowds::Crowds(const Indexing& indexing, const Tensor& index) {
  constexpr int64_t kCrowd = 512;
  constexpr int64_t kStep = 16;
  const int rank = indexing.picked_rank + indexing.after_rank;
  const auto picks_in = [&](const Tensor& x) {
    return count_elements(x.shape().last(rank).first(indexing.picked_rank));
  };
  if (picks_in(index) <= kCrowd) return;
  const Tensor values = contiguous(without_repeats(index), DType::Int64);
  const int64_t repeats = picks_in(index) / picks_in(values);
  const int64_t step = repeats > 1 ? 1 : kStep;
  const int64_t most = kCrowd / (repeats * step);
  // The slices of the dimensions in front have places of their own.
  const int64_t slice = count_elements(values.shape().last(rank));
  bits_ = static_cast<int>(std::bit_width(static_cast<uint64_t>(slice / step / 2) | 1));
  CachedVector<uint16_t> counts(size_t{1} << bits_);
  // Where the index varies along the rows that it picks from, each column has places of its own too.
  const int64_t columns = indexing.after_rank > 0 ? values.size(-1) : 1;
  uint64_t noise = 0;
  for (int64_t first = 0; first < values.numel(); first += slice) {
    std::ranges::fill(counts, 0);
    for (int64_t i = first; i + step <= first + slice; i += step) {
      // Any one of each step's indices, so that no period hides from the sample.
      noise = noise * 6364136223846793005 + 1442695040888963407;
      const int64_t at = i + (static_cast<int64_t>(noise >> 60) & (step - 1));
      const uint64_t value = values.data<int64_t>()[at];
      const size_t bucket = bucket_of(columns > 1 ? value * columns + at % columns : value);
      if (counts[bucket]++ != most) continue;
      is_crowded_.resize(counts.size());
      is_crowded_[bucket] = true;
    }
  }
}

}  // namespace tg::kernels::cpu
