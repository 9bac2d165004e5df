// Var's operators, conversions to numbers, and subscripts, as type slots. An operator runs a row of the
// tables.
#include <deque>

#include "autograd/basic_ops.h"
#include "bindings/exchange/data.h"
#include "bindings/function.h"
#include "bindings/var_class.h"
#include "ops/indexing/subscript.h"

namespace tg::python {
namespace {

// The names are those of the members of Var that `__torch_function__` is given, as in PyTorch.
struct Operator {
  const char* row;
  const char* member;               // for `x op y`
  const char* reflected = nullptr;  // for `1 op x`, with x first
  const char* in_place = nullptr;   // for `x op= y`
  py::handle function, writer;      // the row's function, and its in-place form
};

// Filled while the class is made, and never destroyed.
std::deque<Operator>& all_operators() {
  static auto* const operators = new std::deque<Operator>;
  return *operators;
}

py::object not_implemented() { return owned(Py_NotImplemented); }

// A watcher hands out numbers that only pass for Python's own.
bool is_watched_size(py::handle object) {
  const auto passes_for = [&](PyTypeObject& type) {
    return py::isinstance(object, reinterpret_cast<PyObject*>(&type));
  };
  return thread_overriding.has_watcher && (passes_for(PyLong_Type) || passes_for(PyFloat_Type));
}

// Anything that overrides may stand beside an operator. If it declines, Python tries its own operator.
py::object overridden_operator(const char* member, PyObject* self, PyObject* other) {
  PyObject* const operands[] = {self, other};
  if (is_operand(other) || is_watched_size(other)) return call_overridden(member, operands);
  if (is_list_or_tuple(other) || !holds_overrider(other)) return not_implemented();
  try {
    return call_overridden(member, operands);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return not_implemented();
  }
}

PyObject* run_binary(const Operator& op, PyObject* a, PyObject* b) {
  return guarded([&] {
    PyObject* const operands[] = {a, b};
    if (is_overridden(operands))
      return is_var(a) ? overridden_operator(op.member, a, b) : overridden_operator(op.reflected, b, a);
    return is_operand(a) && is_operand(b) ? operate(op.function, operands) : not_implemented();
  });
}

PyObject* run_in_place(const Operator& op, PyObject* self, PyObject* other) {
  return guarded([&] {
    PyObject* const operands[] = {self, other};
    if (is_overridden(operands)) return overridden_operator(op.in_place, self, other);
    if (!is_operand(other)) return not_implemented();
    operate(op.writer, operands);
    return owned(self);
  });
}

// A slot is a plain function, so each gets an instance of a template to remember its operator by.
template <auto Slot>
const Operator* operator_of = nullptr;

template <binaryfunc PyNumberMethods::* Slot>
void set_binary(PyNumberMethods& slots, binaryfunc& in_place_slot, const Operator& op) {
  operator_of<Slot> = &all_operators().emplace_back(op);
  slots.*Slot = [](PyObject* a, PyObject* b) { return run_binary(*operator_of<Slot>, a, b); };
  in_place_slot = [](PyObject* self, PyObject* other) {
    return run_in_place(*operator_of<Slot>, self, other);
  };
}

template <unaryfunc PyNumberMethods::* Slot>
void set_unary(PyNumberMethods& slots, const Operator& op) {
  operator_of<Slot> = &all_operators().emplace_back(op);
  slots.*Slot = [](PyObject* self) {
    return guarded([&] {
      const Objects operands(&self, 1);
      return is_overridden(operands) ? call_overridden(operator_of<Slot>->member, operands)
                                     : operate(operator_of<Slot>->function, operands);
    });
  };
}

// For a slot that has no row. Its result is `compute` of the Var, unless the call is taken over.
template <class Compute>
py::object unless_overridden(const char* member, PyObject* self, const Compute& compute) {
  const Objects operands(&self, 1);
  return is_overridden(operands) ? call_overridden(member, operands) : compute(var_of(self));
}

// int(x) and float(x) raise ValueError for the wrong size, as PyTorch does.
py::object single_number(const char* op, const Var& var) {
  if (var.numel() != 1)
    fail<ErrorKind::Value>(op, ": needs a tensor of one element, but the shape is ", var.shape());
  return item_of(op, var);
}

// math.exp(x) and array[0] = x come here, and would cut the derivative unasked.
py::object as_float(const Var& var) {
  if (has_transformed_derivative(var)) {
    fail<ErrorKind::Type>(
        "float: a Python number cannot carry this tensor's derivative; use the tensor's own functions, "
        "or item() to drop it");
  }
  return checked(PyNumber_Float(single_number("float", var).ptr()));
}

py::object as_index(const Var& var) {
  if (is_inexact(var.dtype()) || var.numel() != 1) {
    fail<ErrorKind::Type>("only an integer tensor of one element can be an index, not ", var.dtype(),
                          " of shape ", var.shape());
  }
  return checked(PyNumber_Long(item_of("index", var).ptr()));
}

py::object as_int(const Var& var) { return checked(PyNumber_Long(single_number("int", var).ptr())); }

int truth(PyObject* self) {
  const auto only_element = [](const Var& var) {
    if (var.numel() != 1)
      fail("bool: the truth of a tensor of shape ", var.shape(), " is ambiguous; use any() or all()");
    return item_of("bool", var);
  };
  return guarded<int>(
      [&] { return PyObject_IsTrue(unless_overridden("__bool__", self, only_element).ptr()); });
}

Py_ssize_t length(PyObject* self) {
  return guarded<Py_ssize_t>([&]() -> Py_ssize_t {
    if (const Objects operands(&self, 1); is_overridden(operands)) {
      const int64_t given = Argument<int64_t>::load(call_overridden("__len__", operands));
      if (given < 0) fail<ErrorKind::Value>("len: __torch_function__ gave a length of ", given);
      return given;
    }
    if (var_of(self).rank() == 0) fail<ErrorKind::Type>("len: a 0-d tensor has no length");
    return var_of(self).size(0);
  });
}

Subscript subscript_from(py::handle item) {
  PyObject* raw = item.ptr();
  if (PySlice_Check(raw)) {
    Py_ssize_t bounds[3] = {};
    if (PySlice_Unpack(raw, &bounds[0], &bounds[1], &bounds[2]) < 0) throw py::error_already_set();
    return {Subscript::Slice, bounds[0], bounds[1], bounds[2]};
  }
  if (item.is_none()) return {Subscript::NewAxis};
  if (raw == Py_Ellipsis) return {Subscript::Ellipsis};
  if (is_var(item)) return {.kind = Subscript::Array, .array = var_of(item)};
  if (Argument<int64_t>::kType.accepts(item)) {
    const Py_ssize_t index = PyNumber_AsSsize_t(raw, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred()) throw py::error_already_set();
    return {Subscript::Integer, index};
  }
  if (!is_operand(item) && (PySequence_Check(raw) == 0 || PyUnicode_Check(raw))) {
    fail<ErrorKind::Index>("index: needs integers, slices, None, an ellipsis, lists or tensors, not ",
                           type_name(raw));
  }
  return {.kind = Subscript::Array, .array = tensor_from(item, std::nullopt)};
}

// As in PyTorch, a short list of anything but single integers stands for a tuple.
bool stands_for_tuple(py::handle key) {
  if (!PyList_Check(key.ptr()) || py::len(key) >= 32) return false;
  const py::tuple items = checked(PySequence_Tuple(key.ptr()));
  return std::any_of(items.begin(), items.end(), [](py::handle item) {
    return is_var(item) ? var_of(item).rank() > 0 : !is_number(item);
  });
}

Subscripts subscripts_from(py::handle key) {
  Subscripts subscripts;
  if (PyTuple_Check(key.ptr()) || stands_for_tuple(key)) {
    for (const py::handle item : py::tuple(checked(PySequence_Tuple(key.ptr()))))
      subscripts.push_back(subscript_from(item));
  } else {
    subscripts.push_back(subscript_from(key));
  }
  return subscripts;
}

PyObject* read_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    if (PyObject* const operands[] = {self, key}; is_overridden(operands))
      return call_overridden("__getitem__", operands);
    return to_python(get_item(var_of(self), subscripts_from(key)));
  });
}

