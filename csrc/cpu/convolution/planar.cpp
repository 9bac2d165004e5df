// A task copies the inputs of a band of outputs into a *box* of padded planes, which stays in the cache. With
// a stride across, a row of the box is split by the column's remainder, so each tap reads neighbouring
// elements.
#include "cpu/convolution/planar.h"

#include "cpu/convolution/convolution_parts.h"
#include "cpu/simd/images/pixels.h"
#include "cpu/simd/images/planes.h"

namespace tg::kernels::cpu {
namespace {

int64_t lanes_for(DType dtype) {
  return dtype == DType::Float64 ? lane_count<double>() : lane_count<float>();
}

// Whether rows fill clearly more of the lanes than channels would, and a box holds little that is not read.
bool suits_planes(const Convolution& settings, const Tensor& w, DType dtype) {
  const auto is_dense = [](const Axis& axis) { return axis.stride <= reach(axis) && has_thin_border(axis); };
  const int64_t width = settings.sliding.axes[2].output;
  const int64_t outputs = w.size(0) / settings.groups, lanes = lanes_for(dtype);
  return is_narrow(outputs, dtype) && 3 * width > lanes &&
         2 * width >= 3 * outputs * ceil_div(width, lanes) &&
         std::ranges::all_of(settings.sliding.axes, is_dense);
}

// (images, channels, positions)
Tensor as_planes(const Tensor& y) {
  const Shape shape{y.size(0), y.size(1), y.numel() / y.size(0) / y.size(1)};
  const Tensor planes = y.viewed(shape);
  return planes ? planes : copied(y, y.dtype()).viewed(shape);
}

template <class T>
class PlaneBands {
 public:
  // Whole rows of one depth, or a part of one row, in some groups.
  struct Band {
    int64_t image, depth;
    Positions rows, columns, groups;
  };

  PlaneBands(const Convolution& settings, const Tensor& x, const Tensor& w)
      : axes_(settings.sliding.axes),
        x_(in_own_layout(x, dtype_of<T>())),
        groups_(settings.groups),
        inputs_(w.size(1)),
        outputs_(w.size(0) / groups_),
        chunk_(std::min(groups_, ceil_div(lane_count<T>(), std::min(inputs_, outputs_)))) {
    constexpr int64_t kBoxSize = 1 << 15, kMostPositions = 2048;
    const auto& [depths, heights, widths] = axes_;
    const int64_t per_position = chunk_ * inputs_ * depths.kernel * heights.stride * widths.stride;
    const int64_t positions = std::clamp<int64_t>(kBoxSize / per_position, 128, kMostPositions);
    // A band is no smaller than a window, or the boxes would mostly hold the same inputs.
    const int64_t widest = std::max(heights.output > 1 ? kMostPositions : positions, reach(widths));
    columns_ = std::min(widths.output, in_whole_vectors<T>(even_piece(widths.output, widest)));
    const int64_t most_rows = std::max(positions / columns_, 2 * ceil_div(reach(heights), heights.stride));
    rows_ = columns_ < widths.output ? 1 : even_piece(heights.output, most_rows);
    line_ = in_whole_vectors<T>(columns_ + (reach(widths) - 1) / widths.stride);
    row_ = checked_multiply("convolution", line_, widths.stride);
    slice_ = checked_multiply("convolution", row_, (rows_ - 1) * heights.stride + reach(heights));
    plane_ = odd_lines<T>(checked_multiply("convolution", slice_, depths.kernel) + lane_count<T>());
    box_size_ = checked_multiply("convolution", plane_, chunk_ * inputs_);
    for (int64_t i = 0; i < inputs_ * depths.kernel; ++i) {
      for (int64_t h = 0; h < heights.kernel; ++h) {
        const int64_t start =
            i / depths.kernel * plane_ + i % depths.kernel * slice_ + h * heights.dilation * row_;
        for (int64_t shift = 0; shift < reach(widths); shift += widths.dilation)
          taps_.push_back(start + shift % widths.stride * line_ + shift / widths.stride);
      }
    }
  }

