// The recorder and the recordings that tapegrad.replay is built on.
#include <pybind11/stl.h>

#include "bindings/callback.h"
#include "bindings/module.h"
#include "bindings/watches.h"
#include "core/interrupts.h"
#include "transforms/replay/gradients.h"
#include "transforms/replay/recorder.h"

namespace tg::python {
namespace {

using replay::Arena;
using replay::Recorder;

// Each reader gives a sequence of numbers, which becomes one more argument, or None if the recording is
// out of date.
std::optional<Vars> with_numbers(VarSpan tensors, py::handle readers) {
  Vars arguments(tensors.begin(), tensors.end());
  if (PyList_Check(readers.ptr()) && PyList_GET_SIZE(readers.ptr()) == 0) return arguments;
  for (const py::handle read : readers) {
    const py::object found = call_back(read);
    if (found.is_none()) return std::nullopt;
    const py::tuple numbers = checked(PySequence_Tuple(found.ptr()));
    const Tensor vector = Tensor::empty({std::ssize(numbers)}, DType::Float64);
    for (int64_t i = 0; i < vector.numel(); ++i)
      vector.data<double>()[i] = Argument<double>::load(PyTuple_GET_ITEM(numbers.ptr(), i));
    arguments.emplace_back(vector);
  }
  return arguments;
}

// The results, or a string that says why the recording does not hold.
py::object try_run(py::handle recorded, py::handle arena, VarSpan tensors, py::handle readers) {
  InterruptPoll poll;
  const auto check_signals = [&] { poll(); };
  Vars results;
  auto& recording = instance_of<replay::Recording>(recorded);
  const std::optional<Vars> arguments = with_numbers(tensors, readers);
  const char* reason = arguments
                           ? recording.try_run(*arguments, instance_of<Arena>(arena), check_signals, results)
                           : "an optimizer had changed";
  return reason ? py::object(py::str(reason)) : to_python(results);
}

std::shared_ptr<Recorder> make_recorder(py::object explain) {
  return std::make_shared<Recorder>([function = hold(std::move(explain))](std::string_view what) {
    const WithGil gil;
    return call_back(static_cast<PyObject*>(function.get()), what).cast<std::string>();
  });
}

// This thread's profiler. sys.setprofile cannot put back one that is written in C, as cProfile is.
class SavedProfiler {
 public:
  void restore() const { PyEval_SetProfile(function_, object_.ptr()); }

 private:
  Py_tracefunc function_ = PyThreadState_Get()->c_profilefunc;
  py::object object_ = owned(PyThreadState_Get()->c_profileobj);
};

}  // namespace

void bind_replay(py::module_& module) {
  py::class_<Arena>(module, "_Arena", initialised_by_new()).def(py::init<>());
  py::class_<replay::Recording, std::shared_ptr<replay::Recording>>(module, "_Recording", not_constructible())
      .def("is_obsolete", &replay::Recording::is_obsolete)
      .def("changes_gradients", &replay::Recording::changes_gradients)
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
      .def("abandon", &Recorder::abandon)
      .def("add_argument", &Recorder::add_argument)
      .def("allow_reading", &Recorder::allow_reading)
      .def("note_refusal", &Recorder::note_refusal)
      .def("obstacle", &Recorder::obstacle)
      .def("has_survivors", &Recorder::has_survivors)
      .def("pin", &Recorder::pin)
      .def("writes_to", &Recorder::writes_to);
  py::class_<SavedProfiler>(module, "_SavedProfiler", initialised_by_new())
      .def(py::init<>())
      .def("restore", &SavedProfiler::restore);
  Table table(module);
  table.add(kFunction, "_must_run_eagerly()",
            [] { return replay::must_run_eagerly() || !thread_overriding.is_usual(); });
  table.add(kFunction, "_is_under_one_grad()",
            [] { return replay::is_under_one_grad() && thread_overriding.is_usual(); });
  table.add(kFunction, "_call_outside_grad(function, wrappers)", [](py::handle function, VarSpan wrappers) {
    const auto call = [&](VarSpan stand_ins) {
      return Vars(Argument<VarSpan>::load(call_back(function, to_python(stand_ins))));
    };
    return replay::call_outside_grad(call, wrappers);
  });
  table.add(kFunction, "_try_replay(recording, arena: _Arena, tensors, readers) -> tuple[Var, ...] | str",
            try_run);
  bind_watches(module);
}

}  // namespace tg::python
