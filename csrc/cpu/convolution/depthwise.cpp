// Each pixel of the result is a sum over the taps that reach it, so the images need no border, and the
// adjoint is the same loop with other lists of taps.
#include "cpu/convolution/depthwise.h"

#include "cpu/convolution/axis_runs.h"
#include "cpu/simd/images/pixels.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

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
           simd::RowPlace{run.first, sliding_.axes[2].padding, widths_.sources, channels_});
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

template <class T>
class TapSums {
 public:
  TapSums(const Sliding& sliding, bool is_adjoint, const Tensor& from, const T* weights, const Tensor& bias,
          Epilogue epilogue, const Tensor& to)
      : slide_(sliding_loop(sliding.axes[2], is_adjoint)),
        runs_(sliding, is_adjoint, to.size(0), to.size(1), slide_ != nullptr),
        weights_(weights),
        source_(by_pixel(from, dtype_of<T>())),
        shifts_(contiguous(bias, dtype_of<T>())),
        epilogue_(std::move(epilogue)),
        target_(to, dtype_of<T>()),
        channels_(to.size(1)) {
    // No sum is split among tasks, so there can be as many for each thread. A small layer has only a few.
    const int64_t tasks = ceil_div(2 * runs_.count(), runs_.grain());
    const int64_t even_tasks = tasks > 1 ? ceil_div(tasks, 2 * thread_count()) * thread_count() : 1;
    // Where channels outnumber pixels the threads share those, as they did in the layer that made them.
    const bool splits_channels = slide_ && tasks > 1 && to.numel() < channels_ * channels_;
    width_ = splits_channels ? in_whole_vectors<T>(ceil_div(channels_, thread_count())) : channels_;
    length_ = ceil_div(runs_.count(), ceil_div(even_tasks, ceil_div(channels_, width_)));
  }

  void operator()() const {
    const int64_t down = ceil_div(runs_.count(), length_);
    parallel_for(down * ceil_div(channels_, width_), [this, down](int64_t task) {
      const int64_t begin = task % down * length_, first = task / down * width_;
      runs_.for_each(begin, std::min(begin + length_, runs_.count()),
                     [&](const simd::WindowRun& run, int64_t offset, simd::RowPlace place) {
                       place.channels = std::min(width_, channels_ - first);
                       sum(run, place, first, offset + first);
                     });
    });
    target_.commit();
  }

 private:
  static simd::SlideTaps sliding_loop(const Axis& across, bool is_adjoint) {
    if (!std::is_same_v<T, float> || across.dilation > 1 || across.padding >= across.kernel) return nullptr;
    return layer_loops<float>().pixels->sliding_loop(across.kernel, across.stride, is_adjoint);
  }

  void sum(const simd::WindowRun& run, simd::RowPlace place, int64_t channel, int64_t offset) const {
    const T* bias = shifts_ ? shifts_.data<T>() + channel : nullptr;
    const simd::Epilogue<T> steps = epilogue_at<T>(epilogue_, channel, offset);
    T* y = target_.data<T>() + offset;
    if (!slide_) layer_loops<T>().pixels->sum_taps(run, source_.data<T>(), weights_, bias, steps, y);
    if constexpr (std::is_same_v<T, float>) {
      if (slide_) slide_(run, place, source_.data<T>() + channel, weights_ + channel, bias, steps, y);
      activate_block(epilogue_, y, run.pixels, place.channels, run.y_step);
    }
  }

  simd::SlideTaps slide_;
  DepthwiseRuns runs_;
  const T* weights_;
  Tensor source_, shifts_;
  Epilogue epilogue_;
  StagedPixels target_;
  int64_t channels_;
  int64_t width_ = 0, length_ = 0;  // a task's channels and runs
};

void sum_over_taps(const Sliding& sliding, bool is_adjoint, const Tensor& from, const Tensor& w,
                   const Tensor& bias, const Epilogue& epilogue, const Tensor& to) {
  with_real_type(to.dtype(), [&]<class T>(T) {
    const auto weights = packed_form<TapRows<T>>(w, 0, [&] { return std::make_shared<TapRows<T>>(w); });
    TapSums<T> call(sliding, is_adjoint, from, weights->values.data(), bias, epilogue, to);
    call();
    if (kept_call && are_float_pixels(from, to, bias)) keep_call(w, weights, std::move(call));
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
