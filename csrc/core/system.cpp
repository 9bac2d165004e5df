#include "core/system.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tg {
namespace {

int affinity_cores() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// Version 2 keeps "quota period" in one file, with "max" for no limit; version 1 uses two, with -1.
int64_t quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(std::min(quota / period, 1e6))) : 0;
}

// The two versions again, with "max" or a huge number for no limit.
int64_t memory_limit_in(const std::string& folder) {
  int64_t bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes))
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  return bytes;
}

int64_t tighter(int64_t a, int64_t b) { return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b); }

using LimitIn = int64_t (*)(const std::string& folder);

int64_t tightest_above(LimitIn limit_in, const std::string& root, std::string group) {
  int64_t limit = limit_in(root);
  for (; group.starts_with('/'); group.resize(group.rfind('/')))
    limit = tighter(limit, limit_in(root + group));
  return limit;
}

int64_t within_own_groups(int64_t limit, const std::string& controller, LimitIn limit_in) {
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() || ("," + controllers + ",").find("," + controller + ",") != std::string::npos)
      limit =
          tighter(limit, tightest_above(limit_in, "/sys/fs/cgroup/" + controllers, line.substr(second + 1)));
  }
  return limit;
}

// The addresses at the far end of this thread's stack, which grows downwards.
struct StackEnd {
  uintptr_t lowest = 0;
  size_t reserve = 0;

  StackEnd() {
    constexpr size_t kReserve = 512 << 10;
    size_t size = 0;
#ifdef __APPLE__
    size = pthread_get_stacksize_np(pthread_self());
    lowest = reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self())) - size;
#else
    if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
      void* address = nullptr;
      pthread_attr_getstack(&attributes, &address, &size);
      pthread_attr_destroy(&attributes);
      lowest = reinterpret_cast<uintptr_t>(address);
    }
#endif
    reserve = std::min(kReserve, size / 2);
  }
};

}  // namespace

int cgroup_core_limit(const std::string& root, std::string group) {
  return static_cast<int>(tightest_above(quota_in, root, std::move(group)));
}

int64_t cgroup_memory_limit(const std::string& root, std::string group) {
  return tightest_above(memory_limit_in, root, std::move(group));
}

int available_cores() {
  return std::max(static_cast<int>(within_own_groups(affinity_cores(), "cpu", quota_in)), 1);
}

int current_core() {
#ifdef __linux__
  return sched_getcpu();
#else
  return -1;
#endif
}

void leave_core([[maybe_unused]] int core) {
#ifdef __linux__
  cpu_set_t allowed;
  if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

int64_t available_memory() {
  return within_own_groups(int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE), "memory",
                           memory_limit_in);
}

bool is_stack_low() {
  static thread_local const StackEnd end;
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - end.lowest < end.reserve;
}

void prefer_huge_pages([[maybe_unused]] void* mapping, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(mapping, bytes, MADV_HUGEPAGE);
#endif
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool request_amx() {
#if defined(__linux__) && defined(__x86_64__)
  constexpr long kRequestPermission = 0x1023, kTileData = 18;  // older headers lack their names
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

bool has_sme() {
#if defined(__linux__) && defined(__aarch64__)
  constexpr unsigned long kSme = 1 << 23;  // HWCAP2_SME, which older headers lack
  return (getauxval(AT_HWCAP2) & kSme) != 0;
#else
  return false;
#endif
}

}  // namespace tg
