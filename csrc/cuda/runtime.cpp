#include "cuda/runtime.h"

#include <pthread.h>

#include <mutex>
#include <set>

#include "core/blocking.h"
#include "core/fork_safe_mutex.h"
#include "cuda/graph.h"

namespace tg::kernels::cuda {
namespace {

constexpr int kOldestDriver = 13000;
constexpr int kOldestCapability = 75;  // that NVRTC 13 compiles for
constexpr int64_t kCounterPool = 64 * kMostCounters;

struct Session {
  Handle context = nullptr;
  Properties properties;
  gpu::FaultRecord* record = nullptr;  // in pinned memory, which kernels write and the host reads
  unsigned* words = nullptr;  // on the GPU: the counters, and then the flag that a fault is on record
};

ForkSafeMutex session_mutex;
std::atomic<const Session*> session{nullptr};
std::atomic<int> chosen_index{0};
std::atomic<bool> has_used_driver{false}, is_forked{false};
constinit thread_local bool is_bound = false;

int count_or_fail() {
  if (is_forked) {
    fail(
        "cuda: cannot be used in a process that was forked after its parent used it; keep a DataLoader's "
        "tensors on the cpu, or start processes with the 'spawn' method");
  }
  const Driver& api = driver();
  check_libraries_exist();
  int version = 0;
  check(api.cuDriverGetVersion(&version), "asking for the driver's version");
  if (version < kOldestDriver)
    fail("cuda: NVIDIA's driver serves CUDA ", version / 1000, ".", version % 1000 / 10,
         "; it needs version 580 or later, which serves CUDA 13");
  if (!has_used_driver.exchange(true))
    pthread_atfork(nullptr, nullptr, [] { is_forked = true, is_bound = false; });
  check(api.cuInit(0), "looking for a GPU");
  int count = 0;
  check(api.cuDeviceGetCount(&count), "looking for a GPU");
  if (count == 0) fail("cuda: NVIDIA's driver sees no GPU");
  return count;
}

int device_at(int64_t index) {
  if (const int count = count_or_fail(); index < 0 || index >= count)
    fail("cuda: there is no device cuda:", index, "; the driver sees ", count);
  int device = 0;
  check(driver().cuDeviceGet(&device, static_cast<int>(index)), "opening the GPU");
  return device;
}

Properties usable_properties() {
  Properties found = properties_of(chosen_index);
  if (10 * found.major + found.minor < kOldestCapability)
    fail("cuda: the ", found.name, " has compute capability ", found.major, ".", found.minor,
         "; it needs 7.5 or more");
  return found;
}

const Session* open_session() {
  auto made = std::make_unique<Session>();
  made->properties = usable_properties();
  const Driver& api = driver();
  check(api.cuDevicePrimaryCtxRetain(&made->context, device_at(chosen_index)), "starting the GPU");
  check(api.cuCtxSetCurrent(made->context), "starting the GPU");
  void* record = nullptr;
  check(api.cuMemHostAlloc(&record, sizeof(gpu::FaultRecord), kMappedHostMemory), "starting the GPU");
  made->record = new (record) gpu::FaultRecord{};
  const std::vector<unsigned> zeros(kCounterPool + 1);
  std::byte* words = nullptr;
  check(api.cuMemAlloc_v2(&words, zeros.size() * sizeof(unsigned)), "starting the GPU");
  check(api.cuMemcpyHtoDAsync_v2(words, zeros.data(), zeros.size() * sizeof(unsigned), nullptr),
        "starting the GPU");
  made->words = reinterpret_cast<unsigned*>(words);
  return made.release();
}

[[gnu::noinline]] void bind_thread() {
  count_or_fail();
  const std::scoped_lock lock(session_mutex);
  if (!session) session = open_session();
  check(driver().cuCtxSetCurrent(session.load()->context), "starting the GPU");
  is_bound = true;
}

const Session& current_session() {
  if (!is_bound) [[unlikely]]
    bind_thread();
  return *session.load(std::memory_order_relaxed);
}

void raise_reported_fault() {
  const Session& open = current_session();
  std::unique_lock lock(session_mutex);
  if (!open.record->raise) return;
  // After waiting for an event, the kernel may still be writing its report.
  check(driver().cuStreamSynchronize(nullptr), "waiting for the GPU");
  const gpu::FaultRecord found = std::exchange(*open.record, {});
  const unsigned zero = 0;
  check(driver().cuMemcpyHtoDAsync_v2(open.words + kCounterPool, &zero, sizeof zero, nullptr),
        "clearing an error");
  lock.unlock();
  reinterpret_cast<Raise>(found.raise)(found.op, found.values);
}

}  // namespace

std::string why_unavailable() {
  try {
    if (!is_bound) usable_properties();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

int device_count() { return why_unavailable().empty() ? count_or_fail() : 0; }

Properties properties_of(int64_t index) {
  const int device = device_at(index);
  const Driver& api = driver();
  const auto attribute = [&](int which) {
    int value = 0;
    check(api.cuDeviceGetAttribute(&value, which, device), "asking about the GPU");
    return value;
  };
  char name[256] = "";
  size_t memory = 0;
  check(api.cuDeviceGetName(name, sizeof name, device), "asking about the GPU");
  check(api.cuDeviceTotalMem_v2(&memory, device), "asking about the GPU");
  return {name,
          attribute(kCapabilityMajor),
          attribute(kCapabilityMinor),
          attribute(kMultiprocessorCount),
          attribute(kMostSharedMemory),
          static_cast<int64_t>(memory)};
}

int current_index() { return chosen_index; }

void choose_index(int64_t index) {
  if (index == chosen_index) return;
  device_at(index);
  const std::scoped_lock lock(session_mutex);
  if (session) {
    fail("cuda: a process uses one GPU, and this one has started cuda:", chosen_index.load(),
         ", so it cannot use cuda:", index, "; run one process for each, as DistributedDataParallel does");
  }
  chosen_index = static_cast<int>(index);
}

const Properties& start() { return current_session().properties; }

bool has_started() { return session && !is_forked; }

bool is_in_bad_fork() { return is_forked; }

void wait() {
  if (Graph::capturing()) throw NeedsHost();
  start();
  {
    const LongWork long_work;
    check(driver().cuStreamSynchronize(nullptr), "waiting for the GPU");
  }
  raise_reported_fault();
}

gpu::Fault fault(const char* op, Raise raise) {
  const Session& open = current_session();
  return {open.words + kCounterPool, open.record, op, reinterpret_cast<void*>(raise)};
}

const char* interned(std::string_view text) {
  static ForkSafeMutex mutex;
  static auto* const texts = new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  const auto found = texts->find(text);
  return (found != texts->end() ? found : texts->emplace(text).first)->c_str();
}

// They are handed out in turn, so that two calls for one kernel get different ones.
unsigned* counters(int64_t count) {
  static std::atomic<uint64_t> taken{0};
  if (count > kMostCounters) fail("cuda: a kernel asked for ", count, " counters");
  return current_session().words + taken.fetch_add(count) % (kCounterPool - kMostCounters);
}

Event::Event(bool is_timed) {
  start();
  check(driver().cuEventCreate(&handle_, is_timed ? 0 : kUntimedEvent), "making an event");
}

Event::~Event() {
  if (!is_forked) driver().cuEventDestroy_v2(handle_);
}

void Event::record() const {
  start();
  check(driver().cuEventRecord(handle_, nullptr), "recording an event");
}

bool Event::is_done() const {
  start();
  const Status status = driver().cuEventQuery(handle_);
  if (status != kNotReady) check(status, "asking about an event");
  return status == 0;
}

void Event::wait() const {
  start();
  {
    const LongWork long_work;
    check(driver().cuEventSynchronize(handle_), "waiting for an event");
  }
  raise_reported_fault();
}

double Event::milliseconds_until(const Event& later) const {
  start();
  float milliseconds = 0;
  check(driver().cuEventElapsedTime_v2(&milliseconds, handle_, later.handle_), "timing two events");
  return milliseconds;
}

void Event::hold_back(Handle stream) const {
  start();
  check(driver().cuStreamWaitEvent(stream, handle_, 0), "making a stream wait");
}

}  // namespace tg::kernels::cuda