int assign_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded<int>([&] {
    if (!value) fail<ErrorKind::Type>("a tensor's elements cannot be deleted");
    if (PyObject* const operands[] = {self, key, value}; is_overridden(operands)) {
      call_overridden("__setitem__", operands);
      return 0;
    }
    const Subscripts subscripts = subscripts_from(key);
    const Var& target = var_of(self);
    const Var source = is_operand(value) ? operand_from(value) : tensor_from(value, target.dtype());
    // A list or an array has no device of its own.
    set_item("setitem", target, subscripts,
             is_var(value) || is_number(value) ? source : to_device(source, target.device()));
    return 0;
  });
}

void set_arithmetic_slots(PyNumberMethods& n) {
  using N = PyNumberMethods;
  set_binary<&N::nb_add>(n, n.nb_inplace_add, {"add", "add", "add", "add_"});
  set_binary<&N::nb_subtract>(n, n.nb_inplace_subtract, {"sub", "sub", "__rsub__", "sub_"});
  set_binary<&N::nb_multiply>(n, n.nb_inplace_multiply, {"mul", "mul", "mul", "mul_"});
  set_binary<&N::nb_true_divide>(n, n.nb_inplace_true_divide, {"div", "div", "__rtruediv__", "div_"});
  set_binary<&N::nb_floor_divide>(n, n.nb_inplace_floor_divide,
                                  {"floor_divide", "__floordiv__", "__rfloordiv__", "floor_divide_"});
  set_binary<&N::nb_remainder>(n, n.nb_inplace_remainder,
                               {"remainder", "remainder", "__rmod__", "remainder_"});
  set_binary<&N::nb_and>(n, n.nb_inplace_and, {"bitwise_and", "__and__", "bitwise_and", "__iand__"});
  set_binary<&N::nb_or>(n, n.nb_inplace_or, {"bitwise_or", "__or__", "bitwise_or", "__ior__"});
  set_binary<&N::nb_xor>(n, n.nb_inplace_xor, {"bitwise_xor", "__xor__", "bitwise_xor", "__ixor__"});
  set_binary<&N::nb_lshift>(n, n.nb_inplace_lshift,
                            {"bitwise_left_shift", "__lshift__", "__rlshift__", "__ilshift__"});
  set_binary<&N::nb_rshift>(n, n.nb_inplace_rshift,
                            {"bitwise_right_shift", "__rshift__", "__rrshift__", "__irshift__"});
  set_unary<&N::nb_negative>(n, {"neg", "neg"});
  set_unary<&N::nb_absolute>(n, {"abs", "abs"});
  set_unary<&N::nb_invert>(n, {"bitwise_not", "__invert__"});

  static const Operator& power =
      all_operators().emplace_back(Operator{"pow", "__pow__", "__rpow__", "__ipow__"});
  n.nb_power = [](PyObject* a, PyObject* b, PyObject* modulus) {
    return modulus == Py_None ? run_binary(power, a, b) : Py_NewRef(Py_NotImplemented);
  };
  n.nb_inplace_power = [](PyObject* self, PyObject* other, PyObject*) {
    return run_in_place(power, self, other);
  };

  // The row takes tensors alone, and the operator takes arrays too.
  static const Operator& product = all_operators().emplace_back(Operator{"matmul", "matmul", "__rmatmul__"});
  n.nb_matrix_multiply = [](PyObject* a, PyObject* b) {
    return guarded([&] {
      const auto factor = [](py::handle x) {
        return is_var(x) || !is_operand(x) ? owned(x) : to_python(operand_from(x));
      };
      return checked(run_binary(product, factor(a).ptr(), factor(b).ptr()));
    });
  };
}

