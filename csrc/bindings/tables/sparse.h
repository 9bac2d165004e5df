// What the extension knows of sparse tensors, whose class is in tapegrad/sparse/.
#pragma once

#include "bindings/function.h"

namespace tg::python {

// Null until tapegrad.sparse is imported. It has no subclasses. As a Var, one of its objects is only a shape
// and a dtype on the meta device, so every call that is given one goes to its `__torch_function__`.
inline PyTypeObject* sparse_type = nullptr;

// Whether an argument is a sparse tensor, or a list or a tuple that has one.
bool holds_sparse(std::span<PyObject* const> arguments);

// `var.grad`, which may be sparse, and its assignment from a tensor of either kind.
py::object gradient_of(const Var& var);
bool has_gradient(const Var& var);
void assign_gradient(const Var& var, py::handle gradient);

// `autograd.grad`'s results: the dense gradient, or else the sparse one, or else None.
py::tuple differentiate(VarSpan outputs, VarSpan inputs, VarSpan seeds, bool retain_graph, bool create_graph);

void bind_sparse(Table& table);

}  // namespace tg::python
