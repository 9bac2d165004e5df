// Optimizer steps over many parameters at once, so that small ones share one hand-off to the pool.
#pragma once

#include <span>

#include "core/tensor.h"
#include "kernels/simd/table.h"

namespace tg::kernels {

// All tensors have the parameter's shape; `largest_square` and `velocity` may be undefined.
struct AdamUpdate {
  simd::AdamStep step;
  Tensor parameter, gradient, mean, square, largest_square;
};
struct SgdUpdate {
  simd::SgdStep step;
  Tensor parameter, gradient, velocity;
};

void adam(std::span<const AdamUpdate> updates);
void sgd(std::span<const SgdUpdate> updates);

}  // namespace tg::kernels
