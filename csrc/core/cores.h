// How many cores this process may use.
#pragma once

#include <string>

namespace tg {

// The cores that the affinity mask and the cgroup quota leave to this process.
int available_cores();

// The tightest CPU quota, rounded up to whole cores, from `group` up to `root`; 0 when there is none.
int cgroup_core_limit(const std::string& root, std::string group);

}  // namespace tg
