#include "bindings/var_class.h"

#include "autograd/node.h"
#include "bindings/arguments.h"
#include "bindings/exchange/data.h"
#include "bindings/exchange/numpy.h"
#include "bindings/overrides.h"
#include "bindings/tables/sparse.h"
#include "ops/shape/creation.h"

namespace tg::python {
namespace {

VarObject& object_of(PyObject* self) { return *reinterpret_cast<VarObject*>(self); }

PyObject* new_var(PyTypeObject* type, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    bool requires_grad = false;
    std::optional<Device> device;
    for (const auto& [key, value] : kwargs ? py::reinterpret_borrow<py::dict>(kwargs) : py::dict()) {
      const auto name = key.cast<std::string>();
      if (name == "requires_grad") {
        requires_grad = Argument<bool>::load(value);
      } else if (name == "device") {
        device = Argument<std::optional<Device>>::load(value);
      } else {
        fail<ErrorKind::Type>("Var: has no argument '", name, "'; tapegrad.tensor takes a dtype");
      }
    }
    auto data = py::reinterpret_borrow<py::tuple>(args);
    if (thread_overriding.has_watcher) data = py::module_::import("tapegrad._C").attr("_as_argument")(data);
    const bool converts = data.size() == 1 && !kwargs && is_array(data[0]) &&
                          !py::bool_(py::handle(reinterpret_cast<PyObject*>(type)).attr("keeps_array_dtype"));
    const Var var = construct_var(data, converts ? std::optional(default_dtype()) : std::nullopt, device);
    if (requires_grad) var.set_requires_grad(true);
    return new_object(type, var);
  });
}

void destroy_var(PyObject* self) {
  VarObject& object = object_of(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (object.var && object.var.state().python_object == self) object.var.state().python_object = nullptr;
  if (object.instance.weakrefs) PyObject_ClearWeakRefs(self);
  Py_CLEAR(object.dict);
  object.var.~Var();
  type->tp_free(self);
  Py_DECREF(type);
}

int traverse_var(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(object_of(self).dict);
  Py_VISIT(Py_TYPE(self));
  return traverse_graph(object_of(self).var, visit, arg);
}

template <auto Get>
PyObject* getter(PyObject* self, void* name) {
  return guarded([&]() -> py::object {
    if (const Objects operands(&self, 1); is_overridden(operands))
      return call_overridden(static_cast<const char*>(name), operands, "__get__");
    return result_to_python(Get(var_of(self)));
  });
}

template <auto Set>
int setter(PyObject* self, PyObject* value, void* name) {
  return guarded<int>([&] {
    PyObject* const operands[] = {self, value ? value : Py_None};
    if (is_overridden(Objects(operands).first(1))) {
      call_overridden(static_cast<const char*>(name), operands, "__set__");
    } else {
      Set(var_of(self), operands[1]);
    }
    return 0;
  });
}

Var var_from(const char* property, py::handle value) {
  if (!is_var(value)) fail<ErrorKind::Type>(property, ": must be a tensor, not ", type_name(value));
  if (Py_TYPE(value.ptr()) == sparse_type)
    fail(property, ": a dense tensor cannot take a sparse one; use to_dense()");
  return var_of(value);
}

// The docstring starts with the type, which the stubs take from there.
PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
    {"shape", getter<[](const Var& v) { return v.shape(); }>, nullptr, "Size: The size of each dimension."},
    {"ndim", getter<[](const Var& v) { return v.rank(); }>, nullptr, "int: The number of dimensions."},
    {"dtype", getter<[](const Var& v) { return v.dtype(); }>, nullptr, "dtype: The type of the elements."},
    {"device", getter<[](const Var& v) { return v.device(); }>, nullptr,
     "_types.device: Where the elements are."},
    {"is_cpu", getter<[](const Var& v) { return v.device() == Device::Cpu; }>, nullptr,
     "bool: Whether it is on the CPU."},
    {"is_cuda", getter<[](const Var& v) { return v.device() == Device::Cuda; }>, nullptr,
     "bool: Whether it is on the GPU."},
    {"is_meta", getter<[](const Var& v) { return v.device() == Device::Meta; }>, nullptr,
     "bool: Whether it has a shape and no elements."},
    {"id", getter<[](const Var& v) { return v.id(); }>, nullptr,
     "int: A number that no other Var ever has; copies share it."},
    {"is_leaf", getter<[](const Var& v) { return v.is_leaf(); }>, nullptr,
     "bool: Whether no recorded op made it."},
    {"retains_grad",
     getter<[](const Var& v) { return !v.is_leaf() && v.current().cell && v.current().cell->is_open; }>,
     nullptr, "bool: Whether `retain_grad` makes this tensor keep its gradient, though it is no leaf."},
    {"has_grad", getter<has_gradient>, nullptr, "bool: Whether a gradient has arrived."},
    {"_version", getter<[](const Var& v) { return v.value().storage().version(); }>, nullptr,
     "int: Raised by every write to its memory."},
    {"_base", getter<[](const Var& v) { return v.current().base; }>, nullptr,
     "Var | None: Of a view, the tensor that owns the elements."},
    {"requires_grad", getter<[](const Var& v) { return v.requires_grad(); }>,
     setter<[](const Var& v, py::handle value) {
       if (!Argument<bool>::kType.accepts(value))
         fail<ErrorKind::Type>("requires_grad: must be a bool, not ", type_name(value));
       v.set_requires_grad(Argument<bool>::load(value));
     }>,
     "bool: Whether ops on it are recorded. Can be assigned."},
    {"grad", getter<gradient_of>, setter<assign_gradient>,
     "Var | None: The sum of the gradients that have arrived. Can be assigned."},
    {"data", getter<[](const Var& v) {
       // Programs write through `.data` to parts of a buffer that they know backward not to need.
       v.value().storage().start_write_log();
       return detach(v);
     }>,
     setter<[](const Var& v, py::handle value) { v.set_data(var_from("data", value)); }>,
     "Var: The same elements outside the graph. Can be assigned."},
    {}};

}  // namespace

