// The class Var: its life cycle, properties and operators.
#pragma once

#include "bindings/python.h"

namespace tg::python {

void bind_var_class(py::module_& module);

// Sets the number, comparison and subscript slots, which are several times faster than methods.
void set_operator_slots(PyHeapTypeObject& type);

// Var(3, 4), Var([1, 2]) and Var(array). A dtype makes it one of the typed constructors, such as LongTensor.
Var construct_var(const py::tuple& args, std::optional<DType> dtype);

void bind_autograd(py::module_& module);
// Reports to the garbage collector the Python objects that only this Var keeps alive.
int traverse_graph(const Var& var, visitproc visit, void* arg);

}  // namespace tg::python
