#include "cuda/memory.h"

#include <map>
#include <mutex>
#include <set>

#include "core/allocator.h"
#include "core/fork_safe_mutex.h"
#include "cuda/graph.h"
#include "cuda/runtime.h"

namespace tg::kernels::cuda {
namespace {

constexpr int64_t kGpuAlignment = 512;
constexpr int64_t kLargestSmall = 1 << 20;
constexpr int64_t kSegmentStep = 2 << 20, kSharedSegment = 20 << 20;

int64_t rounded_up(int64_t bytes, int64_t step) { return ceil_div(bytes, step) * step; }

// It takes segments from the driver, and cuts from them the smallest gap that fits. Small blocks have
// segments of their own, so that one that lives long does not keep a large segment from going back.
class GpuCache {
 public:
  static GpuCache& instance() {
    static auto* const cache = new GpuCache;
    return *cache;
  }

  std::byte* take(int64_t requested) {
    const int64_t total = start().memory;
    const std::scoped_lock lock(mutex_);
    if (requested > total) fail_to_take(requested);
    const int64_t bytes = block_size(requested);
    const bool is_small = bytes <= kLargestSmall;
    auto gap = gaps_[is_small].lower_bound({bytes, nullptr});
    if (gap == gaps_[is_small].end()) gap = add_segment(bytes, is_small);
    const auto [size, address] = *gap;
    gaps_[is_small].erase(gap);
    const auto piece = pieces_.find(address);
    piece->second.bytes = bytes;
    piece->second.is_free = false;
    if (size > bytes) {
      pieces_.emplace_hint(std::next(piece), address + bytes, Piece{size - bytes, true, false});
      gaps_[is_small].emplace(size - bytes, address + bytes);
    }
    use_.most_allocated = std::max(use_.most_allocated, use_.allocated += bytes);
    return address;
  }

  void give(std::byte* address) {
    const std::scoped_lock lock(mutex_);
    auto piece = pieces_.find(address);
    Gaps& gaps = gaps_[piece->second.bytes <= kLargestSmall];
    use_.allocated -= piece->second.bytes;
    piece->second.is_free = true;
    if (const auto next = std::next(piece);
        next != pieces_.end() && next->second.is_free && !next->second.is_first) {
      gaps.erase({next->second.bytes, next->first});
      piece->second.bytes += next->second.bytes;
      pieces_.erase(next);
    }
    if (!piece->second.is_first && std::prev(piece)->second.is_free) {
      const auto before = std::prev(piece);
      gaps.erase({before->second.bytes, before->first});
      before->second.bytes += piece->second.bytes;
      pieces_.erase(std::exchange(piece, before));
    }
    gaps.emplace(piece->second.bytes, piece->first);
    if (!is_caching_memory()) release_segments();
  }

  template <class Action>
  auto locked(Action action) {
    const std::scoped_lock lock(mutex_);
    return action(use_);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    release_segments();
  }

 private:
  struct Piece {
    int64_t bytes;
    bool is_free, is_first;  // the first of its segment
  };
  using Gap = std::pair<int64_t, std::byte*>;
  using Gaps = std::set<Gap, std::less<>, CachingAllocator<Gap>>;

  // With the cache off each block is a segment of its exact size, so that a sanitizer sees one byte too many.
  static int64_t block_size(int64_t bytes) {
    return is_caching_memory() ? rounded_up(bytes, kGpuAlignment) : bytes;
  }

  Gaps::iterator add_segment(int64_t bytes, bool is_small) {
    const int64_t least = is_caching_memory() ? rounded_up(bytes, kSegmentStep) : bytes;
    int64_t size = is_caching_memory() && !is_small && 2 * bytes < kSharedSegment ? kSharedSegment : least;
    std::byte* address = nullptr;
    Status status = driver().cuMemAlloc_v2(&address, size);
    if (status == kOutOfMemory) {
      release_segments();
      status = driver().cuMemAlloc_v2(&address, size = least);
    }
    if (status == kOutOfMemory) fail_to_take(bytes);
    check(status, "allocating memory");
    use_.most_reserved = std::max(use_.most_reserved, use_.reserved += size);
    pieces_.emplace(address, Piece{size, true, true});
    return gaps_[is_small].emplace(size, address).first;
  }

  void release_segments() {
    bool has_waited = false;
    for (Gaps& gaps : gaps_) {
      std::erase_if(gaps, [&](const Gap& gap) {
        const auto piece = pieces_.find(gap.second);
        const auto next = std::next(piece);
        if (!piece->second.is_first || (next != pieces_.end() && !next->second.is_first)) return false;
        if (!std::exchange(has_waited, true)) driver().cuStreamSynchronize(nullptr);
        driver().cuMemFree_v2(gap.second);
        use_.reserved -= gap.first;
        pieces_.erase(piece);
        return true;
      });
    }
  }

  [[noreturn]] void fail_to_take(int64_t bytes) {
    release_segments();
    const auto [left, total] = free_and_total_memory();
    fail<ErrorKind::OutOfMemory>("CUDA out of memory: cannot allocate ", bytes, " bytes; the GPU has ",
                                 total >> 20, " MiB, of which ", left >> 20, " MiB are free and ",
                                 use_.allocated >> 20, " MiB hold this process's tensors");
  }

