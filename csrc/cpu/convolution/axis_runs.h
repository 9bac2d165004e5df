// Which taps of a convolution, or of its adjoint, reach each position of the result.
#pragma once

#include <span>

#include "cpu/convolution/convolution_parts.h"

namespace tg::kernels::cpu {

// The result's positions along one axis, in runs that the same taps reach.
class AxisRuns {
 public:
  struct Link {
    int64_t tap, source;  // for the run's first position
  };
  struct Run {
    int64_t first, count, first_link, links;
  };

  // With `slides`, the runs are just pieces of the axis, and their one link is to the start of the source.
  AxisRuns(const Axis& axis, bool is_adjoint, int64_t longest, bool slides = false)
      : length(is_adjoint ? axis.input : axis.output),
        sources(is_adjoint ? axis.output : axis.input),
        step(is_adjoint ? axis.stride : 1),
        source_step(is_adjoint ? 1 : axis.stride) {
    if (slides) {
      links_.push_back({0, 0});
      for (int64_t first = 0; first < length; first += longest)
        runs.push_back({first, std::min(longest, length - first), 0, 1});
      return;
    }
    // Runs of one stay in the order of their positions, so that neighbouring rows share their sources.
    const int64_t phases = longest > 1 ? std::min(step, length) : 1;
    for (int64_t phase = 0; phase < phases; ++phase) {
      for (int64_t position = phase; position < length;
           position += longest > 1 ? runs.back().count * step : 1)
        add_run(axis, is_adjoint, position, std::min(longest, ceil_div(length - position, step)));
    }
  }

  // The number of a position's run, and how far its sources lie beyond the links'.
  std::pair<int64_t, int64_t> find(int64_t position) const {
    for (int64_t number = 0;; ++number) {
      const int64_t distance = position - runs[number].first, index = distance / step;
      if (distance >= 0 && index * step == distance && index < runs[number].count)
        return {number, index * source_step};
    }
  }

  std::span<const Link> links_of(const Run& run) const {
    return std::span(links_).subspan(run.first_link, run.links);
  }

  int64_t length, sources;    // the sizes of the result and of the source
  int64_t step, source_step;  // from one position of a run to the next
  CachedVector<Run> runs;

 private:
  // It ends where a tap enters the source or leaves it.
  void add_run(const Axis& axis, bool is_adjoint, int64_t position, int64_t count) {
    const int64_t first_link = std::ssize(links_);
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t shift = tap * axis.dilation - axis.padding;
      if (is_adjoint && (position - shift) % axis.stride != 0) continue;
      const int64_t source = is_adjoint ? (position - shift) / axis.stride : position * axis.stride + shift;
      if (source >= sources) continue;
      if (source >= 0) links_.push_back({tap, source});
      if (count > 1) count = std::min(count, ceil_div((source < 0 ? 0 : sources) - source, source_step));
    }
    runs.push_back({position, count, first_link, std::ssize(links_) - first_link});
  }

  CachedVector<Link> links_;
};

}  // namespace tg::kernels::cpu
