// The lanes of some tensors along one dimension, and how blocks share them, for scans and sorts.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

struct LaneSet {
  enum Operand : uint8_t { kIn, kOut, kOther };

  Strided<3> starts;  // of each lane in each operand, in elements
  int64_t steps[3];
  int64_t count, length;
};

// A block takes one chunk of 2^width_shift lanes, with 2^depth_shift threads on each.
struct LaneShares {
  int64_t chunk_length;
  int chunks;
  int width_shift, depth_shift;
  bool are_adjacent;  // whether neighbours in memory are in different lanes

#ifdef __CUDACC_RTC__
  TG_INLINE int width() const { return 1 << width_shift; }
  TG_INLINE int depth() const { return 1 << depth_shift; }
  TG_INLINE int chunk() const { return blockIdx.x % chunks; }
  TG_INLINE int64_t group() const { return blockIdx.x / chunks; }

  struct Cell {
    int lane, position;
  };
  // Number n among 2^span_shift positions of each of the block's lanes, counted in the order of memory.
  TG_INLINE Cell cell(int n, int span_shift) const {
    return are_adjacent ? Cell{n & (width() - 1), n >> width_shift}
                        : Cell{n >> span_shift, n & ((1 << span_shift) - 1)};
  }
#endif
};

}  // namespace tg::gpu
