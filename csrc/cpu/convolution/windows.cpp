#include "kernels/windows.h"

#include "cpu/blocks.h"
#include "cpu/convolution/few_planes.h"
#include "cpu/convolution/spreading.h"
#include "cpu/convolution/window_table.h"
#include "cpu/products/panels.h"
#include "cpu/simd/images/pixels.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

// As many neighbouring planes as a vector has lanes, or fewer at the end of an image.
struct Bundle {
  int64_t image, channel, plane, count;
};

// Whether a tensor is images with their channels last, and not planes in some other order.
bool lies_by_pixel(const Tensor& x, const Sliding& sliding) {
  return x.rank() == sliding.rank + 2 && has_channels_last(x);
}

// Dense planes, which lie one after another or with the channels of each image interleaved.
class Planes {
 public:
  enum Use : uint8_t { kRead, kWrite };

  Planes(const Tensor& x, bool is_by_pixel, Use use)
      : channels(is_by_pixel ? x.size(1) : 0),
        staged_(is_by_pixel ? x.with_dim_last(1) : x, x.dtype(),
                use == kRead ? Staged::kCopy : Staged::kBlank) {}

  const Tensor& tensor() const { return staged_.tensor(); }
  void commit() const { staged_.commit(); }
  // A stretch of a bundle's planes, which have this size.
  Runs runs(const Bundle& at, int64_t size, Stretch part) const {
    if (channels == 0) return {at.plane * size + part.first, at.count, part.count, size};
    return {(at.image * size + part.first) * channels + at.channel, part.count, at.count, channels};
  }

  const int64_t channels;  // zero unless they are interleaved

 private:
  Staged staged_;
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

