#include "kernels/resample.h"

#include <mutex>
#include <unordered_map>

#include "core/fork_safe_mutex.h"
#include "cuda/graph.h"
#include "cuda/index/resample.cuh"
#include "cuda/launch.h"

namespace tg::kernels::cuda {
namespace {

static_assert(sizeof(gpu::ResampleTap) == sizeof(Taps::Entry));

// The entries and then the ends, on the GPU. A model resizes alike at every step, so tables are kept, until
// there are too many.
Tensor uploaded_taps(const Taps& taps) {
  constexpr int64_t kMostKeptBytes = 8 << 20;
  static ForkSafeMutex mutex;
  static auto* const kept = new std::unordered_map<std::string, Tensor>;
  static int64_t kept_bytes = 0;

  std::string bytes(reinterpret_cast<const char*>(taps.entries.data()),
                    taps.entries.size() * sizeof(Taps::Entry));
  bytes.append(reinterpret_cast<const char*>(taps.ends.data()), taps.ends.size() * sizeof(int64_t));
  std::unique_lock lock(mutex);
  if (const auto found = kept->find(bytes); found != kept->end()) return found->second;
  lock.unlock();
  const OutsideCapture outside;
  Tensor table =
      from_host(std::ssize(bytes), [&](std::byte* to) { std::memcpy(to, bytes.data(), bytes.size()); });
  lock.lock();
  if (kept_bytes + table.numel() > kMostKeptBytes) {
    kept->clear();
    kept_bytes = 0;
  }
  if (table.numel() <= kMostKeptBytes && kept->emplace(std::move(bytes), table).second)
    kept_bytes += table.numel();
  return table;
}

}  // namespace

void resample(const Taps& taps, const Tensor& x, int dim, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor table = uploaded_taps(taps);
  if (Graph* graph = Graph::capturing()) graph->keep(table);
  Strides lanes = x.strides();
  Strides positions(x.rank(), 0);
  lanes.at(dim) = 0;
  positions.at(dim) = 1;
  const auto* entries = table.data<gpu::ResampleTap>();
  kernel("cuda/index/resample.cuh", "resample_lanes", gpu::kResampleThreads, {x.dtype()})(
      {blocks_for(out.numel(), gpu::kResampleThreads)},
      gpu::ResampleLanes{
          strided<3>(out.shape(), {lanes, out.strides(), positions}), address_of(x), address_of(out), entries,
          reinterpret_cast<const int64_t*>(entries + taps.entries.size()), x.stride(dim), out.numel()});
}

}  // namespace tg::kernels::cuda
