#include "bindings/device.h"

#include <pybind11/stl.h>

#include <charconv>

#include "bindings/arguments.h"
#include "cuda/runtime.h"

namespace tg::python {
namespace {

// It may name a device that does not exist.
struct DeviceName {
  std::string type;
  std::optional<int64_t> index;

  bool operator==(const DeviceName&) const = default;
  std::string text() const { return index ? concat(type, ":", *index) : type; }
};

struct DeviceObject {
  py::detail::instance instance;
  DeviceName name;
};
PyTypeObject* device_type = nullptr;

bool is_device(py::handle object) { return Py_TYPE(object.ptr()) == device_type; }
DeviceName& name_inside(py::handle object) { return reinterpret_cast<DeviceObject*>(object.ptr())->name; }

py::object new_device(DeviceName name) {
  py::object result = checked(device_type->tp_alloc(device_type, 0));
  auto* object = reinterpret_cast<DeviceObject*>(result.ptr());
  object->instance.simple_value_holder[0] = new (&object->name) DeviceName(std::move(name));
  object->instance.simple_layout = true;
  object->instance.simple_holder_constructed = true;
  return result;
}

int64_t device_index(py::handle number) {
  if (!Argument<int64_t>::kType.accepts(number))
    fail<ErrorKind::Type>("device: the index must be an int, not ", type_name(number));
  const int64_t index = Argument<int64_t>::load(number);
  if (index < 0) fail("device: the index must not be negative, but is ", index);
  return index;
}

DeviceName parse_device(py::handle object) {
  if (is_device(object)) return name_inside(object);
  if (!names_device(object))
    fail<ErrorKind::Type>("device: expected a name such as 'cpu', not ", std::string(py::repr(object)));
  if (!PyUnicode_Check(object.ptr())) return {"cuda", device_index(object)};
  const std::string_view text = Argument<std::string_view>::load(object);
  DeviceName name{std::string(text.substr(0, text.find(':'))), std::nullopt};
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  bool is_valid = !name.type.empty() && is_letter(name.type[0]) && std::ranges::all_of(name.type, is_plain);
  if (name.type.size() < text.size()) {
    const std::string_view digits = text.substr(name.type.size() + 1);
    uint32_t index = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
    is_valid = is_valid && error == std::errc() && end == digits.data() + digits.size();
    name.index = index;
  }
  if (!is_valid) fail("device: ", std::string(py::repr(object)), " is not a device's name");
  return name;
}

DeviceName name_with_index(py::handle type, py::handle index) {
  DeviceName name = parse_device(type);
  if (index.is_none()) return name;
  if (name.index) fail("device: '", name.text(), "' has an index already, so it cannot take another");
  name.index = device_index(index);
  return name;
}

// Pickles make a blank device with `__new__`, and then name it with `__setstate__`.
void set_device_slots(PyHeapTypeObject* heap_type) {
  PyTypeObject& t = heap_type->ht_type;
  t.tp_basicsize = sizeof(DeviceObject);
  t.tp_new = [](PyTypeObject*, PyObject*, PyObject*) { return guarded([] { return new_device({}); }); };
  t.tp_init = [](PyObject* self, PyObject* args, PyObject* kwargs) {
    static const char* keywords[] = {"type", "index", nullptr};
    PyObject* type = nullptr;
    PyObject* index = Py_None;
    if (PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:device", const_cast<char**>(keywords), &type,
                                    &index) == 0)
      return -1;
    return guarded<int>([&] {
      if (!name_inside(self).type.empty()) fail<ErrorKind::Type>("device: a device cannot be changed");
      name_inside(self) = name_with_index(type, index);
      return 0;
    });
  };
  t.tp_dealloc = [](PyObject* self) {
    if (reinterpret_cast<DeviceObject*>(self)->instance.weakrefs) PyObject_ClearWeakRefs(self);
    name_inside(self).~DeviceName();
    device_type->tp_free(self);
    Py_DECREF(device_type);
  };
  t.tp_richcompare = [](PyObject* a, PyObject* b, int comparison) {
    if (!is_device(b) || (comparison != Py_EQ && comparison != Py_NE)) return Py_NewRef(Py_NotImplemented);
    return Py_NewRef((name_inside(a) == name_inside(b)) == (comparison == Py_EQ) ? Py_True : Py_False);
  };
  t.tp_hash = [](PyObject* self) {
    const DeviceName& name = name_inside(self);
    return static_cast<Py_hash_t>((std::hash<std::string>()(name.type) + name.index.value_or(-1)) >> 1);
  };
}

}  // namespace

bool names_device(py::handle object) {
  return is_device(object) || PyUnicode_Check(object.ptr()) || PyLong_CheckExact(object.ptr());
}

Device open_device(py::handle name) {
  const DeviceName parsed = parse_device(name);
  if (parsed.type == "cpu") return Device::Cpu;
  if (parsed.type == "meta") return Device::Meta;
  if (parsed.type != "cuda")
    fail("tapegrad has the devices 'cpu', 'cuda' and 'meta', not '", parsed.text(), "'");
  if (parsed.index) cuda::choose_index(*parsed.index);
  cuda::start();
  return Device::Cuda;
}

// The GPU's index cannot change once a tensor is there, but a generator may ask before that.
py::object to_python(Device device) {
  static py::handle known[3];  // never given up
  const std::optional<int64_t> index =
      device == Device::Cuda ? std::optional<int64_t>(cuda::current_index()) : std::nullopt;
  py::handle& object = known[static_cast<int>(device)];
  if (!object || name_inside(object).index != index)
    object = new_device({device_name(device), index}).release();
  return owned(object);
}

void bind_device_class(py::module_& module) {
  py::class_<DeviceName, std::unique_ptr<DeviceName, py::nodelete>> type(
      module, "device", py::is_final(), py::custom_type_setup(set_device_slots),
      "Where a tensor lives: \"cpu\", \"cuda\", or \"meta\" for a tensor that has a shape and no "
      "elements.\n\n"
      "Other devices can be named, but not used. As a scope, it is the default device of factories.");
  device_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def_readonly("type", &DeviceName::type, "str: The kind of device.")
      .def_readonly("index", &DeviceName::index, "int | None: Which one of its kind, if that was said.")
      .def("__str__", &DeviceName::text)
      .def("__repr__", [](const DeviceName& name) {
        return concat("device(type='", name.type, "'", name.index ? concat(", index=", *name.index) : "",
                      ")");
      });
  py::module_::import("tapegrad._types").attr("device") = type;
}

}  // namespace tg::python
