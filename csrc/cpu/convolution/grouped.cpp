// Such layers do little work for each pixel, so a padded copy would cost much of their time. The result's
// pixels are instead sorted into *kinds* by the taps that reach them, and each kind sums just those. The
// adjoint is the same loop with other kinds, at any stride.
//
// Skipping the border would lose the NaN that its zeros make of an infinity, so those cases are declined.
#include "cpu/convolution/grouped.h"

#include <cmath>

#include "cpu/convolution/axis_runs.h"
#include "cpu/convolution/direct.h"
#include "cpu/convolution/planar.h"
#include "cpu/convolution/winograd/tiles.h"
#include "cpu/simd/images/groups.h"
#include "cpu/simd/images/pixels.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kMostSorted = 240;  // pixels in a block

// How the weights go into panels; cpu/simd/images/groups.h has the layouts.
class GroupLayout {
 public:
  // In the adjoint, the inputs are the convolution's outputs.
  GroupLayout(const Convolution& settings, const Tensor& w, bool is_adjoint)
      : is_adjoint_(is_adjoint),
        inputs_(is_adjoint ? w.size(0) / settings.groups : w.size(1)),
        outputs_(is_adjoint ? w.size(1) : w.size(0) / settings.groups),
        taps_(settings.sliding.taps()) {
    const int64_t lanes = lane_count<float>();
    const simd::PixelLoops<float>& all = *layer_loops<float>().pixels;
    const bool may_fold = outputs_ < lanes ? inputs_ == outputs_ && settings.groups * outputs_ % lanes == 0
                                           : inputs_ % simd::kFoldedInputs == 0;
    loops = may_fold ? all.folded_groups(outputs_) : nullptr;
    is_folded_ = loops != nullptr;
    if (!is_folded_ && settings.groups > 1 && !is_narrow(outputs_, DType::Float32))
      loops = all.plain_groups(outputs_);
    const int64_t groups = is_folded_ ? lanes / outputs_ : 1;
    const int64_t steps = is_folded_ ? inputs_ / simd::kFoldedInputs : inputs_;
    step_size_ = is_folded_ ? simd::kFoldedInputs * lanes : in_whole_vectors<float>(outputs_);
    panels = {settings.groups / groups, groups * inputs_, groups * outputs_, steps,
              taps_ * steps * step_size_};
    if (taps_ * steps > kFilterPanelDepth) loops = nullptr;  // a longer sum needs cutting
  }

  // Calls visit(an element of the panels, its offset in the weight (outputs, inputs, taps)) on every thread.
  // The lanes past a panel's end repeat its last output, and come before it.
  template <class Visit>
  void for_weights(const Tensor& filters, const Visit& visit) const {
    const int64_t tap_size = panels.steps * step_size_, tap_stride = filters.stride(2);
    const int64_t panel_stride = (is_adjoint_ ? panels.inputs : panels.outputs) * filters.stride(0);
    const Scratch<int64_t> table(tap_size);
    for (int64_t step = 0; step < panels.steps; ++step) {
      for (int64_t i = 0; i < step_size_; ++i) table[step * step_size_ + i] = offset_of(step, i, filters);
    }
    parallel_ranges(panels.count, grain_for(2 * panels.size), [&](int64_t begin, int64_t end) {
      const int64_t* offsets = table.data();
      for (int64_t panel = begin; panel < end; ++panel) {
        for (int64_t tap = 0; tap < taps_; ++tap) {
          const int64_t packed = panel * panels.size + tap * tap_size,
                        first = panel * panel_stride + tap * tap_stride;
#pragma GCC unroll 4
          for (int64_t i = tap_size - 1; i >= 0; --i) visit(packed + i, first + offsets[i]);
        }
      }
    });
  }

  bool is_folded() const { return is_folded_; }

  const simd::GroupLoops* loops = nullptr;  // null where none suit
  simd::GroupPanels panels{};

 private:
  int64_t offset_of(int64_t step, int64_t place, const Tensor& filters) const {
    const int lanes = static_cast<int>(lane_count<float>());
    int64_t group = 0, input = step, output = std::min(place, outputs_ - 1);
    if (is_folded_) {  // and so the outputs are a power of two
      const int lane = static_cast<int>(place) & (lanes - 1), vector = static_cast<int>(place) / lanes;
      const int64_t first = simd::kFoldedInputs * step, last = outputs_ - 1;
      group = lane / static_cast<int>(outputs_);
      input = outputs_ == lanes ? first + lane % simd::kFoldedInputs : (lane ^ first) & last;
      output = (lane ^ vector) & last;
    }
    if (is_adjoint_) return (group * inputs_ + input) * filters.stride(0) + output * filters.stride(1);
    return (group * outputs_ + output) * filters.stride(0) + input * filters.stride(1);
  }