  int64_t chunks() const { return ceil_div(groups_, chunk_); }
  // For each chunk of groups.
  int64_t count() const { return x_.size(0) * axes_[0].output * down() * across(); }
  int64_t most_pieces() const { return rows_ * ceil_div(columns_, lane_count<T>()); }
  int64_t grain() const {
    return grain_for(box_size_ + most_pieces() * chunk_ * outputs_ * std::ssize(taps_));
  }

  Band at(int64_t number, int64_t chunk) const {
    const auto part = [](int64_t index, int64_t most, int64_t end) {
      return Positions{index * most, std::min(most, end - index * most)};
    };
    const int64_t slice = number / across() / down();
    return {slice / axes_[0].output, slice % axes_[0].output,
            part(number / across() % down(), rows_, axes_[1].output),
            part(number % across(), columns_, axes_[2].output), part(chunk, chunk_, groups_)};
  }

  // The band's part of (images, channels, positions).
  Tensor part_of(const Tensor& planes, const Band& band) const {
    const int64_t first =
        (band.depth * axes_[1].output + band.rows.first) * axes_[2].output + band.columns.first;
    return planes.restrided({band.groups.count * outputs_, band.rows.count * band.columns.count},
                            {planes.stride(1), planes.stride(2)},
                            band.image * planes.stride(0) + band.groups.first * outputs_ * planes.stride(1) +
                                first * planes.stride(2));
  }

  // One thread's room.
  class Box {
   public:
    explicit Box(const PlaneBands& bands)
        : bands_(bands),
          inputs_(bands.box_size_),
          outputs_(
              Tensor::empty({bands.chunk_ * bands.outputs_ * bands.rows_ * bands.columns_}, dtype_of<T>())) {}

    simd::PlaneWindows load(const Band& band) {
      std::fill_n(inputs_.data(), bands_.box_size_, T{0});
      bands_.copy_inputs(band, inputs_.data());
      pieces_.clear();
      const int64_t width = band.columns.count, lanes = lane_count<T>();
      for (int64_t row = 0; row < band.rows.count; ++row) {
        const int64_t source = row * bands_.axes_[1].stride * bands_.row_;
        for (int64_t i = 0; i < width; i += lanes)
          pieces_.push_back({source + i, row * width + i, std::min(lanes, width - i)});
      }
      return {bands_.outputs_,     std::ssize(bands_.taps_), band.rows.count * width,
              bands_.taps_.data(), pieces_.data(),           std::ssize(pieces_)};
    }
    // Of one of the band's groups.
    const T* inputs(int64_t group) const { return inputs_.data() + group * bands_.inputs_ * bands_.plane_; }
    // Room for the band's part of y.
    Tensor outputs_like(const Tensor& part) const {
      return outputs_.restrided(part.shape(), {part.size(1), 1});
    }

   private:
    const PlaneBands& bands_;
    Scratch<T> inputs_;
    Tensor outputs_;
    CachedVector<simd::RowPiece> pieces_;
  };

 private:
  int64_t down() const { return ceil_div(axes_[1].output, rows_); }
  int64_t across() const { return ceil_div(axes_[2].output, columns_); }

  // In order, since packing a line may clear the start of the next.
  void copy_inputs(const Band& band, T* box) const {
    const auto& [depths, heights, widths] = axes_;
    const Strides steps = (Strides(2, 0) + x_.strides().last(x_.rank() - 2)).last(3);
    const T* image = x_.data<T>() + band.image * x_.stride(0) + band.groups.first * inputs_ * x_.stride(1);
    const int64_t length = band.columns.count + (reach(widths) - 1) / widths.stride;
    for (int64_t tap = 0; tap < depths.kernel; ++tap) {
      const int64_t d = band.depth * depths.stride - depths.padding + tap * depths.dilation;
      for (int64_t row = 0; row < slice_ / row_ && d >= 0 && d < depths.input; ++row) {
        const int64_t h = band.rows.first * heights.stride - heights.padding + row;
        for (int64_t phase = 0; phase < widths.stride && h >= 0 && h < heights.input; ++phase) {
          const int64_t start = band.columns.first * widths.stride - widths.padding + phase;
          const auto before = [&](int64_t column) {
            return std::min(length, ceil_div(std::max<int64_t>(column - start, 0), widths.stride));
          };
          const int64_t first = before(0), count = before(widths.input) - first;
          if (count == 0) continue;
          layer_loops<T>().pack(
              {image + d * steps[0] + h * steps[1] + (start + first * widths.stride) * steps[2], x_.stride(1),
               widths.stride * steps[2]},
              band.groups.count * inputs_, count, box + tap * slice_ + row * row_ + phase * line_ + first,
              plane_);
        }
      }
    }
  }

