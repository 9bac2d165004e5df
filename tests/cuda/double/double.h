// What the parts of the double share. It includes nothing of csrc/, and takes its numbers from NVIDIA's
// headers.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
#include "device/interface.h"
#pragma GCC visibility pop

#define EXPORT extern "C" __attribute__((visibility("default")))

// Tests read and write this through ctypes; __init__.py has the same fields.
struct State {
  int64_t launches, graph_launches, products, uploads, downloads, waits;
  int64_t misuses;  // calls that were refused, and kernels that were stopped
  int64_t memory_limit;
  int64_t products_to_refuse;  // as unsupported, though the heuristic chose their algorithm
  int64_t turn;                // each kernel that runs adds one, and runs backwards if it was odd
};
EXPORT State double_state;

// CUresult
enum Result {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchFailed = 719,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
};

inline void append(std::string& text, std::string_view piece) { text += piece; }
inline void append(std::string& text, int64_t number) { text += std::to_string(number); }
template <class... Pieces>
std::string join(const Pieces&... pieces) {
  std::string text;
  (append(text, pieces), ...);
  return text;
}

// Thrown inside a call, which then returns the status.
struct Refusal {
  int status;
  std::string reason;
};
template <class... Pieces>
void require(bool condition, int status, const Pieces&... reason) {
  if (!condition) throw Refusal{status, join(reason...)};
}

// driver.cpp

// 90 for an H100, or 75 for a T4, which is the oldest kind that tapegrad takes.
int capability();

// Runs the body of a library call under the one lock.
enum class Needs { Nothing, Init, Context };
int call(const std::function<void()>& body, Needs needs = Needs::Context);

// streams.cpp

struct Stream;
// Adds work to the queue, or to the graph that the stream is capturing.
void submit(Stream* stream, std::function<void()> work);
void finish_all_work();

// memory.cpp

struct Range {
  const char* begin = nullptr;
  size_t bytes = 0;

  bool holds(const void* address, size_t size) const {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin);
    return offset <= bytes && size <= bytes - offset;
  }
};
// The device or pinned allocation that holds these bytes, or an empty range. It can be touched from then on,
// until hide_device_memory.
Range reveal(const void* address, size_t bytes);
void hide_device_memory();
// Fills memory with what is NaN in every floating type, and huge in the integers.
void poison(void* address, size_t bytes);

// blocks.cpp

constexpr unsigned kMostThreads = 1024;
constexpr size_t kMostSharedBytes = 227 << 10;

struct Launch {
  Coordinates grid;
  unsigned threads;
  size_t shared_bytes;
  std::string arguments;
};
void run_kernel(const std::string& name, const KernelEntry& kernel, const Launch& launch);

// compiler.cpp

// What this NVRTC gives for a cubin: the line below, and then text for g++.
constexpr std::string_view kImageHeader = "// an image for the double\n";
// Compiles an image unless the cache has it, and loads it. Returns null if that is not `may_compile`.
void* load_image(const std::string& image, bool is_optimized, bool may_compile = true);
