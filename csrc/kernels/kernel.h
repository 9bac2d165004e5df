// How a kernel is declared, and how a call finds the device that runs it.
#pragma once

#include <deque>
#include <tuple>
#include <vector>

#include "core/tensor.h"

// TG_KERNEL(void, reduce, const Tensor& x, ...) declares cpu::reduce and cuda::reduce, and `reduce`, which
// calls the one for its arguments' device.
#define TG_KERNEL(Result, name, ...) \
  namespace cpu {                    \
  Result name(__VA_ARGS__);          \
  }                                  \
  namespace cuda {                   \
  Result name(__VA_ARGS__);          \
  }                                  \
  inline constexpr Kernel<Result(__VA_ARGS__), cpu::name, cuda::name> name { #name }

// The same for a kernel that only the CPU has, and whose last `outputs` tensors are what it writes. Tensors
// on the GPU are copied to the host and back.
#define TG_HOST_KERNEL(outputs, name, ...) \
  namespace cpu {                          \
  void name(__VA_ARGS__);                  \
  }                                        \
  inline constexpr Kernel<void(__VA_ARGS__), cpu::name, through_host<outputs, cpu::name>> name { #name }

namespace tg::kernels {

namespace cpu {}
namespace cuda {}

// Arguments that hold tensors have overloads beside their types.
Device device_of(const auto&) { return Device::Cpu; }
inline Device device_of(const Tensor& tensor) { return tensor.device(); }
inline Device device_of(const Operands& tensors) {
  Device device = Device::Cpu;
  for (int i = 0; i < tensors.size(); ++i) device = std::max(device, tensors[i].device());
  return device;
}

[[noreturn]] void fail_without_elements(const char* op);

template <class Signature, Signature* OnCpu, Signature* OnGpu>
struct Kernel;

template <class Result, class... Parameters, Result (*OnCpu)(Parameters...), Result (*OnGpu)(Parameters...)>
struct Kernel<Result(Parameters...), OnCpu, OnGpu> {
  const char* name;

  Result operator()(Parameters... arguments) const {
    const Device device = std::max({device_of(arguments)...});
    if (device == Device::Cpu) [[likely]]
      return OnCpu(arguments...);
    if (device == Device::Meta) fail_without_elements(name);
    return OnGpu(arguments...);
  }
};

// The host's copies of a call's tensors, in the order of its arguments.
class HostCopies {
 public:
  const auto& of(const auto& argument) { return argument; }
  const Tensor& of(const Tensor& tensor);
  Operands of(const Operands& tensors);
  void return_last(int count) const;

 private:
  std::deque<std::pair<Tensor, Tensor>> pairs_;  // each tensor, and its copy
};

// Runs a kernel of the CPU on tensors of the GPU.
template <int Outputs, auto OnCpu, class... Parameters>
void through_host(
    Parameters... arguments) {  // NOLINT(performance-unnecessary-value-param): a Kernel names references
  HostCopies copies;
  // Braces make the copies from left to right.
  std::apply(OnCpu, std::tuple<std::remove_cvref_t<Parameters>...>{copies.of(arguments)...});
  copies.return_last(Outputs);
}

}  // namespace tg::kernels

namespace tg {
namespace cpu = kernels::cpu;
namespace cuda = kernels::cuda;
}  // namespace tg
