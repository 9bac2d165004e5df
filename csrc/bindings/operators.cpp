// Var's operators, conversions to numbers, and subscripts, as type slots.
#include "bindings/arguments.h"
#include "bindings/data.h"
#include "bindings/var_class.h"
#include "ops/arithmetic.h"
#include "ops/logic.h"
#include "ops/products.h"
#include "ops/subscript.h"
#include "transforms/autocast.h"

namespace tg::python {
namespace {

py::object not_implemented() { return owned(Py_NotImplemented); }

Var operand_beside(const Pointwise& op, py::handle operand, py::handle other) {
  if (is_var(operand) || !is_var(other) || is_inexact(var_of(other).dtype()) || !is_huge_integer(operand))
    return operand_from(operand);
  return operand_from(integer_operand(&op == &div ? "true_divide" : op.name(), operand));
}

PyObject* apply_binary(const Pointwise& op, PyObject* a, PyObject* b) {
  return guarded([&] {
    if (!is_operand(a) || !is_operand(b)) return not_implemented();
    return to_python(apply(op, {operand_beside(op, a, b), operand_beside(op, b, a)}));
  });
}

PyObject* apply_in_place(const Pointwise& op, const char* writer, PyObject* self, PyObject* other) {
  return guarded([&] {
    if (!is_operand(other)) return not_implemented();
    op.in_place(writer, var_of(self), {var_of(self), operand_beside(op, other, self)});
    return owned(self);
  });
}

template <const Pointwise& Op>
void set_binary(binaryfunc& slot, binaryfunc& in_place_slot, const char* writer) {
  static const char* const name = writer;
  slot = [](PyObject* a, PyObject* b) { return apply_binary(Op, a, b); };
  in_place_slot = [](PyObject* self, PyObject* other) { return apply_in_place(Op, name, self, other); };
}

template <auto Function>
PyObject* unary(PyObject* self) {
  return guarded([&] { return result_to_python(Function(var_of(self))); });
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

int truth(PyObject* self) {
  return guarded<int>([&] {
    const Var& var = var_of(self);
    if (var.numel() != 1)
      fail("bool: the truth of a tensor of shape ", var.shape(), " is ambiguous; use any() or all()");
    return PyObject_IsTrue(item_of("bool", var).ptr());
  });
}

Py_ssize_t length(PyObject* self) {
  return guarded<Py_ssize_t>([&] {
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

int assign_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded<int>([&] {
    if (!value) fail<ErrorKind::Type>("a tensor's elements cannot be deleted");
    const Subscripts subscripts = subscripts_from(key);
    const Var& target = var_of(self);
    const Var source = is_operand(value) ? operand_from(value) : tensor_from(value, target.dtype());
    // A list or an array has no device of its own.
    set_item("setitem", target, subscripts,
             is_var(value) || is_number(value) ? source : to_device(source, target.device()));
    return 0;
  });
}

void set_number_slots(PyNumberMethods& n) {
  set_binary<add>(n.nb_add, n.nb_inplace_add, "add_");
  set_binary<sub>(n.nb_subtract, n.nb_inplace_subtract, "sub_");
  set_binary<mul>(n.nb_multiply, n.nb_inplace_multiply, "mul_");
  set_binary<div>(n.nb_true_divide, n.nb_inplace_true_divide, "div_");
  set_binary<floor_divide>(n.nb_floor_divide, n.nb_inplace_floor_divide, "floor_divide_");
  set_binary<remainder>(n.nb_remainder, n.nb_inplace_remainder, "remainder_");
  set_binary<bitwise_and>(n.nb_and, n.nb_inplace_and, "bitwise_and_");
  set_binary<bitwise_or>(n.nb_or, n.nb_inplace_or, "bitwise_or_");
  set_binary<bitwise_xor>(n.nb_xor, n.nb_inplace_xor, "bitwise_xor_");
  set_binary<bitwise_left_shift>(n.nb_lshift, n.nb_inplace_lshift, "bitwise_left_shift_");
  set_binary<bitwise_right_shift>(n.nb_rshift, n.nb_inplace_rshift, "bitwise_right_shift_");
  n.nb_power = [](PyObject* a, PyObject* b, PyObject* modulus) {
    return guarded([&] {
      if (modulus != Py_None || !is_operand(a) || !is_operand(b)) return not_implemented();
      const auto widen = [](py::handle x, py::handle other) {
        return autocast(Autocast::ToFloat32OnGpu, operand_beside(pow, x, other));
      };
      return to_python(pow(widen(a, b), widen(b, a)));
    });
  };
  n.nb_inplace_power = [](PyObject* self, PyObject* other, PyObject*) {
    return apply_in_place(pow, "pow_", self, other);
  };
  n.nb_matrix_multiply = [](PyObject* a, PyObject* b) {
    return guarded([&] {
      const auto factor = [](py::handle x) { return autocast(Autocast::ToLow, operand_from(x)); };
      return is_operand(a) && is_operand(b) ? to_python(matmul(factor(a), factor(b))) : not_implemented();
    });
  };
  n.nb_negative = unary<[](const Var& x) { return neg(x); }>;
  n.nb_positive = unary<[](const Var& x) { return x; }>;
  n.nb_absolute = unary<[](const Var& x) { return abs(x); }>;
  n.nb_invert = unary<bitwise_not>;
  n.nb_int = unary<[](const Var& x) { return checked(PyNumber_Long(single_number("int", x).ptr())); }>;
  n.nb_float = unary<as_float>;
  n.nb_index = unary<as_index>;
  n.nb_bool = truth;
}

}  // namespace

void set_operator_slots(PyHeapTypeObject& type) {
  set_number_slots(type.as_number);
  type.ht_type.tp_richcompare = [](PyObject* a, PyObject* b, int comparison) {
    const Pointwise* const ops[] = {&lt, &le, &eq, &ne, &gt, &ge};  // from Py_LT to Py_GE
    return apply_binary(*ops[comparison], a, b);
  };
  type.ht_type.tp_hash = PyBaseObject_Type.tp_hash;
  type.as_mapping.mp_length = length;
  type.as_mapping.mp_subscript = [](PyObject* self, PyObject* key) {
    return guarded([&] { return to_python(get_item(var_of(self), subscripts_from(key))); });
  };
  type.as_mapping.mp_ass_subscript = assign_item;
}

}  // namespace tg::python
