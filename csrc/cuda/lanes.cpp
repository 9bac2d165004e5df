#include "cuda/lanes.h"

#include <mutex>

#include "core/fork_safe_mutex.h"

namespace tg::kernels::cuda {
namespace {

// The default stream cannot be captured. Those that can are kept for the next capture.
struct SpareStreams {
  static SpareStreams& instance() {
    static auto* const spare = new SpareStreams;
    return *spare;
  }

  ForkSafeMutex mutex;
  std::vector<Handle> streams;
};

}  // namespace

Lanes::Lanes() {
  SpareStreams& spare = SpareStreams::instance();
  const std::scoped_lock lock(spare.mutex);
  for (Handle stream = nullptr; spare.streams.size() < kCount; spare.streams.push_back(stream))
    check(driver().cuStreamCreate(&stream, kNonBlockingStream), "making a stream");
  for (Lane& lane : lanes_) {
    lane.stream = spare.streams.back();
    spare.streams.pop_back();
  }
  lanes_[0].steps.push_back({step_count_++});
}

Lanes::~Lanes() {
  SpareStreams& spare = SpareStreams::instance();
  const std::scoped_lock lock(spare.mutex);
  for (const Lane& lane : lanes_) {
    spare.streams.push_back(lane.stream);
    for (const Step& step : lane.steps) {
      if (step.end) driver().cuEventDestroy_v2(step.end);
    }
  }
}

// How many of a lane's steps must have ended. Those long ago are taken to be needed, which keeps the search
// short.
int Lanes::steps_needed(const Lane& lane, const Step& step) {
  constexpr int kFarthest = 64;
  const auto conflicts = [&](const Access& earlier) {
    return std::ranges::any_of(step.accesses, [&](const Access& later) {
      return (earlier.is_write || later.is_write) && earlier.begin < later.end && later.begin < earlier.end;
    });
  };
  auto count = static_cast<int>(lane.steps.size());
  for (const int least = std::max(count - kFarthest, 0); count > least; --count) {
    const std::vector<Access>& accesses = lane.steps[count - 1].accesses;
    if (accesses.empty() || std::ranges::any_of(accesses, conflicts)) break;
  }
  return count;
}

void Lanes::begin_step(const Operands& in, const Operands& out) {
  static const int used = std::getenv("TG_TRIAL_LANES") ? std::atoi(std::getenv("TG_TRIAL_LANES")) : 1;
  if (used == 1) return;
  Step step{step_count_++};
  for (const Operands* tensors : {&in, &out}) {
    for (int i = 0; i < tensors->size(); ++i) {
      const Tensor& tensor = (*tensors)[i];
      if (tensor.device() != Device::Cuda || tensor.numel() == 0) continue;
      const Extent extent = extent_of(tensor.shape(), tensor.strides());
      const auto address = [&](int64_t element) {
        return reinterpret_cast<uintptr_t>(tensor.bytes() + element * item_size(tensor.dtype()));
      };
      step.accesses.push_back({address(extent.lowest), address(extent.highest + 1), tensors == &out});
    }
  }
  if (step.accesses.empty()) return join();
  // Of the lanes that end in a needed step, the one used last; or else the lane that was used longest ago.
  int needed[kCount];
  int best = 0;
  const auto merit = [&](int l) {
    const std::vector<Step>& steps = lanes_[l].steps;
    if (steps.empty()) return 0;
    return needed[l] == std::ssize(steps) ? steps.back().number + 1 : -steps.back().number;
  };
  for (int l = 0; l < kCount; ++l) {
    needed[l] = steps_needed(lanes_[l], step);
    if (l < used && merit(l) > merit(best)) best = l;
  }
  begin(std::move(step), best, needed);
}

void Lanes::join() {
  if (step_count_ == 1) return;
  int needed[kCount];
  for (int l = 0; l < kCount; ++l) needed[l] = static_cast<int>(lanes_[l].steps.size());
  begin({step_count_++}, 0, needed);
}

void Lanes::begin(Step step, int lane, const int (&needed)[kCount]) {
  const Driver& api = driver();
  Handle& end = lanes_[current_].steps.back().end;
  check(api.cuEventCreate(&end, kUntimedEvent), "capturing a graph");
  check(api.cuEventRecord(end, stream()), "capturing a graph");
  current_ = lane;
  for (int l = 0; l < kCount; ++l) {
    if (l == lane || needed[l] <= lanes_[lane].waited[l]) continue;
    check(api.cuStreamWaitEvent(stream(), lanes_[l].steps[needed[l] - 1].end, 0), "capturing a graph");
    lanes_[lane].waited[l] = needed[l];
  }
  lanes_[lane].steps.push_back(std::move(step));
}

}  // namespace tg::kernels::cuda
