#include "cuda/nn/rope.cuh"

#include "cuda/launch.h"
#include "kernels/attention.h"
#include "kernels/copy.h"

namespace tg::kernels::cuda {

void rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_interleaved, bool is_inverse,
          const Tensor& y) {
  constexpr int kThreads = 256;
  if (y.numel() == 0) return;
  const int64_t pairs = x.size(-1) / 2;
  const int64_t count = y.numel() / 2;
  const Shape shape = x.shape().without_last(1) + Shape{pairs};
  const Tensor cosines = contiguous(cos, compute_dtype(y.dtype()));
  const Tensor sines = contiguous(sin, compute_dtype(y.dtype()));
  const auto firsts = [&](const Tensor& t) {
    return t.strides().without_last(1) + Strides{t.stride(-1) * (is_interleaved ? 2 : 1)};
  };
  const int64_t partner = is_interleaved ? 1 : pairs;
  kernel("cuda/nn/rope.cuh", "rope_pairs", kThreads, {y.dtype()})(
      {blocks_for(count, kThreads)},
      gpu::RopePairs{count, strided<3>(shape, {firsts(x), firsts(y), cosines.expanded(shape).strides()}),
                     address_of(x), address_of(cosines), address_of(sines), address_of(y),
                     partner * x.stride(-1), partner * y.stride(-1), is_inverse});
}

}  // namespace tg::kernels::cuda
