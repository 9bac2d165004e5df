// Each pixel of the result is a sum over the taps that reach it, so the images need no border, and the
// adjoint is the same loop with other lists of taps.
#include "cpu/convolution/depthwise.h"

#include "cpu/convolution/convolution_parts.h"
#include "cpu/simd/images/pixels.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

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
      for (int64_t position = phase; position < length; position += longest > 1 ? step : 1) {
        const int64_t first_link = std::ssize(links_);
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
          const int64_t shift = tap * axis.dilation - axis.padding;
          if (is_adjoint && (position - shift) % axis.stride != 0) continue;
          const int64_t source =
              is_adjoint ? (position - shift) / axis.stride : position * axis.stride + shift;
          if (source >= 0 && source < sources) links_.push_back({tap, source});
        }
        const Run run{position, 1, first_link, std::ssize(links_) - first_link};
        if (position != phase && runs.back().count < longest &&
            std::ranges::equal(links_of(run), links_of(runs.back()), {}, &Link::tap, &Link::tap)) {
          ++runs.back().count;
          links_.resize(first_link);
        } else {
          runs.push_back(run);
        }
      }
    }
  }

  std::span<const Link> links_of(const Run& run) const {
    return std::span(links_).subspan(run.first_link, run.links);
  }

  int64_t length, sources;    // the sizes of the result and of the source
  int64_t step, source_step;  // from one position of a run to the next
  CachedVector<Run> runs;

 private:
  CachedVector<Link> links_;
};

// All the runs of a batch, numbered row by row.
class DepthwiseRuns {
 public:
  DepthwiseRuns(const Sliding& sliding, bool is_adjoint, int64_t images, int64_t channels,
                bool slides = false)
      : sliding_(sliding),
        images_(images),
        channels_(channels),
        depths_(sliding.axes[0], is_adjoint, 1),
        heights_(sliding.axes[1], is_adjoint, 1),
        widths_(sliding.axes[2], is_adjoint, kLongestRun, slides) {}

  int64_t count() const { return images_ * depths_.length * heights_.length * std::ssize(widths_.runs); }
  // How many are worth a task.
  int64_t grain() const {
    return grain_for(widths_.length * channels_ * (sliding_.taps() + 4) / 8 / std::ssize(widths_.runs));
  }

  // Calls body(run, its offset in the result, its place in the row).
  template <class Body>
  void for_each(int64_t begin, int64_t end, const Body& body) const {
    int64_t sources[kLongestChain];
    int64_t weights[kLongestChain];
    const int64_t in_row = std::ssize(widths_.runs);
    for (int64_t number = begin; number < end; ++number) {
      const int64_t row = number / in_row;
      const int64_t slice = row / heights_.length;
      const int64_t image = slice / depths_.length;
      const AxisRuns::Run& run = widths_.runs[number - row * in_row];
      int64_t taps = 0;
      for (const AxisRuns::Link& d : depths_.links_of(depths_.runs[slice - image * depths_.length])) {
        for (const AxisRuns::Link& h : heights_.links_of(heights_.runs[row - slice * heights_.length])) {
          const int64_t line =
              ((image * depths_.sources + d.source) * heights_.sources + h.source) * widths_.sources;
          const int64_t first_tap = (d.tap * sliding_.axes[1].kernel + h.tap) * sliding_.axes[2].kernel;
          for (const AxisRuns::Link& w : widths_.links_of(run)) {
            sources[taps] = (line + w.source) * channels_;
            weights[taps++] = (first_tap + w.tap) * channels_;
          }
        }
      }
      body(simd::WindowRun{run.count, channels_, taps, widths_.source_step * channels_,
                           widths_.step * channels_, sources, weights},
           (row * widths_.length + run.first) * channels_,
           simd::RowPlace{run.first, sliding_.axes[2].padding, widths_.sources});
    }
  }

 private:
  static constexpr int64_t kLongestRun = 112;  // whole register tiles of any length

  const Sliding& sliding_;
  int64_t images_, channels_;
  AxisRuns depths_, heights_, widths_;
};

// (taps, channels)
template <class T>
struct TapRows {
  explicit TapRows(const Tensor& w) : values(w.numel()) {
    const int64_t taps = w.numel() / w.size(0);
    loops<T>().transpose(contiguous(w, dtype_of<T>()).template data<T>(), taps, values.data(), w.size(0),
                         w.size(0), taps);
  }