void set_conversion_slots(PyNumberMethods& n) {
  n.nb_positive = [](PyObject* self) {
    return guarded(
        [&] { return unless_overridden("__pos__", self, [&](const Var&) { return owned(self); }); });
  };
  n.nb_int = [](PyObject* self) {
    return guarded([&] { return unless_overridden("__int__", self, as_int); });
  };
  n.nb_float = [](PyObject* self) {
    return guarded([&] { return unless_overridden("__float__", self, as_float); });
  };
  n.nb_index = [](PyObject* self) {
    return guarded([&] { return unless_overridden("__index__", self, as_index); });
  };
  n.nb_bool = truth;
}

// Python reflects a comparison itself, so the first operand is always a Var.
void set_comparison_slot(PyTypeObject& type) {
  static const Operator* comparisons[6];  // from Py_LT to Py_GE
  for (int i = 0; const char* row : {"lt", "le", "eq", "ne", "gt", "ge"}) {
    comparisons[i] = &all_operators().emplace_back(Operator{row, i == Py_EQ ? "__eq__" : row});
    ++i;
  }
  type.tp_richcompare = [](PyObject* a, PyObject* b, int comparison) {
    return run_binary(*comparisons[comparison], a, b);
  };
  type.tp_hash = PyBaseObject_Type.tp_hash;
}

}  // namespace

void set_operator_slots(PyHeapTypeObject& type) {
  set_arithmetic_slots(type.as_number);
  set_conversion_slots(type.as_number);
  set_comparison_slot(type.ht_type);
  type.as_mapping.mp_length = length;
  type.as_mapping.mp_subscript = read_item;
  type.as_mapping.mp_ass_subscript = assign_item;
}

void link_operators_to_rows(const py::module_& module) {
  for (Operator& op : all_operators()) {
    op.function = py::object(module.attr(op.row)).release();
    if (op.in_place) op.writer = py::object(module.attr("Var").attr(concat(op.row, "_").c_str())).release();
  }
}

}  // namespace tg::python
