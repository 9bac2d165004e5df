#include "bindings/watches.h"

#include <algorithm>
#include <bit>
#include <span>

#include "bindings/function.h"

// Nothing between the start and the end of a check allocates a Python object or runs Python code, so no
// object that it has vouched for can die meanwhile.
namespace tg::python {
namespace {

PyObject* attributes_of_tensor(PyObject* tensor) {
  PyObject* dict = reinterpret_cast<VarObject*>(tensor)->dict;
  return dict && PyDict_GET_SIZE(dict) > 0 ? dict : nullptr;
}

// A number that any change replaces by one that was never used, or 0 where Python has none.
uint64_t version_of_dict([[maybe_unused]] PyObject* dict) {
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
#else
  return 0;
#endif
}

uint64_t version_of_class(PyObject* object) {
  auto* type = reinterpret_cast<PyTypeObject*>(object);
#if PY_VERSION_HEX < 0x030D0000
  if (!PyType_HasFeature(type, Py_TPFLAGS_VALID_VERSION_TAG)) return 0;
#endif
  return type->tp_version_tag;
}

// A shortcut for the eight registries of hooks that every module has.
bool is_blank_ordered_dict(PyObject* object) {
  if (!PyODict_CheckExact(object) || PyDict_GET_SIZE(object) != 0) return false;
  const Py_ssize_t offset = PyODict_Type.tp_dictoffset;
  return offset > 0 && !*reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset);
}

bool is_plain_value(PyObject* object, int depth = 3) {
  if (object == Py_None || PyBool_Check(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object) ||
      PyUnicode_CheckExact(object) || PyBytes_CheckExact(object))
    return true;
  if (!PyTuple_Check(object) || Py_TYPE(object)->tp_dictoffset != 0 || depth == 0) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i) {
    if (!is_plain_value(PyTuple_GET_ITEM(object, i), depth - 1)) return false;
  }
  return true;
}

// A named tuple may be plain, and yet its class has to be watched.
bool has_tuple_subclass(PyObject* plain) {
  if (!PyTuple_CheckExact(plain)) return PyTuple_Check(plain);
  PyObject** items = PySequence_Fast_ITEMS(plain);
  return std::any_of(items, items + PyTuple_GET_SIZE(plain), has_tuple_subclass);
}

// 0.0 is not -0.0, and a NaN is itself.
bool is_same_value(PyObject* plain, PyObject* other) {
  if (plain == other) return true;
  if (!other || Py_TYPE(plain) != Py_TYPE(other)) return false;
  if (PyFloat_CheckExact(plain)) {
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(plain)) ==
           std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(other));
  }
  if (!PyTuple_Check(plain)) return PyObject_RichCompareBool(plain, other, Py_EQ) == 1;
  bool is_same = PyTuple_GET_SIZE(plain) == PyTuple_GET_SIZE(other);
  for (Py_ssize_t i = 0; is_same && i < PyTuple_GET_SIZE(plain); ++i)
    is_same = is_same_value(PyTuple_GET_ITEM(plain, i), PyTuple_GET_ITEM(other, i));
  return is_same;
}

template <class Visit>
bool all_entries(PyObject* dict, Visit& visit) {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  Py_ssize_t position = 0;
  for (Py_ssize_t left = PyDict_GET_SIZE(dict); left > 0; --left) {
    if (PyDict_Next(dict, &position, &key, &value) == 0 || !visit(key) || !visit(value)) return false;
  }
  return true;
}

// Whether the garbage collector may look into it.
bool is_container(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  return PyType_IS_GC(type) && (!type->tp_is_gc || type->tp_is_gc(object) != 0);
}

template <class Visit>
bool all_referents(PyObject* object, Visit& visit) {
  const visitproc stops = [](PyObject* part, void* context) {
    return (*static_cast<Visit*>(context))(part) ? 0 : 1;
  };
  return !is_container(object) || Py_TYPE(object)->tp_traverse(object, stops, &visit) == 0;
}

// A hash of the shapes, by which a call finds its few candidates among the recordings. A tensor with
// attributes of its own counts by identity, and so joins `objects`.
int64_t summarize_tensors(py::handle tensors, py::handle objects) {
  if (!PyList_Check(tensors.ptr()) || !PyList_Check(objects.ptr()))
    fail<ErrorKind::Type>("expected two lists");
  uint64_t hash = 0;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(tensors.ptr()); ++i) {
    PyObject* tensor = PyList_GET_ITEM(tensors.ptr(), i);
    if (!is_var(tensor)) fail<ErrorKind::Type>("expected a tensor, not ", type_name(tensor));
    for (const int64_t size : var_of(tensor).state().value.shape()) hash = hash * 1000003 + size;
    hash = hash * 1000003 + 1;
    if (attributes_of_tensor(tensor) && PyList_Append(objects.ptr(), tensor) < 0)
      throw py::error_already_set();
  }
  return static_cast<int64_t>(hash >> 34);
}