  ForkSafeMutex mutex_;
  std::map<std::byte*, Piece, std::less<>, CachingAllocator<std::pair<std::byte* const, Piece>>> pieces_;
  Gaps gaps_[2];  // for large blocks, and for small ones
  MemoryUse use_;
};

// Locking pages is slow, so blocks are kept, in powers of two. One is reused once the GPU has done all that
// was queued when it was freed, which may include reading it.
class PinnedCache {
 public:
  static PinnedCache& instance() {
    static auto* const cache = new PinnedCache;
    return *cache;
  }

  std::byte* take(int64_t requested) {
    start();
    const auto bytes = static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(requested, 256)));
    const std::scoped_lock lock(mutex_);
    for (auto [spare, end] = spares_.equal_range(bytes); spare != end; ++spare) {
      if (blocks_.at(spare->second).freed->is_done()) return spares_.extract(spare).mapped();
    }
    auto freed = std::make_unique<Event>(false);
    void* address = nullptr;
    check(driver().cuMemHostAlloc(&address, bytes, 0), "allocating pinned memory");
    return blocks_.emplace(static_cast<std::byte*>(address), Block{bytes, std::move(freed)}).first->first;
  }

  void give(std::byte* address) {
    const std::scoped_lock lock(mutex_);
    const Block& block = blocks_.at(address);
    block.freed->record();
    spares_.emplace(block.bytes, address);
  }

  bool holds(std::byte* address) {
    const std::scoped_lock lock(mutex_);
    auto after = blocks_.upper_bound(address);
    return after != blocks_.begin() && address - std::prev(after)->first < std::prev(after)->second.bytes;
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    check(driver().cuStreamSynchronize(nullptr), "waiting for the GPU");
    for (const auto& [bytes, address] : std::exchange(spares_, {})) {
      driver().cuMemFreeHost(address);
      blocks_.erase(address);
    }
  }

 private:
  struct Block {
    int64_t bytes;
    std::unique_ptr<Event> freed;
  };

  ForkSafeMutex mutex_;
  std::map<std::byte*, Block> blocks_;
  std::multimap<int64_t, std::byte*> spares_;
};

}  // namespace

MemoryUse memory_use() {
  return GpuCache::instance().locked([](const MemoryUse& use) { return use; });
}

void reset_memory_peaks() {
  GpuCache::instance().locked(
      [](MemoryUse& use) { use = {use.allocated, use.allocated, use.reserved, use.reserved}; });
}

void empty_cache() {
  if (!has_started()) return;
  start();
  GpuCache::instance().release();
  PinnedCache::instance().release();
}

std::pair<int64_t, int64_t> free_and_total_memory() {
  start();
  size_t left = 0;
  size_t total = 0;
  check(driver().cuMemGetInfo_v2(&left, &total), "asking for the free memory");
  return {left, total};
}

Tensor empty_pinned(const Shape& shape, DType dtype) {
  const int64_t bytes = checked_multiply("pin_memory", count_elements(shape), item_size(dtype));
  const std::shared_ptr<std::byte> block(PinnedCache::instance().take(bytes), [](std::byte* address) {
    try {
      PinnedCache::instance().give(address);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): in a forked child, or while the process exits
    }
  });
  return {Storage::borrow(block.get(), bytes, block, true), 0, shape, contiguous_strides(shape), dtype};
}

bool is_pinned(const Tensor& tensor) {
  return tensor.device() == Device::Cpu && tensor.storage().is_borrowed() &&
         PinnedCache::instance().holds(tensor.storage().data());
}

bool is_pinned_by_others(const Tensor& tensor) {
  unsigned flags = 0;
  return tensor.storage().is_borrowed() && driver().cuMemHostGetFlags(&flags, tensor.bytes()) == 0 &&
         !is_pinned(tensor);
}

Workspace::~Workspace() {
  for (const Block& block : blocks_) deallocate_on_gpu(block.address, block.bytes);
}

std::byte* Workspace::take(int64_t bytes) {
  Block* best = nullptr;
  for (Block& block : blocks_) {
    if (!block.is_taken && block.bytes >= bytes && (!best || block.bytes < best->bytes)) best = &block;
  }
  if (!best) best = &blocks_.emplace_back(Block{GpuCache::instance().take(bytes), bytes, false});
  best->is_taken = true;
  return best->address;
}

bool Workspace::give(const std::byte* address) {
  const auto block = std::ranges::find(blocks_, address, &Block::address);
  return block != blocks_.end() && std::exchange(block->is_taken, false);
}

}  // namespace tg::kernels::cuda

namespace tg {

std::byte* allocate_on_gpu(int64_t bytes) {
  cuda::Graph* graph = cuda::Graph::capturing();
  return graph ? graph->workspace().take(bytes) : cuda::GpuCache::instance().take(bytes);
}

void deallocate_on_gpu(std::byte* block, int64_t) noexcept {
  cuda::Graph* graph = cuda::Graph::capturing();
  if (cuda::is_in_bad_fork() || (graph && graph->workspace().give(block))) return;
  cuda::GpuCache::instance().give(block);
}

}  // namespace tg
