#include "core/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/system.h"

namespace tg {
namespace {

// Long enough to bridge the Python between two kernels of a training step.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr int kPausesBetweenYields = 64;

void relax_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for a few microseconds, then offers the core to whoever else wants it.
template <class Condition>
bool spin_briefly_for(const Condition& condition) {
  for (int i = 0; i < kPausesBetweenYields; ++i) {
    if (condition()) return true;
    relax_cpu();
  }
  std::this_thread::yield();
  return false;
}

int initial_thread_count() {
  for (const char* name : {"TAPEGRAD_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(name);
    const long count = text ? std::strtol(text, nullptr, 10) : 0;
    if (count > 0) return static_cast<int>(std::min<long>(count, kMaxThreads));
  }
  return std::min(available_cores(), kMaxThreads);
}

std::atomic<int>& configured_threads() {
  static std::atomic<int> count{initial_thread_count()};
  return count;
}

class Pool {
 public:
  // Never destroyed, and replaced in a forked child, which has none of its threads.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  bool try_run(int64_t blocks, int threads, const FunctionRef<void(int64_t)>& body) {
    if (is_busy_.exchange(true, std::memory_order_acquire)) return false;
    start_workers(threads - 1);
    body_ = &body;
    caller_core_.store(current_core(), std::memory_order_relaxed);
    // Each thread starts on the same share every time, so the data it wrote is still in its cache.
    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(blocks * i / threads, std::memory_order_relaxed);
      shares_[i].end = blocks * (i + 1) / threads;
    }
    share_count_.store(threads, std::memory_order_relaxed);
    state_.fetch_add(kJobStep + kOpen);
    if (sleepers_.load() > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
    take_blocks(0);
    state_.fetch_sub(kOpen);
    while (!spin_briefly_for([&] { return (state_.load(std::memory_order_acquire) & kHelpers) == 0; })) {
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    is_busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  // `state_` packs the job's number, whether workers may still join it, and how many are inside.
  // The caller thus never waits for a worker that has not woken up yet.
  static constexpr uint64_t kHelpers = 0xffff;
  static constexpr uint64_t kOpen = kHelpers + 1;
  static constexpr uint64_t kJobStep = kOpen << 1;

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void start_workers(int count) {
    if (workers_ >= count) return;
    // Signals belong to the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ < count; ++workers_) std::thread(&Pool::work, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      configured_threads() = workers_ + 1;  // the system has no more; the others take their shares
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void take_blocks(int index) {
    const int shares = share_count_.load(std::memory_order_relaxed);
    for (int i = 0; i < shares && index < shares; ++i) {
      Share& share = shares_[(index + i) % shares];
      for (int64_t block = share.next++; block < share.end; block = share.next++) run_block(block);
    }
  }

  // Keeps the error of the lowest block, which is the one that a single thread would raise.
  void run_block(int64_t block) {
    try {
      (*body_)(block);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_ || block < failed_block_) {
        error_ = std::current_exception();
        failed_block_ = block;
      }
    }
  }

  void wait_for_job_after(uint64_t job, int index) {
    const auto has_arrived = [&] { return state_.load() / kJobStep != job; };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (index < thread_count() && std::chrono::steady_clock::now() < deadline) {
      if (spin_briefly_for(has_arrived)) return;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, has_arrived);
    --sleepers_;
  }

  // Unless a core is quite idle, Linux tends to wake a worker on the caller's, and to leave both there for
  // tens of milliseconds. With more threads than cores, some have to share.
  void avoid_callers_core() const {
    const int core = caller_core_.load(std::memory_order_relaxed);
    if (core == current_core() && thread_count() <= cores_) leave_core(core);
  }

  [[noreturn]] void work(int index) {
    for (uint64_t job = 0;;) {
      wait_for_job_after(job, index);
      avoid_callers_core();
      uint64_t state = state_.load();
      while ((state & kOpen) != 0 && !state_.compare_exchange_weak(state, state + 1)) {
      }
      job = state / kJobStep;
      if ((state & kOpen) == 0) continue;
      take_blocks(index);
      state_.fetch_sub(1, std::memory_order_release);
    }
  }

  alignas(64) std::atomic<uint64_t> state_{0};
  const FunctionRef<void(int64_t)>* body_ = nullptr;
  std::atomic<int> share_count_{0};
  std::atomic<int> caller_core_{-1};
  const int cores_ = available_cores();
  alignas(64) std::atomic<bool> is_busy_{false};
  std::atomic<int> sleepers_{0};
  int workers_ = 0;
  int64_t failed_block_ = 0;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Share shares_[kMaxThreads];
};

}  // namespace

int thread_count() { return configured_threads().load(std::memory_order_relaxed); }

void set_thread_count(int64_t count) {
  if (count < 1 || count > kMaxThreads) fail("set_num_threads: expected 1 to ", kMaxThreads, ", got ", count);
  configured_threads() = static_cast<int>(count);
}

void parallel_for(int64_t blocks, FunctionRef<void(int64_t)> body) {
  const auto threads = static_cast<int>(std::min<int64_t>(blocks, thread_count()));
  if (threads > 1 && Pool::instance().try_run(blocks, threads, body)) return;
  for (int64_t block = 0; block < blocks; ++block) body(block);
}

}  // namespace tg
