// The driver's devices, contexts, modules and launches.
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <ctime>
#include <mutex>

#include "double.h"

State double_state{.memory_limit = int64_t{1} << 30};

namespace {

constexpr int kDevices = 2;
constexpr size_t kDefaultSharedBytes = 48 << 10;
// A kernel is compiled again, with optimization, once it has run for about as long as that takes.
constexpr double kSecondsUntilOptimized = 0.4;

std::mutex call_mutex;
std::atomic<bool> is_initialized{false}, is_forked{false};
char contexts[kDevices];
thread_local const void* current_context = nullptr;
thread_local Refusal last_refusal;

struct Module {
  std::string image;
  void* library;
  bool is_optimized;
};

struct Kernel {
  Module module;
  std::string name;
  const KernelEntry* entry;
  size_t static_shared_bytes, most_dynamic_shared_bytes;
  double seconds = 0;
};

// CUlaunchConfig
struct LaunchConfig {
  Coordinates grid, block;
  unsigned shared_bytes;
  Stream* stream;
  const int* attributes;  // each starts with its id
  unsigned attribute_count;
};

size_t most_shared_bytes() { return capability() == 90 ? kMostSharedBytes : 64 << 10; }

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

void run_and_time(Kernel& kernel, const Launch& launch) {
  const double threads = 1.0 * launch.threads * launch.grid.x * launch.grid.y * launch.grid.z;
  if (!kernel.module.is_optimized && kernel.seconds + 1e-6 * threads > kSecondsUntilOptimized) {
    kernel.entry =
        static_cast<KernelEntry*>(dlsym(load_image(kernel.module.image, true), kernel.name.c_str()));
    kernel.module.is_optimized = true;
  }
  const double start = thread_seconds();
  run_kernel(kernel.name, *kernel.entry, launch);
  kernel.seconds += thread_seconds() - start;
}

int about_device(int device, const std::function<void()>& body) {
  return call(
      [&] {
        require(device >= 0 && device < kDevices, kInvalidDevice, "invalid device ordinal");
        body();
      },
      Needs::Init);
}

}  // namespace

int capability() {
  static const char* const chosen = getenv("TAPEGRAD_DOUBLE_CAPABILITY");
  return chosen && chosen == std::string_view("75") ? 75 : 90;
}

int call(const std::function<void()>& body, Needs needs) {
  if (is_forked) {  // another thread may have held the lock
    last_refusal = {kNotInitialized, "initialization error"};
    return kNotInitialized;
  }
  const std::scoped_lock lock(call_mutex);
  try {
    require(needs == Needs::Nothing || is_initialized, kNotInitialized, "cuInit has not been called");
    require(needs != Needs::Context || current_context, kInvalidContext,
            "this thread has no current context");
    body();
    return kSuccess;
  } catch (const Refusal& refusal) {
    last_refusal = refusal;
    // These can be the fault of the user or the machine. The rest are ours, even if we ignore the result.
    const int status = refusal.status;
    if (status != kOutOfMemory && status != kNotReady && status != kInvalidImage &&
        status != kInvalidHandle) {
      ++double_state.misuses;
      fprintf(stderr, "the double of the GPU: %s\n", refusal.reason.c_str());
    }
    return status;
  }
}

EXPORT int cuInit(unsigned) {
  return call(
      [] {
        if (!is_initialized.exchange(true)) pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
      },
      Needs::Nothing);
}

EXPORT int cuDriverGetVersion(int* version) {
  *version = 13000;
  return kSuccess;
}

EXPORT int cuGetErrorString(int status, const char** text) {
  *text = status == last_refusal.status ? last_refusal.reason.c_str() : "an earlier error";
  return kSuccess;
}

EXPORT int cuDeviceGetCount(int* count) {
  return about_device(0, [&] { *count = kDevices; });
}

EXPORT int cuDeviceGet(int* device, int index) {
  return about_device(index, [&] { *device = index; });
}

EXPORT int cuDeviceGetName(char* name, int size, int device) {
  return about_device(device, [&] {
    snprintf(name, size, "Double of %s, number %d", capability() == 90 ? "an H100" : "a T4", device);
  });
}

EXPORT int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return about_device(device, [&] {
    switch (attribute) {
      case 16: *value = 4; break;  // multiprocessors: few, so that small tensors fill them
      case 75: *value = capability() / 10; break;
      case 76: *value = capability() % 10; break;
      case 97: *value = most_shared_bytes(); break;
      default: require(false, kInvalidValue, "device attribute ", attribute, " is not modelled");
    }
  });
}

EXPORT int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return about_device(device, [&] { *bytes = double_state.memory_limit; });
}

EXPORT int cuDevicePrimaryCtxRetain(void** context, int device) {
  return about_device(device, [&] { *context = contexts + device; });
}

EXPORT int cuCtxSetCurrent(void* context) {
  return call([&] { current_context = context; }, Needs::Init);
}

EXPORT int cuModuleLoadData(Module** module, const char* image) {
  return call([&] {
    require(std::string_view(image).starts_with(kImageHeader), kInvalidImage,
            "device kernel image is invalid");
    void* optimized = load_image(image, true, false);
    *module = new Module{image, optimized ? optimized : load_image(image, false), optimized != nullptr};
  });
}

EXPORT int cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  return call([&] {
    const auto* entry = static_cast<KernelEntry*>(dlsym(module->library, name));
    require(entry, kNotFound, "the module has no ", name);
    // The linker may pad the start of the variables.
    const size_t shared = (entry->shared_end - entry->shared_begin) / 64 * 64;
    *kernel =
        new Kernel{*module, name, entry, shared, kDefaultSharedBytes - std::min(shared, kDefaultSharedBytes)};
  });
}

EXPORT int cuFuncSetAttribute(Kernel* kernel, int attribute, int value) {
  return call([&] {
    require(attribute == 8, kInvalidValue, "function attribute ", attribute, " is not modelled");
    require(value >= 0 && kernel->static_shared_bytes + value <= most_shared_bytes(), kInvalidValue,
            kernel->name, " cannot have ", value, " more bytes of shared memory");
    kernel->most_dynamic_shared_bytes = value;
  });
}

EXPORT int cuLaunchKernelEx(const LaunchConfig* config, Kernel* kernel, void** arguments, void**) {
  return call([&] {
    const auto [x, y, z] = config->grid;
    require(x >= 1 && y >= 1 && z >= 1 && x <= INT32_MAX && y <= 65535 && z <= 65535, kInvalidValue,
            kernel->name, " cannot have ", x, " x ", y, " x ", z, " blocks");
    const unsigned threads = config->block.x;
    require(threads >= 1 && threads <= std::min(kMostThreads, kernel->entry->most_threads) &&
                config->block.y == 1 && config->block.z == 1,
            kInvalidValue, kernel->name, " cannot have ", threads, " threads in a block");
    require(config->shared_bytes <= kernel->most_dynamic_shared_bytes, kInvalidValue, kernel->name,
            " was not allowed ", config->shared_bytes, " bytes of dynamic shared memory");
    require(config->attribute_count == 0, kInvalidValue, "the attributes of a launch are not modelled");
    ++double_state.launches;
    Launch launch{config->grid, threads, config->shared_bytes,
                  std::string(static_cast<char*>(arguments[0]), kernel->entry->argument_bytes)};
    submit(config->stream, [kernel, launch = std::move(launch)] { run_and_time(*kernel, launch); });
  });
}
