#include "kernels/windows.h"

#include "cpu/blocks.h"
#include "cpu/convolution/convolution_parts.h"
#include "cpu/convolution/window_table.h"
#include "cpu/products/panels.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

// As many neighbouring planes as a vector has lanes, or fewer at the end of an image.
struct Bundle {
  int64_t image, channel, plane, count;
};

// A stretch of a bundle's planes, as an array (positions, lanes).
template <class T>
class Interleaved {
 public:
  Interleaved(int64_t plane, int64_t most_positions)
      : plane_(plane),
        lanes_(lane_count<T>()),
        buffer_(Tensor::empty({most_positions, lanes_}, dtype_of<T>())) {}

  T* data() const { return buffer_.data<T>(); }
  // Where the plane's first position would be, while the array holds this stretch.
  T* origin(Stretch part) const { return data() - part.first * lanes_; }

  T* read(const Tensor& planes, int64_t first, int64_t count, Stretch part) const {
    const Blocks<T> blocks(planes, count * part.count);
    const simd::Matrix<const T> from = blocks.read(runs(first, count, part));
    layer_loops<T>().pack({from.data, 1, from.row_stride}, part.count, count, data(), lanes_);
    return data();
  }
  void write(const Tensor& planes, int64_t first, int64_t count, Stretch part) const {
    const Blocks<T> blocks(planes, count * part.count);
    const simd::Matrix<T> to = blocks.place(runs(first, count, part));
    write_bits(to.data, to.row_stride, count, part.count);
    blocks.commit(runs(first, count, part));
  }
  void write_bits(T* planes, int64_t stride, int64_t count, int64_t positions) const {
    loops<T>().transpose(data(), lanes_, planes, stride, positions, count);
  }
  void add_to_lanes(const T* shifts, int64_t count, int64_t positions) const {
    for (T* row = data(); row < data() + positions * lanes_; row += lanes_) {
      for (int64_t lane = 0; lane < count; ++lane) row[lane] += shifts[lane];
    }
  }
  // Moves these positions to the front, and clears those after them, up to `end`.
  T* keep_only(Stretch kept, int64_t end) const {
    std::memmove(data(), data() + kept.first * lanes_, kept.count * lanes_ * sizeof(T));
    std::memset(data() + kept.count * lanes_, 0, (end - kept.count) * lanes_ * sizeof(T));
    return data();
  }

 private:
  Runs runs(int64_t first, int64_t count, Stretch part) const {
    return {first * plane_ + part.first, count, part.count, plane_};
  }

  int64_t plane_, lanes_;
  Tensor buffer_;
};

template <class T>
struct Buffers {
  Interleaved<T> x, w, y;
};

// Calls body(bundle, buffers) for all planes, on all threads.
template <class T>
void for_bundles(const Sliding& sliding, const WindowTable& table, int64_t images, int64_t channels,
                 int64_t weight_size, FunctionRef<void(const Bundle&, const Buffers<T>&)> body) {
  const int64_t lanes = lane_count<T>();
  const int64_t across = ceil_div(channels, lanes);
  const int64_t grain = grain_for(2 * lanes * (sliding.inputs() + sliding.outputs()));
  parallel_ranges(images * across, grain, [&](int64_t begin, int64_t end) {
    const Buffers<T> buffers{{sliding.inputs(), table.most(&WindowBand::inputs)},
                             {weight_size, weight_size},
                             {sliding.outputs(), table.most(&WindowBand::outputs)}};
    for (int64_t task = begin; task < end; ++task) {
      const int64_t channel = task % across * lanes;
      body({task / across, channel, task / across * channels + channel, std::min(lanes, channels - channel)},
           buffers);
    }
  });
}

