// What all the bindings share: Var's Python object, the package's small Python types, and error handling.
#pragma once

#include <pybind11/pybind11.h>

#include "autograd/var.h"

namespace tg::python {

namespace py = pybind11;

// A pybind11 instance with its Var inline, so that making one costs a single allocation.
struct VarObject {
  py::detail::instance instance;
  Var var;
  PyObject* dict;
};
inline PyTypeObject* var_type = nullptr;

inline bool is_var(py::handle object) { return PyObject_TypeCheck(object.ptr(), var_type) != 0; }
inline const Var& var_of(py::handle object) { return reinterpret_cast<VarObject*>(object.ptr())->var; }

// The Var's own Python object if it has one, so a Parameter comes back as itself. None if undefined.
py::object to_python(Var var);
// Always a new object, which the Var remembers unless it has one already.
py::object new_object(PyTypeObject* type, Var var);
py::tuple to_python(VarSpan vars);
py::object to_python(const Shape& shape);  // a Size
py::object to_python(DType dtype);

// An attribute of tapegrad._types.
py::object package_type(const char* name);

std::optional<DType> dtype_from(py::handle object);

inline bool is_list_or_tuple(py::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}
inline const char* type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

// A reference of our own.
inline py::object owned(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

// Takes a new reference from the C API, or throws the error that it set.
inline py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// Runs the body of a type slot, where an exception has to become a set error and a failure value.
template <class Result = PyObject*, class Body>
Result guarded(const Body& body) {
  try {
    if constexpr (std::is_pointer_v<Result>) {
      return body().release().ptr();
    } else {
      return body();
    }
#ifdef __GLIBCXX__
  } catch (abi::__forced_unwind&) {
    throw;
#endif
  } catch (...) {
    py::detail::try_translate_exceptions();
    if constexpr (std::is_pointer_v<Result>) {
      return nullptr;
    } else {
      return -1;
    }
  }
}

// For a class that pybind11 would otherwise let `__new__` hand out with no C++ object behind it.
inline py::custom_type_setup initialised_by_new() {
  return py::custom_type_setup([](PyHeapTypeObject* heap_type) {
    heap_type->ht_type.tp_new = [](PyTypeObject* type, PyObject* args, PyObject* kwargs) {
      return guarded([&] {
        py::object self = checked(py::detail::pybind11_object_new(type, args, kwargs));
        if (type->tp_init(self.ptr(), args, kwargs) < 0) throw py::error_already_set();
        return self;
      });
    };
    heap_type->ht_type.tp_flags &= ~Py_TPFLAGS_BASETYPE;
  });
}
inline py::custom_type_setup not_constructible() {
  return py::custom_type_setup(
      [](PyHeapTypeObject* heap_type) { heap_type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION; });
}

// Keeps a Python object alive from C++, and takes the GIL to let it go.
std::shared_ptr<void> hold(py::object object);
// Runs `release` with the GIL, unless the interpreter is shutting down.
void release_with_gil(void (*release)(void*), void* target);

void warn(const char* message);

// A copy that is never freed, since storages and profiles point to op names for ever. Needs the GIL.
const char* lasting(std::string_view name);

void set_up_runtime();

}  // namespace tg::python

// Lets pybind11's own `def` take and return Vars.
template <>
struct pybind11::detail::type_caster<tg::Var> {
  PYBIND11_TYPE_CASTER(tg::Var, const_name("Var"));

  bool load(handle object, bool) {
    if (tg::python::is_var(object)) value = tg::python::var_of(object);
    return tg::python::is_var(object);
  }
  static handle cast(tg::Var var, return_value_policy, handle) {
    return tg::python::to_python(std::move(var)).release();
  }
};
