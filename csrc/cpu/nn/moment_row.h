// One row of the moments that kernels/batch_norm.h describes.
#pragma once

#include "cpu/simd/layers.h"
#include "kernels/batch_norm.h"

namespace tg::kernels::cpu {

template <class T>
struct MomentRow {
  simd::Moments<T> moments;
  T mean, unbiased_variance;
};
static_assert(sizeof(MomentRow<float>) == kMomentColumns * sizeof(float));

}  // namespace tg::kernels::cpu