// Null until its constructor has run.
Watches* watches_in(PyObject* self) {
  return py::detail::is_holder_constructed(self) ? &py::handle(self).cast<Watches&>() : nullptr;
}

}  // namespace

bool Watches::Part::is(PyObject* other) const {
  return object == other || (is_plain && is_same_value(object, other));
}

Watches::Watches(const py::list& roots) {
  for (const py::handle root : roots) {
    roots_.push_back(root.ptr());
    vouched_.insert(root.ptr());
  }
}

Watches::Kind Watches::kind_of(PyObject* object) {
  if (PyDict_Check(object)) return PyDict_CheckExact(object) ? Kind::Dict : Kind::DictSubclass;
  if (!PyType_Check(object)) return is_var(object) ? Kind::Tensor : Kind::Object;
  const bool is_mutable = PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object), Py_TPFLAGS_HEAPTYPE);
  return is_mutable ? Kind::Class : Kind::Object;
}

template <class Visit>
bool Watches::all_parts(PyObject* object, Kind kind, Visit& visit) {
  switch (kind) {
    case Kind::Dict: return all_entries(object, visit);
    // The collector sees an OrderedDict's keys in their true order, which moves without a change of entries.
    case Kind::DictSubclass: return all_entries(object, visit) && all_referents(object, visit);
    case Kind::Class: {
      auto* type = reinterpret_cast<PyTypeObject*>(object);
      return all_entries(type->tp_dict, visit) && visit(type->tp_bases);
    }
    case Kind::Tensor: return !attributes_of_tensor(object) || visit(attributes_of_tensor(object));
    default:
      if (PyWeakref_CheckRefExact(object)) {
        PyObject* target = reinterpret_cast<PyWeakReference*>(object)->wr_object;
        return visit(Py_REFCNT(target) > 0 ? target : Py_None);
      }
      return all_referents(object, visit);
  }
}

void Watches::keep(py::handle object) {
  kept_.push_back(owned(object));
  vouched_.insert(object.ptr());
}

void Watches::append(PyObject* object, Kind kind, const std::vector<PyObject*>& parts) {
  if (!vouched_.contains(object)) keep(object);
  vouched_.insert(reinterpret_cast<PyObject*>(Py_TYPE(object)));
  const auto begin = static_cast<uint32_t>(parts_.size());
  for (PyObject* part : parts) {
    parts_.push_back({part, part && is_plain_value(part)});
    if (parts_.back().is_plain) {
      kept_.push_back(owned(part));
    } else if (part && vouched_.insert(part).second && !is_container(part)) {
      kept_.push_back(owned(part));
    }
  }
  const uint64_t id = kind == Kind::Tensor ? var_of(object).id() : 0;
  watches_.push_back({object, Py_TYPE(object), id, begin, static_cast<uint32_t>(parts_.size()), kind});
}

py::object Watches::add(py::handle object, int64_t most, bool only_entries) {
  py::list found;  // first, because making it may start a collection
  std::vector<PyObject*> parts;
  auto collect = [&](PyObject* part) {
    parts.push_back(part);
    return std::ssize(parts) <= most;
  };
  const Kind kind = only_entries && PyDict_Check(object.ptr()) ? Kind::Dict : kind_of(object.ptr());
  if (!all_parts(object.ptr(), kind, collect)) return py::none();
  append(object.ptr(), kind, parts);
  for (size_t i = watches_.back().begin; i < parts_.size(); ++i) {
    if (!parts_[i].is_plain || has_tuple_subclass(parts_[i].object)) found.append(parts_[i].object);
  }
  return found;
}

void Watches::add_entries(const py::dict& dict, const py::list& keys) {
  std::vector<PyObject*> parts;
  for (const py::handle key : keys) {
    if (!PyUnicode_CheckExact(key.ptr())) fail<ErrorKind::Type>("expected a name, not ", type_name(key));
    parts.insert(parts.end(), {key.ptr(), PyDict_GetItem(dict.ptr(), key.ptr())});
  }
  append(dict.ptr(), Kind::Entries, parts);
}

void Watches::note_arguments(const py::list& tensors) {
  are_arguments_watched_.clear();
  for (const py::handle tensor : tensors) are_arguments_watched_.push_back(vouched_.contains(tensor.ptr()));
}

