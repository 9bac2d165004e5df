// Copies whose addresses a graph does not fix.
#pragma once

#include <span>

#include "kernels/kernel.h"

namespace tg::kernels::cuda {

// Contiguous tensors of bytes on the GPU. In a graph, each launch takes the addresses that their storages
// have then.
struct MovingCopy {
  Tensor from, to;
};
void copy_moving(std::vector<MovingCopy> copies);

}  // namespace tg::kernels::cuda