  bool is_adjoint_, is_folded_ = false;
  int64_t inputs_, outputs_, taps_, step_size_ = 0;
};

Shape by_tap(const Tensor& w) { return {w.size(0), w.size(1), w.numel() / w.size(0) / w.size(1)}; }

// A sum that overflows only makes the caller decline.
bool seems_finite(const Tensor& values) {
  const Tensor total = Tensor::empty({}, DType::Float32);
  reduce(Reduce::Sum, values, DimSet("convolution", {0, 1}, 2), total);
  return std::isfinite(*total.data<float>());
}

// Null unless the weights are finite.
std::shared_ptr<Tensor> pack_groups(const GroupLayout& layout, const Tensor& w) {
  Tensor filters = w.dtype() == DType::Float32 ? w.viewed(by_tap(w)) : Tensor();
  if (!filters) filters = copied(w, DType::Float32).viewed(by_tap(w));
  const Tensor packed = Tensor::empty({layout.panels.count, layout.panels.size}, DType::Float32);
  layout.for_weights(filters, [from = filters.data<float>(), to = packed.data<float>()](
                                  int64_t i, int64_t source) { to[i] = from[source]; });
  return seems_finite(packed) ? std::make_shared<Tensor>(packed) : nullptr;
}

// A kind is a run along each axis.
class PixelKinds {
 public:
  // Whether the kinds are few enough to fill tiles.
  static bool are_few(const Sliding& sliding, bool is_adjoint) {
    constexpr int64_t kMostKinds = 125;
    int64_t kinds = 1;
    for (const Axis& axis : sliding.axes) {
      const int64_t phases = is_adjoint ? axis.stride : 1, length = is_adjoint ? axis.input : axis.output;
      const bool has_edges = is_adjoint || axis.padding > 0;
      kinds *=
          std::min({length, (has_edges ? axis.kernel - 1 : 0) + std::min(phases, length), kMostKinds + 1});
    }
    return kinds <= kMostKinds;
  }

  PixelKinds(const Sliding& sliding, bool is_adjoint, int64_t x_channels, int64_t y_channels)
      : result_(sliding),
        axes_{AxisRuns(sliding.axes[0], is_adjoint, INT64_MAX),
              AxisRuns(sliding.axes[1], is_adjoint, INT64_MAX),
              AxisRuns(sliding.axes[2], is_adjoint, INT64_MAX)},
        x_channels_(x_channels),
        y_channels_(y_channels) {
    for (int i = 0; i < 3; ++i) result_.axes[i].output = axes_[i].length;
    first_taps_.push_back(0);
    for (const AxisRuns::Run& depths : axes_[0].runs) {
      for (const AxisRuns::Run& heights : axes_[1].runs) {
        for (const AxisRuns::Run& widths : axes_[2].runs) add_kind(depths, heights, widths);
      }
    }
  }

  int64_t count() const { return std::ssize(first_taps_) - 1; }

  // A block's pixels, kind by kind.
  struct Sorted {
    int64_t x_rows[kMostSorted], y_rows[kMostSorted];
    SmallVector<simd::AlikeWindows, 32> kinds;
  };

  void sort(Positions block, Sorted& sorted) const {
    struct Row {
      int64_t kind, x, y;  // of its first two axes, and the offsets of the whole row
      Positions part;
    } rows[kMostSorted];
    int64_t row_count = 0;
    block.for_rows(result_,
                   [&](int64_t image, int64_t d, int64_t h, int64_t w, int64_t done, int64_t length) {
                     const auto [depth_run, depth] = axes_[0].find(d);
                     const auto [height_run, height] = axes_[1].find(h);
                     rows[row_count++] = {depth_run * std::ssize(axes_[1].runs) + height_run,
                                          source_at(image * axes_[0].sources + depth, height, 0),
                                          (block.first + done - w) * y_channels_,
                                          {w, length}};
                   });
    const AxisRuns& across = axes_[2];
    const int64_t in_row = std::ssize(across.runs);
    sorted.kinds.clear();
    for (int64_t kind = 0, pixels = 0; kind < count(); ++kind) {
      const AxisRuns::Run& run = across.runs[kind % in_row];
      const auto before = [&](int64_t position) {
        return std::min(ceil_div(std::max<int64_t>(position - run.first, 0), across.step), run.count);
      };
      const int64_t first = pixels, row_kind = kind / in_row;
      for (const Row& row : std::span(rows, row_count)) {
        if (row.kind != row_kind) continue;
        const bool is_whole = row.part.count == across.length;
        const int64_t end = is_whole ? run.count : before(row.part.first + row.part.count);
        for (int64_t i = is_whole ? 0 : before(row.part.first); i < end; ++i, ++pixels) {
          sorted.x_rows[pixels] = row.x + i * across.source_step * x_channels_;
          sorted.y_rows[pixels] = row.y + (run.first + i * across.step) * y_channels_;
        }
      }
      if (pixels == first) continue;
      const int64_t tap = first_taps_[kind];
      sorted.kinds.push_back({pixels - first, first_taps_[kind + 1] - tap, sorted.x_rows + first,
                              sorted.y_rows + first, sources_.data() + tap, numbers_.data() + tap});
    }
  }

