#include "core/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <span>
#include <utility>

#include "core/error.h"
#include "core/system.h"

namespace tg {
namespace {

constexpr size_t kSmallStep = 64;
constexpr int kSmallClasses = kSmallBlock / kSmallStep + 1;
constexpr int64_t kSmallCacheBytes = 8 << 20;  // for each thread
constexpr int kClassesPerDoubling = 8;
constexpr int kLargeClasses = 64 * kClassesPerDoubling;
constexpr size_t kMappedBlock = 256 << 10;  // from here on, blocks go back to the system when evicted
constexpr size_t kHugePage = 2 << 20;

// A cached block holds the link to the next one.
struct FreeBlock {
  FreeBlock* next;
};

int64_t cache_limit() {
  static const int64_t limit = [] {
    if (const char* megabytes = std::getenv("TAPEGRAD_CACHE_MB")) {
      return std::clamp<int64_t>(std::strtoll(megabytes, nullptr, 10), 0, INT32_MAX) << 20;
    }
    return available_memory() / 8;
  }();
  return limit;
}

[[noreturn]] void fail_to_allocate(size_t bytes) {
  fail<ErrorKind::OutOfMemory>("out of memory: cannot allocate ", bytes, " bytes");
}

// Small blocks are cached by each thread, without a lock.

struct SmallCache {
  FreeBlock* heads[kSmallClasses];
  int64_t room;  // bytes that it may still take; zero until the thread allocates, and once it exits
  bool is_open;
};
constinit thread_local SmallCache small_cache{};

void empty_small_cache() {
  for (int index = 0; index < kSmallClasses; ++index) {
    for (FreeBlock*& head = small_cache.heads[index]; head; small_cache.room += index * int64_t{kSmallStep})
      std::free(std::exchange(head, head->next));
  }
}

struct SmallCacheLifetime {
  SmallCacheLifetime() { small_cache.room = std::min(kSmallCacheBytes, cache_limit()); }
  ~SmallCacheLifetime() {
    empty_small_cache();
    small_cache.room = 0;
  }
};

// With the cache off a block is not rounded up to its class, so a sanitizer sees one byte too many.
size_t size_to_take(size_t requested, size_t rounded) {
  return cache_limit() > 0 ? rounded : std::max(requested, sizeof(FreeBlock));
}

[[gnu::noinline]] void* allocate_small_block(size_t bytes) {
  if (!std::exchange(small_cache.is_open, true)) {
    // NOLINTNEXTLINE(clang-diagnostic-exit-time-destructors): only its own thread destroys it
    static thread_local const SmallCacheLifetime lifetime;
  }
  void* block = std::malloc(bytes);
  if (!block) fail_to_allocate(bytes);
  return block;
}

size_t small_class(size_t bytes) { return std::max<size_t>((bytes + kSmallStep - 1) / kSmallStep, 1); }

// Large blocks share one cache.

struct SizeClass {
  int index;
  size_t bytes;
};

SizeClass large_class(size_t bytes) {
  const int shift = static_cast<int>(std::bit_width(bytes - 1)) - 4;
  const size_t steps = ((bytes - 1) >> shift) + 1;  // 9 to 16
  return {shift * kClassesPerDoubling + static_cast<int>(steps) - 9, steps << shift};
}

size_t class_bytes(int index) {
  return static_cast<size_t>(index % kClassesPerDoubling + 9) << (index / kClassesPerDoubling);
}

// With the cache off every block comes from malloc, where a sanitizer can watch it.
bool is_mapped(size_t bytes) { return bytes >= kMappedBlock && cache_limit() > 0; }

void* take_from_system(size_t bytes) {
  void* block = nullptr;
  if (!is_mapped(bytes)) return posix_memalign(&block, 64, bytes) == 0 ? block : nullptr;
  block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  if (bytes >= kHugePage) prefer_huge_pages(block, bytes);
  return block;
}

void return_to_system(void* block, size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(block, bytes);
  } else {
    std::free(block);
  }
}

class LargeCache {
 public:
  static LargeCache& instance() {
    // Never destroyed: tensors may outlive static destructors.
    static LargeCache* const cache = [] {
      const auto unlock = [] { instance().mutex_.unlock(); };
      pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new LargeCache;
    }();
    return *cache;
  }

  void* take(size_t requested) {
    if (requested > static_cast<size_t>(INT64_MAX) / 2) fail_to_allocate(requested);
    const SizeClass size = large_class(requested);
    const auto bytes = static_cast<int64_t>(size.bytes);
    const std::scoped_lock lock(mutex_);
    last_use_[size.index] = ++clock_;
    if (!heads_[size.index] && evicted_[size.index] > 0) {
      --evicted_[size.index];
      missed_ += bytes;
    }
    void* block = heads_[size.index] ? pop(size.index) : take_fresh(size_to_take(requested, size.bytes));
    if (!block) fail_to_allocate(requested);
    count_in_use(bytes);
    return block;
  }

