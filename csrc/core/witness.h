// How a recording learns what this thread does to memory outside of ops.
#pragma once

#include <atomic>

namespace tg {

class Storage;
class Tensor;

class MemoryWitness {
 public:
  virtual ~MemoryWitness() = default;
  virtual void created(const Storage& storage) = 0;
  virtual void destroyed(const Storage& storage) noexcept = 0;
  // The elements are about to be read, to decide something or to be handed out. `op` may be null.
  virtual void before_reading(const char* op, const Tensor& tensor) = 0;
};

// Over all threads. Hot paths test this first, since it is cheaper to reach than a thread's own variable.
inline std::atomic<int> open_witnesses{0};
inline constinit thread_local MemoryWitness* thread_witness = nullptr;

inline bool may_be_witnessed() { return open_witnesses.load(std::memory_order_relaxed) != 0; }
inline MemoryWitness* memory_witness() { return may_be_witnessed() ? thread_witness : nullptr; }

inline void note_reading(const char* op, const Tensor& tensor) {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->before_reading(op, tensor);
}

}  // namespace tg