  T* read(const Planes& planes, const Bundle& at, Stretch part) const {
    const Blocks<T> blocks(planes.tensor(), at.count * part.count);
    simd::Matrix<const T> from = blocks.read(planes.runs(at, plane_, part));
    if (planes.channels == 0) std::swap(from.row_stride, from.column_stride);
    layer_loops<T>().pack(from, part.count, at.count, data(), lanes_);
    return data();
  }
  void write(const Planes& planes, const Bundle& at, Stretch part) const {
    const Blocks<T> blocks(planes.tensor(), at.count * part.count);
    const Runs runs = planes.runs(at, plane_, part);
    unpack(planes, blocks.place(runs), at.count, part.count);
    blocks.commit(runs);
  }
  // To a tensor of another type of the same size.
  void write_bits(const Planes& planes, const Bundle& at, int64_t size, Stretch part) const {
    const Runs runs = planes.runs(at, size, part);
    unpack(planes, {planes.tensor().data<T>() + runs.first, runs.stride, 1}, at.count, part.count);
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
  void unpack(const Planes& planes, simd::Matrix<T> to, int64_t count, int64_t positions) const {
    if (planes.channels == 0)
      return loops<T>().transpose(data(), lanes_, to.data, to.row_stride, positions, count);
    if (count == lanes_)
      return layer_loops<T>().pack({data(), lanes_, 1}, positions, count, to.data, to.row_stride);
    for (int64_t i = 0; i < positions; ++i)
      std::copy_n(data() + i * lanes_, count, to.data + i * to.row_stride);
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

// y from x, or x from y. Without weights the windows are averaged, and planes that lie one after another all
// count as one image's.
void slide(const Sliding& sliding, Divisor divisor, bool is_adjoint, const Tensor& from, const Tensor& w,
           const Tensor& bias, const Tensor& to) {
  if (to.numel() == 0) return;
  if (from.numel() == 0) return fill_zero(to);
  const WindowTable table(sliding, divisor);
  const int64_t plane = is_adjoint ? sliding.inputs() : sliding.outputs();
  const bool reads_pixels = lies_by_pixel(from, sliding);
  const bool writes_pixels = lies_by_pixel(to, sliding);
  const int64_t images = w || reads_pixels || writes_pixels ? to.size(0) : 1;
  const int64_t chain = is_adjoint ? most_overlaps(sliding) : table.longest_chain();
  with_real_type(dtype_for_chain(to.dtype(), chain), [&]<class T>(T) {
    if (!w && 2 * (to.numel() / plane) < lane_count<T>() && sliding.axes[2].input >= lane_count<T>()) {
      const Staged result(to, dtype_of<T>());
      average_by_rows(sliding, table.all(), is_adjoint, contiguous(from, dtype_of<T>()), result.tensor());
      return result.commit();
    }
    const Planes source(from, reads_pixels, Planes::kRead);
    const Planes weights(w ? w : Tensor::empty({0}, from.dtype()), false, Planes::kRead);
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    const Planes target(to, writes_pixels, Planes::kWrite);
    const auto slide_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      const T* taps =
          w ? in.w.read(weights, {0, at.channel, at.channel, at.count}, {0, sliding.taps()}) : nullptr;
      Stretch unfinished{};  // the sums that the band before has begun
      for (const auto& [windows, inputs, outputs, own_inputs] : table.bands()) {
        if (is_adjoint) {
          in.x.keep_only(unfinished, inputs.count);
          layer_loops<T>().window_spread(windows, in.x.origin(inputs), taps, in.y.read(source, at, outputs));
          unfinished = {own_inputs, inputs.count - own_inputs};
        } else {
          in.x.read(source, at, inputs);
          layer_loops<T>().window_sums(windows, in.x.origin(inputs), taps, in.y.data());
        }
        const Interleaved<T>& result = is_adjoint ? in.x : in.y;
        const Stretch finished = is_adjoint ? Stretch{inputs.first, own_inputs} : outputs;
        if (bias) result.add_to_lanes(shifts.data<T>() + at.channel, at.count, finished.count);
        result.write(target, at, finished);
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

// With the channels last, the lanes are filled as they lie.
template <class T>
void max_of_pixels(const simd::PixelPasses<T>& passes, const Sliding& sliding, const WindowTable& table,
                   const Tensor& x, const Tensor& y, const Tensor& places) {
  const Planes source(x, true, Planes::kRead), maxima(y, true, Planes::kWrite),
      winners(places, true, Planes::kWrite);
  const int64_t channels = x.size(1), pixel_bytes = channels * item_size(x.dtype());
  const int64_t heights = sliding.axes[1].output, width = sliding.axes[2].output;
  const int64_t rows = sliding.outputs() / width;
  const int64_t grain = grain_for((sliding.inputs() / rows + width) * channels);
  parallel_ranges(x.size(0) * rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      simd::Windows windows = table.all();
      windows.axes[0] = part_of(windows.axes[0], row % rows / heights, 1);
      windows.axes[1] = part_of(windows.axes[1], row % heights, 1);
      passes.find_maxima(windows, channels,
                         source.tensor().bytes() + row / rows * sliding.inputs() * pixel_bytes,
                         maxima.tensor().bytes() + row * width * pixel_bytes,
                         winners.tensor().data<T>() + row * width * channels);
    }
  });
  maxima.commit();
  winners.commit();
}

// x = the adjoint of taking y from it, with the channels last.
template <class T, class Place>
void add_pixels_at_places(const Sliding& sliding, const Tensor& y, const Tensor& places, const Tensor& x) {
  constexpr int64_t kStrip = 64;  // channels in a task
  const int64_t channels = x.size(1);
  const int64_t across = ceil_div(channels, kStrip);
  const int64_t inputs = sliding.inputs();
  const int64_t outputs = sliding.outputs();
  const Tensor seeds = by_pixel(y, dtype_of<T>());
  const Tensor listed = by_pixel(places, places.dtype());
  const Staged target(x.with_dim_last(1), x.dtype());
  const int64_t grain = grain_for((inputs + 4 * outputs) * std::min(channels, kStrip));
  parallel_ranges(x.size(0) * across, grain, [&](int64_t begin, int64_t end) {
    const Blocks<T> sums(target.tensor(), inputs * std::min(channels, kStrip));
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % across * kStrip;
      const int64_t count = std::min(kStrip, channels - first);
      const T* in = seeds.data<T>() + task / across * outputs * channels + first;
      const Place* at = listed.data<Place>() + task / across * outputs * channels + first;
      const Runs written{task / across * inputs * channels + first, inputs, count, channels};
      const simd::Matrix<T> out = sums.place(written);
      start_sums<T>(nullptr, out.data, inputs, count, out.row_stride);
      for (int64_t i = 0; i < outputs; ++i, in += channels, at += channels) {
        for (int64_t c = 0; c < count; ++c) {
          if (static_cast<uint64_t>(at[c]) < static_cast<uint64_t>(inputs))
            out.data[at[c] * out.row_stride + c] += in[c];
        }
      }
      sums.commit(written);
    }
  });
  target.commit();
}

template <class T, class Place>
void move_by_places(const Sliding& sliding, bool adds, const Tensor& from, const Tensor& places,
                    const Tensor& to) {
  if (adds && lies_by_pixel(to, sliding)) return add_pixels_at_places<T, Place>(sliding, from, places, to);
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
    const bool reads_pixels = lies_by_pixel(x, sliding);
    const bool writes_pixels = lies_by_pixel(y, sliding);
    const bool is_bfloat16 = std::is_same_v<T, float> && x.dtype() == DType::BFloat16;
    if (reads_pixels && writes_pixels && (is_bfloat16 || x.dtype() == dtype_of<T>())) {
      const simd::PixelLoops<T>& pixels = *layer_loops<T>().pixels;
      return max_of_pixels(is_bfloat16 ? pixels.bfloat16 : pixels.plain, sliding, table, x, y, places);
    }
    const Planes source(x, reads_pixels, Planes::kRead);
    const Planes maxima(y, writes_pixels, Planes::kWrite);
    const Planes winners(places, writes_pixels, Planes::kWrite);
    const auto search_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      for (const WindowBand& band : table.bands()) {
        in.x.read(source, at, band.inputs);
        layer_loops<T>().window_maxima(band.windows, in.x.origin(band.inputs), in.y.data(), in.w.data());
        in.y.write(maxima, at, band.outputs);
        in.w.write_bits(winners, at, sliding.outputs(), band.outputs);
      }
    };
    const int64_t images = reads_pixels || writes_pixels ? y.size(0) : 1;
    for_bundles<T>(sliding, table, images, y.numel() / sliding.outputs() / images,
                   table.most(&WindowBand::outputs), search_bundle);
    maxima.commit();
    winners.commit();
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
    const Planes images(x, lies_by_pixel(x, sliding), Planes::kRead);
    const Planes seeds(y, lies_by_pixel(y, sliding), Planes::kRead);
    const Planes by_image(Tensor::empty({x.size(0), w.numel()}, dtype_of<T>()), false, Planes::kWrite);
    const auto correlate_bundle = [&](const Bundle& at, const Buffers<T>& in) {
      const bool is_long = sliding.outputs() > 2 * kLongestChain;
      CachedVector<double> totals(is_long ? sliding.taps() * lane_count<T>() : 0);
      T* taps = in.w.keep_only({}, sliding.taps());
      for (const WindowBand& band : table.bands()) {
        in.x.read(images, at, band.inputs);
        in.y.read(seeds, at, band.outputs);
        is_long
            ? correlate_in_runs(band.windows, in.x.origin(band.inputs), taps, in.y.data(), totals)
            : layer_loops<T>().window_correlate(band.windows, in.x.origin(band.inputs), taps, in.y.data());
      }
      std::ranges::transform(totals, taps, [](double total) { return static_cast<T>(total); });
      in.w.write(by_image, at, {0, sliding.taps()});
    };
    for_bundles<T>(sliding, table, x.size(0), x.size(1), sliding.taps(), correlate_bundle);
    reduce(Reduce::Sum, by_image.tensor(), DimSet("convolution", {0}, 2), w);
  });
}

}  // namespace tg::kernels::cpu
