#include "kernels/fingerprint.h"

#include "core/scoped_value.h"
#include "core/witness.h"
#include "core/writes/fingerprint.h"
#include "cuda/launch.h"
#include "cuda/reduce/fingerprint.cuh"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::kernels::cuda {

void fingerprint(const Tensor& x, const Tensor& out) {
  const int64_t bytes = x.numel() * item_size(x.dtype());
  const DType word = bytes % 8 == 0 ? DType::Int64 : DType::UInt8;
  const Tensor aligned = is_aligned(x, item_size(word)) ? x : copied(x, x.dtype());
  const int64_t count = bytes / item_size(word);
  fill_zero(out);
  kernel("cuda/reduce/fingerprint.cuh", "add_fingerprint", 256, {word})(
      {blocks_for(count, 2048)},
      gpu::Fingerprint{address_of(aligned), count, static_cast<unsigned long long*>(address_of(out))});
}

}  // namespace tg::kernels::cuda

uint64_t tg::fingerprint_on_gpu(const Tensor& tensor) {
  const ScopedValue unseen(thread_witness, nullptr);
  const Tensor out = Tensor::empty({}, DType::Int64, Device::Cuda);
  kernels::cuda::fingerprint(kernels::contiguous(tensor, tensor.dtype()).viewed({tensor.numel()}), out);
  return kernels::read<int64_t>(out);
}