  const std::array<Axis, 3>& axes_;
  Tensor x_;
  int64_t groups_, inputs_, outputs_;       // the channels are those of one group
  int64_t chunk_, rows_ = 0, columns_ = 0;  // the most groups, rows and columns of a band
  int64_t line_ = 0, row_ = 0, slice_ = 0, plane_ = 0, box_size_ = 0;  // from one to the next, in a box
  CachedVector<int64_t> taps_;
};

template <class T>
void convolve_bands(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                    const Tensor& y) {
  const PlaneBands<T> bands(settings, x, w);
  const Tensor filters = contiguous(w, dtype_of<T>()), shifts = contiguous(bias, dtype_of<T>());
  const Tensor planes = as_planes(y);
  parallel_ranges(bands.count() * bands.chunks(), bands.grain(), [&](int64_t begin, int64_t end) {
    typename PlaneBands<T>::Box box(bands);
    for (int64_t task = begin; task < end; ++task) {
      const auto band = bands.at(task / bands.chunks(), task % bands.chunks());
      const simd::PlaneWindows windows = box.load(band);
      const Tensor part = bands.part_of(planes, band), results = box.outputs_like(part);
      for (int64_t i = 0; i < band.groups.count; ++i) {
        const int64_t channel = (band.groups.first + i) * windows.outputs;
        layer_loops<T>().pixels->planes->convolve(windows, box.inputs(i),
                                                  filters.data<T>() + channel * windows.depth,
                                                  bias ? shifts.data<T>() + channel : nullptr,
                                                  results.data<T>() + i * windows.outputs * windows.y_stride);
      }
      copy(results, part);
    }
  });
}

template <class T>
void correlate_bands(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  constexpr int64_t kLeastTasks = 16;
  const PlaneBands<T> bands(settings, x, w);
  const Tensor planes = as_planes(y);
  const int64_t calls = bands.count() * ceil_div(bands.most_pieces(), kLongestChain);
  const int64_t wanted =
      std::min(ceil_div(bands.count(), bands.grain()), ceil_div(kLeastTasks, bands.chunks()));
  const int64_t shares = std::min(std::max(wanted, ceil_div(calls, kLongestChain)), bands.count());
  const FilterShares<T> filters(w, shares);
  parallel_for(shares * bands.chunks(), [&](int64_t task) {
    typename PlaneBands<T>::Box box(bands);
    const int64_t share = task / bands.chunks(), first = share * bands.count() / shares;
    for (int64_t number = first; number < (share + 1) * bands.count() / shares; ++number) {
      const auto band = bands.at(number, task % bands.chunks());
      const simd::PlaneWindows all = box.load(band);
      const Tensor part = bands.part_of(planes, band), seeds = box.outputs_like(part);
      copy(part, seeds);
      for (int64_t i = 0; i < band.groups.count; ++i) {
        T* sums = filters.of(share) + (band.groups.first + i) * all.outputs * all.depth;
        if (number == first) std::fill_n(sums, all.outputs * all.depth, T{0});
        for (int64_t done = 0; done < all.piece_count; done += kLongestChain) {
          simd::PlaneWindows some = all;
          some.pieces += done;
          some.piece_count = std::min(kLongestChain, all.piece_count - done);
          layer_loops<T>().pixels->planes->correlate(some, box.inputs(i),
                                                     seeds.data<T>() + i * all.outputs * all.y_stride, sums);
        }
      }
    }
  });
  filters.commit();
}

// terms (inputs x taps, positions) = w^T (inputs x taps, outputs) y (outputs, positions), and each is added
// to the element that it reaches in `padded`, which is x with its border.
template <class T>
void spread_terms(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& padded) {
  constexpr int64_t kMostPositions = 256;
  const Sliding& sliding = settings.sliding;
  const auto& axes = sliding.axes;
  const Tensor seeds = as_planes(in_own_layout(y, dtype_of<T>())), filters = contiguous(w, dtype_of<T>());
  const int64_t outputs = w.size(0) / settings.groups, depth = w.numel() / w.size(0);
  const auto offset_of = [&](int64_t channel, int64_t d, int64_t h, int64_t i) {
    return channel * padded.stride(1) + d * padded.stride(2) + h * padded.stride(3) + i;
  };
  CachedVector<int64_t> taps;
  for (int64_t i = 0; i < depth; ++i) {
    const int64_t row = i / axes[2].kernel;
    taps.push_back(offset_of(i / sliding.taps(), row / axes[1].kernel % axes[0].kernel * axes[0].dilation,
                             row % axes[1].kernel * axes[1].dilation, i % axes[2].kernel * axes[2].dilation));
  }
  const int64_t length = std::clamp<int64_t>(128 / depth * 64, 64, kMostPositions);
  const int64_t grain = grain_for((sliding.outputs() + 16) * depth * (1 + outputs / 16));
  parallel_ranges(y.size(0) * settings.groups, grain, [&](int64_t begin, int64_t end) {
    const Scratch<T> terms(depth * length);
    int64_t windows[kMostPositions];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t channel = task % settings.groups * outputs;
      const T* planes =
          seeds.data<T>() + task / settings.groups * seeds.stride(0) + channel * seeds.stride(1);
      T* sums = padded.data<T>() + task * w.size(1) * padded.stride(1);
      for (int64_t first = 0; first < sliding.outputs(); first += length) {
        const Positions block{first, std::min(length, sliding.outputs() - first)};
        block.for_rows(sliding,
                       [&](int64_t, int64_t d, int64_t h, int64_t column, int64_t done, int64_t count) {
                         const int64_t start = offset_of(0, d * axes[0].stride, h * axes[1].stride, 0);
                         for (int64_t i = 0; i < count; ++i)
                           windows[done + i] = start + (column + i) * axes[2].stride;
                       });
        loops<T>().multiply({depth,
                             block.count,
                             outputs,
                             {filters.data<T>() + channel * depth, 1, depth},
                             {planes + first * seeds.stride(2), seeds.stride(1), seeds.stride(2)},
                             terms.data(),
                             length,
                             false,
                             nullptr});
        for (int64_t row = 0; row < depth; ++row) {
          T* target = sums + taps[row];
          for (int64_t i = 0; i < block.count; ++i) target[windows[i]] += terms[row * length + i];
        }
      }
    }
  });
}

}  // namespace

