// Runs a kernel on one CPU thread: a block at a time, with a fiber for each of its threads that is waiting.
// Each warp runs as far as it can before the next one starts, so that a missing barrier gives a wrong result
// in one of the two orders.
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>

#include "double.h"

Coordinates threadIdx, blockIdx, blockDim, gridDim;

namespace {

// Not a power of two, or the tops of all stacks would compete for the same lines of the CPU's cache.
constexpr size_t kStackBytes = (128 << 10) + 320;
constexpr uint64_t kUndefinedWord = 0x7fff7fff7fff7fff;

struct Fiber {
  void* registers[5];
};

struct Thread {
  Fiber* fiber;
  WarpOp op;
  unsigned mask, from;
  uint64_t value, result;
};

// Sets of lanes.
struct Warp {
  unsigned live, ready, in_warp_op;
};

struct Block {
  Warp warps[kMostThreads / 32];
  unsigned live, at_barrier, votes, last_votes;
  int barrier_line;
};

Fiber scheduler, fibers[kMostThreads];
std::vector<Fiber*> idle_fibers;
Thread threads[kMostThreads];
Block block;
const KernelEntry* running;
Refusal failure;

// All that a kernel may touch, besides the allocations.
Range stacks, image, arguments, dynamic_shared;
Range recent[4];

// swapcontext would make a system call each time.
[[gnu::noipa]] void resume(Fiber& fiber) { __builtin_longjmp(fiber.registers, 1); }
[[gnu::noipa]] void switch_fiber(Fiber& from, Fiber& to) {
  if (__builtin_setjmp(from.registers) == 0) resume(to);
}

template <class... Pieces>
[[noreturn, gnu::cold]] void stop_kernel(int status, const Pieces&... reason) {
  failure = {status, join("thread ", threadIdx.x, " of block (", blockIdx.x, ", ", blockIdx.y, ", ",
                          blockIdx.z, ") ", reason...)};
  resume(scheduler);
  __builtin_unreachable();
}

template <class Body>
void for_lanes(unsigned lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(std::countr_zero(lanes));
}

// Threads that have ended count as having arrived, at this barrier and at those of warps.
void try_to_release_block() {
  if (block.at_barrier < block.live) return;
  block.last_votes = block.votes;
  block.at_barrier = block.votes = 0;
  for (Warp& warp : block.warps) warp.ready = warp.live;
}

void try_to_release_lanes(unsigned mask) {
  Warp& warp = block.warps[threadIdx.x / 32];
  const unsigned present = mask & warp.live;
  if ((present & ~warp.in_warp_op) != 0) return;
  Thread* lanes = threads + threadIdx.x / 32 * 32;
  const WarpOp op = lanes[std::countr_zero(present)].op;
  bool agree = true;
  unsigned votes = 0;
  for_lanes(present, [&](int lane) {
    agree &= lanes[lane].mask == mask && lanes[lane].op == op;
    votes |= unsigned{lanes[lane].value != 0} << lane;
  });
  if (!agree) return;
  for_lanes(present, [&](int lane) {
    Thread& thread = lanes[lane];
    thread.result = op == WarpOp::Ballot ? votes : 0;
    if (op == WarpOp::Shuffle)
      thread.result = present >> thread.from & 1 ? lanes[thread.from].value : kUndefinedWord;
    if (op == WarpOp::Match)
      for_lanes(present,
                [&](int other) { thread.result |= uint64_t{lanes[other].value == thread.value} << other; });
  });
  warp.in_warp_op &= ~present;
  warp.ready |= present;
}

// A fiber whose thread has ended is the first to be used again, so a kernel without barriers needs one stack.
void serve_threads(int index) {
  for (Fiber& self = fibers[index];;) {
    idle_fibers.push_back(&self);
    switch_fiber(self, scheduler);
    running->run(arguments.begin);
    Warp& warp = block.warps[threadIdx.x / 32];
    warp.live &= ~(1U << threadIdx.x % 32);
    --block.live;
    for_lanes(warp.in_warp_op, [&](int lane) {
      if (warp.in_warp_op >> lane & 1) try_to_release_lanes(threads[threadIdx.x / 32 * 32 + lane].mask);
    });
    try_to_release_block();
  }
}

unsigned fibers_made = 0;

[[gnu::noipa]] void make_fiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {const_cast<char*>(stacks.begin) + fibers_made * kStackBytes, 0, kStackBytes};
  makecontext(&context, reinterpret_cast<void (*)()>(serve_threads), 1, fibers_made++);
  if (__builtin_setjmp(scheduler.registers) == 0) setcontext(&context);
}

