// A sparse matrix applied along one dimension: each output position is a weighted sum of a few inputs.
#pragma once

#include <vector>

#include "core/allocator.h"
#include "kernels/kernel.h"

namespace tg::kernels {

// Output j sums the entries from ends[j] up to ends[j + 1].
struct Taps {
  struct Entry {
    int64_t source;
    double weight;
  };
  static constexpr int kByteWeightBits = 22;

  int64_t sources = 0;
  std::vector<int64_t> ends{0};
  CachedVector<Entry> entries;

  int64_t outputs() const { return std::ssize(ends) - 1; }
  // Adds to the current output. A source beyond an edge is the edge; a weight of zero is left out.
  void add(int64_t source, double weight) {
    if (weight == 0) return;
    source = std::clamp<int64_t>(source, 0, sources - 1);
    if (std::ssize(entries) > ends.back() && entries.back().source == source) {
      entries.back().weight += weight;
    } else {
      entries.push_back({source, weight});
    }
  }
  void finish_output() { ends.push_back(std::ssize(entries)); }
  Taps transposed() const;
  // Whether some output has more terms than float32, or a byte's fixed point, can sum well.
  bool has_long_sum() const;
  // Rounds the weights to 16-bit integers times one power of two, as PyTorch does to resize bytes.
  void round_for_bytes();
};

// Keys's cubic convolution kernel, within distance 1 and from there to 2. `a` is its slope at 1.
template <class T>
T near_cubic(const T& distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}
template <class T>
T far_cubic(const T& distance, double a) {
  return (distance - 1) * (distance - 2) * (distance - 2) * a;
}
inline constexpr double kCubicSlope = -0.75;

// Whether x (..., channels, height, width) lies as a decoded image does, with a pixel's few colours together.
bool has_interleaved_colours(const Tensor& x);
inline constexpr int64_t kMostColours = 4;

// Whether x is the transpose of contiguous matrices.
bool has_turned_planes(const Tensor& x);

// `dim` counts from the end, and the tensors are floating. The CPU also takes uint8, with weights that were
// rounded for bytes; its sums round half up, and stop at 0 and 255.
TG_KERNEL(void, resample, const Taps& taps, const Tensor& x, int dim, const Tensor& out);

}  // namespace tg::kernels
