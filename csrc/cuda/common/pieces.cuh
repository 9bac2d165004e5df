// For a kernel that serves many tensors in one launch. Each is a piece of the work, with a run of blocks of
// its own.
#pragma once

#include "cuda/common/threads.cuh"

namespace tg::gpu {

// The piece that this block works on. They are in the order of their `first_block`, and all threads must call
// it.
template <class Piece>
TG_INLINE const Piece& piece_of_block(const Piece* pieces, int count) {
  int begun = 0;
  for (int i = threadIdx.x % kWarp; i < count; i += kWarp)
    begun += pieces[i].first_block <= blockIdx.x ? 1 : 0;
  return pieces[warp_reduce(begun, Plus()) - 1];
}

}  // namespace tg::gpu
