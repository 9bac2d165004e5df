#include "cuda/index/nonzero.cuh"

#include <numeric>

#include "core/witness.h"
#include "cuda/launch.h"
#include "kernels/copy.h"
#include "kernels/index.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kNonzeroFile = "cuda/index/nonzero.cuh";
static_assert(gpu::ListTrue::kMostRank == kMaxRank);

// A mask that has elements, cut into chunks.
struct ChunkedMask {
  Tensor flags, counts;
  gpu::MaskChunks argument{};

  explicit ChunkedMask(const Tensor& mask) : flags(contiguous(mask, DType::Bool)) {
    constexpr int64_t kMostChunks = 1024;
    constexpr int64_t kUnit = int64_t{4} * gpu::kMaskThreads * gpu::kFlagsAtOnce;
    const int64_t chunk_length = ceil_div(mask.numel(), kMostChunks * kUnit) * kUnit;
    counts = empty_on_gpu({ceil_div(mask.numel(), chunk_length)}, DType::Int64);
    argument = {static_cast<const uint8_t*>(address_of(flags)), mask.numel(), chunk_length,
                counts.data<int64_t>()};
  }

  void count() const {
    kernel(kNonzeroFile, "count_true_in_chunks", gpu::kMaskThreads)({counts.numel()}, argument);
  }
};

}  // namespace

int64_t count_true(const Tensor& mask) {
  note_reading(nullptr, mask);
  if (mask.numel() == 0) return 0;
  const ChunkedMask chunks(mask);
  chunks.count();
  const Tensor counts = on_host(chunks.counts);
  return std::accumulate(counts.data<int64_t>(), counts.data<int64_t>() + counts.numel(), int64_t{0});
}

void true_positions(const Tensor& mask, const Tensor& out) {
  if (out.numel() == 0) return;
  const ChunkedMask chunks(mask);
  if (chunks.counts.numel() > 1) chunks.count();
  gpu::ListTrue task{chunks.argument, static_cast<int64_t*>(address_of(out)), out.size(0), mask.rank()};
  for (int d = 0; d < mask.rank(); ++d) task.sizes[d] = divider(mask.size(d));
  kernel(kNonzeroFile, "list_true", gpu::kMaskThreads)({chunks.counts.numel()}, task);
}

}  // namespace tg::kernels::cuda
