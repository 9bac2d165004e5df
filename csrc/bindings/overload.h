// One signature of a bound function: its parameters, and how a call's arguments are matched to them.
#pragma once

#include "bindings/function.h"

namespace tg::python {

class Overload {
 public:
  static constexpr int kMostParameters = 16;

  // The arguments in the order of the parameters, with the defaults filled in.
  struct Arguments {
    PyObject* values[kMostParameters];
    py::object packed;  // the tuple behind a *parameter
  };

  enum class Form : uint8_t { Function, Method, WritingMethod };
  Overload(std::string_view signature, Callee callee, Form form, bool is_factory);

  // On failure it explains itself, if asked to.
  bool match(PyObject* const* args, Py_ssize_t count, PyObject* keywords, Arguments& matched,
             std::string* reason) const;
  py::object call(Arguments& arguments, const char* name) const;
  // For a caller that has a value that fits each of the row's own parameters.
  py::object call_exactly(PyObject* const* values, const char* name) const {
    return callee_.invoke(callee_.target, values, name);
  }

  // "(input: Var, dim: int = 0) -> Var"
  std::string describe() const;
  py::object python_signature() const;

 private:
  struct Parameter {
    py::object name, fallback;
    std::string annotation;
    const ArgumentType* type;
    bool is_variadic, takes_none;
  };

  void add_parameter(std::string_view text, const ArgumentType* type);
  int find(py::handle keyword) const;
  Device factory_device(PyObject* const* values) const;
  py::object call_sparse_factory(PyObject* const* values, const char* name) const;
  py::object finish(py::object result, const Arguments& arguments, const char* name) const;

  Callee callee_;
  Form form_;
  std::vector<Parameter> parameters_;
  int positional_ = 0;
  int out_ = -1, device_ = -1;  // requires_grad and pin_memory follow the device
  bool returns_self_;
  std::string result_;
  py::object result_type_;  // a named tuple, if the result is one
};

}  // namespace tg::python