// y from x, or x from y. Without weights the windows are averaged, and all planes count as one image's.
void slide(const Sliding& sliding, Divisor divisor, bool is_adjoint, const Tensor& from, const Tensor& w,
           const Tensor& bias, const Tensor& to) {
  if (to.numel() == 0) return;
  if (from.numel() == 0) return fill_zero(to);
  const WindowTable table(sliding, divisor);
  const int64_t plane = is_adjoint ? sliding.inputs() : sliding.outputs();
  const int64_t images = w ? to.size(0) : 1;
  const int64_t chain = is_adjoint ? most_overlaps(sliding) : table.longest_chain();
  with_real_type(dtype_for_chain(to.dtype(), chain), [&]<class T>(T) {
    const Tensor source = contiguous(from, from.dtype());
    const Tensor weights = contiguous(w, dtype_of<T>());
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    const Staged target(to, to.dtype());
    const auto slide_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      const T* taps = w ? in.w.read(weights, at.channel, at.count, {0, sliding.taps()}) : nullptr;
      Stretch unfinished{};  // the sums that the band before has begun
      for (const auto& [windows, inputs, outputs, own_inputs] : table.bands()) {
        if (is_adjoint) {
          in.x.keep_only(unfinished, inputs.count);
          layer_loops<T>().window_spread(windows, in.x.origin(inputs), taps,
                                         in.y.read(source, at.plane, at.count, outputs));
          unfinished = {own_inputs, inputs.count - own_inputs};
        } else {
          in.x.read(source, at.plane, at.count, inputs);
          layer_loops<T>().window_sums(windows, in.x.origin(inputs), taps, in.y.data());
        }
        const Interleaved<T>& result = is_adjoint ? in.x : in.y;
        const Stretch finished = is_adjoint ? Stretch{inputs.first, own_inputs} : outputs;
        if (bias) result.add_to_lanes(shifts.data<T>() + at.channel, at.count, finished.count);
        result.write(target.tensor(), at.plane, at.count, finished);
      }
    };
    for_bundles<T>(sliding, table, images, to.numel() / plane / images, w ? sliding.taps() : 0, slide_bundle);
    target.commit();
  });
}

// Adds a band's part of the weights' gradient to `totals`. It sums short runs of outputs in w, which is zero
// before and after.
template <class T>
void correlate_in_runs(const simd::Windows& all, const T* x, T* w, const T* y, std::span<double> totals) {
  const auto [depths, heights, widths] = all.axes;
  const int64_t rows = std::max<int64_t>(kLongestChain / widths.outputs, 1);
  for (int64_t d = 0; d < depths.outputs; ++d) {
    for (int64_t h = 0; h < heights.outputs; h += rows) {
      for (int64_t i = 0; i < widths.outputs; i += kLongestChain) {
        layer_loops<T>().window_correlate(
            {{part_of(depths, d, 1), part_of(heights, h, rows), part_of(widths, i, kLongestChain)},
             all.share},
            x, w, y + ((d * heights.outputs + h) * widths.outputs + i) * lane_count<T>());
        for (size_t j = 0; j < totals.size(); ++j) totals[j] += std::exchange(w[j], T{0});
      }
    }
  }
}

template <class T, class Place>
void move_by_places(const Sliding& sliding, bool adds, const Tensor& from, const Tensor& places,
                    const Tensor& to) {
  const int64_t inputs = sliding.inputs();
  const int64_t outputs = sliding.outputs();
  const Tensor source = contiguous(from, from.dtype());
  const Tensor listed = contiguous(places, places.dtype());
  const Staged target(to, to.dtype());
  parallel_ranges(places.numel() / outputs, grain_for(inputs + 4 * outputs), [&](int64_t begin, int64_t end) {
    const int64_t from_size = adds ? outputs : inputs;
    const int64_t to_size = adds ? inputs : outputs;
    const Blocks<T> sources(source, from_size);
    const Blocks<T> targets(target.tensor(), to_size);
    for (int64_t plane = begin; plane < end; ++plane) {
      const Place* at = listed.data<Place>() + plane * outputs;
      const Runs written{plane * to_size, 1, to_size, 0};
      const T* in = sources.read({plane * from_size, 1, from_size, 0}).data;
      T* out = targets.place(written).data;
      if (adds) std::fill_n(out, inputs, T{0});
      for (int64_t i = 0; i < outputs; ++i) {
        const bool is_inside = static_cast<uint64_t>(at[i]) < static_cast<uint64_t>(inputs);
        if (!adds) out[i] = is_inside ? in[at[i]] : 0;
        if (adds && is_inside) out[at[i]] += in[i];
      }
      targets.commit(written);
    }
  });
  target.commit();
}

