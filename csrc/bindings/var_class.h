// The class Var: its life cycle, properties and operators.
#pragma once

#include "autograd/op.h"
#include "bindings/python.h"

namespace tg::python {

void bind_var_class(py::module_& module);

// Sets the number, comparison and subscript slots, which are several times faster than methods.
void set_operator_slots(PyHeapTypeObject& type);
// Finds the row that each operator runs, once the tables are bound.
void link_operators_to_rows(const py::module_& module);

// Var(3, 4), Var([1, 2]) and Var(array). A dtype makes it one of the typed constructors, such as LongTensor.
// As in PyTorch, these do not follow the default device.
Var construct_var(const py::tuple& args, std::optional<DType> dtype, std::optional<Device> device);

// While there are no hooks or Functions, the garbage collector need not look into graphs.
inline std::atomic<int64_t> python_objects_in_graphs{0};
// The object behind a Python Function's op, if one node alone holds that op.
PyObject* python_rules_of(const Op& op);
// Reports to the garbage collector the Python objects that only this Var keeps alive.
int traverse_graph(const Var& var, visitproc visit, void* arg);

}  // namespace tg::python
