// A lock for brief and seldom contended work, which a forked child finds free even if another thread held it.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <thread>

namespace tg {

class ForkSafeMutex {
 public:
  void lock() {
    while (!try_lock()) std::this_thread::yield();
  }
  bool try_lock() { return held_in_.exchange(generation, std::memory_order_acquire) != generation; }
  void unlock() { held_in_.store(0, std::memory_order_release); }

 private:
  // One more in each child than in its parent, so a lock that was taken before the fork does not count.
  static inline constinit uint32_t generation = 1;
  static inline const int is_registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });

  std::atomic<uint32_t> held_in_{0};
};

}  // namespace tg