 private:
  int64_t source_at(int64_t d, int64_t h, int64_t w) const {
    return ((d * axes_[1].sources + h) * axes_[2].sources + w) * x_channels_;
  }

  void add_kind(const AxisRuns::Run& depths, const AxisRuns::Run& heights, const AxisRuns::Run& widths) {
    for (const AxisRuns::Link& d : axes_[0].links_of(depths)) {
      for (const AxisRuns::Link& h : axes_[1].links_of(heights)) {
        for (const AxisRuns::Link& w : axes_[2].links_of(widths)) {
          sources_.push_back(source_at(d.source, h.source, w.source));
          numbers_.push_back((d.tap * result_.axes[1].kernel + h.tap) * result_.axes[2].kernel + w.tap);
        }
      }
    }
    first_taps_.push_back(std::ssize(sources_));
  }

  Sliding result_;  // whose outputs are the result's pixels
  std::array<AxisRuns, 3> axes_;
  int64_t x_channels_, y_channels_;
  CachedVector<int64_t> first_taps_, sources_, numbers_;
};

bool suits_groups(const Convolution& settings, const GroupLayout& layout, bool is_adjoint,
                  const Tensor& result) {
  return layout.loops && result.dtype() == DType::Float32 &&
         PixelKinds::are_few(settings.sliding, is_adjoint);
}

// A task takes a block of pixels, and a strip of panels whose weights stay in the cache.
class GroupSums {
 public:
  GroupSums(const Sliding& sliding, const GroupLayout& layout, bool is_adjoint, const Tensor& from,
            const float* weights, const Tensor& bias, Epilogue epilogue, const Tensor& to)
      : layout_(layout),
        kinds_(sliding, is_adjoint, from.size(1), to.size(1)),
        weights_(weights),
        source_(by_pixel(from, DType::Float32)),
        shifts_(contiguous(bias, DType::Float32)),
        epilogue_(std::move(epilogue)),
        target_(to, DType::Float32),
        channels_(to.size(1)),
        pixels_(to.numel() / channels_) {}

  void operator()() const {
    constexpr int64_t kMostWeights = 1 << 16;
    const simd::GroupPanels& all = layout_.panels;
    const int64_t threads = thread_count(), fewest = ceil_div(pixels_, kMostSorted);
    // Where channels outnumber a few blocks of pixels the threads share those, as they do in the layers
    // around.
    const bool splits_panels = fewest < 4 * threads && all.count >= 2 * threads && pixels_ < channels_;
    const int64_t length = ceil_div(pixels_, splits_panels ? fewest : ceil_div(fewest, threads) * threads);
    const int64_t blocks = ceil_div(pixels_, length), parts = splits_panels ? threads : 1;
    const int64_t strips = std::min(ceil_div(all.count * all.size, kMostWeights * parts) * parts, all.count);
    const int64_t grain = grain_for(length * (all.count / strips) * all.size / 8);
    parallel_ranges(blocks * strips, grain, [&](int64_t begin, int64_t end) {
      PixelKinds::Sorted sorted;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t start = (splits_panels ? task % blocks : task / strips) * length;
        const int64_t strip = splits_panels ? task / blocks : task % strips;
        const Positions block{start, std::min(length, pixels_ - start)};
        kinds_.sort(block, sorted);
        sum(block, sorted, strip * all.count / strips, (strip + 1) * all.count / strips);
      }
    });
    target_.commit();
  }

 private:
  void sum(Positions block, const PixelKinds::Sorted& sorted, int64_t first, int64_t end) const {
    simd::GroupPanels panels = layout_.panels;
    panels.count = end - first;
    const int64_t channel = first * panels.outputs;
    float* y = target_.data<float>() + channel;
    for (const simd::AlikeWindows& windows : sorted.kinds) {
      layout_.loops->sum(windows, panels, source_.data<float>() + first * panels.inputs,
                         weights_ + first * panels.size, shifts_ ? shifts_.data<float>() + channel : nullptr,
                         epilogue_at<float>(epilogue_, channel, channel), y);
    }
    activate_block(epilogue_, y + block.first * channels_, block.count, panels.count * panels.outputs,
                   channels_);
  }

  GroupLayout layout_;
  PixelKinds kinds_;
  const float* weights_;
  Tensor source_, shifts_;
  Epilogue epilogue_;
  StagedPixels target_;
  int64_t channels_, pixels_;
};

