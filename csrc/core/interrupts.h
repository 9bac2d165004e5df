// Lets the host, which is Python, stop long work with Ctrl-C.
#pragma once

#include <cstdint>
#include <ctime>

namespace tg {

// Runs the host's signal handlers, and throws what they raise.
inline void (*run_signal_handlers)() = nullptr;

// Asking the host may mean waiting for its lock, so this does it only now and then, and never for short work.
class InterruptPoll {
 public:
  void operator()() {
    if (!run_signal_handlers || milliseconds() < due_) return;
    run_signal_handlers();
    due_ = milliseconds() + kInterval;
  }

 private:
  static constexpr int64_t kInterval = 50;

  // The coarse clock costs a few nanoseconds, so it can be read at every node.
  static int64_t milliseconds() {
    timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  }

  int64_t due_ = milliseconds() + kInterval;
};

}  // namespace tg
