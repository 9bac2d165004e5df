// Times every op that this thread runs.
#pragma once

#include <chrono>
#include <mutex>

#include "autograd/observer.h"

namespace tg {

class Profiler final : public Observer {
 public:
  struct Event {
    const char* op;
    const char* rule;         // the op whose backward pass ran it, or null
    int64_t start, duration;  // in nanoseconds, from when the profiler was made
    int64_t bytes;            // that it allocated for its outputs
  };

  std::vector<Event> events() const;

  void before_op(VarSpan) override { start_ = now(); }
  void after_op(const Op& op, VarSpan inputs, VarSpan outputs) override;
  void before_rule(const Node& node) override;
  void after_rule() override;

 private:
  int64_t now() const { return std::chrono::nanoseconds(std::chrono::steady_clock::now() - origin_).count(); }

  const std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  int64_t start_ = 0;
  std::vector<const char*> rules_;
  mutable std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace tg