bool is_narrow(int64_t channels, DType dtype) { return 2 * channels <= lanes_for(dtype); }

bool planar_forward(const Convolution& settings, DType dtype, const Tensor& x, const Tensor& w,
                    const Tensor& bias, const Tensor& y) {
  if (!suits_planes(settings, w, dtype)) return false;
  with_real_type(dtype, [&]<class T>(T) { convolve_bands<T>(settings, x, w, bias, y); });
  return true;
}

bool planar_transposed(const Convolution& settings, DType dtype, const Tensor& y, const Tensor& w,
                       const Tensor& bias, const Tensor& x) {
  const Sliding& sliding = settings.sliding;
  if (!is_narrow(w.size(1), dtype) || 2 * sliding.outputs() < lanes_for(dtype)) return false;
  Shape shape{x.size(0), x.size(1)};
  for (const Axis& axis : sliding.axes) {
    if (!has_thin_border(axis)) return false;
    shape.push_back(std::max(axis.covered(), axis.padding + axis.input));
  }
  const Tensor padded = Tensor::empty(shape, at_least_float32(dtype));
  bias ? copy(bias, padded.with_dim_last(1)) : fill_zero(padded);
  with_real_type(dtype, [&]<class T>(T) { spread_terms<T>(settings, y, w, padded); });
  Tensor inside = padded;
  for (int i = 0; i < 3; ++i) inside = inside.narrowed(2 + i, sliding.axes[i].padding, sliding.axes[i].input);
  copy(inside.viewed(x.shape()), x);
  return true;
}

bool planar_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  if (!suits_planes(settings, w, w.dtype())) return false;
  with_real_type(w.dtype(), [&]<class T>(T) { correlate_bands<T>(settings, x, y, w); });
  return true;
}

}  // namespace tg::kernels::cpu