bool sum_over_groups(const Convolution& settings, bool is_adjoint, const Tensor& from, const Tensor& w,
                     const Tensor& bias, const Epilogue& epilogue, const Tensor& to) {
  const GroupLayout layout(settings, w, is_adjoint);
  if (!suits_groups(settings, layout, is_adjoint, to)) return false;
  const auto weights =
      packed_form<Tensor>(w, 2 * settings.groups + is_adjoint, [&] { return pack_groups(layout, w); });
  if (!weights) return false;
  GroupSums call(settings.sliding, layout, is_adjoint, from, weights->data<float>(), bias, epilogue, to);
  call();
  // Where Winograd's method came first, it declined for the values that it saw.
  if (kept_call && !winograd::suits_tiled_result(settings, w, to) && are_float_pixels(from, to, bias))
    keep_call(w, weights, std::move(call));
  return true;
}

}  // namespace

bool grouped_forward(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                     const Epilogue& epilogue, const Tensor& y) {
  return sum_over_groups(settings, false, x, w, bias, epilogue, y);
}

bool grouped_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                        const Tensor& x) {
  return sum_over_groups(settings, true, y, w, bias, {}, x);
}

// A task takes a share of the pixels and a strip of panels.
bool grouped_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  constexpr int64_t kLeastTasks = 8, kMostChannels = 96;
  const GroupLayout layout(settings, w, false);
  if (!suits_groups(settings, layout, false, w)) return false;
  // Plain tiles read their seeds from afar, which only a stride repays: the padded copy is then far larger.
  if (!layout.is_folded() && settings.sliding.inputs() < 2 * settings.sliding.outputs()) return false;
  const simd::GroupPanels& panels = layout.panels;
  const PixelKinds kinds(settings.sliding, false, x.size(1), y.size(1));
  const Tensor images = by_pixel(x, DType::Float32), seeds = by_pixel(y, DType::Float32);
  const int64_t pixels = y.numel() / y.size(1), length = even_piece(pixels, kMostSorted);
  const int64_t blocks = ceil_div(pixels, length);
  const int64_t width = even_piece(panels.count, ceil_div(kMostChannels, panels.outputs));
  const int64_t strips = ceil_div(panels.count, width);
  const int64_t shares =
      std::max(std::min(ceil_div(blocks, strips > 1 ? 2 : 1), ceil_div(kLeastTasks, strips)),
               ceil_div(blocks, ceil_div(kLongestChain, kinds.count())));
  const Tensor packed = Tensor::empty({panels.count, panels.size}, DType::Float32);
  const FilterShares<float> filters(packed, shares);
  parallel_ranges(
      shares * strips, grain_for(pixels / shares * width * panels.size / 8), [&](int64_t begin, int64_t end) {
        PixelKinds::Sorted sorted;
        for (int64_t task = begin; task < end; ++task) {
          const int64_t share = task / strips, first = task % strips * width;
          const int64_t last = std::min(first + width, panels.count);
          float* const sums = filters.of(share);
          std::fill(sums + first * panels.size, sums + last * panels.size, 0.0F);
          for (int64_t block = share * blocks / shares; block < (share + 1) * blocks / shares; ++block) {
            kinds.sort({block * length, std::min(length, pixels - block * length)}, sorted);
            for (int64_t panel = first; panel < last; ++panel) {
              for (const simd::AlikeWindows& windows : sorted.kinds) {
                layout.loops->correlate(windows, panels, images.data<float>() + panel * panels.inputs,
                                        seeds.data<float>() + panel * panels.outputs,
                                        sums + panel * panels.size);
              }
            }
          }
        }
      });
  filters.commit();
  if (!seems_finite(packed)) return false;
  const Staged result(w, DType::Float32);
  layout.for_weights(result.tensor().viewed(by_tap(w)),
                     [from = packed.data<float>(), to = result.data<float>()](int64_t i, int64_t target) {
                       to[target] = from[i];
                     });
  result.commit();
  return true;
}

}  // namespace tg::kernels::cpu
