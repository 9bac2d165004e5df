// Lets the host, which is Python, run its other threads while this one does long work.
#pragma once

namespace tg {

struct HostHooks {
  // Gives up the host's lock if this thread holds it. Returns what `resume` needs, or null.
  void* (*pause)() = nullptr;
  void (*resume)(void*) = nullptr;
};
inline HostHooks host_hooks;

class LongWork {
 public:
  LongWork() : token_(host_hooks.pause ? host_hooks.pause() : nullptr) {}
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork() {
    if (token_) host_hooks.resume(token_);
  }

 private:
  void* token_;
};

}  // namespace tg