  void give(void* block, size_t requested) {
    const SizeClass size = large_class(requested);
    const std::scoped_lock lock(mutex_);
    stats_.in_use -= static_cast<int64_t>(size.bytes);
    stats_.cached += static_cast<int64_t>(size.bytes);
    heads_[size.index] = new (block) FreeBlock{heads_[size.index]};
    shrink_to(cache_limit());
  }

  // Cuts whole pages from the start of a region, so that each block can go back to the system by itself.
  void* take_lasting(size_t bytes) {
    constexpr size_t kRegion = 128 << 20;
    const std::scoped_lock lock(mutex_);
    if (bytes > region_.size()) {
      if (!region_.empty()) munmap(region_.data(), region_.size());
      region_ = {};
      const size_t size = std::max(bytes, kRegion);
      void* fresh = take_fresh(size);
      if (!fresh) fail_to_allocate(bytes);
      region_ = {static_cast<std::byte*>(fresh), size};
    }
    count_in_use(static_cast<int64_t>(bytes));
    return std::exchange(region_, region_.subspan(bytes)).data();
  }

  template <class Action>
  auto locked(Action action) {
    const std::scoped_lock lock(mutex_);
    return action(stats_);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
    std::ranges::fill(evicted_, 0);
    missed_ = 0;
    highest_in_use_ = stats_.in_use;
  }

 private:
  void count_in_use(int64_t bytes) {
    stats_.in_use += bytes;
    stats_.peak = std::max(stats_.peak, stats_.in_use);
    highest_in_use_ = std::max(highest_in_use_, stats_.in_use);
  }

  // Shapes that keep changing must not pile up: the total held stays near the most ever in use. Sizes that
  // come back after their eviction, as those of a backward pass do, earn more room.
  void* take_fresh(size_t bytes) {
    constexpr int64_t kSlack = 16 << 20;
    const int64_t in_use = stats_.in_use + static_cast<int64_t>(bytes);
    const int64_t highest = std::max(highest_in_use_, in_use);
    shrink_to(highest - in_use + highest / 4 + std::min(missed_, highest / 4) + kSlack);
    if (void* block = take_from_system(bytes)) return block;
    shrink_to(0);
    return take_from_system(bytes);
  }

  void* pop(int index) {
    stats_.cached -= static_cast<int64_t>(class_bytes(index));
    return std::exchange(heads_[index], heads_[index]->next);
  }

  // Evicts from the size that was asked for longest ago.
  void shrink_to(int64_t limit) {
    while (stats_.cached > limit) {
      int oldest = -1;
      for (int i = 0; i < kLargeClasses; ++i) {
        if (heads_[i] && (oldest < 0 || last_use_[i] < last_use_[oldest])) oldest = i;
      }
      ++evicted_[oldest];
      return_to_system(pop(oldest), class_bytes(oldest));
    }
  }

  std::mutex mutex_;
  FreeBlock* heads_[kLargeClasses] = {};
  uint64_t last_use_[kLargeClasses] = {};
  uint64_t clock_ = 0;
  int64_t evicted_[kLargeClasses] = {};
  int64_t missed_ = 0;  // the bytes that were evicted and then asked for again
  int64_t highest_in_use_ = 0;
  MemoryStats stats_;
  std::span<std::byte> region_;  // mapped for lasting blocks, and not yet handed out
};

}  // namespace

void* allocate(size_t bytes) {
  if (bytes > kSmallBlock) return LargeCache::instance().take(bytes);
  const size_t index = small_class(bytes);
  SmallCache& cache = small_cache;
  FreeBlock* block = cache.heads[index];
  if (!block) return allocate_small_block(size_to_take(bytes, index * kSmallStep));
  cache.heads[index] = block->next;
  cache.room += static_cast<int64_t>(index * kSmallStep);
  return block;
}

void deallocate(void* block, size_t bytes) noexcept {
  if (bytes > kSmallBlock) return LargeCache::instance().give(block, bytes);
  const size_t index = small_class(bytes);
  SmallCache& cache = small_cache;
  if (cache.room <= 0) return std::free(block);
  cache.heads[index] = new (block) FreeBlock{cache.heads[index]};
  cache.room -= static_cast<int64_t>(index * kSmallStep);
}

std::shared_ptr<void> allocate_lasting(size_t bytes) {
  if (!is_mapped(bytes)) return {allocate(bytes), [bytes](void* block) { deallocate(block, bytes); }};
  if (bytes > static_cast<size_t>(INT64_MAX) / 2) fail_to_allocate(bytes);
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t size = (bytes + page - 1) / page * page;
  return {LargeCache::instance().take_lasting(size), [size](void* block) {
            munmap(block, size);
            LargeCache::instance().locked(
                [&](MemoryStats& stats) { stats.in_use -= static_cast<int64_t>(size); });
          }};
}

bool is_caching_memory() { return cache_limit() > 0; }

MemoryStats memory_stats() {
  return LargeCache::instance().locked([](const MemoryStats& stats) { return stats; });
}

void reset_peak_memory() {
  LargeCache::instance().locked([](MemoryStats& stats) { stats.peak = stats.in_use; });
}

void release_cached_memory() {
  LargeCache::instance().release();
  empty_small_cache();
  trim_heap();
}

}  // namespace tg
