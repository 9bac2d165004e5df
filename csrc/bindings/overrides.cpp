#include "bindings/overrides.h"

#include "bindings/callback.h"
#include "bindings/module.h"
#include "bindings/tables/sparse.h"
#include "core/scoped_value.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

// The name of the hook, and the hook of a class that opts out. These references are never given up.
py::handle hook_name, disabled_hook;

struct Watching {
  PyObject* watcher = nullptr;
  bool is_passing_on = false;  // the next call is the watcher's own
};
constinit thread_local Watching watching;

// In `x[0, [a, b]]`, the tensors lie two sequences deep.
constexpr int kDeepestOverrider = 2;

Objects items_of_sequence(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

// Gives `visit` each overrider, until it returns true. No Python code runs meanwhile, so no list can change.
template <class Visit>
bool find_overrider(PyObject* object, int depth, const Visit& visit) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == var_type || type == &PyLong_Type || type == &PyFloat_Type || object == Py_None) return false;
  if (type == sparse_type) return visit(object);
  if (type != &PyTuple_Type && type != &PyList_Type) {
    const PyObject* hook = _PyType_Lookup(type, hook_name.ptr());
    if (hook && hook != disabled_hook.ptr()) return !thread_overriding.skips_subclasses && visit(object);
  }
  return depth > 0 && is_list_or_tuple(object) &&
         std::ranges::any_of(items_of_sequence(object),
                             [&](PyObject* item) { return find_overrider(item, depth - 1, visit); });
}

// The first argument of each class that overrides.
py::list overriders_among(Objects arguments) {
  std::vector<py::object> found;
  const auto note = [&](PyObject* object) {
    const auto is_alike = [&](const py::object& other) { return Py_TYPE(other.ptr()) == Py_TYPE(object); };
    if (std::ranges::none_of(found, is_alike)) found.push_back(owned(object));
    return false;
  };
  for (PyObject* argument : arguments) find_overrider(argument, kDeepestOverrider, note);
  py::list overriders;
  for (const py::object& overrider : found) overriders.append(overrider);
  return overriders;
}

PyTypeObject* subclass_from(py::handle type) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (!PyType_Check(type.ptr()) || PyType_IsSubtype(subclass, var_type) == 0)
    fail<ErrorKind::Type>("expected a subclass of Var, not ", std::string(py::repr(type)));
  return subclass;
}

// A result whose tensors have this class, but for those of a class that opts out. The new object holds the
// same Var, so no op is recorded. If nobody else has seen the old object, the Var forgets that one.
py::object with_class(py::handle result, PyTypeObject* subclass, bool is_unseen, int depth) {
  is_unseen = is_unseen && Py_REFCNT(result.ptr()) == 1;
  PyTypeObject* type = Py_TYPE(result.ptr());
  if (is_var(result)) {
    if (PyType_IsSubtype(type, subclass) != 0 || _PyType_Lookup(type, hook_name.ptr()) == disabled_hook.ptr())
      return owned(result);
    void*& known = var_of(result).state().python_object;
    if (is_unseen && known == result.ptr()) known = nullptr;
    return new_object(subclass, var_of(result));
  }
  if (depth == 0 || !is_list_or_tuple(result)) return owned(result);
  py::list items;
  bool has_changed = false;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(result.ptr()); ++i) {
    const py::handle item = PySequence_Fast_GET_ITEM(result.ptr(), i);
    const py::object converted = with_class(item, subclass, is_unseen, depth - 1);
    has_changed |= !converted.is(item);
    items.append(converted);
  }
  if (!has_changed) return owned(result);
  if (PyList_Check(result.ptr())) return items;
  // A named tuple's `_make` takes the items together, as a plain tuple's class does.
  const py::handle kind = py::type::handle_of(result);
  return py::getattr(kind, "_make", kind)(items);
}

std::pair<py::tuple, py::dict> unpacked(Objects arguments, PyObject* keywords) {
  const size_t count = arguments.size() - (keywords ? PyTuple_GET_SIZE(keywords) : 0);
  const py::tuple args(count);
  const py::dict kwargs;
  for (size_t i = 0; i < count; ++i) PyTuple_SET_ITEM(args.ptr(), i, Py_NewRef(arguments[i]));
  for (size_t i = count; i < arguments.size(); ++i)
    kwargs[py::handle(PyTuple_GET_ITEM(keywords, i - count))] = py::handle(arguments[i]);
  return {args, kwargs};
}

py::object call_with(py::handle function, py::handle args, py::handle kwargs) {
  const py::tuple positional(owned(args));
  const py::dict named = kwargs.is_none() ? py::dict() : py::dict(owned(kwargs));
  return checked(
      or_wait_for_exit([&] { return PyObject_Call(function.ptr(), positional.ptr(), named.ptr()); }));
}

py::object call_without_subclasses(py::handle function, py::handle, py::handle args, py::handle kwargs) {
  const ScopedValue skipping(thread_overriding.skips_subclasses, true);
  return call_with(function, args, kwargs);
}