void move_by_places(const Sliding& sliding, bool adds, const Tensor& from, const Tensor& places,
                    const Tensor& to) {
  if (places.numel() == 0) return fill_zero(to);
  with_real_type(dtype_for_chain(to.dtype(), adds ? most_overlaps(sliding) : 0), [&]<class T>(T) {
    (places.dtype() == DType::Int32 ? move_by_places<T, int32_t>
                                    : move_by_places<T, int64_t>)(sliding, adds, from, places, to);
  });
}

}  // namespace

DType place_dtype(const Sliding& sliding, DType values) {
  return values == DType::Float64 || sliding.inputs() > INT32_MAX ? DType::Int64 : DType::Int32;
}

// Values and places have the same size in the loops, so the places travel as bits of the values' type.
void max_of_windows(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& places) {
  if (y.numel() == 0) return;
  const WindowTable table(sliding);
  with_real_type(places.dtype() == DType::Int64 ? DType::Float64 : DType::Float32, [&]<class T>(T) {
    const Tensor source = contiguous(x, x.dtype());
    const auto search_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      for (const WindowBand& band : table.bands()) {
        in.x.read(source, at.plane, at.count, band.inputs);
        layer_loops<T>().window_maxima(band.windows, in.x.origin(band.inputs), in.y.data(), in.w.data());
        in.y.write(y, at.plane, at.count, band.outputs);
        in.w.write_bits(places.data<T>() + at.plane * sliding.outputs() + band.outputs.first,
                        sliding.outputs(), at.count, band.outputs.count);
      }
    };
    for_bundles<T>(sliding, table, 1, y.numel() / sliding.outputs(), table.most(&WindowBand::outputs),
                   search_bundle);
  });
}

void take_places(const Sliding& sliding, const Tensor& x, const Tensor& places, const Tensor& y) {
  move_by_places(sliding, false, x, places, y);
}

void add_at_places(const Sliding& sliding, const Tensor& y, const Tensor& places, const Tensor& x) {
  move_by_places(sliding, true, y, places, x);
}

void average_windows(const Sliding& sliding, Divisor divisor, const Tensor& x, const Tensor& y) {
  slide(sliding, divisor, false, x, {}, {}, y);
}

void spread_averages(const Sliding& sliding, Divisor divisor, const Tensor& y, const Tensor& x) {
  slide(sliding, divisor, true, y, {}, {}, x);
}

void sum_windows(const Sliding& sliding, const Tensor& x, const Tensor& w, const Tensor& bias,
                 const Tensor& y) {
  slide(sliding, {}, false, x, w, bias, y);
}

void spread_over_windows(const Sliding& sliding, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  slide(sliding, {}, true, y, w, bias, x);
}

void correlate_planes(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& w) {
  const WindowTable table(sliding);
  with_real_type(w.dtype(), [&]<class T>(T) {
    const Tensor images = contiguous(x, x.dtype());
    const Tensor seeds = contiguous(y, y.dtype());
    const Tensor by_image = Tensor::empty({x.size(0), w.numel()}, dtype_of<T>());
    const auto correlate_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      const bool is_long = sliding.outputs() > 2 * kLongestChain;
      CachedVector<double> totals(is_long ? sliding.taps() * lane_count<T>() : 0);
      T* taps = in.w.keep_only({}, sliding.taps());
      for (const WindowBand& band : table.bands()) {
        in.x.read(images, at.plane, at.count, band.inputs);
        in.y.read(seeds, at.plane, at.count, band.outputs);
        is_long
            ? correlate_in_runs(band.windows, in.x.origin(band.inputs), taps, in.y.data(), totals)
            : layer_loops<T>().window_correlate(band.windows, in.x.origin(band.inputs), taps, in.y.data());
      }
      std::ranges::transform(totals, taps, [](double total) { return static_cast<T>(total); });
      in.w.write(by_image, at.plane, at.count, {0, sliding.taps()});
    };
    for_bundles<T>(sliding, table, x.size(0), x.size(1), sliding.taps(), correlate_bundle);
    reduce(Reduce::Sum, by_image, DimSet("convolution", {0}, 2), w);
  });
}

}  // namespace tg::kernels::cpu
