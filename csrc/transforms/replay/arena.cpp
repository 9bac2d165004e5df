#include "transforms/replay/arena.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/shape.h"

namespace tg::replay {
namespace {

constexpr int64_t kAlignment = 64;

// Takes from the smallest gap that fits, and joins the gaps that meet.
class Gaps {
 public:
  int64_t end() const { return end_; }

  int64_t take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset, size);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = end_;
    if (!by_offset_.empty()) {
      const auto [last, size] = *by_offset_.rbegin();
      if (last + size == end_) remove(offset = last, size);
    }
    end_ = offset + bytes;
    return offset;
  }

  void give(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      remove(next->first, next->second);
    }
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      const auto [previous, size] = *std::prev(after);
      if (previous + size == offset) {
        remove(offset = previous, size);
        bytes += size;
      }
    }
    insert(offset, bytes);
  }

 private:
  void insert(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove(int64_t offset, int64_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace

ArenaPlan plan_arena(const std::vector<Lifetime>& lifetimes) {
  // Even times are births, and odd ones deaths.
  std::vector<std::pair<int64_t, int>> events;
  for (int i = 0; i < std::ssize(lifetimes); ++i) {
    if (lifetimes[i].first < 0 || lifetimes[i].bytes == 0) continue;
    events.emplace_back(2 * int64_t{lifetimes[i].first}, i);
    events.emplace_back(2 * int64_t{lifetimes[i].last} + 1, i);
  }
  std::ranges::sort(events);
  ArenaPlan plan{std::vector<int64_t>(lifetimes.size())};
  Gaps gaps;
  for (const auto& [time, i] : events) {
    const int64_t bytes = ceil_div(lifetimes[i].bytes, kAlignment) * kAlignment;
    if (time % 2 == 0) {
      plan.offsets[i] = gaps.take(bytes);
    } else {
      gaps.give(plan.offsets[i], bytes);
    }
  }
  plan.bytes = gaps.end();
  return plan;
}

}  // namespace tg::replay
