#include "cuda/nn/resum.cuh"

#include "cuda/launch.h"
#include "kernels/attention.h"

namespace tg::kernels::cuda {

void resum_skipping_zeros(const Tensor& weights, const Tensor& rows, const Tensor& out) {
  constexpr int kThreads = 256;
  const Strides of_weights = weights.strides().without_last(1) + Strides{0};
  const Strides of_rows = rows.strides().without_last(2) + Strides{0, rows.stride(-1)};
  kernel("cuda/nn/resum.cuh", "resum_skipping_zeros", kThreads, {out.dtype()})(
      {blocks_for(out.numel(), kThreads)},
      gpu::Resum{out.numel(), rows.size(-2), strided<2>(out.shape(), {of_weights, of_rows}),
                 address_of(weights), address_of(rows), address_of(out), weights.stride(-1),
                 rows.stride(-2)});
}

}  // namespace tg::kernels::cuda
