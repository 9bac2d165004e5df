#include "kernels/resample.h"

#include <cmath>

namespace tg::kernels {

bool Taps::has_long_sum() const {
  constexpr int64_t kLongSum = 512;
  const auto is_long = [](int64_t begin, int64_t end) { return end - begin > kLongSum; };
  return std::ranges::adjacent_find(ends, is_long) != ends.end();
}

void Taps::round_for_bytes() {
  double largest = 0;
  for (const Entry& entry : entries) largest = std::max(largest, entry.weight);
  double scale = 1 << kByteWeightBits;
  while (largest * scale + 0.5 >= 1 << 15 && scale > 1) scale /= 2;
  for (Entry& entry : entries) entry.weight = std::round(entry.weight * scale) / scale;
}

bool has_interleaved_colours(const Tensor& x) {
  return x.rank() >= 3 && x.size(-3) > 1 && x.size(-3) <= kMostColours && x.stride(-3) == 1 &&
         x.stride(-1) > 1;
}

bool has_turned_planes(const Tensor& x) {
  return x.rank() >= 2 && !x.is_contiguous() && x.transposed().is_contiguous();
}

Taps Taps::transposed() const {
  Taps result{outputs(), std::vector<int64_t>(sources + 1), entries};
  for (const Entry& entry : entries) ++result.ends[entry.source + 1];
  for (int64_t i = 0; i < sources; ++i) result.ends[i + 1] += result.ends[i];
  std::vector<int64_t> next = result.ends;
  for (int64_t j = 0; j < outputs(); ++j) {
    for (int64_t i = ends[j]; i < ends[j + 1]; ++i)
      result.entries[next[entries[i].source]++] = {j, entries[i].weight};
  }
  return result;
}

}  // namespace tg::kernels
