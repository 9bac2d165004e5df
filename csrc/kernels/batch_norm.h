// Batch norm in training: each channel of x (batch, channels, ...) is standardized by its own moments.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// The columns of `moments`, which has a row for each channel in the dtype of the computation.
inline constexpr int64_t kMomentColumns = 7;
inline constexpr int64_t kShrinkColumn = 0;
inline constexpr int64_t kScaleColumn = 3;  // times the shrink, it is 1 / sqrt(variance + epsilon)
inline constexpr int64_t kMeanColumn = 5;
inline constexpr int64_t kUnbiasedVarianceColumn = 6;

// x is not empty. The weight and the bias are (channels), or both (batch, channels). They and dx may be
// undefined.
TG_KERNEL(void, batch_norm, const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
          const Tensor& y, const Tensor& moments);
TG_KERNEL(void, batch_norm_backward, const Tensor& dy, const Tensor& x, const Tensor& weight,
          const Tensor& moments, const Tensor& dx, const Tensor& dweight, const Tensor& dbias);

// The same two for images with their channels last, in float32 or 16 bits. With `groups` above zero this is
// group norm, and `moments` has a row for each group of each image. The weight and the bias are (channels).
// dx may be dy. Batch norm may also be float64, and then they return false if its range does not suffice.
namespace cpu {
bool suits_pixel_norm(const Tensor& x);
bool pixel_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon,
                const Tensor& y, const Tensor& moments);
bool pixel_norm_backward(const Tensor& dy, const Tensor& x, int64_t groups, const Tensor& weight,
                         const Tensor& moments, const Tensor& dx, const Tensor& dweight, const Tensor& dbias);
}  // namespace cpu

// The same by a given mean and variance (channels). The CPU has no need of it, since it pays for no launches.
namespace cuda {
void batch_norm_by(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                   const Tensor& bias, double epsilon, const Tensor& y);
}

}  // namespace tg::kernels
