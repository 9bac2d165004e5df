// The GPU's caching allocator, which Storage reaches through core/allocator.h, and pinned memory on the host.
//
// A block is free for reuse as soon as its tensor dies, since whatever uses it next is queued behind what
// used it last.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels::cuda {

// In bytes. Reserved memory is that in use, and that in the cache.
struct MemoryUse {
  int64_t allocated = 0, most_allocated = 0, reserved = 0, most_reserved = 0;
};
MemoryUse memory_use();
void reset_memory_peaks();
// Gives back to the driver what no tensor uses.
void empty_cache();
// What the driver has left, and what the GPU has in all.
std::pair<int64_t, int64_t> free_and_total_memory();

// A contiguous tensor on the host whose pages are locked, so that the GPU can read it while the host goes on.
Tensor empty_pinned(const Shape& shape, DType dtype);
bool is_pinned(const Tensor& tensor);
// Memory that another library has locked, and may reuse whenever it likes.
bool is_pinned_by_others(const Tensor& tensor);

// The blocks that kernels take for their own use while a graph is captured. They are the graph's for its
// life.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  std::byte* take(int64_t bytes);
  // Returns false for a block that is not one of these.
  bool give(const std::byte* address);

 private:
  struct Block {
    std::byte* address;
    int64_t bytes;
    bool is_taken;
  };
  std::vector<Block> blocks_;
};

}  // namespace tg::kernels::cuda
