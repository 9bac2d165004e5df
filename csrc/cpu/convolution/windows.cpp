#include "kernels/windows.h"

#include <bit>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/products/panels.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

// In elements of this axis.
simd::Span span_of(const Axis& axis, int64_t output, bool counts_padding) {
  if (axis.is_adaptive) {
    const auto scaled = [&](int64_t i, int64_t rounding) {
      return static_cast<int64_t>((static_cast<__int128_t>(i) * axis.input + rounding) / axis.output);
    };
    const int64_t count = scaled(output + 1, axis.output - 1) - scaled(output, 0);
    return {scaled(output, 0), count, 0, static_cast<double>(count)};
  }
  const int64_t start = output * axis.stride - axis.padding;
  const auto taps_before = [&](int64_t end) {
    return std::min(axis.kernel, ceil_div(std::max<int64_t>(end - start, 0), axis.dilation));
  };
  const int64_t first_tap = taps_before(0);
  const int64_t count = taps_before(axis.input) - first_tap;
  return {count > 0 ? start + first_tap * axis.dilation : 0, count, first_tap,
          static_cast<double>(counts_padding ? taps_before(axis.input + axis.padding) : count)};
}

class WindowTable {
 public:
  explicit WindowTable(const Sliding& sliding, Divisor divisor = {}) {
    int64_t pitch = 1;
    int64_t tap_pitch = 1;
    uint64_t most_elements = 1;
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = sliding.axes[i];
      int64_t longest = 1;
      spans_[i].reserve(axis.output);
      for (int64_t output = 0; output < axis.output; ++output) {
        simd::Span span = span_of(axis, output, divisor.counts_padding);
        span.first *= pitch;
        span.first_tap *= tap_pitch;
        if (divisor.fixed) span.divisor = i == 0 ? static_cast<double>(*divisor.fixed) : 1;
        spans_[i].push_back(span);
        longest = std::max(longest, span.count);
      }
      windows_.axes[i] = {spans_[i].data(), axis.output, axis.dilation * pitch, tap_pitch};
      pitch *= axis.input;
      tap_pitch *= axis.kernel;
      most_elements *= longest;
    }
    windows_.share = 1 / static_cast<double>(std::bit_ceil(most_elements));
  }
  const simd::Windows& windows() const { return windows_; }

 private:
  std::vector<simd::Span> spans_[3];
  simd::Windows windows_{};
};

// As many neighbouring planes as a vector has lanes, or fewer at the end of an image.
struct Bundle {
  int64_t image, channel, plane, count;
};

// A bundle's planes as an array (positions, lanes).
template <class T>
class Interleaved {
 public:
  explicit Interleaved(int64_t positions)
      : positions_(positions),
        lanes_(lane_count<T>()),
        buffer_(Tensor::empty({positions, lanes_}, dtype_of<T>())) {}

  T* data() const { return buffer_.data<T>(); }
  T* read(const Tensor& planes, int64_t first, int64_t count) const {
    const Blocks<T> blocks(planes, count * positions_);
    layer_loops<T>().pack({blocks.read(runs(first, count)).data, 1, positions_}, positions_, count, data(),
                          lanes_);
    return data();
  }
  void write(const Tensor& planes, int64_t first, int64_t count) const {
    const Blocks<T> blocks(planes, count * positions_);
    write_bits(blocks.place(runs(first, count)).data, count);
    blocks.commit(runs(first, count));
  }
  void write_bits(T* planes, int64_t count) const {
    loops<T>().transpose(data(), lanes_, planes, positions_, positions_, count);
  }
  void add_to_lanes(const T* shifts, int64_t count) const {
    for (T* row = data(); row < data() + positions_ * lanes_; row += lanes_) {
      for (int64_t lane = 0; lane < count; ++lane) row[lane] += shifts[lane];
    }
  }
  T* cleared() const { return std::fill_n(data(), positions_ * lanes_, T{0}) - positions_ * lanes_; }

 private:
  Runs runs(int64_t first, int64_t count) const {
    return {first * positions_, count, positions_, positions_};
  }

  int64_t positions_, lanes_;
  Tensor buffer_;
};

template <class T>
struct Buffers {
  Interleaved<T> x, w, y;
};

// Calls body(bundle, buffers) for all planes, on all threads.
template <class T>
void for_bundles(const Sliding& sliding, int64_t images, int64_t channels, int64_t weight_size,
                 FunctionRef<void(const Bundle&, const Buffers<T>&)> body) {
  const int64_t lanes = lane_count<T>();
  const int64_t across = ceil_div(channels, lanes);
  const int64_t grain = grain_for(2 * lanes * (sliding.inputs() + sliding.outputs()));
  parallel_ranges(images * across, grain, [&](int64_t begin, int64_t end) {
    const Buffers<T> buffers{Interleaved<T>(sliding.inputs()), Interleaved<T>(weight_size),
                             Interleaved<T>(sliding.outputs())};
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
  with_real_type(to.dtype(), [&]<class T>(T) {
    const Tensor source = contiguous(from, from.dtype());
    const Tensor weights = contiguous(w, dtype_of<T>());
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    const Staged target(to, to.dtype());
    for_bundles<T>(sliding, images, to.numel() / plane / images, w ? sliding.taps() : 0,
                   [&](const Bundle& at, const Buffers<T>& in) {
                     const T* taps = w ? in.w.read(weights, at.channel, at.count) : nullptr;
                     if (is_adjoint) {
                       layer_loops<T>().window_spread(table.windows(), in.x.cleared(), taps,
                                                      in.y.read(source, at.plane, at.count));
                     } else {
                       layer_loops<T>().window_sums(table.windows(), in.x.read(source, at.plane, at.count),
                                                    taps, in.y.data());
                     }
                     const Interleaved<T>& result = is_adjoint ? in.x : in.y;
                     if (bias) result.add_to_lanes(shifts.data<T>() + at.channel, at.count);
                     result.write(target.tensor(), at.plane, at.count);
                   });
    target.commit();
  });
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
  with_real_type(to.dtype(), [&]<class T>(T) {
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
    for_bundles<T>(sliding, 1, y.numel() / sliding.outputs(), sliding.outputs(),
                   [&](const Bundle& at, const Buffers<T>& in) {
                     layer_loops<T>().window_maxima(table.windows(), in.x.read(source, at.plane, at.count),
                                                    in.y.data(), in.w.data());
                     in.y.write(y, at.plane, at.count);
                     in.w.write_bits(places.data<T>() + at.plane * sliding.outputs(), at.count);
                   });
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
    for_bundles<T>(sliding, x.size(0), x.size(1), sliding.taps(),
                   [&](const Bundle& at, const Buffers<T>& in) {
                     layer_loops<T>().window_correlate(table.windows(), in.x.read(images, at.plane, at.count),
                                                       in.w.cleared(), in.y.read(seeds, at.plane, at.count));
                     in.w.write(by_image, at.plane, at.count);
                   });
    reduce(Reduce::Sum, by_image, DimSet("convolution", {0}, 2), w);
  });
}

}  // namespace tg::kernels::cpu
