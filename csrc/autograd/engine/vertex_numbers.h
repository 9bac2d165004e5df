// The table by which a backward pass finds its record of each node and leaf.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "core/allocator.h"

namespace tg {

// From a vertex's stamp to its number in this pass, by open addressing.
class VertexNumbers {
 public:
  // The number, which is -1 and waits to be set if the stamp is new.
  int& operator[](uint64_t stamp) {
    if (2 * count_ >= entries_.size()) grow();
    Entry& entry = find(stamp);
    if (entry.stamp == 0) ++count_;
    entry.stamp = stamp;
    return entry.number;
  }

 private:
  struct Entry {
    uint64_t stamp = 0;
    int number = -1;
  };

  Entry& find(uint64_t stamp) {
    size_t at = stamp * 0x9E3779B97F4A7C15 >> (64 - std::countr_zero(entries_.size()));
    while (entries_[at].stamp != 0 && entries_[at].stamp != stamp) at = (at + 1) & (entries_.size() - 1);
    return entries_[at];
  }
  void grow() {
    const CachedVector<Entry> old = std::exchange(entries_, CachedVector<Entry>(4 * entries_.size()));
    for (const Entry& entry : old) {
      if (entry.stamp != 0) find(entry.stamp) = entry;
    }
  }

  CachedVector<Entry> entries_ = CachedVector<Entry>(64);
  size_t count_ = 0;
};

}  // namespace tg
