#include "cuda/reduce/lane_set.h"

namespace tg::kernels::cuda {

gpu::LaneSet lane_set(int dim, const Tensor& in, const Tensor& out, const Tensor& other) {
  Shape shape = in.shape();
  shape.at(dim) = 1;
  const Tensor& third = other ? other : in;
  return {strided<3>(shape, {in.strides(), out.strides(), third.strides()}),
          {in.stride(dim), out.size(dim) > 1 ? out.stride(dim) : 0, third.stride(dim)},
          count_elements(shape),
          in.size(dim)};
}

gpu::LaneShares share_lanes(const gpu::LaneSet& lanes, int threads, int items) {
  constexpr int64_t kEnoughBlocks = 1024;
  constexpr int64_t kMostTilesUncut = 4;
  constexpr int64_t kMostChunksPerThread = 128;  // since a lane's threads go through its chunks' results
  constexpr int64_t kMostAdjacent = 32;
  const int64_t gap =
      std::max(std::abs(lanes.steps[gpu::LaneSet::kIn]), std::abs(lanes.steps[gpu::LaneSet::kOut]));
  const int64_t adjacent = power_of_two_for(std::min({gap, lanes.count, kMostAdjacent}));
  const int64_t depth = std::min(power_of_two_for(ceil_div(lanes.length, items)), threads / adjacent);
  gpu::LaneShares shares{.width_shift = shift_for(threads / depth),
                         .depth_shift = shift_for(depth),
                         .are_adjacent = adjacent > 1};

  const int64_t tiles = std::max<int64_t>(ceil_div(lanes.length, depth * items), 1);
  const int64_t wanted =
      tiles <= kMostTilesUncut
          ? 1
          : std::clamp<int64_t>(kEnoughBlocks / lane_groups(lanes, shares), 1, depth * kMostChunksPerThread);
  const int64_t tiles_each = ceil_div(tiles, wanted);
  shares.chunk_length = tiles_each * depth * items;
  shares.chunks = static_cast<int>(ceil_div(tiles, tiles_each));
  return shares;
}

Tensor backwards_along(int dim, const Tensor& tensor) {
  if (!tensor) return tensor;
  Strides strides = tensor.strides();
  strides.at(dim) *= -1;
  return tensor.restrided(tensor.shape(), std::move(strides), (tensor.size(dim) - 1) * tensor.stride(dim));
}

}  // namespace tg::kernels::cuda