bool Watches::holds(Watch& watch) const {
  PyObject* object = watch.object;
  if (Py_TYPE(object) != watch.type) return false;
  if (watch.begin == watch.end && is_blank_ordered_dict(object)) return true;
  const Part* next = parts_.data() + watch.begin;
  const Part* const end = parts_.data() + watch.end;
  // Even the class may be a new one at an old address, so the kind is never taken on trust.
  uint64_t version = 0;
  switch (watch.kind) {
    case Kind::Object: break;
    case Kind::Dict:
    case Kind::DictSubclass:
    case Kind::Entries:
      if (!PyDict_Check(object)) return false;
      if (watch.kind != Kind::DictSubclass) version = version_of_dict(object);
      break;
    case Kind::Class:
      if (kind_of(object) != Kind::Class) return false;
      version = version_of_class(object);
      break;
    case Kind::Tensor:
      if (!is_var(object) || var_of(object).id() != watch.version) return false;
      break;
  }
  if (version != 0 && version == watch.version) return true;
  if (watch.kind == Kind::Entries) {
    while (next != end && next[1].is(PyDict_GetItem(object, next[0].object))) next += 2;
  } else {
    auto compare = [&](PyObject* part) { return next != end && (next++)->is(part); };
    if (!all_parts(object, watch.kind, compare)) return false;
  }
  if (next == end && version != 0) watch.version = version;
  return next == end;
}

py::object Watches::changed_key(const Watch& watch) const {
  PyObject* dict = watch.object;
  if (watch.kind == Kind::Class && kind_of(dict) == Kind::Class)
    dict = reinterpret_cast<PyTypeObject*>(dict)->tp_dict;
  if (!PyDict_Check(dict)) return py::none();
  const auto is_name = [](const Part& part) { return part.is_plain && PyUnicode_Check(part.object); };
  uint32_t i = watch.begin;
  for (; i + 1 < watch.end && is_name(parts_[i]); i += 2) {
    if (!parts_[i + 1].is(PyDict_GetItem(dict, parts_[i].object))) return owned(parts_[i].object);
  }
  return py::none();
}

py::object Watches::first_change(py::handle roots, py::handle tensors) {
  if (!PyList_Check(roots.ptr()) || !PyList_Check(tensors.ptr())) fail<ErrorKind::Type>("expected two lists");
  const auto items_of = [](py::handle list) {
    return std::span(PySequence_Fast_ITEMS(list.ptr()), static_cast<size_t>(PyList_GET_SIZE(list.ptr())));
  };
  const auto is_watched = [&](PyObject* tensor) { return vouched_.contains(tensor); };
  if (!std::ranges::equal(items_of(roots), roots_)) return py::make_tuple(owned(roots), py::none());
  for (size_t i = 0; i < watches_.size(); ++i) {
    // A long step leaves none of the objects in the cache. Asking for one that has died does no harm.
    constexpr size_t kAhead = 12;
    const auto* later =
        reinterpret_cast<const char*>(watches_[std::min(i + kAhead, watches_.size() - 1)].object);
    for (const int offset : {-32, 32, 96}) __builtin_prefetch(later + offset);
    Watch& watch = watches_[i];
    if (!holds(watch)) return py::make_tuple(owned(watch.object), changed_key(watch));
  }
  // The function could tell, as with `x is weight` or `x in table`.
  if (!std::ranges::equal(items_of(tensors), are_arguments_watched_, {}, is_watched))
    return py::make_tuple(owned(tensors), py::none());
  return py::none();
}

int Watches::traverse(visitproc visit, void* arg) const {
  for (const py::object& object : kept_) Py_VISIT(object.ptr());
  return 0;
}

// Without its objects, it must never again say that nothing has changed.
void Watches::clear() {
  watches_.clear();
  vouched_.clear();
  roots_ = {nullptr};
  std::exchange(kept_, {});
}

void bind_watches(py::module_& module) {
  const auto set_slots = [](PyHeapTypeObject* heap_type) {
    initialised_by_new().value(heap_type);
    PyTypeObject& type = heap_type->ht_type;
    type.tp_flags |= Py_TPFLAGS_HAVE_GC;
    type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
      Py_VISIT(Py_TYPE(self));
      const Watches* watches = watches_in(self);
      return watches ? watches->traverse(visit, arg) : 0;
    };
    type.tp_clear = [](PyObject* self) {
      if (Watches* watches = watches_in(self)) watches->clear();
      return 0;
    };
  };
  py::class_<Watches>(module, "_Watches", py::custom_type_setup(set_slots))
      .def(py::init<const py::list&>())
      .def("add", &Watches::add)
      .def("add_entries", &Watches::add_entries)
      .def("keep", &Watches::keep)
      .def("note_arguments", &Watches::note_arguments)
      .def("size", &Watches::size);
  Table table(module);
  table.add(
      kFunction, "_first_change(watches, roots, tensors) -> tuple[Any, str | None] | None",
      +[](py::handle watches, py::handle roots, py::handle tensors) {
        return instance_of<Watches>(watches).first_change(roots, tensors);
      });
  table.add(kFunction, "_summarize_tensors(tensors, objects)", summarize_tensors);
}

}  // namespace tg::python
