// What the direct convolution and Winograd's share.
#pragma once

#include <vector>

#include "kernels/copy.h"
#include "kernels/reduce.h"
#include "kernels/sliding.h"

namespace tg::kernels::cpu {

// No more partial sums than this are added one after another in float32, where they would drift.
inline constexpr int64_t kLongestChain = 512;

// The dtype for a sum that is a chain of this length.
inline DType dtype_for_chain(DType dtype, int64_t length) {
  return length > kLongestChain ? DType::Float64 : dtype;
}

// The most windows that one input lies in.
inline int64_t most_overlaps(const Sliding& sliding) {
  int64_t count = 1;
  for (const Axis& axis : sliding.axes) {
    count *= axis.is_adaptive ? ceil_div(axis.output, std::max<int64_t>(axis.input, 1)) + 1
                              : std::min(axis.output, axis.dilation > 1 ? axis.kernel
                                                                        : ceil_div(axis.kernel, axis.stride));
  }
  return count;
}

// The size of the fewest near-equal pieces that are no larger than `most`.
inline int64_t even_piece(int64_t size, int64_t most) { return ceil_div(size, ceil_div(size, most)); }

inline std::vector<int64_t> multiples(int64_t count, int64_t step) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

// Consecutive positions, counted through all the images.
struct Positions {
  int64_t first, count;

  // Calls visit(image, place in its plane, number in this block, length) for the part in each image.
  template <class Visit>
  void for_images(int64_t plane, const Visit& visit) const {
    for (int64_t done = 0; done < count;) {
      const int64_t place = (first + done) % plane;
      const int64_t length = std::min(plane - place, count - done);
      visit((first + done) / plane, place, done, length);
      done += length;
    }
  }

  // Calls visit(image, depth, height, first width, number in this block, length) for the part in each row.
  template <class Visit>
  void for_rows(const Sliding& sliding, const Visit& visit) const {
    const auto& [depths, heights, widths] = sliding.axes;
    int64_t w = first % widths.output;
    int64_t h = first / widths.output % heights.output;
    int64_t d = first / widths.output / heights.output % depths.output;
    int64_t image = first / sliding.outputs();
    for (int64_t done = 0; done < count; w = 0) {
      const int64_t length = std::min(widths.output - w, count - done);
      visit(image, d, h, w, done, length);
      done += length;
      if (++h < heights.output) continue;
      h = 0;
      if (++d < depths.output) continue;
      d = 0;
      ++image;
    }
  }
};

// w = the sum over the shares of `sums` (shares, groups, inputs x taps, outputs padded to whole vectors).
inline void add_up_filters(const Tensor& sums, const Tensor& w) {
  const bool is_shared = sums.size(0) > 1;
  const Tensor added = is_shared ? Tensor::empty(sums.shape().last(3), sums.dtype()) : sums.selected(0, 0);
  if (is_shared) reduce(Reduce::Sum, sums, DimSet("convolution", {0}, 4), added);
  const int64_t outputs = w.size(0) / sums.size(1);
  copy(added.narrowed(2, 0, outputs).transposed(), w.viewed({sums.size(1), outputs, sums.size(2)}));
}

}  // namespace tg::kernels::cpu
