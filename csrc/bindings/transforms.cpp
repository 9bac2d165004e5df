// The levels that tapegrad.func is built on, control flow, dual tensors, checkpoints, anomaly detection and
// profiles.
#include <pybind11/stl.h>

#include "autograd/basic_ops.h"
#include "autograd/dual.h"
#include "autograd/witness.h"
#include "bindings/callback.h"
#include "bindings/module.h"
#include "transforms/anomaly.h"
#include "transforms/checkpoint.h"
#include "transforms/control/control.h"
#include "transforms/levels.h"
#include "transforms/profiler.h"

namespace tg::python {
namespace {

Randomness randomness_named(const std::string& name) {
  if (name == "same") return Randomness::Same;
  if (name == "different") return Randomness::Different;
  if (name != "error")
    fail<ErrorKind::Value>("vmap: randomness is 'error', 'same' or 'different', not '", name, "'");
  return Randomness::Error;
}

void bind_levels(py::module_& module) {
  const py::class_<Port> port(module, "_Port", not_constructible());
  py::class_<Level, std::shared_ptr<Level>>(module, "_Level", not_constructible())
      .def("__enter__",
           [](const std::shared_ptr<Level>& level) {
             level->open();
             return level;
           })
      .def("__exit__", [](Level& level, const py::args&) { level.close(); });
  py::class_<GradLevel, Level, std::shared_ptr<GradLevel>>(module, "_GradLevel", initialised_by_new())
      .def(py::init<>())
      .def("watch", &GradLevel::watch)
      .def("port", &GradLevel::port)
      .def("unwrap", [](const GradLevel& level, const Var& var) { return level.unwrap(var); })
      .def_static("pull_back", [](const std::vector<Port>& outputs, py::handle seeds,
                                  const std::vector<Port>& inputs, bool retain_graph) {
        return to_python(GradLevel::pull_back(outputs, Argument<VarSpan>::load(seeds), inputs, retain_graph));
      });
  py::class_<JvpLevel, Level, std::shared_ptr<JvpLevel>>(module, "_JvpLevel", initialised_by_new())
      .def(py::init<>())
      .def("pair", &JvpLevel::pair)
      .def("unwrap", [](const JvpLevel& level, const Var& var) { return level.unwrap(var); })
      .def("tangent", &JvpLevel::tangent);
  py::class_<VmapLevel, Level, std::shared_ptr<VmapLevel>>(module, "_VmapLevel", initialised_by_new())
      .def(py::init([](int64_t size, const std::string& randomness) {
        return std::make_shared<VmapLevel>(size, randomness_named(randomness));
      }))
      .def("owns", [](const VmapLevel& level, const Var& var) { return level.owns(var); })
      .def("randomness",
           [](const VmapLevel& level) {
             return level.randomness() == Randomness::Error  ? "error"
                    : level.randomness() == Randomness::Same ? "same"
                                                             : "different";
           })
      .def("batch", &VmapLevel::batch)
      .def("unbatch", &VmapLevel::unbatch);
}

control::Closure make_closure(const std::vector<py::object>& callables, py::handle examples) {
  std::vector<control::Function> functions;
  for (const py::object& callable : callables) {
    functions.emplace_back([&](VarSpan arguments) {
      const py::object results = call_back(callable, to_python(arguments));
      return Vars(Argument<VarSpan>::load(results));
    });
  }
  return {functions, Argument<VarSpan>::load(examples)};
}

// Whether Python may decide something by a tensor's value.
bool can_read(const Var& var) {
  for (const VarState* state = &var.current(); state->level; state = &state->inner.current()) {
    if (state->level->is_batching()) return false;
  }
  return !witness() || !witness()->varies(var.value());
}

void bind_control(py::module_& module) {
  using control::Closure;
  py::class_<Closure>(module, "_Closure", initialised_by_new())
      .def(py::init(&make_closure))
      .def("scan",
           [](const Closure& closure, py::handle carries, py::handle sequences, int64_t length,
              bool is_reversed, bool in_blocks) {
             return to_python(closure.scan(Argument<VarSpan>::load(carries),
                                           Argument<VarSpan>::load(sequences), length, is_reversed,
                                           in_blocks));
           })
      .def("repeat_while",
           [](const Closure& closure, py::handle carries) {
             return to_python(closure.repeat_while(Argument<VarSpan>::load(carries)));
           })
      .def("take_captured", [](Closure& closure) { return to_python(closure.take_captured()); })
      .def("call", [](const Closure& closure,
                      py::handle inputs) { return to_python(closure.call(Argument<VarSpan>::load(inputs))); })
      .def("cond",
           [](const Closure& closure, const Var& predicate) { return to_python(closure.cond(predicate)); });
}

py::object run_checkpointed(VarSpan arguments, py::handle run, py::handle run_again, bool compares_values) {
  py::object result;
  checkpoint(
      arguments, [&] { result = call_back(run); },
      [again = hold(owned(run_again))](VarSpan restored) {
        const WithGil gil;
        call_back(static_cast<PyObject*>(again.get()), to_python(restored));
      },
      compares_values);
  return result;
}

void bind_observers(py::module_& module) {
  py::class_<Observer, std::shared_ptr<Observer>>(module, "_Observer", not_constructible())
      .def("open", &Observer::open)
      .def("close", &Observer::close);
  py::class_<AnomalyDetector, Observer, std::shared_ptr<AnomalyDetector>>(module, "_AnomalyDetector",
                                                                          initialised_by_new())
      .def(py::init([](py::object locate) {
        return std::make_shared<AnomalyDetector>([function = hold(std::move(locate))] {
          const WithGil gil;
          return call_back(static_cast<PyObject*>(function.get())).cast<std::string>();
        });
      }));
  py::class_<Profiler, Observer, std::shared_ptr<Profiler>>(module, "_Profiler", initialised_by_new())
      .def(py::init<>())
      .def("events", [](Profiler& profiler) {
        const auto pair_of = [](const Profiler::Span& span) {
          return py::make_tuple(span.start, span.duration);
        };
        py::list events;
        for (const Profiler::Event& e : profiler.events())
          events.append(py::make_tuple(e.op, e.rule, pair_of(e.on_host),
                                       e.on_gpu ? py::object(pair_of(*e.on_gpu)) : py::none(), e.bytes));
        return events;
      });
}

}  // namespace

void bind_transforms(py::module_& module) {
  bind_levels(module);
  bind_control(module);
  bind_observers(module);
  Table table(module);
  table.add(kFunction, "_can_read(input)", can_read);
  table.add(kFunction, "_is_recording_a_body()", [] { return open_tracer() != nullptr; });
  table.add(kFunction, "_open_dual_level()", open_dual_level);
  table.add(kFunction, "_close_dual_level()", close_dual_level);
  table.add(kFunction, "_make_dual(primal, tangent)", make_dual);
  table.add(kFunction, "_primal_of(input)", [](const Var& var) {
    if (open_tracer()) refuse_recording("unpacks a dual tensor");
    return primal_of(var);
  });
  table.add(kFunction, "_tangent_of(input) -> Var | None", [](const Var& var) {
    // A view, since assigning its .data must not give the dual a tangent of another shape.
    const Var tangent = tangent_of(var);
    return tangent ? view(tangent, tangent.shape()) : tangent;
  });
  // The latest level among these tensors, if it is a vmap's.
  table.add(kFunction, "_batching_level(tensors) -> _VmapLevel | None", [](VarSpan tensors) {
    std::shared_ptr<Level> latest;
    for (const Var& tensor : tensors) {
      const std::shared_ptr<Level> level = tensor.settled().state().level;
      if (level && (!latest || level->number() > latest->number())) latest = level;
    }
    return py::cast(std::dynamic_pointer_cast<VmapLevel>(latest));
  });
  table.add(kFunction, "_checkpoint(arguments, run, run_again, compares_values)", run_checkpointed);
}

}  // namespace tg::python