void run_warp(unsigned index, bool is_backwards) {
  for (Warp& warp = block.warps[index]; warp.ready != 0;) {
    const int lane = is_backwards ? 31 - std::countl_zero(warp.ready) : std::countr_zero(warp.ready);
    warp.ready &= ~(1U << lane);
    threadIdx.x = index * 32 + lane;
    Thread& thread = threads[threadIdx.x];
    if (!thread.fiber) {
      if (idle_fibers.empty()) make_fiber();
      thread.fiber = idle_fibers.back();
      idle_fibers.pop_back();
    }
    switch_fiber(scheduler, *thread.fiber);
    if (failure.status != kSuccess) throw failure;
  }
}

void run_block(bool is_backwards) {
  poison(running->shared_begin, running->shared_end - running->shared_begin);
  poison(const_cast<char*>(dynamic_shared.begin), dynamic_shared.bytes);
  block = {.live = blockDim.x};
  for (unsigned i = 0; i < blockDim.x; ++i) {
    threads[i].fiber = nullptr;
    block.warps[i / 32].ready = block.warps[i / 32].live |= 1U << i % 32;
  }
  const unsigned warps = (blockDim.x + 31) / 32;
  while (std::any_of(block.warps, block.warps + warps, [](const Warp& warp) { return warp.ready != 0; }))
    for (unsigned i = 0; i < warps; ++i) run_warp(is_backwards ? warps - 1 - i : i, is_backwards);
  require(block.live == 0, kLaunchFailed, "block ", blockIdx.x, " is deadlocked: ", block.at_barrier,
          " threads wait in __syncthreads, and ", block.live - block.at_barrier,
          " for other lanes of their warp");
}

[[gnu::noinline]] void check_allocation(const void* address, size_t bytes, const char* verb) {
  const Range found = reveal(address, bytes);
  if (!found.begin) {
    char place[32];
    snprintf(place, sizeof place, "%p", address);
    const bool is_shared = Range{dynamic_shared.begin - 4096, 2 * kMostSharedBytes}.holds(address, 1);
    stop_kernel(kIllegalAddress, verb, " ", bytes, " bytes at ", place, ", which is outside ",
                is_shared ? "its dynamic shared memory" : "the GPU's memory");
  }
  std::shift_right(recent, std::end(recent), 1);
  recent[0] = found;
}

[[gnu::always_inline]] inline void check_access(const void* address, size_t bytes, const char* verb) {
  if (stacks.holds(address, bytes) || arguments.holds(address, bytes) || image.holds(address, bytes) ||
      dynamic_shared.holds(address, bytes))
    return;
  for (const Range& range : recent)
    if (range.holds(address, bytes)) return;
  check_allocation(address, bytes, verb);
}

struct SourcePlace {
  const char* file;
  unsigned line, column;
};

}  // namespace

