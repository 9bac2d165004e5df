// The process's one GPU: finding it, waiting for it, and hearing of the errors that its kernels found.
//
// All threads queue their work on the driver's default stream, so it runs in the order of the calls.
#pragma once

#include "cuda/common/arguments.cuh"
#include "cuda/libraries.h"

namespace tg::kernels::cuda {

// Why the GPU cannot be used, or "" if it can.
std::string why_unavailable();
// Zero if it is unavailable.
int device_count();

struct Properties {
  std::string name;
  int major = 0, minor = 0;  // the compute capability
  int multiprocessors = 0;
  int shared_bytes = 0;  // the most that one block can have
  int64_t memory = 0;
};
Properties properties_of(int64_t index);

// Which GPU the process uses: the first, unless another is chosen before any is used.
int current_index();
void choose_index(int64_t index);

// Starts the GPU for this thread if need be, and gives its properties. Everything below does this first.
const Properties& start();
bool has_started();
// Whether this process was forked from one that had used the driver, which the child then cannot.
bool is_in_bad_fork();

// Returns when all the queued work is done, and throws the first error that a kernel reported since the last
// wait.
void wait();

// For a kernel that checks values. `raise` gets `op` and what the kernel reported, at the next wait, and
// throws. `op` must last for ever, as a string literal or the result of `interned` does.
using Raise = void (*)(const char* op, const int64_t* values);
gpu::Fault fault(const char* op, Raise raise);
const char* interned(std::string_view text);

// `count` zeros on the GPU, for gpu::is_last_block. A kernel must leave them zero.
inline constexpr int64_t kMostCounters = 4096;
unsigned* counters(int64_t count);

// A point in the queue of work.
class Event {
 public:
  explicit Event(bool is_timed);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  void record() const;
  bool is_done() const;
  void wait() const;
  double milliseconds_until(const Event& later) const;
  // Makes another library's stream wait for it.
  void hold_back(Handle stream) const;

 private:
  Handle handle_ = nullptr;
};

}  // namespace tg::kernels::cuda
