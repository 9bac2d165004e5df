#include "bindings/exchange/data.h"

#include <cmath>

#include "autograd/basic_ops.h"
#include "autograd/level.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "autograd/write.h"
#include "bindings/exchange/numpy.h"
#include "cuda/memory.h"
#include "cuda/runtime.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "ops/indexing/rearrange.h"
#include "ops/shape/creation.h"

namespace tg::python {
namespace {

bool is_builtin_number(py::handle object) {
  return PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) || PyComplex_Check(object.ptr());
}

Var number_from(py::handle object) {
  PyObject* raw = object.ptr();
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyComplex_Check(raw))
    return Var(Tensor::number(Complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw))));
  if (!PyLong_Check(raw)) return number_from(builtin_number_of(object));
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
  return overflow == 0 ? Var(value) : number_from(checked(PyNumber_Float(raw)));
}

bool is_nested(py::handle object) {
  PyObject* raw = object.ptr();
  if (is_list_or_tuple(raw)) return true;
  return !is_builtin_number(object) && PySequence_Check(raw) != 0 && !PyUnicode_Check(raw) &&
         !is_var(object) && !is_array(object);
}

// The leaves of nested sequences in row-major order, and the shape that they form.
class Nested {
 public:
  explicit Nested(py::handle data) { collect(data, 0); }

  Var to_var(std::optional<DType> dtype) const {
    if (std::ranges::all_of(leaves_, is_builtin_number)) return from_numbers(dtype);
    // Tensors, arrays and NumPy scalars bring their own dtypes.
    Vars pieces;
    bool loses_gradient = false;
    const bool keeps_derivatives = std::ranges::any_of(leaves_, [](const py::object& leaf) {
      return is_var(leaf) && has_transformed_derivative(var_of(leaf));
    });
    for (const py::object& leaf : leaves_) {
      if (!is_var(leaf)) {
        pieces.push_back(tensor_from(leaf, dtype));
        continue;
      }
      const Var var = var_of(leaf);
      loses_gradient |= !keeps_derivatives && is_tracked(var) && var.requires_grad();
      pieces.push_back(cast(keeps_derivatives ? var : detach(var), dtype.value_or(var.dtype())));
    }
    DType common = DType::Bool;
    Device device = Device::Cpu;
    for (const Var& piece : pieces) {
      common = promote(common, piece.dtype());
      device = std::max(device, piece.device());
    }
    for (int i = 0; i < pieces.size(); ++i) {
      // Without rounding on the way.
      if (is_builtin_number(leaves_[i])) pieces[i] = tensor_from(leaves_[i], common);
    }
    if (loses_gradient)
      warn("tensor: the result is cut from the graphs of the tensors in this list; stack() keeps them");
    // As in PyTorch, a tensor of one element counts as a number.
    const auto is_single = [](const py::object& leaf) { return is_var(leaf) && var_of(leaf).numel() == 1; };
    for (int i = 0; i < pieces.size(); ++i) {
      pieces[i] = to_device(pieces[i], device);
      if (is_single(leaves_[i]) && pieces[i].rank() > 0) pieces[i] = view(pieces[i], {});
      if (pieces[i].shape() != pieces[0].shape())
        fail<ErrorKind::Value>("tensor: the items differ in shape: ", pieces[0].shape(), " and ",
                               pieces[i].shape());
    }
    const Var stacked = view(stack(pieces), shape_ + pieces[0].shape());
    return keeps_derivatives ? stacked : detach(stacked);
  }

 private:
  void collect(py::handle data, int depth) {
    if (!is_nested(data)) {
      if (!is_operand(data)) fail<ErrorKind::Type>("tensor: cannot make a tensor from ", type_name(data));
      if (depth != shape_.size())
        fail<ErrorKind::Value>("tensor: expected a sequence of length ", shape_[depth], " at depth ", depth,
                               ", but got one item");
      leaves_.push_back(owned(data));
      return;
    }
    if (depth >= kMaxRank) fail<ErrorKind::Value>("tensor: the data is nested more than ", kMaxRank, " deep");
    // A copy, since converting an item can run code that changes a list.
    const py::tuple items = checked(PySequence_Tuple(data.ptr()));
    if (depth == shape_.size() && !leaves_.empty())
      fail<ErrorKind::Value>("tensor: expected one item at depth ", depth, ", but got a sequence");
    if (depth == shape_.size()) shape_.push_back(std::ssize(items));
    if (std::ssize(items) != shape_[depth])
      fail<ErrorKind::Value>("tensor: expected a sequence of length ", shape_[depth], " at depth ", depth,
                             ", but got ", items.size());
    for (const py::handle item : items) collect(item, depth + 1);
  }

