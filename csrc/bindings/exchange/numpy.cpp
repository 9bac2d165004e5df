#include "bindings/exchange/numpy.h"

#include <pybind11/numpy.h>

#include <bit>

#include "autograd/apply.h"
#include "autograd/witness.h"
#include "core/writes/loans.h"

namespace tg::python {
namespace {

py::object numpy(const char* name) { return py::module_::import("numpy").attr(name); }

bool is_from_ml_dtypes(DType dtype) { return dtype == DType::BFloat16 || is_float8(dtype); }

std::optional<DType> dtype_of_array(const py::dtype& dtype) {
  using enum DType;
  const auto sized = [&](std::initializer_list<DType> candidates) {
    const DType* found = std::ranges::find(candidates, dtype.itemsize(), item_size);
    return found == candidates.end() ? std::nullopt : std::optional(*found);
  };
  switch (dtype.kind()) {
    case 'b': return Bool;
    case 'u': return sized({UInt8, UInt16, UInt32, UInt64});
    case 'i': return sized({Int8, Int16, Int32, Int64});
    case 'c': return sized({Complex64, Complex128});
    default: break;
  }
  if (dtype.kind() == 'f' && dtype.num() < 256) return sized({Float16, Float32, Float64});
  const auto name = dtype.attr("name").cast<std::string>();
  for (const DTypeTraits& traits : kDTypeTraits) {
    if (is_from_ml_dtypes(traits.dtype) && name == traits.name) return traits.dtype;
  }
  return std::nullopt;
}

bool is_shareable(const py::array& array, DType dtype) {
  const char order = array.dtype().byteorder();
  const char native = std::endian::native == std::endian::little ? '<' : '>';
  bool fits = (order == '=' || order == '|' || order == native) &&
              reinterpret_cast<uintptr_t>(array.data()) % item_size(real_dtype(dtype)) == 0;
  for (int d = 0; d < array.ndim(); ++d)
    fits &= array.shape(d) <= 1 || array.strides(d) % item_size(dtype) == 0;
  return fits;
}

py::dtype numpy_dtype(DType dtype) {
  if (dtype == DType::Complex32)
    fail<ErrorKind::Type>("numpy: NumPy has no complex32; call cfloat() or view_as_real() first");
  if (is_from_ml_dtypes(dtype))
    return py::dtype::from_args(py::module_::import("ml_dtypes").attr(dtype_name(dtype)));
  return py::dtype(dtype_name(dtype));
}

}  // namespace

bool is_array(py::handle object) { return py::isinstance<py::array>(object); }

bool is_numpy_number(py::handle object) {
  static PyTypeObject* const generic = reinterpret_cast<PyTypeObject*>(numpy("generic").release().ptr());
  if (PyObject_TypeCheck(object.ptr(), generic) == 0) return false;
  const py::dtype dtype = object.attr("dtype");
  return std::string_view("biufc").find(dtype.kind()) != std::string_view::npos || dtype_of_array(dtype);
}

py::object builtin_number_of(py::handle numpy_number) {
  // A long double's item is itself.
  const py::object item = numpy_number.attr("item")();
  if (!is_numpy_number(item)) return item;
  return py::dtype(item.attr("dtype")).kind() == 'c' ? item.attr("__complex__")()
                                                     : checked(PyNumber_Float(item.ptr()));
}

Tensor borrowed_tensor(void* first, Shape shape, Strides strides, DType dtype, std::shared_ptr<void> owner,
                       bool is_writable, Device device) {
  if (count_elements(shape) == 0) return Tensor::empty(shape, dtype, device);
  const Extent extent = extent_of(shape, strides);
  const int64_t size = item_size(dtype);
  Ref<Storage> storage = Storage::borrow(static_cast<std::byte*>(first) + extent.lowest * size,
                                         extent.length() * size, std::move(owner), is_writable, device);
  return {std::move(storage), -extent.lowest * size, std::move(shape), std::move(strides), dtype};
}

Tensor tensor_of_array(py::handle array_like, bool is_ours) {
  py::array array = is_array(array_like) ? owned(array_like) : numpy("asarray")(array_like);
  const std::optional<DType> dtype = dtype_of_array(array.dtype());
  if (!dtype)
    fail<ErrorKind::Type>("from_numpy: there is no dtype for NumPy's ", std::string(py::str(array.dtype())),
                          "; convert it with astype()");
  bool is_writable = array.writeable();
  if (!is_shareable(array, *dtype)) {
    array = numpy("array")(array, numpy_dtype(*dtype), py::arg("order") = "C");
    is_writable = false;  // a write would not reach the caller's array
  }
  Strides strides(array.strides(), array.strides() + array.ndim());
  for (int64_t& stride : strides) stride /= item_size(*dtype);
  Tensor tensor =
      borrowed_tensor(const_cast<void*>(array.data()), Shape(array.shape(), array.shape() + array.ndim()),
                      std::move(strides), *dtype, hold(array), is_writable);
  // A read-only view of an array still shows the writes to that array.
  const bool has_writable_base =
      array.base() && is_array(array.base()) && py::array(array.base()).writeable();
  if (!is_ours && (is_writable || has_writable_base)) tensor.storage().set(Storage::kForeign);
  return tensor;
}

py::object array_of(const Tensor& tensor) {
  if (tensor.device() != Device::Cpu)
    fail<ErrorKind::Type>("numpy: NumPy cannot read a tensor on ", tensor.device(),
                          "; copy it to the host with .cpu() first");
  note_export("numpy", tensor, true);
  std::vector<py::ssize_t> strides;
  for (const int64_t stride : tensor.strides()) strides.push_back(stride * item_size(tensor.dtype()));
  const py::capsule owner(new Loan(tensor), [](void* held) { delete static_cast<Loan*>(held); });
  py::array array(numpy_dtype(tensor.dtype()),
                  std::vector<py::ssize_t>(tensor.shape().begin(), tensor.shape().end()), strides,
                  tensor.bytes(), owner);
  if (!tensor.storage().is_writable()) array.attr("setflags")(py::arg("write") = false);
  return array;
}

const Tensor& exportable(const char* op, const Var& var) {
  const Tensor& value = var.readable(op);
  const Var settled = var.settled();
  if (is_tracked(settled))
    fail(op, ": this tensor requires a gradient or has a tangent, which would be lost; call detach() first");
  return value;
}

}  // namespace tg::python