void run_kernel(const std::string& name, const KernelEntry& kernel, const Launch& launch) {
  static void* const stack_memory = mmap(nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  // Aligned to 16 bytes, which is all that is promised, and to no more.
  alignas(32) static char shared_memory[16 + 2 * kMostSharedBytes];
  stacks = {static_cast<char*>(stack_memory), kMostThreads * kStackBytes};
  image = {kernel.image_begin, static_cast<size_t>(kernel.shared_end - kernel.image_begin)};
  arguments = {launch.arguments.data(), launch.arguments.size()};
  dynamic_shared = {shared_memory + 16, launch.shared_bytes};
  std::ranges::fill(recent, Range{});
  running = &kernel;
  failure = {};
  gridDim = launch.grid;
  blockDim = {launch.threads, 1, 1};

  const bool is_backwards = double_state.turn++ % 2 != 0;
  const uint64_t count = uint64_t{gridDim.x} * gridDim.y * gridDim.z;
  try {
    for (uint64_t step = 0; step < count; ++step) {
      const uint64_t i = is_backwards ? count - 1 - step : step;
      blockIdx = {unsigned(i % gridDim.x), unsigned(i / gridDim.x % gridDim.y),
                  unsigned(i / gridDim.x / gridDim.y)};
      run_block(is_backwards != (i % 2 != 0));
    }
  } catch (const Refusal& refusal) {
    idle_fibers.clear();
    fibers_made = 0;
    throw Refusal{refusal.status, join("in ", name, ", ", refusal.reason)};
  }
}

unsigned double_sync_block(bool vote, int line) {
  if (block.at_barrier++ > 0 && line != block.barrier_line)
    stop_kernel(kLaunchFailed, "is at the __syncthreads of line ", line, ", and others at that of line ",
                block.barrier_line);
  block.barrier_line = line;
  block.votes += vote;
  try_to_release_block();
  switch_fiber(*threads[threadIdx.x].fiber, scheduler);
  return block.last_votes;
}

unsigned long double_sync_warp(WarpOp op, unsigned mask, unsigned long value, unsigned from) {
  const unsigned own = 1U << threadIdx.x % 32;
  if ((mask & own) == 0) stop_kernel(kLaunchFailed, "is not in its own mask");
  Thread& thread = threads[threadIdx.x];
  thread = {thread.fiber, op, mask, from, value};
  block.warps[threadIdx.x / 32].in_warp_op |= own;
  try_to_release_lanes(mask);
  switch_fiber(*thread.fiber, scheduler);
  return thread.result;
}

void* double_dynamic_shared() { return const_cast<char*>(dynamic_shared.begin); }

void* double_copy(void* to, const void* from, unsigned long bytes) {
  check_access(from, bytes, "reads");
  check_access(to, bytes, "writes");
  return std::memcpy(to, from, bytes);
}

void* double_fill(void* to, int byte, unsigned long bytes) {
  check_access(to, bytes, "writes");
  return std::memset(to, byte, bytes);
}

void double_trap() { stop_kernel(kLaunchFailed, "traps"); }

// Kernels are compiled with g++'s sanitizers, and these stand in for the sanitizers' libraries.

#define ACCESS_HOOKS(bytes)                                                                \
  EXPORT void __asan_load##bytes##_noabort(void* at) { check_access(at, bytes, "reads"); } \
  EXPORT void __asan_store##bytes##_noabort(void* at) { check_access(at, bytes, "writes"); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16) EXPORT void __asan_loadN_noabort(void* at, size_t bytes) {
  check_access(at, bytes, "reads");
}
EXPORT void __asan_storeN_noabort(void* at, size_t bytes) { check_access(at, bytes, "writes"); }
EXPORT void __asan_handle_no_return() {}
EXPORT void __asan_before_dynamic_init(const char*) {}
EXPORT void __asan_after_dynamic_init() {}

EXPORT void __ubsan_handle_type_mismatch_v1_abort(const SourcePlace* at, void*) {
  stop_kernel(kIllegalAddress, "uses a misaligned address at ", at->file, ":", at->line);
}
EXPORT void __ubsan_handle_out_of_bounds_abort(const SourcePlace* at, void*) {
  stop_kernel(kIllegalAddress, "goes past the end of an array at ", at->file, ":", at->line);
}
EXPORT void __ubsan_handle_divrem_overflow_abort(const SourcePlace* at, void*, void*) {
  stop_kernel(kLaunchFailed, "divides an integer by zero at ", at->file, ":", at->line);
}
