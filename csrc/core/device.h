// Where a tensor's elements live.
#pragma once

#include <cstdint>
#include <string>

namespace tg {

// A process uses one GPU, which cuda/runtime.h chooses. A meta tensor has a shape and no elements. When an op
// may mix devices, the one that comes later here does the work.
enum class Device : uint8_t { Cpu, Cuda, Meta };

const char* device_name(Device device);
void append(std::string& text, Device device);

// Where this thread's factories put a tensor when the caller names no device.
inline constinit thread_local Device default_device = Device::Cpu;

// While this is set, a copy from pinned memory to the GPU may return before it has read its source.
inline constinit thread_local bool uploads_may_lag = false;

}  // namespace tg
