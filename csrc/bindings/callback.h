// Calling Python from the engine, on a thread that may be a daemon.
#pragma once

#include <unistd.h>

#include "bindings/python.h"
#include "core/system.h"

namespace tg::python {

// A daemon thread that asks for the GIL during shutdown is ended by unwinding, which would run our
// destructors without the GIL. It waits for the exit instead. `action` calls only the C API, which throws
// nothing else.
template <class Action>
auto or_wait_for_exit(const Action& action) {
  try {
    return action();
  } catch (...) {
    for (;;) pause();
  }
}

class WithGil {
 public:
  WithGil() : state_(or_wait_for_exit(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Needs the GIL, which the function may give up and ask for again.
template <class... Arguments>
py::object call_back(py::handle function, Arguments&&... arguments) {
  // Python counts only its own frames, and a program may have raised that limit.
  if (is_stack_low()) {
    PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded: the thread's stack is used up");
    throw py::error_already_set();
  }
  const py::tuple tuple = py::make_tuple(std::forward<Arguments>(arguments)...);
  return checked(or_wait_for_exit([&] { return PyObject_CallObject(function.ptr(), tuple.ptr()); }));
}

}  // namespace tg::python
