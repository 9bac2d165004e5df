// What the methods of convolution share.
#pragma once

#include <vector>

#include "core/memory_format.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/panels.h"
#include "cpu/products/shares.h"
#include "kernels/convolution.h"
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

// From a window's first input to its last.
inline int64_t reach(const Axis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

// Whether a padded copy is about as large as the input and the kernel.
inline bool has_thin_border(const Axis& axis) { return axis.padding <= axis.input + axis.kernel; }

// Whether each output reads just the input at its own position.
inline bool is_pointwise(const Sliding& sliding) {
  return std::ranges::all_of(sliding.axes, [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
  });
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

// Images (batch, channels, spatial...) as a contiguous tensor (batch, spatial..., channels).
inline Tensor by_pixel(const Tensor& x, DType dtype) {
  // The copy kernel transposes fast only when it does not convert.
  return contiguous((x.is_contiguous() ? contiguous(x, dtype) : x).with_dim_last(1), dtype);
}

// The same images in this dtype, with their channels last.
inline Tensor with_channels_last(const Tensor& x, DType dtype) {
  return by_pixel(x, dtype).restrided(x.shape(), channels_last_strides(x.shape()));
}

// The same images in this dtype, with their channels where they were.
inline Tensor in_own_layout(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : has_channels_last(x) ? with_channels_last(x, dtype) : copied(x, dtype);
}

// As `by_pixel`, for a result.
class StagedPixels {
 public:
  StagedPixels(const Tensor& y, DType dtype)
      : converted_(y.is_contiguous() ? y : y.with_dim_last(1), dtype),
        pixels_(y.is_contiguous() ? converted_.tensor().with_dim_last(1) : converted_.tensor(), dtype) {}

  template <class T>
  T* data() const {
    return pixels_.data<T>();
  }
  const Tensor& tensor() const { return pixels_.tensor(); }
  void commit() const {
    pixels_.commit();
    converted_.commit();
  }

 private:
  Staged converted_, pixels_;
};

// Whether the loops can take these images, and a bias, where they lie.
inline bool are_float_pixels(const Tensor& x, const Tensor& y, const Tensor& bias) {
  const auto is_ready = [](const Tensor& t) { return t.dtype() == DType::Float32 && t.is_contiguous(); };
  const auto lies_by_pixel = [&](const Tensor& t) { return t.size(1) > 1 && is_ready(t.with_dim_last(1)); };
  return lies_by_pixel(x) && lies_by_pixel(y) && (!bias || is_ready(bias));
}

// Takes an epilogue's steps on images that are already stored.
inline void finish_images(const Epilogue& epilogue, const Tensor& y) {
  if (epilogue.scale || epilogue.addend || epilogue.bounds || epilogue.activation)
    finish_all(&epilogue, y.with_dim_last(1));
}

// A weight's gradient, as the sum of shares that each cover some of the positions.
template <class T>
class FilterShares {
 public:
  FilterShares(const Tensor& w, int64_t shares)
      : total_(w, dtype_of<T>()),
        depth_(w.numel() / w.size(0)),
        shares_(shares > 1 ? Tensor::empty({shares, w.numel()}, dtype_of<T>()) : Tensor()) {}

  // A share's filters (outputs, inputs x taps).
  T* of(int64_t share) const {
    return shares_ ? shares_.data<T>() + share * shares_.size(1) : total_.data<T>();
  }

  // Takes a block of sums (rows of inputs x taps, outputs), which starts at this row and this output.
  void put(int64_t share, int64_t row, int64_t output, simd::Matrix<const T> sums, int64_t rows,
           int64_t outputs) const {
    loops<T>().transpose(sums.data, sums.row_stride, of(share) + output * depth_ + row, depth_, rows,
                         outputs);
  }

  void commit() const {
    constexpr int64_t kShortChain = 32;
    if (shares_ && shares_.size(0) > kShortChain) {
      reduce(Reduce::Sum, shares_, DimSet("convolution", {0}, 2), total_.tensor());
    } else if (shares_) {
      parallel_ranges(shares_.size(1), 4096,
                      [&](int64_t begin, int64_t end) { add_shares(shares_, begin, end, total_.data<T>()); });
    }
    total_.commit();
  }

 private:
  Staged total_;
  int64_t depth_;
  Tensor shares_;
};

}  // namespace tg::kernels::cpu