  Scratch<T> values;
};

void sum_over_taps(const Sliding& sliding, bool is_adjoint, const Tensor& from, const Tensor& w,
                   const Tensor& bias, const Epilogue& epilogue, const Tensor& to) {
  const Axis& across = sliding.axes[2];
  const bool may_slide =
      to.dtype() != DType::Float64 && across.dilation == 1 && across.padding < across.kernel;
  const simd::SlideTaps slide =
      may_slide ? layer_loops<float>().pixels->sliding_loop(across.kernel, across.stride, is_adjoint)
                : nullptr;
  const DepthwiseRuns runs(sliding, is_adjoint, to.size(0), to.size(1), slide != nullptr);
  with_real_type(to.dtype(), [&]<class T>(T) {
    const auto weights = packed_form<TapRows<T>>(w, 0, [&] { return std::make_shared<TapRows<T>>(w); });
    const Tensor source = by_pixel(from, dtype_of<T>());
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    const StagedPixels target(to, dtype_of<T>());
    const auto sum_taps = layer_loops<T>().pixels->sum_taps;
    // No sum is split among tasks, so there can be as many for each thread. A small layer has only a few.
    const int64_t tasks = ceil_div(2 * runs.count(), runs.grain());
    const int64_t even_tasks = tasks > 1 ? ceil_div(tasks, 2 * thread_count()) * thread_count() : 1;
    parallel_ranges(runs.count(), ceil_div(runs.count(), even_tasks), [&](int64_t begin, int64_t end) {
      runs.for_each(begin, end, [&](const simd::WindowRun& run, int64_t offset, simd::RowPlace place) {
        if constexpr (std::is_same_v<T, float>) {
          if (slide) {
            return slide(run, place, source.data<T>(), weights->values.data(), shifts.data_or_null<T>(),
                         epilogue_at<T>(epilogue, 0, offset), target.data<T>() + offset);
          }
        }
        sum_taps(run, source.data<T>(), weights->values.data(), shifts.data_or_null<T>(),
                 epilogue_at<T>(epilogue, 0, offset), target.data<T>() + offset);
      });
    });
    target.commit();
  });
}

}  // namespace

bool suits_depthwise_loops(const Tensor& w) {
  constexpr int64_t kLeastChannels = 8;
  return w.size(0) >= kLeastChannels && w.numel() / w.size(0) <= kLongestChain;
}

void depthwise_forward(const Sliding& sliding, const Tensor& x, const Tensor& w, const Tensor& bias,
                       const Epilogue& epilogue, const Tensor& y) {
  sum_over_taps(sliding, false, x, w, bias, epilogue, y);
}

void depthwise_transposed(const Sliding& sliding, const Tensor& y, const Tensor& w, const Tensor& bias,
                          const Tensor& x) {
  sum_over_taps(sliding, true, y, w, bias, {}, x);
}

void depthwise_correlate(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& w) {
  constexpr int64_t kShares = 8;
  const int64_t channels = x.size(1);
  const DepthwiseRuns runs(sliding, false, x.size(0), channels);
  const int64_t length = std::min(std::max(runs.grain(), ceil_div(runs.count(), kShares)), kLongestChain);
  with_real_type(w.dtype(), [&]<class T>(T) {
    const Tensor images = by_pixel(x, dtype_of<T>());
    const Tensor seeds = by_pixel(y, dtype_of<T>());
    const FilterShares<T> filters(w, ceil_div(runs.count(), length));
    const auto correlate_taps = layer_loops<T>().pixels->correlate_taps;
    parallel_ranges(runs.count(), length, [&](int64_t begin, int64_t end) {
      const Scratch<T> sums(w.numel());
      std::fill_n(sums.data(), w.numel(), T{0});
      runs.for_each(begin, end, [&](const simd::WindowRun& run, int64_t offset, simd::RowPlace) {
        correlate_taps(run, images.data<T>(), seeds.data<T>() + offset, sums.data());
      });
      filters.put(begin / length, 0, 0, {sums.data(), channels, 1}, sliding.taps(), channels);
    });
    filters.commit();
  });
}

}  // namespace tg::kernels::cpu
