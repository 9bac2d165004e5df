// Between Python's numbers, lists and arrays, and Vars.
#pragma once

#include "bindings/python.h"

namespace tg::python {

// Python's numbers, and NumPy's scalars.
bool is_number(py::handle object);

// A Var, a number or an array: what may stand beside an operator.
bool is_operand(py::handle object);
Var operand_from(py::handle object);

// Whether a Python int lies outside int64. It counts as a float, but not among integers: there
// `integer_operand` gives the number that stands for it in this op, or refuses it.
bool is_huge_integer(py::handle object);
py::object integer_operand(std::string_view op, py::handle huge);

// Whether a transform or the dual level follows it. Such a derivative is cut only on request.
bool has_transformed_derivative(const Var& var);

// A copy of a number, array, Var or nested sequence of them. It has no derivative but those just named.
Var tensor_from(py::handle data, std::optional<DType> dtype);
// Shares a Var's or an array's memory when it can.
Var as_tensor(py::handle data, std::optional<DType> dtype);

// A copy in page-locked memory, or x itself if it is there or there is no GPU to copy to.
Var pinned(const Var& x);

py::object item_of(const char* op, const Var& var);
py::object list_of(const Var& var);

}  // namespace tg::python
