// What a compiled kernel and the double know of each other.
#pragma once

struct Coordinates {
  unsigned x, y, z;
};

// A kernel's shared object exports one of these, under the kernel's name.
struct KernelEntry {
  void (*run)(const void* arguments);
  unsigned long argument_bytes;
  unsigned most_threads;
  // The kernel's only variables without a value are its __shared__ ones.
  char *shared_begin, *shared_end;
  const char* image_begin;
};

enum class WarpOp { Sync, Shuffle, Ballot, Match };

extern "C" {
extern Coordinates threadIdx, blockIdx, blockDim, gridDim;

// Waits for the block. Returns how many threads voted yes.
unsigned double_sync_block(bool vote, int line);
// Waits for the lanes of `mask`. A shuffle returns the value of lane `from`, and the others a set of lanes.
unsigned long double_sync_warp(WarpOp op, unsigned mask, unsigned long value, unsigned from);
void* double_dynamic_shared();
void* double_copy(void* to, const void* from, unsigned long bytes);
void* double_fill(void* to, int byte, unsigned long bytes);
[[noreturn]] void double_trap();
}
