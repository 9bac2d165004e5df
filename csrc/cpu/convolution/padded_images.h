// Images with their borders of zeros, and the offsets at which windows and taps lie in them.
#pragma once

#include <functional>

#include "cpu/convolution/convolution_parts.h"
#include "cpu/even_split.h"

namespace tg::kernels::cpu {

// The offsets serve either layout, so the channels stay where they are. Images that need no border are read
// in place.
template <class T>
class PaddedImages {
 public:
  PaddedImages(const Tensor& x, const Sliding& sliding, int64_t inputs) : sliding_(sliding) {
    const auto is_inside = [](const Axis& axis) { return axis.padding == 0 && axis.covered() <= axis.input; };
    const bool has_border = !std::ranges::all_of(sliding.axes, is_inside);
    if (!has_channels_last(x) && sliding.inputs() > 1) {
      padded_ = contiguous(x, dtype_of<T>());
      channel_ = lay_out(&Axis::input, 1);
      image_ = x.size(1) * channel_;
      // Planes that are nearly a multiple of eight cache lines apart would evict each other.
      const bool collide = (channel_ + kLineLength<T> / 2) % (8 * kLineLength<T>) < kLineLength<T>;
      if (has_border || collide) pad_planes(Tensor(padded_));
    } else if (!has_border) {
      padded_ = by_pixel(x, dtype_of<T>());
      image_ = lay_out(&Axis::input, x.size(1));
    } else {
      pad_pixels(by_pixel(x, dtype_of<T>()));
    }
    const auto& [depths, heights, widths] = sliding.axes;
    taps_.resize(inputs * sliding.taps());
    int64_t* __restrict tap = taps_.data();
    const int64_t count = sliding.taps(), channel = channel_;
    for (int64_t d = 0; d < depths.kernel; ++d) {
      for (int64_t h = 0; h < heights.kernel; ++h) {
        for (int64_t w = 0; w < widths.kernel; ++w, ++tap) {
          const int64_t offset = offset_of(d * depths.dilation, h * heights.dilation, w * widths.dilation);
          for (int64_t input = 0; input < inputs; ++input) tap[input * count] = offset + input * channel;
        }
      }
    }
  }

  const T* from_channel(int64_t channel) const { return padded_.data<T>() + channel * channel_; }
  // For each input channel, and for each tap within that.
  const int64_t* taps() const { return taps_.data(); }

  void locate(Positions block, int64_t* offsets) const {
    const auto& axes = sliding_.axes;
    const int64_t step = axes[2].stride * steps_[2];
    block.for_rows(
        sliding_, [&](int64_t image, int64_t d, int64_t h, int64_t w, int64_t done, int64_t length) {
          const int64_t start = image * image_ + offset_of(d * axes[0].stride, h * axes[1].stride, 0);
          for (int64_t i = 0; i < length; ++i) offsets[done + i] = start + (w + i) * step;
        });
  }

 private:
  int64_t offset_of(int64_t d, int64_t h, int64_t w) const {
    return d * steps_[0] + h * steps_[1] + w * steps_[2];
  }

  // Sets the steps for axes of these lengths, and returns the room that they take.
  template <class Length>
  int64_t lay_out(Length length, int64_t room) {
    for (int axis = 2; axis >= 0; --axis) {
      steps_[axis] = room;
      room = checked_multiply("convolution", room, std::invoke(length, sliding_.axes[axis]));
    }
    return room;
  }

  static int64_t used(const Axis& axis) { return std::min(axis.input, axis.covered() - axis.padding); }

  void pad_planes(const Tensor& planes) {
    channel_ = lay_out(&Axis::covered, 1);
    if (channel_ > 4 * kLineLength<T>) channel_ = odd_lines<T>(channel_);
    padded_ = Tensor::empty({planes.size(0) * planes.size(1), channel_}, dtype_of<T>());
    image_ = planes.size(1) * channel_;
    parallel_ranges(padded_.size(0), grain_for(channel_), [&](int64_t begin, int64_t end) {
      const auto& [depths, heights, widths] = sliding_.axes;
      for (int64_t i = begin; i < end; ++i) {
        const T* from = planes.data<T>() + i * sliding_.inputs();
        T* to = padded_.data<T>() + i * channel_;
        std::fill_n(to, channel_, T{0});
        for (int64_t d = 0; d < used(depths) && used(widths) > 0; ++d) {
          for (int64_t h = 0; h < used(heights); ++h) {
            std::copy_n(from + (d * heights.input + h) * widths.input, used(widths),
                        to + offset_of(d + depths.padding, h + heights.padding, widths.padding));
          }
        }
      }
    });
  }

  void pad_pixels(const Tensor& pixels) {
    const int64_t channels = pixels.size(-1);
    // Pixels a multiple of eight cache lines apart would evict each other.
    image_ =
        lay_out(&Axis::covered, channels % (8 * kLineLength<T>) == 0 ? odd_lines<T>(channels) : channels);
    padded_ = Tensor::empty({pixels.size(0), image_}, dtype_of<T>());
    // Even small images are shared: each thread wrote its own rows of them, and will read those again.
    const int64_t rows = padded_.numel() / steps_[1];
    parallel_ranges(rows, even_grain(rows, grain_for((rows * steps_[1] > grain_for(1) ? 1 : 4) * steps_[1])),
                    [&](int64_t begin, int64_t end) {
                      const auto& [depths, heights, widths] = sliding_.axes;
                      for (int64_t row = begin; row < end; ++row) {
                        const int64_t h = row % heights.covered() - heights.padding;
                        const int64_t d = row / heights.covered() % depths.covered() - depths.padding;
                        const int64_t image = row / heights.covered() / depths.covered();
                        T* to = padded_.data<T>() + row * steps_[1];
                        T* const row_end = to + steps_[1];
                        if (h >= 0 && h < heights.input && d >= 0 && d < depths.input && used(widths) > 0) {
                          const T* from =
                              pixels.data<T>() +
                              ((image * depths.input + d) * heights.input + h) * widths.input * channels;
                          to = std::fill_n(to, widths.padding * steps_[2], T{0});
                          const int64_t run = steps_[2] == channels ? used(widths) : 1;
                          for (int64_t w = 0; w < used(widths); w += run, to += run * steps_[2])
                            std::copy_n(from + w * channels, run * channels, to);
                        }
                        std::fill(to, row_end, T{0});
                      }
                    });
  }

  const Sliding& sliding_;
  int64_t image_ = 0, channel_ = 1, steps_[3] = {};  // from one to the next, in `padded_`
  Tensor padded_;
  CachedVector<int64_t> taps_;
};

}  // namespace tg::kernels::cpu
