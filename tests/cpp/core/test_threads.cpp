#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "check.h"
#include "core/philox.h"
#include "core/system.h"
#include "core/thread_pool.h"

namespace tg::test {
namespace {

bool covers_each_block_once(int64_t blocks) {
  std::vector<std::atomic<int>> visits(blocks);
  parallel_for(blocks, [&](int64_t block) { ++visits[block]; });
  return std::ranges::all_of(visits, [](const std::atomic<int>& count) { return count == 1; });
}

void write_file(const std::string& path, const char* text) {
  std::FILE* file = std::fopen(path.c_str(), "w");
  std::fputs(text, file);
  std::fclose(file);
}

}  // namespace

TEST(the_pool_runs_each_block_once) {
  for (const int threads : {1, 2, 5, 3}) {
    set_thread_count(threads);
    for (int64_t blocks = 0; blocks < 300; ++blocks) CHECK(covers_each_block_once(blocks));
  }
}

TEST(a_busy_pool_leaves_the_work_to_its_caller) {
  std::atomic<int> successes = 0;
  const auto nested = [&] {
    parallel_for(200, [&](int64_t) { successes += covers_each_block_once(7) ? 1 : 0; });
  };
  std::thread other(nested);
  nested();
  other.join();
  CHECK(successes == 400);
}

TEST(the_first_error_reaches_the_caller) {
  CHECK_FAILS("block 10", parallel_for(100, [](int64_t block) {
                if (block % 40 == 10) fail("block ", block);
              }));
  CHECK(covers_each_block_once(50));
}

#ifndef __SANITIZE_THREAD__  // which ends a forked child that starts a thread
TEST(the_pool_survives_a_fork) {
  set_thread_count(2);
  CHECK(covers_each_block_once(50));
  if (fork() == 0) {
    alarm(10);
    _exit(covers_each_block_once(50) ? 0 : 1);
  }
  int status = 1;
  wait(&status);
  CHECK(status == 0);
}
#endif

TEST(the_tightest_cgroup_quota_counts) {
  std::string root = "cgroup-XXXXXX";
  CHECK(mkdtemp(root.data()) && mkdir((root + "/job").c_str(), 0700) == 0);
  CHECK(cgroup_core_limit(root, "/job") == 0);
  write_file(root + "/job/cpu.max", "max 100000\n");
  write_file(root + "/cpu.max", "250000 100000\n");
  CHECK(cgroup_core_limit(root, "/job") == 3);
  write_file(root + "/job/cpu.cfs_quota_us", "50000\n");
  write_file(root + "/job/cpu.cfs_period_us", "100000\n");
  CHECK(cgroup_core_limit(root, "/job") == 1);
  for (const char* name :
       {"/job/cpu.max", "/job/cpu.cfs_quota_us", "/job/cpu.cfs_period_us", "/job", "/cpu.max", ""})
    std::remove((root + name).c_str());
}

TEST(the_tightest_cgroup_memory_limit_counts) {
  std::string root = "cgroup-XXXXXX";
  CHECK(mkdtemp(root.data()) && mkdir((root + "/job").c_str(), 0700) == 0);
  write_file(root + "/job/memory.max", "max\n");
  CHECK(cgroup_memory_limit(root, "/job") == 0);
  write_file(root + "/memory.max", "8589934592\n");
  CHECK(cgroup_memory_limit(root, "/job") == int64_t{8} << 30);
  write_file(root + "/job/memory.limit_in_bytes", "4096\n");
  CHECK(cgroup_memory_limit(root, "/job") == 4096);
  for (const char* name : {"/job/memory.max", "/job/memory.limit_in_bytes", "/job", "/memory.max", ""})
    std::remove((root + name).c_str());
}

// The known answers that its authors publish.
TEST(philox_gives_its_reference_values) {
  const auto multiply = [](uint64_t a, uint64_t b) { return a * b; };
  uint64_t zeros[4] = {};
  philox(zeros, 0, multiply);
  CHECK(zeros[0] == 0x6627e8d5 && zeros[1] == 0xe169c58d && zeros[2] == 0xbc57ac4c && zeros[3] == 0x9b00dbd8);
  uint64_t digits[4] = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
  philox(digits, 0x299f31d0a4093822, multiply);
  CHECK(digits[0] == 0xd16cfe09 && digits[1] == 0x94fdcceb && digits[2] == 0x5001e420 &&
        digits[3] == 0x24126ea1);
}

}  // namespace tg::test
