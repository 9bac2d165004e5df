#include "core/writes/write_log.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

namespace tg {
namespace {

// Bounds the log's memory, and the time of a check.
constexpr size_t kMostLoggedWrites = 256;

}  // namespace

WriteLog::Region::Region(const Tensor& tensor)
    : offset(tensor.byte_offset()), shape(tensor.shape()), strides(tensor.strides()) {
  for (int64_t& stride : strides) stride *= item_size(tensor.dtype());
  shape.push_back(item_size(tensor.dtype()));
  strides.push_back(1);
}

std::pair<int64_t, int64_t> WriteLog::Region::span_within(int64_t period) const {
  int64_t first = offset;
  int64_t last = offset;
  for (int i = 0; i < shape.size(); ++i) {
    if (period == 0 || strides[i] % period != 0)
      (strides[i] < 0 ? first : last) += strides[i] * (shape[i] - 1);
  }
  return {first, last};
}

// Two ranges of rows are apart as they lie. Two ranges of columns interleave, but are apart modulo the length
// of a row. So this tries each stride as a period. Where it cannot tell, it says that they meet.
bool WriteLog::Region::misses(const Region& other) const {
  const auto are_apart = [&](int64_t stride) {
    const int64_t period = std::abs(stride);
    const auto [first, last] = span_within(period);
    const auto [other_first, other_last] = other.span_within(period);
    if (period == 0) return last < other_first || other_last < first;
    const int64_t start = ((other_first - first) % period + period) % period;
    return last - first < start && start + other_last - other_first < period;
  };
  return are_apart(0) || std::ranges::any_of(strides, are_apart) ||
         std::ranges::any_of(other.strides, are_apart);
}

void WriteLog::add(const Tensor& target) {
  const Storage& storage = target.storage();
  if (target.numel() * item_size(target.dtype()) == storage.bytes()) return;  // it spares nothing
  const std::scoped_lock lock(mutex_);
  latest_first_.push_front({storage.version(), Region(target)});
  if (latest_first_.size() > kMostLoggedWrites) latest_first_.pop_back();
}

bool WriteLog::spares(const Tensor& saved, uint64_t version) const {
  const Region region(saved);
  const std::scoped_lock lock(mutex_);
  uint64_t next = saved.storage().version();
  for (const Write& write : latest_first_) {
    if (write.version != next || !write.region.misses(region)) return false;
    if (--next == version) return true;
  }
  return false;
}

}  // namespace tg