void bind_watching(Table& table) {
  table.add(kFunction, "_watch(watcher, function)", [](py::handle watcher, py::handle function) {
    const ScopedValue set(watching, Watching{watcher.ptr()});
    const ScopedValue on(thread_overriding.has_watcher, true);
    return call_back(function);
  });
  // Whatever Python code the call runs in turn is watched again.
  table.add(kFunction, "_pass_on(function, args, kwargs)",
            [](py::handle function, py::handle args, py::handle kwargs) {
              const ScopedValue passing(watching.is_passing_on, true);
              const ScopedValue on(thread_overriding.has_watcher, watching.watcher != nullptr);
              return call_with(function, args, kwargs);
            });
  table.add(kFunction, "_outline(input) -> tuple[int, int, int, Size]", [](py::handle input) {
    const auto x = input.cast<Var>();
    const VarState* innermost = &x.current();
    while (innermost->level) innermost = &innermost->inner.current();
    const Storage& storage = innermost->value.storage();
    return py::make_tuple(x.id(), reinterpret_cast<uintptr_t>(&storage), storage.version(),
                          to_python(x.shape()));
  });
  // For sizes on their way to a function that is no row: a watcher takes them for an op's arguments.
  table.add(kFunction, "_as_argument(sizes)", [](py::handle sizes) { return owned(sizes); });
}

bool is_call_overridden(py::handle args, py::handle kwargs) {
  if (!PyTuple_Check(args.ptr()) || !(kwargs.is_none() || PyDict_Check(kwargs.ptr())))
    fail<ErrorKind::Type>("expected a tuple and a dict of arguments");
  const ScopedValue unwatched(thread_overriding.has_watcher, false);
  if (is_overridden(items_of_sequence(args.ptr()))) return true;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; !kwargs.is_none() && PyDict_Next(kwargs.ptr(), &at, nullptr, &value) != 0;) {
    if (holds_overrider(value)) return true;
  }
  return false;
}

}  // namespace

bool holds_overrider(PyObject* object) {
  return find_overrider(object, kDeepestOverrider, [](PyObject*) { return true; });
}

bool is_new_to_watcher() { return !std::exchange(watching.is_passing_on, false); }

py::object call_watcher(py::handle function, Objects arguments, PyObject* keywords) {
  const auto [args, kwargs] = unpacked(arguments, keywords);
  const ScopedValue unwatched(thread_overriding.has_watcher, false);
  return call_back(py::handle(watching.watcher), function, args, kwargs);
}

py::object call_overridden(py::handle function, Objects asked, Objects arguments, PyObject* keywords) {
  const py::list overriders = overriders_among(asked);
  if (thread_overriding.has_watcher && overriders.empty() && !thread_overriding.asks_a_mode())
    return call_watcher(function, arguments, keywords);
  const auto [args, kwargs] = unpacked(arguments, keywords);
  static py::handle dispatch;
  if (!dispatch)
    dispatch = py::object(py::module_::import("tapegrad._overriding").attr("dispatch")).release();
  return call_back(dispatch, function, overriders, args, kwargs);
}

py::object call_overridden(const char* member, Objects arguments, const char* accessor) {
  const py::object found = py::handle(reinterpret_cast<PyObject*>(var_type)).attr(member);
  return call_overridden(accessor ? py::object(found.attr(accessor)) : found, arguments, arguments, nullptr);
}

void bind_overrides(py::module_& module) {
  Table table(module);
  bind_watching(table);
  table.add(kFunction, "_disabled_torch_function_impl(func, types, args=(), kwargs=None)",
            call_without_subclasses,
            "As a class's `__torch_function__`, it opts out: ops on the class give plain tensors.");
  hook_name = checked(PyUnicode_InternFromString("__torch_function__")).release();
  disabled_hook = py::object(module.attr("_disabled_torch_function_impl")).release();

  table.add(kFunction, "_is_overridden(args, kwargs=None)", is_call_overridden);
  table.add(kFunction, "_overriders(objects) -> list[Any]", [](py::handle objects) {
    const py::tuple listed(owned(objects));
    return overriders_among(items_of_sequence(listed.ptr()));
  });
  table.add(kFunction, "_asks_a_mode()", [] { return thread_overriding.asks_a_mode(); });
  table.add(kFunction, "_set_has_modes(value)", [](bool value) { thread_overriding.has_modes = value; });
  // Each returns the setting that it replaces.
  table.add(kFunction, "_skip_modes(value)",
            [](bool value) { return std::exchange(thread_overriding.skips_modes, value); });
  table.add(kFunction, "_skip_subclasses(value)",
            [](bool value) { return std::exchange(thread_overriding.skips_subclasses, value); });

  table.add(kFunction, "_with_class(result, cls)", [](py::handle result, py::handle type) {
    return with_class(result, subclass_from(type), true, kDeepestOverrider);
  });
  table.add(kFunction, "_as_subclass(input, cls)",
            [](In x, py::handle type) { return new_object(subclass_from(type), view(x, x.shape())); });
  table.add(kFunction, "_make_subclass(cls, data, requires_grad)",
            [](py::handle type, In data, bool requires_grad) {
              PyTypeObject* subclass = subclass_from(type);
              const Var leaf = detach(data);
              leaf.set_requires_grad(requires_grad);
              return new_object(subclass, leaf);
            });
}

}  // namespace tg::python
