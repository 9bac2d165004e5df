// The one thread pool. Callers split work by shape alone, so results do not depend on the thread count.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/function_ref.h"

namespace tg {

inline constexpr int kMaxThreads = 256;

int thread_count();
void set_thread_count(int64_t count);

// Calls `body` for each block in [0, blocks). A caller that finds the pool busy does them all itself.
void parallel_for(int64_t blocks, FunctionRef<void(int64_t)> body);

// Calls body(begin, end) on consecutive ranges of at most `grain` items that cover [0, count).
template <class Body>
void parallel_ranges(int64_t count, int64_t grain, const Body& body) {
  if (count > grain) {
    parallel_for((count + grain - 1) / grain,
                 [&](int64_t block) { body(block * grain, std::min(count, (block + 1) * grain)); });
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

// How many items of this cost, in simple operations on elements, are worth handing to another thread.
constexpr int64_t grain_for(int64_t cost_of_item) {
  constexpr int64_t kBlockCost = 32768;
  return std::max<int64_t>(kBlockCost / std::max<int64_t>(cost_of_item, 1), 1);
}

}  // namespace tg
