#include "kernels/resample.h"

namespace tg::kernels {

void Taps::add(int64_t source, double weight) {
  if (weight != 0) entries.push_back({std::clamp<int64_t>(source, 0, sources - 1), weight});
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
