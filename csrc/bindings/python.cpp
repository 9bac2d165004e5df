#include "bindings/python.h"

#include <unordered_set>

#include "autograd/basic_ops.h"
#include "bindings/callback.h"
#include "core/blocking.h"
#include "core/interrupts.h"
#include "core/scoped_value.h"

namespace tg::python {
namespace {

// These references are never given up.
py::handle types_module, size_type;

bool is_shutting_down() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing() != 0;
#else
  return _Py_IsFinalizing() != 0;
#endif
}

void run_with_gil(void (*action)(void*), void* target) {
  if (Py_IsInitialized() == 0 || is_shutting_down()) return;
  or_wait_for_exit([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    action(target);
    PyGILState_Release(state);
  });
}

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Index: return PyExc_IndexError;
    case ErrorKind::Type: return PyExc_TypeError;
    case ErrorKind::Value: return PyExc_ValueError;
    case ErrorKind::NotImplemented: return PyExc_NotImplementedError;
    case ErrorKind::LinAlg: return package_type("LinAlgError").ptr();
    case ErrorKind::OutOfMemory: return package_type("OutOfMemoryError").ptr();
    default: return PyExc_RuntimeError;
  }
}

}  // namespace

py::object new_object(PyTypeObject* type, Var var) {
  py::object result = checked(type->tp_alloc(type, 0));
  auto* object = reinterpret_cast<VarObject*>(result.ptr());
  if (!var.state().python_object) var.state().python_object = object;
  object->instance.simple_value_holder[0] = new (&object->var) Var(std::move(var));
  object->instance.simple_layout = true;
  object->instance.simple_holder_constructed = true;
  return result;
}

py::object to_python(Var var) {
  if (!var) return py::none();
  const VarState& state = var.state();
  // An object that is being destroyed can still be reached, from a subclass's finalizers.
  if (auto* known = static_cast<PyObject*>(state.python_object); known && Py_REFCNT(known) > 0) {
    return owned(known);
  }
  return new_object(var_type,
                    state.value.is_number() ? cast(var, default_dtype_like(var.dtype())) : std::move(var));
}

py::tuple to_python(VarSpan vars) {
  py::tuple result(vars.size());
  for (int i = 0; i < vars.size(); ++i) PyTuple_SET_ITEM(result.ptr(), i, to_python(vars[i]).release().ptr());
  return result;
}

py::object to_python(const Shape& shape) {
  const py::tuple sizes(shape.size());
  for (int d = 0; d < shape.size(); ++d) PyTuple_SET_ITEM(sizes.ptr(), d, py::int_(shape[d]).release().ptr());
  return checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(size_type.ptr()),
                                     py::make_tuple(sizes).ptr(), nullptr));
}

py::object package_type(const char* name) { return types_module.attr(name); }

// A tensor may own an array that owns a tensor, and so on. Deep releases wait, so the stack stays shallow.
void release_with_gil(void (*release)(void*), void* target) {
  constexpr int kDeepest = 16;
  using Waiting = std::vector<std::pair<void (*)(void*), void*>>;
  static constinit thread_local int depth = 0;
  static constinit thread_local Waiting* waiting = nullptr;
  if (depth == kDeepest) return waiting->push_back({release, target});
  Waiting mine;
  const ScopedValue deeper(depth, depth + 1);
  const ScopedValue innermost(waiting, &mine);
  run_with_gil(release, target);
  while (!mine.empty()) {
    for (const auto& [later, its_target] : std::exchange(mine, {})) run_with_gil(later, its_target);
  }
}

std::shared_ptr<void> hold(py::object object) {
  return {object.release().ptr(),
          [](void* held) { release_with_gil([](void* p) { Py_DECREF(static_cast<PyObject*>(p)); }, held); }};
}

const char* lasting(std::string_view name) {
  static auto* const names = new std::unordered_set<std::string>;
  return names->emplace(name).first->c_str();
}

void warn(const char* message) {
  if (PyErr_WarnEx(PyExc_UserWarning, message, 1) != 0) throw py::error_already_set();
}

void set_up_runtime() {
  types_module = py::module_::import("tapegrad._types").release();
  size_type = package_type("Size").release();
  host_hooks.pause = []() -> void* { return PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr; };
  host_hooks.resume = [](void* thread) {
    or_wait_for_exit([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(thread)); });
  };
  run_signal_handlers = [] {
    std::optional<py::error_already_set> error;
    run_with_gil(
        [](void* found) {
          if (PyErr_CheckSignals() != 0) static_cast<decltype(error)*>(found)->emplace();
        },
        &error);
    if (error) throw *error;
  };
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      PyErr_SetString(exception_type(error.kind()), error.what());
    }
  });
}

}  // namespace tg::python
