// The recorder and the recordings that tapegrad.replay is built on.
#include <pybind11/stl.h>

#include "bindings/callback.h"
#include "bindings/module.h"
#include "core/interrupts.h"
#include "transforms/replay/recorder.h"

namespace tg::python {
namespace {

using replay::Arena;
using replay::Recorder;

// Each reader gives a sequence of numbers, which becomes one more argument.
Vars with_numbers(VarSpan tensors, py::handle readers) {
  Vars arguments(tensors.begin(), tensors.end());
  for (const py::handle read : readers) {
    const py::tuple numbers = checked(PySequence_Tuple(read().ptr()));
    const Tensor vector = Tensor::empty({std::ssize(numbers)}, DType::Float64);
    for (int64_t i = 0; i < vector.numel(); ++i)
      vector.data<double>()[i] = Argument<double>::load(PyTuple_GET_ITEM(numbers.ptr(), i));
    arguments.emplace_back(vector);
  }
  return arguments;
}

// The results, or a string that says why the recording does not hold. Without an arena it runs nothing.
py::object try_run(py::handle recorded, py::handle arena, VarSpan tensors, py::handle readers) {
  InterruptPoll poll;
  const auto check_signals = [&] { poll(); };
  Vars results;
  auto& recording = recorded.cast<replay::Recording&>();
  const Vars arguments = with_numbers(tensors, readers);
  const char* reason = arena.is_none()
                           ? recording.mismatch(arguments)
                           : recording.try_run(arguments, arena.cast<Arena&>(), check_signals, results);
  return reason ? py::object(py::str(reason)) : to_python(results);
}

bool is_same_value(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (!a || Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_CheckExact(a))
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(a)) == std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(b));
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a)) && PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

// Whether a collection holds these items, or a dict these keys and values in turn.
bool has_items(PyObject* container, PyObject* items) {
  const Py_ssize_t count = PyTuple_GET_SIZE(items);
  if (!PyDict_Check(container)) {
    const py::object listed = checked(PySequence_Fast(container, "expected a collection"));
    bool is_same = PySequence_Fast_GET_SIZE(listed.ptr()) == count;
    for (Py_ssize_t i = 0; is_same && i < count; ++i)
      is_same = is_same_value(PySequence_Fast_GET_ITEM(listed.ptr(), i), PyTuple_GET_ITEM(items, i));
    return is_same;
  }
  if (2 * PyDict_GET_SIZE(container) != count) return false;
  if (count == 0) return true;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0, i = 0; PyDict_Next(container, &position, &key, &value) != 0; i += 2) {
    if (!is_same_value(key, PyTuple_GET_ITEM(items, i)) ||
        !is_same_value(value, PyTuple_GET_ITEM(items, i + 1)))
      return false;
  }
  return true;
}

// A watch is (owner, key, value): see tapegrad._replay._watches.
bool holds(PyObject* watch, PyObject* missing) {
  if (!PyTuple_Check(watch) || PyTuple_GET_SIZE(watch) != 3) fail<ErrorKind::Type>("expected a watch");
  PyObject* owner = PyTuple_GET_ITEM(watch, 0);
  PyObject* key = PyTuple_GET_ITEM(watch, 1);
  PyObject* value = PyTuple_GET_ITEM(watch, 2);
  if (key == Py_Ellipsis) return py::int_(py::len(owner)).equal(py::handle(value).cast<py::int_>());
  if (key == Py_None) return PyTuple_Check(value) && has_items(owner, value);
  if (!PyCell_Check(owner) && !PyDict_Check(owner))
    return is_same_value(py::getattr(owner, key, missing).ptr(), value);
  PyObject* found = PyCell_Check(owner) ? PyCell_GET(owner) : PyDict_GetItem(owner, key);
  return is_same_value(found ? found : missing, value);
}

// The position of the first watch that no longer holds, or -1.
int64_t first_change(py::handle watches, py::handle missing) {
  if (!PyTuple_Check(watches.ptr())) fail<ErrorKind::Type>("expected a tuple of watches");
  for (int64_t i = 0; i < PyTuple_GET_SIZE(watches.ptr()); ++i) {
    if (!holds(PyTuple_GET_ITEM(watches.ptr(), i), missing.ptr())) return i;
  }
  return -1;
}

std::shared_ptr<Recorder> make_recorder(py::object explain, const std::vector<uint64_t>& reachable) {
  return std::make_shared<Recorder>(
      [function = hold(std::move(explain))](std::string_view what) {
        const WithGil gil;
        return call_back(static_cast<PyObject*>(function.get()), what).cast<std::string>();
      },
      std::unordered_set<uint64_t>(reachable.begin(), reachable.end()));
}

}  // namespace

void bind_replay(py::module_& module) {
  py::class_<Arena>(module, "_Arena", initialised_by_new()).def(py::init<>());
  py::class_<replay::Recording, std::shared_ptr<replay::Recording>>(module, "_Recording", not_constructible())
      .def("is_obsolete", &replay::Recording::is_obsolete)
      .def("statistics", [](replay::Recording& recording) {
        const replay::Program::Statistics& found = recording.statistics();
        return py::make_tuple(found.recorded, found.kept, found.stages, found.arena_bytes, found.is_graph);
      });
  py::class_<Recorder, std::shared_ptr<Recorder>>(module, "_Recorder", initialised_by_new())
      .def(py::init(&make_recorder))
      .def("start",
           [](Recorder& recorder, py::handle vars) { recorder.start(Argument<VarSpan>::load(vars)); })
      .def("finish",
           [](Recorder& recorder, py::handle vars) { return recorder.finish(Argument<VarSpan>::load(vars)); })
      .def("stop", &Recorder::stop)
      .def("add_argument", &Recorder::add_argument)
      .def("allow_reading", &Recorder::allow_reading)
      .def("note_refusal", &Recorder::note_refusal)
      .def("obstacle", &Recorder::obstacle)
      .def("has_survivors", &Recorder::has_survivors)
      .def("pinned_ids", &Recorder::pinned_ids)
      .def("first_id", &Recorder::first_id)
      .def("reads_afresh", &Recorder::reads_afresh);
  Table table(module);
  table.add(kFunction, "_must_run_eagerly()", replay::must_run_eagerly);
  table.add(kFunction,
            "_try_replay(recording, arena: _Arena | None, tensors, readers) -> tuple[Var, ...] | str",
            try_run);
  table.add(kFunction, "_first_change(watches, missing)", first_change);
}

}  // namespace tg::python
