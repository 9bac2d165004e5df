// The caching allocator: fresh pages from the system cost more than most kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tg {

// Blocks above kSmallBlock bytes are aligned to 64 bytes, the rest to 16.
inline constexpr size_t kSmallBlock = 1024;

void* allocate(size_t bytes);
void deallocate(void* block, size_t bytes) noexcept;

// A block that will live long and be read often, such as a model's weights. These lie side by side on huge
// pages, and are not rounded up to a size class. That makes generation a seventh faster.
std::shared_ptr<void> allocate_lasting(size_t bytes);

// False when TAPEGRAD_CACHE_MB is 0, which is for sanitizers.
bool is_caching_memory();

// These two are defined in cuda/memory.cpp.
std::byte* allocate_on_gpu(int64_t bytes);
void deallocate_on_gpu(std::byte* block, int64_t bytes) noexcept;

// In bytes, over the blocks above kSmallBlock.
struct MemoryStats {
  int64_t in_use = 0, peak = 0, cached = 0;
};
MemoryStats memory_stats();
void reset_peak_memory();
void release_cached_memory();

// For std::allocate_shared and containers.
template <class T>
struct CachingAllocator {
  using value_type = T;
  CachingAllocator() = default;
  template <class U>
  CachingAllocator(const CachingAllocator<U>&) {}
  T* allocate(size_t count) { return static_cast<T*>(tg::allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) noexcept { tg::deallocate(block, count * sizeof(T)); }
  bool operator==(const CachingAllocator&) const = default;
};

template <class T>
using CachedVector = std::vector<T, CachingAllocator<T>>;

// Uninitialised working memory for the length of a scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : bytes_(count * sizeof(T)), data_(static_cast<T*>(allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { deallocate(data_, bytes_); }

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }

 private:
  size_t bytes_;
  T* data_;
};

}  // namespace tg
