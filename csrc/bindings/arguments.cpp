#include "bindings/arguments.h"

#include "autograd/apply.h"
#include "bindings/exchange/data.h"
#include "bindings/exchange/numpy.h"

namespace tg::python {
namespace {

// Tests and conversions can run Python code that changes a list, so they look up each item afresh.
template <class Visit>
bool all_items(py::handle sequence, const Visit& visit) {
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence.ptr()); ++i) {
    if (!visit(owned(PySequence_Fast_GET_ITEM(sequence.ptr(), i)))) return false;
  }
  return true;
}

bool is_integer_like(py::handle object) {
  if (PyLong_Check(object.ptr())) return !PyBool_Check(object.ptr());
  if (is_var(object)) return var_of(object).rank() == 0 && is_integer(var_of(object).dtype());
  return PyIndex_Check(object.ptr()) != 0 && !is_array(object);
}

// A tensor that has a derivative cannot stand for a plain number, which has none.
bool is_real_like(py::handle object) {
  if (!is_var(object)) return is_number(object) && !PyComplex_Check(object.ptr());
  return var_of(object).numel() == 1 && !is_complex(var_of(object).dtype()) && !is_tracked(var_of(object));
}

bool is_shape_like(py::handle object) {
  if (is_list_or_tuple(object)) return all_items(object, is_integer_like);
  if (is_integer_like(object) || PyRange_Check(object.ptr())) return true;
  if (!is_array(object)) return false;
  const py::object items = object.attr("tolist")();
  return !is_array(items) && is_shape_like(items);  // an array of objects may hold itself
}

bool is_truth_value(py::handle object) {
  return PyLong_Check(object.ptr()) ||
         (is_numpy_number(object) && PyLong_Check(builtin_number_of(object).ptr()));
}

}  // namespace

const ArgumentType kOperandType{"Operand", is_operand};

const ArgumentType Argument<Var>::kType{"Var", is_var};
Var Argument<Var>::load(py::handle object) { return object.is_none() ? Var() : operand_from(object); }

const ArgumentType Argument<VarSpan>::kType{
    "Sequence[Var]", [](py::handle object) { return is_list_or_tuple(object) && all_items(object, is_var); }};
Vars Argument<VarSpan>::load(py::handle object) {
  Vars vars;
  if (object.is_none()) return vars;
  if (!is_list_or_tuple(object))
    fail<ErrorKind::Type>("expected a list or tuple of tensors, not ", type_name(object));
  vars.reserve(PySequence_Fast_GET_SIZE(object.ptr()));
  all_items(object, [&](py::handle item) {
    if (!item.is_none() && !is_var(item)) fail<ErrorKind::Type>("expected a tensor, not ", type_name(item));
    vars.push_back(item.is_none() ? Var() : var_of(item));
    return true;
  });
  return vars;
}

const ArgumentType Argument<bool>::kType{"bool", is_truth_value};
bool Argument<bool>::load(py::handle object) { return py::bool_(owned(object)); }

const ArgumentType Argument<int64_t>::kType{"int", is_integer_like};
int64_t Argument<int64_t>::load(py::handle object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) fail("an integer argument does not fit 64 bits");
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

const ArgumentType Argument<double>::kType{"float", is_real_like};
double Argument<double>::load(py::handle object) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

const ArgumentType Argument<Shape>::kType{"Ints", is_shape_like};
Shape Argument<Shape>::load(py::handle object) {
  Shape shape;
  if (is_list_or_tuple(object)) {
    all_items(object, [&](py::handle item) {
      shape.push_back(Argument<int64_t>::load(item));
      return true;
    });
  } else if (PyRange_Check(object.ptr())) {
    shape = load(checked(PySequence_Tuple(object.ptr())));
  } else if (!PyLong_Check(object.ptr()) && is_array(object)) {
    shape = load(object.attr("tolist")());
  } else if (!object.is_none()) {
    shape.push_back(Argument<int64_t>::load(object));
  }
  return shape;
}

const ArgumentType Argument<std::string_view>::kType{
    "str", [](py::handle object) { return PyUnicode_Check(object.ptr()) != 0; }};
std::string_view Argument<std::string_view>::load(py::handle object) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (!text) throw py::error_already_set();
  return {text, static_cast<size_t>(size)};
}

const ArgumentType Argument<DType>::kType{"dtype",
                                          [](py::handle object) { return dtype_from(object).has_value(); }};
DType Argument<DType>::load(py::handle object) { return dtype_from(object).value_or(default_dtype()); }

const ArgumentType Argument<Device>::kType{"Device", names_device};
Device Argument<Device>::load(py::handle object) {
  return object.is_none() ? default_device : open_device(object);
}

const ArgumentType Argument<Generator>::kType{
    "Generator", [](py::handle object) { return py::isinstance<Generator>(object); }};
Generator Argument<Generator>::load(py::handle object) { return object.cast<Generator>(); }

const ArgumentType Argument<py::handle>::kType{"Any", [](py::handle) { return true; }};
py::handle Argument<py::handle>::load(py::handle object) { return object; }

}  // namespace tg::python
