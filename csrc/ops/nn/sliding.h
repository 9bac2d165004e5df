// The checks on a sliding window's settings, which convolutions and pooling share.
#pragma once

#include "autograd/var.h"
#include "kernels/sliding.h"

namespace tg {

// Each setting has one number for each axis, or one for all.
struct WindowSettings {
  Shape kernel, stride, padding, dilation;
};

// One number for each of `rank` axes, none below `lowest`.
Shape for_each_axis(const char* op, const char* name, const Shape& given, int rank, int64_t lowest);

// The geometry of windows over the last `rank` dimensions of x, which are (batch, channels, spatial...) or
// (channels, spatial...). The outputs are left to the caller.
kernels::Sliding sliding_over(const char* op, const Var& x, int rank, const WindowSettings& settings);

inline std::span<kernels::Axis> axes_in_use(kernels::Sliding& sliding) {
  return std::span(sliding.axes).last(sliding.rank);
}

// The length of one window, with its gaps.
int64_t reach_of(const char* op, const kernels::Axis& axis);

// How many windows fit into the input with this much padding in all. The last may hang over when rounding up.
int64_t count_windows(const char* op, const kernels::Sliding& sliding, const kernels::Axis& axis,
                      int64_t padding, bool rounds_up);

// The bits of the integers x from `first` on, `count` of them, as float64. Windows sum such digits exactly.
Var digit_of(const Var& x, int first, int count);

// For a Description: the fields of each Axis in use, in their order.
std::vector<int64_t> listed_axes(kernels::Sliding sliding);

}  // namespace tg