  Var from_numbers(std::optional<DType> wanted) const {
    DType found = leaves_.empty() ? DType::Float64 : DType::Bool;
    for (const py::object& leaf : leaves_) {
      if (PyBool_Check(leaf.ptr())) continue;
      found = promote(found, PyLong_Check(leaf.ptr())    ? DType::Int64
                             : PyFloat_Check(leaf.ptr()) ? DType::Float64
                                                         : DType::Complex128);
    }
    // NumPy's float64 and complex128 are subclasses of Python's numbers, but keep their precision.
    const auto is_wide = [](const py::object& leaf) {
      return !PyFloat_CheckExact(leaf.ptr()) && !PyLong_Check(leaf.ptr()) && is_numpy_number(leaf);
    };
    const DType dtype =
        wanted.value_or(std::ranges::any_of(leaves_, is_wide) ? found : default_dtype_like(found));
    if (is_complex(found) && !is_complex(dtype))
      fail<ErrorKind::Type>("tensor: a complex number does not fit ", dtype);
    const Tensor wide = Tensor::empty(shape_, is_complex(found)                           ? found
                                              : is_inexact(dtype) || dtype == DType::Bool ? DType::Float64
                                                                                          : DType::Int64);
    for (size_t i = 0; i < leaves_.size(); ++i) {
      PyObject* leaf = leaves_[i].ptr();
      if (wide.dtype() == DType::Float64) {
        wide.data<double>()[i] = PyFloat_AsDouble(leaf);
      } else if (wide.dtype() == DType::Int64) {
        wide.data<int64_t>()[i] = integer_for(leaf, dtype);
      } else {
        wide.data<Complex>()[i] = {PyComplex_RealAsDouble(leaf), PyComplex_ImagAsDouble(leaf)};
      }
    }
    if (PyErr_Occurred()) throw py::error_already_set();
    return Var(kernels::contiguous(wide, dtype));
  }

  static int64_t integer_for(PyObject* leaf, DType dtype) {
    int overflow = 0;
    const int64_t value = PyLong_Check(leaf) ? PyLong_AsLongLongAndOverflow(leaf, &overflow) : 0;
    if (overflow > 0 && dtype == DType::UInt64) {
      const uint64_t large = PyLong_AsUnsignedLongLong(leaf);
      if (!PyErr_Occurred()) return static_cast<int64_t>(large);  // it wraps back when it is converted
      PyErr_Clear();
      fail("tensor: the value ", std::string(py::str(leaf)),
           " cannot be converted to uint64 without overflow");
    }
    const IntegerRange range = integer_range(dtype);
    if (PyLong_Check(leaf) && overflow == 0 && value >= range.lowest && value <= range.highest) return value;
    return kernels::read<int64_t>(fill_value("tensor", number_from(leaf), dtype).value());
  }

  Shape shape_;
  std::vector<py::object> leaves_;
};

// Unless a dtype is asked for, NumPy's wide unsigned integers become signed ones, which ops can compute with.
Var array_data(py::handle array, std::optional<DType> wanted) {
  const Tensor values = tensor_of_array(array);
  if (wanted || !is_integer(values.dtype()) || !is_storage_only(values.dtype())) return Var(values);
  const Tensor held = kernels::copied(values, traits_of(values.dtype()).holder);
  if (values.dtype() == DType::UInt64 &&
      std::any_of(held.data<int64_t>(), held.data<int64_t>() + held.numel(), [](int64_t x) { return x < 0; }))
    fail<ErrorKind::Value>("tensor: a uint64 value does not fit int64; pass dtype=uint64");
  return Var(held);
}

py::object element_at(const std::byte* at, DType dtype) {
  const auto read = [&]<class T>(T value) {
    kernels::convert(at, dtype, &value, dtype_of<T>(), 1);
    return value;
  };
  switch (category(dtype)) {
    case Category::Bool: return py::bool_(read(false));
    case Category::Integer:
      return dtype == DType::UInt64 ? py::int_(static_cast<uint64_t>(read(int64_t{})))
                                    : py::int_(read(int64_t{}));
    case Category::Floating: return py::float_(read(0.0));
    default: return checked(PyComplex_FromDoubles(read(Complex()).real(), read(Complex()).imag()));
  }
}

