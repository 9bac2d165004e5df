// `__torch_function__`: noticing that a subclass or a function mode takes a call over.
//
// Every entrance asks `is_overridden` first, and then leaves the rest to `dispatch` in
// tapegrad/_overriding.py.
#pragma once

#include <span>

#include "bindings/python.h"

namespace tg::python {

using Objects = std::span<PyObject* const>;

struct Overriding {
  bool has_modes = false;  // the stack itself is in Python
  bool skips_modes = false, skips_subclasses = false;
  bool has_watcher = false;

  bool asks_a_mode() const { return has_modes && !skips_modes; }
  bool is_usual() const { return !has_modes && !skips_modes && !skips_subclasses; }
};
inline constinit thread_local Overriding thread_overriding;

// Whether the class of an object, or of an item in a list or a tuple, has a `__torch_function__` that counts.
bool holds_overrider(PyObject* object);

// A watcher, which `onnx.export` sets, is handed each call that no mode or subclass takes over, of private
// rows too. It makes the call itself, and nothing but that turns it off.
bool is_new_to_watcher();
inline bool is_watched() { return thread_overriding.has_watcher && is_new_to_watcher(); }
py::object call_watcher(py::handle function, Objects arguments, PyObject* keywords);

// Set while any thread exports. It is shown every call's arguments, on all threads. The GIL guards it.
inline void (*show_arguments)(Objects) = nullptr;

// Only the classes of `arguments` have a say, besides the modes.
inline bool is_overridden(Objects arguments) {
  if (show_arguments) show_arguments(arguments);
  for (PyObject* argument : arguments) {
    const PyTypeObject* type = Py_TYPE(argument);
    if (type != var_type && type != &PyLong_Type && type != &PyFloat_Type && holds_overrider(argument))
      return true;
  }
  return thread_overriding.asks_a_mode() || is_watched();
}

// Hands a call of `function` to the modes and the overriders among `asked`, or to the watcher. As in a
// vectorcall, the last of the arguments are those that `keywords` names.
py::object call_overridden(py::handle function, Objects asked, Objects arguments, PyObject* keywords);

// The same for a member of Var, such as "__getitem__", or with `accessor` for a property's "__get__".
py::object call_overridden(const char* member, Objects arguments, const char* accessor = nullptr);

}  // namespace tg::python
