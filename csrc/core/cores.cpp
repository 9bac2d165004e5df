#include "core/cores.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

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
int quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(std::min(quota / period, 1e6))) : 0;
}

int tighter(int a, int b) { return a > 0 && b > 0 ? std::min(a, b) : std::max(a, b); }

}  // namespace

int cgroup_core_limit(const std::string& root, std::string group) {
  int limit = quota_in(root);
  for (; group.starts_with('/'); group.resize(group.rfind('/')))
    limit = tighter(limit, quota_in(root + group));
  return limit;
}

int available_cores() {
  int cores = affinity_cores();
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() || ("," + controllers + ",").find(",cpu,") != std::string::npos) {
      cores = tighter(cores, cgroup_core_limit("/sys/fs/cgroup/" + controllers, line.substr(second + 1)));
    }
  }
  return std::max(cores, 1);
}

}  // namespace tg