py::object nested_list(const Tensor& tensor, int dim, const std::byte* at) {
  if (dim == tensor.rank()) return element_at(at, tensor.dtype());
  py::object list = checked(PyList_New(tensor.size(dim)));
  const int64_t step = tensor.stride(dim) * item_size(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(dim); ++i)
    PyList_SET_ITEM(list.ptr(), i, nested_list(tensor, dim + 1, at + i * step).release().ptr());
  return list;
}

}  // namespace

bool is_number(py::handle object) { return is_builtin_number(object) || is_numpy_number(object); }

bool is_operand(py::handle object) { return is_var(object) || is_number(object) || is_array(object); }

// An array is copied: a rule may save it, and a write through NumPy would go unnoticed.
Var operand_from(py::handle object) {
  if (is_var(object)) return var_of(object);
  return is_number(object) ? number_from(object) : tensor_from(object, std::nullopt);
}

bool is_huge_integer(py::handle object) {
  int overflow = 0;
  if (PyLong_Check(object.ptr())) {
    PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  } else if (!is_var(object) && !PyFloat_Check(object.ptr()) && is_numpy_number(object)) {
    return is_huge_integer(builtin_number_of(object));
  }
  return overflow != 0;
}

py::object integer_operand(std::string_view op, py::handle huge) {
  const py::object value = checked(PyNumber_Long(huge.ptr()));
  if (op.ends_with('_')) op.remove_suffix(1);
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op) > 0;
  };
  if (op == "true_divide") return value;
  // No element reaches it, so it compares as an infinity does.
  if (is_among({"eq", "ne", "lt", "le", "gt", "ge"}))
    return py::float_(value > py::int_(0) ? INFINITY : -INFINITY);
  // These wrap, so an unsigned constant does what the signed one with its bits does.
  const uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
  if (is_among({"add", "sub", "rsub", "mul", "bitwise_and", "bitwise_or", "bitwise_xor"}) &&
      value.equal(py::int_(bits)))
    return py::int_(static_cast<int64_t>(bits));
  fail(op, ": a Python integer overflows int64; make it a float, or convert the tensor with double()");
}

bool has_transformed_derivative(const Var& var) {
  const VarState* state = &var.current();
  for (; state->level; state = &state->inner.current()) {
    if (state->level->is_open() && (state->has_tangent() || (state->edge && is_recording()))) return true;
  }
  return state->has_tangent();
}

Var tensor_from(py::handle data, std::optional<DType> dtype) {
  if (!is_var(data) && !is_array(data) && !is_numpy_number(data)) {
    const bool is_array_like =
        !is_list_or_tuple(data) && !is_builtin_number(data) && py::hasattr(data, "__array__");
    if (!is_array_like) return Nested(data).to_var(dtype);
  }
  const Var source = is_var(data) ? var_of(data) : array_data(data, dtype);
  return copy_of(is_var(data) && !has_transformed_derivative(source) ? detach(source) : source,
                 dtype.value_or(source.dtype()));
}

Var as_tensor(py::handle data, std::optional<DType> dtype) {
  if (!is_var(data) && !is_array(data)) return tensor_from(data, dtype);
  const Var source = is_var(data) ? var_of(data) : array_data(data, dtype);
  return dtype ? cast(source, *dtype) : source;
}

Var pinned(const Var& x) {
  if (x.device() != Device::Cpu)
    fail("pin_memory: only a tensor on the cpu can be pinned, not one on ", x.device());
  if (!cuda::why_unavailable().empty() || cuda::is_pinned(x.value())) return x;
  const Tensor block = cuda::empty_pinned(x.shape(), x.dtype());
  const Strides order = Spec::like(x.value(), x.dtype()).strides;
  Var result(order.empty() ? block : block.restrided(x.shape(), order));
  write("pin_memory", result, x);
  return result;
}

py::object item_of(const char* op, const Var& var) {
  const Tensor& value = var.readable(op);
  note_export(op, value);
  if (value.numel() != 1) fail(op, ": needs a tensor of one element, but the shape is ", value.shape());
  if (value.device() == Device::Cpu) return element_at(value.bytes(), value.dtype());
  // Another thread may rebind the Var while this one waits.
  const Tensor copy = kernels::on_host(Tensor(value));
  return element_at(copy.bytes(), copy.dtype());
}

py::object list_of(const Var& var) {
  // Making a list can run the garbage collector, and so any code, which might rebind the Var.
  const Var kept(var.readable("tolist"));
  note_export("tolist", kept.value());
  const Tensor values = kernels::on_host(kept.value());
  return nested_list(values, 0, values.bytes());
}

}  // namespace tg::python
