// Where each window lies in a plane, as the vector loops of pooling and depthwise convolution read it.
#pragma once

#include <vector>

#include "cpu/simd/layers.h"
#include "kernels/windows.h"

namespace tg::kernels::cpu {

// Consecutive positions of a plane.
struct Stretch {
  int64_t first, count;

  int64_t end() const { return first + count; }
};

// Some rows of a plane's windows. The bands' inputs overlap, move only forwards, and together cover the
// plane.
struct WindowBand {
  simd::Windows windows;
  Stretch inputs, outputs;
  int64_t own_inputs;  // how many of the first inputs no later band has
};

// At most `most` of an axis's outputs, from `first` on.
inline simd::WindowAxis part_of(simd::WindowAxis axis, int64_t first, int64_t most) {
  return {axis.spans + first, std::min(most, axis.outputs - first), axis.step, axis.tap_step};
}

// The loops give a plane a whole vector's worth of room, so a large one is cut into bands.
class WindowTable {
 public:
  explicit WindowTable(const Sliding& sliding, Divisor divisor = {});
  WindowTable(const WindowTable&) = delete;
  WindowTable& operator=(const WindowTable&) = delete;

  const simd::Windows& all() const { return all_; }
  const std::vector<WindowBand>& bands() const { return bands_; }
  // The most positions that a band has.
  int64_t most(Stretch WindowBand::* side) const;
  // A window is summed row by row.
  int64_t longest_chain() const { return std::max(longest_row_, most_rows_); }

 private:
  void cut_into_bands(const Sliding& sliding, const simd::Windows& all);

  std::vector<simd::Span> spans_[3];
  simd::Windows all_{};
  std::vector<WindowBand> bands_;
  int64_t longest_row_ = 1, most_rows_ = 1;
};

}  // namespace tg::kernels::cpu
