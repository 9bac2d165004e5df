// What tapegrad.cuda is built on.
#include <pybind11/stl.h>

#include <filesystem>

#include "autograd/witness.h"
#include "bindings/callback.h"
#include "bindings/module.h"
#include "cuda/memory.h"
#include "cuda/runtime.h"
#include "kernels/matmul.h"

namespace tg::python {
namespace {

// NVIDIA's wheels share the namespace package `nvidia`, which any folder of sys.path may have a part of. The
// caller may be a backward pass, which runs without the GIL.
std::string find_nvidia_wheels() {
  const WithGil gil;
  for (const py::handle entry : py::tuple(py::module_::import("sys").attr("path"))) {
    if (!PyUnicode_Check(entry.ptr())) continue;
    const py::bytes root = checked(PyUnicode_EncodeFSDefault(entry.ptr()));
    std::error_code ignored;
    const auto folder =
        std::filesystem::absolute(std::filesystem::path(std::string(root)) / "nvidia/cu13/lib", ignored);
    if (std::filesystem::exists(folder / "libnvrtc.so.13", ignored)) return folder;
  }
  return "";
}

void bind_runtime(Table& table) {
  table.add(kFunction, "_cuda_why_unavailable()", cuda::why_unavailable);
  table.add(kFunction, "_cuda_device_count()", cuda::device_count);
  table.add(kFunction, "_cuda_index()", cuda::current_index);
  table.add(kFunction, "_cuda_choose_index(index)", cuda::choose_index);
  table.add(kFunction, "_cuda_has_started()", cuda::has_started);
  table.add(kFunction, "_cuda_properties(index) -> tuple[str, int, int, int, int, int]", [](int64_t index) {
    const cuda::Properties found = cuda::properties_of(index);
    return py::tuple(py::make_tuple(found.name, found.major, found.minor, found.memory, found.multiprocessors,
                                    found.shared_bytes));
  });
  table.add(kFunction, "_cuda_wait()", cuda::wait);
  table.add(kFunction, "_allows_tf32() -> tuple[bool, bool]", [] {
    return py::tuple(
        py::make_tuple(kernels::allows_tf32_products.load(), kernels::allows_tf32_convolutions.load()));
  });
  table.add(kFunction, "_allow_tf32(products, convolutions)", [](bool products, bool convolutions) {
    kernels::allows_tf32_products = products;
    kernels::allows_tf32_convolutions = convolutions;
  });
}

void bind_gpu_memory(Table& table) {
  table.add(kFunction, "_cuda_memory_use() -> tuple[int, int, int, int]", [] {
    const cuda::MemoryUse use = cuda::memory_use();
    return py::tuple(py::make_tuple(use.allocated, use.most_allocated, use.reserved, use.most_reserved));
  });
  table.add(kFunction, "_cuda_reset_memory_peaks()", cuda::reset_memory_peaks);
  table.add(kFunction, "_cuda_empty_cache()", cuda::empty_cache);
  table.add(kFunction, "_cuda_free_and_total_memory() -> tuple[int, int]",
            [] { return py::cast(cuda::free_and_total_memory()); });
}

}  // namespace

void bind_cuda(py::module_& module) {
  cuda::find_library_folder = find_nvidia_wheels;
  module.attr("_cuda_generator") = Generator::global(Device::Cuda);
  py::class_<cuda::Event>(module, "_CudaEvent", initialised_by_new())
      .def(py::init<bool>())
      .def("record",
           [](const cuda::Event& event) {
             refuse_recording("records a CUDA event; do that outside the function");
             event.record();
           })
      .def("is_done", &cuda::Event::is_done)
      .def("wait", &cuda::Event::wait)
      .def("milliseconds_until", &cuda::Event::milliseconds_until);
  Table table(module);
  bind_runtime(table);
  bind_gpu_memory(table);
}

}  // namespace tg::python
