// The forms of max pooling whose vectors lie along a plane. The others have a plane in each lane.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sliding.h"

namespace tg::kernels::cpu {

// For fixed windows along the last dimension, without the places. All are float32 or all float64, and `y` is
// contiguous.
void max_along_rows(const Axis& axis, const Tensor& x, const Tensor& y);

// As max_of_windows, for one window that is the whole plane, of this many elements. `y` and `places` are
// contiguous.
void max_of_planes(int64_t area, const Tensor& x, const Tensor& y, const Tensor& places);

}  // namespace tg::kernels::cpu
