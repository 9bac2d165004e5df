#include "bindings/dtype.h"

namespace tg::python {
namespace {

// Each dtype has one object, whose reference is never given up.
py::handle dtype_objects[kDTypeCount];

struct NamedDType {
  DType dtype;
};

// Calling the class finds a dtype that exists.
void set_dtype_slots(PyHeapTypeObject* heap_type) {
  heap_type->ht_type.tp_new = [](PyTypeObject*, PyObject* args, PyObject* kwargs) -> PyObject* {
    static const char* keywords[] = {"name", "itemsize", nullptr};
    const char* name = nullptr;
    int size = 0;
    if (PyArg_ParseTupleAndKeywords(args, kwargs, "si:dtype", const_cast<char**>(keywords), &name, &size) ==
        0)
      return nullptr;
    for (const DTypeTraits& traits : kDTypeTraits) {
      if (std::string_view(name) == traits.name && size == traits.size)
        return to_python(traits.dtype).release().ptr();
    }
    return PyErr_Format(PyExc_ValueError, "dtype: there is no '%s' of %d bytes", name, size);
  };
  heap_type->ht_type.tp_init = [](PyObject*, PyObject*, PyObject*) { return 0; };
}

}  // namespace

py::object to_python(DType dtype) { return owned(dtype_objects[static_cast<int>(dtype)]); }

std::optional<DType> dtype_from(py::handle object) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (object.is(dtype_objects[i])) return static_cast<DType>(i);
  }
  const auto* type = reinterpret_cast<PyTypeObject*>(object.ptr());
  if (type == &PyBool_Type) return DType::Bool;
  if (type == &PyLong_Type) return DType::Int64;
  if (type == &PyFloat_Type) return DType::Float64;
  return type == &PyComplex_Type ? std::optional(DType::Complex128) : std::nullopt;
}

void bind_dtype_class(py::module_& module) {
  using Self = const NamedDType&;
  const auto name = [](Self self) { return dtype_name(self.dtype); };
  py::class_<NamedDType> type(module, "dtype", py::is_final(), py::custom_type_setup(set_dtype_slots),
                              "The type of a tensor's elements, such as `tapegrad.float32`.");
  type.def_property_readonly("_name", name)
      .def_property_readonly(
          "itemsize", [](Self self) { return item_size(self.dtype); }, "int: The bytes in one element.")
      .def_property_readonly(
          "is_floating_point", [](Self self) { return is_floating(self.dtype); },
          "bool: Whether it is floating, and not complex.")
      .def_property_readonly(
          "is_complex", [](Self self) { return is_complex(self.dtype); }, "bool: Whether it is complex.")
      .def_property_readonly(
          "is_signed", [](Self self) { return traits_of(self.dtype).is_signed; },
          "bool: Whether it has negative values.")
      .def_property_readonly("_float_limits",
                             [](Self self) {
                               const FloatLimits limits = float_limits(self.dtype);
                               return py::make_tuple(limits.epsilon, limits.smallest_normal, limits.highest);
                             })
      .def(
          "to_real", [](Self self) { return to_python(real_dtype(self.dtype)); },
          "The dtype of a complex number's parts; any other dtype itself.")
      .def(
          "to_complex", [](Self self) { return to_python(complex_dtype(self.dtype)); },
          "The complex dtype whose parts hold this one.")
      .def("__repr__", [](Self self) { return concat("tapegrad.", self.dtype); })
      .def("__reduce__", name);
  type.attr("__module__") = "tapegrad";  // where pickle finds each dtype by its name

  const py::dict by_name;
  for (const DTypeTraits& traits : kDTypeTraits) {
    const py::handle object = py::cast(NamedDType{traits.dtype}).release();
    dtype_objects[static_cast<int>(traits.dtype)] = object;
    by_name[traits.name] = object;
  }
  const py::module_ types = py::module_::import("tapegrad._types");
  types.attr("dtype") = type;
  types.attr("DTYPES") = by_name;
}

}  // namespace tg::python
