// All that differs between operating systems. The rest of the library needs only POSIX.
#pragma once

#include <cstdint>
#include <string>

namespace tg {

// The cores that the affinity mask and the cgroup quota leave to this process.
int available_cores();
// The machine's bytes, or the cgroup's limit if that is less.
int64_t available_memory();

// The core that this thread is on, or -1 where the system does not tell.
int current_core();
// Has the system move this thread to another of its cores, without binding it there.
void leave_core(int core);

// The tightest CPU quota, rounded up to whole cores, from `group` up to `root`; 0 when there is none.
int cgroup_core_limit(const std::string& root, std::string group);
// The same for memory, in bytes.
int64_t cgroup_memory_limit(const std::string& root, std::string group);

// Whether this thread's stack is too nearly used up for another round of a recursion.
bool is_stack_low();

// Asks that a mapping be backed by huge pages, where the system has them.
void prefer_huge_pages(void* mapping, size_t bytes);
// Has malloc give its free memory back, where it would otherwise stay resident.
void trim_heap();

// Asks that this process may use AMX, whose registers add 8 KiB to the frame of a signal. Linux refuses
// before 5.16, and if a thread's stack for signals is too small.
bool request_amx();
// Whether the CPU has Arm's Scalable Matrix Extension. Only Linux is asked.
bool has_sme();

}  // namespace tg
