// Windows that stay within one plane: pooling, and depthwise convolution. Planes are the last dimensions.
#pragma once

#include <optional>

#include "kernels/kernel.h"
#include "kernels/sliding.h"

namespace tg::kernels {

// The integer dtype in which max_of_windows gives its places.
namespace cpu {
DType place_dtype(const Sliding& sliding, DType values);
}
using cpu::place_dtype;

// `places` gets each maximum's position in its flattened plane, or -1 for a window that is all padding.
TG_KERNEL(void, max_of_windows, const Sliding& sliding, const Tensor& x, const Tensor& y,
          const Tensor& places);
// y = x at the places, and its adjoint. Both skip a place of -1.
TG_KERNEL(void, take_places, const Sliding& sliding, const Tensor& x, const Tensor& places, const Tensor& y);
TG_KERNEL(void, add_at_places, const Sliding& sliding, const Tensor& y, const Tensor& places,
          const Tensor& x);

// What an average divides by: this number, or else the window's size with or without its padding.
struct Divisor {
  std::optional<int64_t> fixed;
  bool counts_padding = false;
};
TG_KERNEL(void, average_windows, const Sliding& sliding, Divisor divisor, const Tensor& x, const Tensor& y);
TG_KERNEL(void, spread_averages, const Sliding& sliding, Divisor divisor, const Tensor& y, const Tensor& x);

// The three functions of a Convolution with one channel in each group.
TG_KERNEL(void, sum_windows, const Sliding& sliding, const Tensor& x, const Tensor& w, const Tensor& bias,
          const Tensor& y);
TG_KERNEL(void, spread_over_windows, const Sliding& sliding, const Tensor& y, const Tensor& w,
          const Tensor& bias, const Tensor& x);
TG_KERNEL(void, correlate_planes, const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels
