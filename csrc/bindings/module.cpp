// The extension module tapegrad._C, and its settings.
#include <pybind11/stl.h>

#include "autograd/precision.h"
#include "bindings/dtype.h"
#include "bindings/exchange/listener.h"
#include "bindings/module.h"
#include "bindings/tables/sparse.h"
#include "bindings/var_class.h"
#include "core/allocator.h"
#include "core/system.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/products/blas.h"
#include "cpu/products/rounded_product.h"

namespace tg::python {
namespace {

void bind_generator(py::module_& module) {
  py::class_<Generator>(module, "Generator", initialised_by_new(),
                        "A stream of random numbers that does not depend on the thread count.")
      .def(py::init([](py::handle device) {
             return Generator(0, device.is_none() ? Device::Cpu : open_device(device));
           }),
           py::arg("device") = "cpu")
      .def_property_readonly(
          "device", [](const Generator& generator) { return to_python(generator.device()); },
          "device: Where its samples appear.")
      .def("_seed", &Generator::seed)
      .def("initial_seed", &Generator::initial_seed, "The seed that it was last given.")
      .def("get_state", &Generator::state, "Its state, as 16 bytes.")
      .def("_set_state", &Generator::set_state);
  module.attr("default_generator") = Generator::global(Device::Cpu);
}

// Python lets `__class__` change between classes of one layout, which would put one C++ object in another's
// place. A spare word gives each class a layout of its own.
void separate_layouts(const py::module_& module) {
  for (const auto& [name, member] : py::dict(module.attr("__dict__"))) {
    auto* type = reinterpret_cast<PyTypeObject*>(member.ptr());
    if (PyType_Check(member.ptr()) && type->tp_basicsize == sizeof(py::detail::instance) &&
        py::detail::get_type_info(type))
      type->tp_basicsize += sizeof(void*);
  }
}

void bind_settings(Table& table) {
  table.add(kFunction, "get_num_threads()", thread_count, "The most threads that one op uses.");
  table.add(kFunction, "set_num_threads(threads)", set_thread_count,
            "Sets the most threads that one op uses. Results do not depend on it.");
  table.add(kFunction, "get_default_dtype()", default_dtype, "The dtype that Python's floats become.");
  table.add(kFunction, "set_default_dtype(d)", set_default_dtype,
            "Sets the dtype that Python's floats become.");
  table.add(kFunction, "_is_autocast_on(on_gpu)",
            [](bool on_gpu) { return thread_precision.of(on_gpu).is_mixed; });
  table.add(kFunction, "_autocast_dtype(on_gpu)",
            [](bool on_gpu) { return thread_precision.of(on_gpu).low; });
  table.add(kFunction, "_set_autocast(on_gpu, enabled, dtype)",
            [](bool on_gpu, bool is_on, DType low) { thread_precision.of(on_gpu) = {is_on, low}; });
  table.add(kFunction, "_isa()", [] { return std::string(cpu::simd_table().name); });
  table.add(kFunction, "_product_precision() -> int",
            [] { return static_cast<int64_t>(kernels::chosen_precision.load()); });
  table.add(kFunction, "_set_product_precision(level)", [](int64_t level) {
    kernels::chosen_precision = static_cast<kernels::ProductPrecision>(std::clamp<int64_t>(level, 0, 2));
  });
  table.add(kFunction, "_rounded_products() -> list[str]", [] {
    std::vector<std::string> names;  // under "high" and "medium"
    for (const auto precision : {kernels::ProductPrecision::High, kernels::ProductPrecision::Medium}) {
      const simd::RoundedLoops* loops = cpu::rounded_loops(DType::Float32, DType::Float32, precision);
      names.emplace_back(loops ? loops->name : "float32");
    }
    return py::cast(names);
  });
  table.add(kFunction, "_available_isas() -> list[str]", [] { return py::cast(cpu::available_isas()); });
  table.add(kFunction, "_select_isa(name)", cpu::select_isa);
  table.add(kFunction, "_blas()", cpu::blas_description);
  table.add(kFunction, "available_memory()", available_memory,
            "The bytes of memory that this process may use: the machine's, or its container's limit.");
  table.add(kFunction, "_memory_in_use()", [] { return memory_stats().in_use; });
  table.add(kFunction, "_peak_memory()", [] { return memory_stats().peak; });
  table.add(kFunction, "_reset_peak_memory()", reset_peak_memory);
}

}  // namespace
}  // namespace tg::python

PYBIND11_MODULE(_C, module) {
  using namespace tg::python;
  tg::cpu::simd_table();  // a bad TAPEGRAD_ISA fails here, not in the middle of an op
  set_up_runtime();
  bind_var_class(module);
  bind_dtype_class(module);
  bind_device_class(module);
  bind_function_classes(module);
  bind_overrides(module);
  bind_generator(module);
  bind_cuda(module);
  bind_autograd(module);
  bind_saved_hooks(module);
  bind_extensions(module);
  bind_transforms(module);
  bind_replay(module);
  bind_listener(module);
  separate_layouts(module);
  Table table(module);
  for (const auto bind :
       {bind_settings, bind_var_methods, bind_devices, bind_creation, bind_elementwise, bind_special,
        bind_reductions, bind_shapes, bind_view_copies, bind_indexing, bind_linear_algebra, bind_fourier,
        bind_activations, bind_losses, bind_layers, bind_optimizers, bind_sparse}) {
    bind(table);
  }
  link_operators_to_rows(module);
}
