// OpenBLAS maps a buffer for each caller that is in it at one time, and keeps them for later calls. If it
// cannot map one it tries again for ever, and its table of them is finite. So a caller is let in only when a
// buffer is free or there is room for one.
#include <pthread.h>
#include <sys/mman.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "core/error.h"
#include "core/system.h"
#include "cpu/products/blas.h"

#ifdef TG_BUNDLED_BLAS
extern "C" {
int scipy_openblas_get_num_threads();
void scipy_openblas_set_num_threads(int);
void scipy_dgetrf_(const int*, const int*, double*, const int*, int*, int*);
void gotoblas_dynamic_init();
void gotoblas_dynamic_quit();
}
#endif

namespace tg::kernels::cpu {
namespace {

constexpr int kMostCallers = 64;

#ifdef TG_BUNDLED_BLAS
#ifdef __x86_64__
constexpr size_t kBufferBytes = 33 << 20;
#else
constexpr size_t kBufferBytes = 129 << 20;
#endif

#ifdef __aarch64__
// OpenBLAS's kernels for SME give wrong products under QEMU 7.2 and 10.2. Those for NEON run on the same
// CPUs, so as the program loads, OpenBLAS is made to choose again.
[[gnu::constructor]] void avoid_sme() {
  constexpr const char* kChoice = "OPENBLAS_CORETYPE";
  if (!has_sme() || std::getenv(kChoice)) return;
  setenv(kChoice, "NEOVERSEN1", 0);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(kChoice);
}
#endif

bool has_room_for_buffers(int count) {
  const size_t bytes = count * kBufferBytes;
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

// Many small calls take no buffer, but this one always does.
void map_first_buffer() {
  if (!has_room_for_buffers(1)) fail<ErrorKind::OutOfMemory>("out of memory: cannot map OpenBLAS's buffer");
  const int size = 1;
  double matrix = 1;
  int pivot = 0;
  int info = 0;
  scipy_dgetrf_(&size, &size, &matrix, &size, &pivot, &info);
}
#else
bool has_room_for_buffers(int) { return true; }
void map_first_buffer() {}
#endif

class BlasGate {
 public:
  static BlasGate& instance() {
    static BlasGate* gate = [] {
      // The child cannot unlock what its parent's thread locked, so it starts with a new lock.
      pthread_atfork([] { gate->close(); }, [] { gate->reopen(); },
                     [] { gate = new BlasGate(gate->has_buffer_); });
      // OpenBLAS unmaps its buffers at exit, after this has waited for the calls of daemon threads.
      std::atexit([] { gate->close(); });
      return new BlasGate(false);
    }();
    return *gate;
  }

  void enter() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closers_ == 0 && (callers_ == 0 || has_room()); });
    if (!has_buffer_) map_first_buffer();
    has_buffer_ = true;
    ++callers_;
  }
  void leave() {
    const std::scoped_lock lock(mutex_);
    --callers_;
    changed_.notify_all();
  }

 private:
  using Clock = std::chrono::steady_clock;

  explicit BlasGate(bool has_buffer) : has_buffer_(has_buffer) {}

  // Only the first buffer is known to be there. Asking the system takes longer than a small call does, so its
  // answer holds for a moment.
  bool has_room() {
    const Clock::time_point now = Clock::now();
    if (callers_ <= room_ && now < room_until_) return true;
    if (callers_ == kMostCallers || !has_room_for_buffers(callers_)) return false;
    room_ = callers_;
    room_until_ = now + std::chrono::milliseconds(1);
    return true;
  }

  void close() {
    std::unique_lock lock(mutex_);
    ++closers_;
    changed_.wait(lock, [this] { return callers_ == 0; });
  }
  void reopen() {
    const std::scoped_lock lock(mutex_);
    --closers_;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_buffer_;
  int callers_ = 0, closers_ = 0, room_ = 0;
  Clock::time_point room_until_;
};

thread_local int open_blas_calls = 0;

}  // namespace

BlasCall::BlasCall() {
  if (open_blas_calls == 0) BlasGate::instance().enter();
  ++open_blas_calls;
#ifdef TG_BUNDLED_BLAS
  // A user's threadpool_limits can turn its threads back on, and two spinning pools ruin each other.
  if (scipy_openblas_get_num_threads() != 1) scipy_openblas_set_num_threads(1);
#endif
}

BlasCall::~BlasCall() {
  if (--open_blas_calls == 0) BlasGate::instance().leave();
}

}  // namespace tg::kernels::cpu
