// Lays out buffers in one block of memory, so that those never alive together share it.
#pragma once

#include <cstdint>
#include <vector>

namespace tg::replay {

// Alive from the start of step `first` to the end of step `last`.
struct Lifetime {
  int64_t bytes = 0;
  int first = -1, last = -1;
};

struct ArenaPlan {
  std::vector<int64_t> offsets;  // multiples of 64
  int64_t bytes = 0;
};

// A lifetime that never begins gets no room.
ArenaPlan plan_arena(const std::vector<Lifetime>& lifetimes);

}  // namespace tg::replay
