// Rows for moving tensors between devices and dtypes, for pinned memory, and for the default device.
#include "autograd/write.h"
#include "bindings/exchange/data.h"
#include "bindings/memory_format.h"
#include "bindings/module.h"
#include "core/scoped_value.h"
#include "cuda/memory.h"
#include "cuda/runtime.h"

namespace tg::python {
namespace {

using Place = std::optional<Device>;

// The GPU converts the dtype, whichever way the elements go.
Var moved(In x, Device device, DType dtype, bool may_lag, bool copies) {
  if (device == x.device()) return copies && dtype == x.dtype() ? clone(x) : cast(x, dtype);
  const ScopedValue lagging(uploads_may_lag, may_lag);
  return device > x.device() ? cast(to_device(x, device), dtype) : to_device(cast(x, dtype), device);
}

Var to_dtype(In x, DType dtype, bool may_lag, bool copies) {
  return moved(x, x.device(), dtype, may_lag, copies);
}

Var to_match(In x, In other, bool may_lag, bool copies) {
  return moved(x, other.device(), other.dtype(), may_lag, copies);
}

Var to_place(In x, Place device, Type dtype, bool may_lag, bool copies) {
  return moved(x, device.value_or(x.device()), dtype.value_or(x.dtype()), may_lag, copies);
}

Var to_gpu(In x, Place device, bool may_lag, py::handle format) {
  if (device && device != Device::Cuda) fail("cuda: the device must be a GPU, not ", *device);
  if (!device) open_device(to_python(Device::Cuda));
  return in_format(moved(x, Device::Cuda, x.dtype(), may_lag, false), format);
}

void bind_moves(Table& table) {
  table.add(
      kMethod, "to(self, dtype, non_blocking=False, copy=False)", to_dtype,
      "Converts to a dtype, moves to a device, or matches another tensor in both. Returns the tensor itself "
      "when nothing changes, unless `copy` is set.\n"
      "With `non_blocking`, a copy from pinned memory to the GPU may return before it has read its source.");
  table.add(kMethod, "to(self, tensor, non_blocking=False, copy=False)", to_match);
  table.add(kMethod, "to(self, device=None, dtype=None, non_blocking=False, copy=False)", to_place);
  table.add(kMethod, "to(self, dtype, non_blocking=False, copy=False, *, memory_format)",
            [](In x, DType dtype, bool may_lag, bool copies, py::handle format) {
              return in_format(to_dtype(x, dtype, may_lag, copies), format);
            });
  table.add(kMethod, "to(self, tensor, non_blocking=False, copy=False, *, memory_format)",
            [](In x, In other, bool may_lag, bool copies, py::handle format) {
              return in_format(to_match(x, other, may_lag, copies), format);
            });
  table.add(kMethod, "to(self, device=None, dtype=None, non_blocking=False, copy=False, *, memory_format)",
            [](In x, Place device, Type dtype, bool may_lag, bool copies, py::handle format) {
              return in_format(to_place(x, device, dtype, may_lag, copies), format);
            });
  table.add(
      kMethod, "type_as(self, other)", [](In x, In other) { return to_match(x, other, false, false); },
      "Converts to the other tensor's dtype, on its device.");
  table.add(
      kMethod, "cpu(self, memory_format=None)",
      [](In x, py::handle format) { return in_format(to_device(x, Device::Cpu), format); },
      "The tensor itself if it is on the CPU, or else a copy there.");
  table.add(kMethod, "cuda(self, device=None, non_blocking=False, memory_format=None)", to_gpu,
            "The tensor itself if it is on the GPU, or else a copy there.");
  table.add(
      kMethod, "copy_(self, other: Operand, non_blocking=False)",
      [](In x, In source, bool may_lag) {
        if (source.device() == Device::Meta && x.device() != Device::Meta)
          fail<ErrorKind::NotImplemented>("copy_: cannot copy out of a meta tensor, which has no data");
        const ScopedValue lagging(uploads_may_lag, may_lag);
        write("copy_", x, source);
      },
      "Copies `other` in from any device, broadcast and converted. `non_blocking` is as in `to`.");
}

}  // namespace

void bind_devices(Table& table) {
  bind_moves(table);
  table.add(
      kBoth, "get_device(input)",
      [](In x) { return x.device() == Device::Cuda ? cuda::current_index() : -1; },
      "The index of its GPU, or -1.");
  table.add(
      kMethod, "pin_memory(self)", pinned,
      "A copy in page-locked memory, from which `to('cuda', non_blocking=True)` need not wait. It is the "
      "tensor itself if that is pinned, or if there is no GPU.");
  table.add(
      kMethod, "is_pinned(self)", [](In x) { return cuda::has_started() && cuda::is_pinned(x.value()); },
      "Whether its memory is page-locked.");
  table.add(
      kFunction, "get_default_device() -> _types.device", [] { return default_device; },
      "Where this thread's factories put a tensor when they are given no device.");
  table.add(
      kFunction, "set_default_device(device: Device | None)",
      [](Place device) { default_device = device.value_or(Device::Cpu); },
      "Sets where this thread's factories put a tensor when they are given no device. None is the CPU.");
  table.add(kFunction, "_open_device(device) -> _types.device", [](Device device) { return device; });
}

}  // namespace tg::python
