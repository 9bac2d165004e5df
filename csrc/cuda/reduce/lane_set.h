// Describes tensors' lanes along one dimension, counted from the end, to the kernels that scan and sort.
#pragma once

#include "cuda/launch.h"
#include "cuda/reduce/lane_set.cuh"

namespace tg::kernels::cuda {

// `out` may differ from `in` in its size along `dim`. `other` has the shape of `in`, or is undefined.
gpu::LaneSet lane_set(int dim, const Tensor& in, const Tensor& out, const Tensor& other = {});

// For blocks whose threads take `items` elements at a time. Lanes are cut into chunks when they are too few
// to fill the GPU.
gpu::LaneShares share_lanes(const gpu::LaneSet& lanes, int threads, int items);

// The number of blocks for each chunk.
inline int64_t lane_groups(const gpu::LaneSet& lanes, const gpu::LaneShares& shares) {
  return ceil_div(lanes.count, int64_t{1} << shares.width_shift);
}

// A view that runs the other way along `dim`.
Tensor backwards_along(int dim, const Tensor& tensor);

}  // namespace tg::kernels::cuda