Var construct_var(const py::tuple& args, std::optional<DType> dtype, std::optional<Device> device) {
  const DType element = dtype.value_or(default_dtype());
  const Device place = device.value_or(Device::Cpu);
  if (args.empty()) return empty({0}, element, place);
  const py::handle first = args[0];
  if (Py_TYPE(first.ptr()) == sparse_type)
    fail<ErrorKind::Type>("Var: does not take a sparse tensor; use to_dense()");
  const bool is_size = py::isinstance(first, package_type("Size"));
  if (args.size() > 1 || is_size || (!is_var(first) && Argument<int64_t>::kType.accepts(first))) {
    const py::handle sizes = is_size && args.size() == 1 ? first : args;
    if (!Argument<Shape>::kType.accepts(sizes))
      fail<ErrorKind::Type>("Var: expected sizes or one piece of data; requires_grad goes by keyword");
    return zeros(Argument<Shape>::load(sizes), element, place);
  }
  if (!is_var(first))
    return to_device(is_array(first) ? as_tensor(first, dtype) : tensor_from(first, element), place);
  const Var source = as_tensor(first, dtype);
  return view(to_device(source, device.value_or(source.device())), source.shape());
}

void bind_var_class(py::module_& module) {
  for (PyGetSetDef& property : properties) property.closure = const_cast<char*>(property.name);
  const py::class_<Var, std::unique_ptr<Var, py::nodelete>> type(
      module, "Var", py::custom_type_setup([](PyHeapTypeObject* heap_type) {
        PyTypeObject& t = heap_type->ht_type;
        t.tp_basicsize = sizeof(VarObject);
        t.tp_dictoffset = sizeof(VarObject) - sizeof(PyObject*);
        t.tp_flags |= Py_TPFLAGS_HAVE_GC;
        t.tp_new = new_var;
        t.tp_init = [](PyObject*, PyObject*, PyObject*) { return 0; };
        t.tp_dealloc = destroy_var;
        t.tp_free = PyObject_GC_Del;
        t.tp_traverse = traverse_var;
        t.tp_clear = [](PyObject* self) {
          Py_CLEAR(object_of(self).dict);
          return 0;
        };
        t.tp_getset = properties;
        set_operator_slots(*heap_type);
      }),
      "An array with a gradient. `Var(3, 4)` has that shape, `Var([1, 2])` those values in the default "
      "dtype,\n"
      "and `Var(array)` shares a NumPy array's memory and dtype. `Tensor` is another name for it.\n"
      "Where the class attribute `keeps_array_dtype` is false, `Var(array)` without keywords has the default "
      "dtype.");
  var_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.attr("keeps_array_dtype") = true;
}

}  // namespace tg::python
