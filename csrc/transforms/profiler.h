// Times every op that this thread runs: on the host by the clock, and on the GPU by events in its queue.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>

#include "autograd/observer.h"
#include "cuda/runtime.h"

namespace tg {

class Profiler final : public Observer {
 public:
  // In nanoseconds, from when the profiler was made.
  struct Span {
    int64_t start, duration;
  };
  struct Event {
    const char* op;
    const char* rule;  // the op whose backward pass ran it, or null
    Span on_host;
    std::optional<Span> on_gpu;
    int64_t bytes;  // that it allocated for its outputs
  };

  // Waits for the GPU.
  std::vector<Event> events();

  void before_op(VarSpan) override;
  void after_op(const Op& op, VarSpan inputs, VarSpan outputs) override;
  void before_rule(const Node& node) override;
  void after_rule() override;

 private:
  using Mark = std::unique_ptr<cuda::Event>;
  struct Queued {
    size_t event;
    Mark start, end;
  };

  int64_t now() const { return std::chrono::nanoseconds(std::chrono::steady_clock::now() - origin_).count(); }
  // These need the mutex.
  Mark new_mark();
  void collect_finished();

  const std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  int64_t start_ = 0;
  std::vector<const char*> rules_;
  std::mutex mutex_;
  std::vector<Event> events_;

  Mark gpu_origin_, gpu_start_;
  int64_t gpu_origin_time_ = 0;
  std::deque<Queued> queued_;
  std::vector<Mark> spare_marks_;
};

}  // namespace tg
