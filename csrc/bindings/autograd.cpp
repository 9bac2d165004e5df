// Tape, NoGrad, the graph, the backward pass and hooks.
#include <pybind11/stl.h>

#include "autograd/backward.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "bindings/callback.h"
#include "bindings/module.h"
#include "bindings/tables/sparse.h"
#include "bindings/var_class.h"
#include "transforms/custom.h"

namespace tg::python {
namespace {

class PythonHook final : public Hook {
 public:
  // A hook that runs after a rule is shown the gradients of the first `shown` inputs.
  explicit PythonHook(py::object function, int shown = 0)
      : function_(hold(std::move(function))), shown_(shown) {
    if (PyCallable_Check(this->function()) == 0)
      fail<ErrorKind::Type>("register_hook: the hook must be callable");
    ++python_objects_in_graphs;
  }
  PythonHook(const PythonHook&) = delete;
  PythonHook& operator=(const PythonHook&) = delete;
  ~PythonHook() override { --python_objects_in_graphs; }

  PyObject* function() const { return static_cast<PyObject*>(function_.get()); }

  Var call(const Var& gradient) const override {
    refuse_recording("runs a Python hook on a gradient");
    const WithGil gil;
    const py::object result = call_back(function(), gradient);
    if (result.is_none()) return {};
    if (!is_var(result))
      fail<ErrorKind::Type>("backward: a hook must return a tensor or None, not ", type_name(result));
    return var_of(result);
  }

  void before_rule(Vars& seeds) const override { call_on_all(seeds, seeds.size(), std::nullopt); }
  void after_rule(Vars& gradients, VarSpan seeds) const override { call_on_all(gradients, shown_, seeds); }

 private:
  void call_on_all(Vars& gradients, int count, std::optional<VarSpan> seeds) const {
    refuse_recording("runs a Python hook on a node");
    const WithGil gil;
    const py::tuple given = to_python(VarSpan(gradients.data(), count));
    const py::object result =
        seeds ? call_back(function(), given, to_python(*seeds)) : call_back(function(), given);
    if (result.is_none()) return;
    const auto is_gradient = [](py::handle item) { return item.is_none() || is_var(item); };
    if (!py::isinstance<py::tuple>(result) || py::len(result) != given.size() ||
        !std::all_of(result.begin(), result.end(), is_gradient))
      fail<ErrorKind::Type>("backward: a node's hook must return None, or a tuple of ", count,
                            " tensors or Nones");
    int i = 0;
    for (const py::handle item : result) gradients[i++] = item.is_none() ? Var() : var_of(item);
  }

  std::shared_ptr<void> function_;
  int shown_;
};

// Returns the handle that removes it. `source` is the Var that it was registered through, if there is one.
py::object add_hook(const Edge& edge, const std::shared_ptr<PythonHook>& hook, Var::Weak source) {
  edge.target->add_hook(edge.slot, hook);
  return package_type("RemovableHandle")(py::cpp_function(
      [vertex = std::weak_ptr(edge.target), source = std::move(source), added = std::weak_ptr(hook)] {
        const auto alive = added.lock();
        if (!alive) return;
        if (const auto owner = vertex.lock()) owner->remove_hook(alive.get());
        // A leaf that took another shape or dtype has moved its hooks to a new cell.
        if (const Var leaf = Var::locked(source); leaf && leaf.state().cell)
          leaf.state().cell->remove_hook(alive.get());
      }));
}

py::object register_hook(const Var& var, py::handle function) {
  const Edge edge = var.settled().state().edge;
  if (!edge) fail("register_hook: this tensor does not require a gradient");
  if (var.state().gradient_owner)
    fail("register_hook: a reshaped() view shares its source's gradient; register the hook there");
  return add_hook(edge, std::make_shared<PythonHook>(owned(function)), var.weak());
}

// A scope that sets the recording mode. One object may be entered several times, and from several threads.
struct GradMode {
  bool is_on;

  static std::vector<std::pair<const GradMode*, bool>>& entered() {
    // NOLINTNEXTLINE(clang-diagnostic-exit-time-destructors): only its own thread destroys it
    static thread_local std::vector<std::pair<const GradMode*, bool>> scopes;
    return scopes;
  }
  void enter() const { entered().emplace_back(this, std::exchange(thread_modes.is_recording, is_on)); }
  void exit() const {
    auto& scopes = entered();
    const auto scope =
        std::find_if(scopes.rbegin(), scopes.rend(), [&](const auto& entry) { return entry.first == this; });
    if (scope == scopes.rend()) return;
    thread_modes.is_recording = scope->second;
    scopes.erase(std::next(scope).base());
  }
};
struct NoGradMode : GradMode {};
struct EnableGradMode : GradMode {};

py::object decorate(py::handle scope, py::handle function) {
  return py::module_::import("tapegrad._grad_mode").attr("decorate")(scope, function);
}

// Lets the class itself be a decorator, as in @no_grad.
void allow_bare_decorator(PyHeapTypeObject* heap_type) {
  heap_type->ht_type.tp_new = [](PyTypeObject* type, PyObject* args, PyObject* kwargs) {
    if (PyTuple_GET_SIZE(args) != 1) return py::detail::pybind11_object_new(type, args, kwargs);
    return guarded(
        [&] { return decorate(py::handle(reinterpret_cast<PyObject*>(type))(), PyTuple_GET_ITEM(args, 0)); });
  };
}

void bind_modes(py::module_& module) {
  py::class_<GradMode>(module, "_GradMode", "A scope, or a decorator, that sets whether ops are recorded.")
      .def(py::init<bool>())
      .def("__enter__", &GradMode::enter)
      .def("__exit__", [](const GradMode& mode, const py::args&) { mode.exit(); })
      .def("__call__", decorate)
      .def("__reduce__", [](py::handle self) {
        const py::type type = py::type::of(self);
        const bool takes_mode = type.is(py::type::of<GradMode>());
        return py::make_tuple(
            type, takes_mode ? py::tuple(py::make_tuple(self.cast<GradMode>().is_on)) : py::tuple());
      });
  py::class_<NoGradMode, GradMode>(
      module, "NoGrad", py::custom_type_setup(allow_bare_decorator),
      "A scope, or a decorator, in which ops record nothing. It nests, and survives exceptions.")
      .def(py::init([] { return NoGradMode{{false}}; }));
  py::class_<EnableGradMode, GradMode>(
      module, "enable_grad", py::custom_type_setup(allow_bare_decorator),
      "A scope, or a decorator, in which ops are recorded even under `no_grad`.")
      .def(py::init([] { return EnableGradMode{{true}}; }));
}

template <class Ports>
py::tuple shapes_of(const Ports& ports) {
  py::list shapes;
  for (const auto& port : ports) shapes.append(to_python(port.shape));
  return shapes;
}

// A user's op also takes its own results as inputs, which are not shown.
std::span<const Port> arguments_of(const Node& node) {
  const auto* custom = dynamic_cast<const CustomOp*>(node.op.get());
  return {node.inputs.data(), static_cast<size_t>(custom ? custom->argument_count() : node.inputs.size())};
}

py::list operations_of(const Tape& tape) {
  py::list operations;
  for (Tape::Operation& op : tape.operations()) {
    const std::span<const Port> arguments = arguments_of(*op.node);
    op.input_ids.resize(arguments.size());
    operations.append(package_type("Operation")(op.node->op->name(), py::tuple(py::cast(op.input_ids)),
                                                py::tuple(py::cast(op.output_ids)), shapes_of(arguments),
                                                shapes_of(op.node->outputs)));
  }
  return operations;
}

// For the first ops, of the inputs and of the outputs: (value, gradient, whether it needs one).
py::list glimpses_on(const Tape& tape) {
  const auto listed = [](const std::vector<Tape::Glimpse>& glimpses) {
    py::list all;
    for (const auto& [value, cell, needs_gradient] : glimpses) {
      const Var gradient = cell ? cell->get() : Var();
      all.append(
          py::make_tuple(value ? Var(value) : Var(), gradient ? detach(gradient) : Var(), needs_gradient));
    }
    return all;
  };
  py::list all;
  for (const Tape::Operation& op : tape.operations()) {
    if (op.outputs.empty()) break;
    all.append(py::make_tuple(listed(op.inputs), listed(op.outputs)));
  }
  return all;
}

py::list edges_of(const Tape& tape) {
  py::list edges;
  for (const Tape::Link& link : tape.links())
    edges.append(package_type("Edge")(link.producer, link.consumer, link.var_id));
  return edges;
}

void bind_tape(py::module_& module) {
  py::class_<Tape, std::shared_ptr<Tape>>(module, "Tape", initialised_by_new(), py::dynamic_attr(),
                                          "While it is open, lists the ops that this thread records.")
      .def(py::init<>())
      .def("_open", &Tape::open)
      .def("_close", &Tape::close)
      .def("_clear", &Tape::clear)
      .def("_glimpses", glimpses_on)
      .def("__len__", &Tape::size)
      .def(
          "enable", [](Tape& tape) { tape.set_enabled(true); }, "Goes on recording.")
      .def(
          "disable", [](Tape& tape) { tape.set_enabled(false); },
          "Stops recording until `enable`, or the end of the scope.")
      .def_property_readonly("enabled", &Tape::is_enabled, "bool: Whether it is recording.")
      .def_property_readonly("operations", operations_of, "list[Operation]: The recorded ops, in order.")
      .def_property_readonly("edges", edges_of, "list[Edge]: Where one op's output is another's input.");
}

py::object vertex_to_python(const std::shared_ptr<Vertex>& vertex) {
  return vertex && vertex->is_leaf ? py::cast(std::static_pointer_cast<GradientCell>(vertex))
                                   : py::cast(std::static_pointer_cast<Node>(vertex));
}

// Where each input's gradient goes: a node or a leaf's cell, or None, and which of its outputs.
py::tuple next_functions(const Node& node) {
  py::list next;
  for (const Port& input : arguments_of(node))
    next.append(py::make_tuple(vertex_to_python(input.edge.target), input.edge.slot));
  return next;
}

template <int When>
py::object register_on_leaf(const std::shared_ptr<GradientCell>& cell, py::object function) {
  return add_hook({cell, When}, std::make_shared<PythonHook>(std::move(function)), cell->owner);
}

template <int When>
py::object register_on_node(const std::shared_ptr<Node>& node, py::object function) {
  const auto shown = static_cast<int>(arguments_of(*node).size());
  return add_hook({node, When}, std::make_shared<PythonHook>(std::move(function), shown), {});
}

// What `grad_fn` shows.
void bind_node(py::module_& module) {
  py::class_<GradientCell, std::shared_ptr<GradientCell>>(module, "_Leaf", not_constructible(),
                                                          "Where a leaf's gradients are added up.")
      .def("name", [](const GradientCell&) { return "leaf"; })
      .def_property_readonly("next_functions", [](const GradientCell&) { return py::tuple(); })
      .def_property_readonly(
          "variable",
          [](const GradientCell& cell) {
            Var leaf = Var::locked(cell.owner);
            if (!leaf)
              throw py::attribute_error("variable: the leaf is gone, since a graph does not keep it alive");
            return to_python(std::move(leaf));
          })
      .def("register_prehook", register_on_leaf<kBeforeRule>, py::arg("fn"))
      .def("register_hook", register_on_leaf<kAfterRule>, py::arg("fn"))
      .def("__repr__", [](const GradientCell&) { return "<leaf>"; });
  py::class_<Node, std::shared_ptr<Node>>(module, "_Node", not_constructible(),
                                          "The recorded op that made a Var.")
      .def(
          "name", [](const Node& node) { return node.op->name(); }, "The op's name.")
      .def_property_readonly("next_functions", next_functions,
                             "For each input, what made it and which output of that it is. What stands for a "
                             "leaf has the same members, and the leaf as `variable`.")
      .def("register_prehook", register_on_node<kBeforeRule>, py::arg("fn"),
           "Calls `fn(grad_outputs)` before the op's rule. A tuple that it returns takes their place.")
      .def("register_hook", register_on_node<kAfterRule>, py::arg("fn"),
           "Calls `fn(grad_inputs, grad_outputs)` after the op's rule. A tuple that it returns replaces "
           "`grad_inputs`.")
      .def("__repr__", [](const Node& node) { return concat("<", node.op->name(), ">"); });
}

py::object node_of(const Var& var) {
  const Edge edge = var.settled().state().edge;
  return edge && !edge.target->is_leaf ? py::cast(std::static_pointer_cast<Node>(edge.target)) : py::none();
}

}  // namespace

int traverse_graph(const Var& var, visitproc visit, void* arg) {
  if (python_objects_in_graphs == 0 || !var || !var.has_one_owner()) return 0;
  const VarState& state = var.state();
  // A leaf holds its cell twice: as its gradient, and as its edge.
  const bool is_leaf = state.cell && state.edge.target == state.cell;
  std::vector<const Vertex*> owned;
  if (state.edge.target.use_count() == (is_leaf ? 2 : 1)) owned.push_back(state.edge.target.get());
  while (!owned.empty()) {
    const Vertex& vertex = *owned.back();
    owned.pop_back();
    for (const Watcher& watcher : vertex.is_watched() ? vertex.watchers() : std::vector<Watcher>()) {
      if (const auto* hook = dynamic_cast<const PythonHook*>(watcher.hook.get())) Py_VISIT(hook->function());
    }
    if (vertex.is_leaf) continue;
    PyObject* rules = python_rules_of(*static_cast<const Node&>(vertex).op);
    Py_VISIT(rules);
    for (const Port& input : static_cast<const Node&>(vertex).inputs) {
      if (input.edge.target.use_count() == 1) owned.push_back(input.edge.target.get());
    }
  }
  return 0;
}

void bind_autograd(py::module_& module) {
  bind_modes(module);
  bind_tape(module);
  bind_node(module);
  Table table(module);
  table.add(kFunction, "is_recording()", is_recording, "Whether this thread records ops now.");
  table.alias("is_grad_enabled", "is_recording");
  table.add(kFunction, "_set_recording(mode)", [](bool is_on) { thread_modes.is_recording = is_on; });
  table.add(kFunction, "_backward(outputs, seeds: Sequence[Var | None], retain_graph, create_graph, inputs)",
            [](VarSpan outputs, py::handle seeds, bool retain_graph, bool create_graph, VarSpan inputs) {
              backward(outputs, Argument<VarSpan>::load(seeds), {retain_graph, create_graph}, inputs);
            });
  table.add(kFunction,
            "_grad(outputs, inputs, seeds: Sequence[Var | None], retain_graph, create_graph) -> tuple[Var | "
            "None, ...]",
            [](VarSpan outputs, VarSpan inputs, py::handle seeds, bool retain_graph, bool create_graph) {
              return differentiate(outputs, inputs, Argument<VarSpan>::load(seeds), retain_graph,
                                   create_graph);
            });
  table.add(
      kMethod,
      "backward(self, gradient=None, retain_graph=None, create_graph=False, inputs: Var | "
      "Sequence[Var]=None)",
      [](const Var& output, const Var& seed, std::optional<bool> retain_graph, bool create_graph,
         py::handle inputs) {
        const Vars targets =
            is_var(inputs) ? Vars{var_of(inputs)}
                           : Argument<VarSpan>::load(inputs.is_none() ? inputs : py::tuple(owned(inputs)));
        if (targets.empty() && !inputs.is_none()) fail("backward: inputs must not be empty");
        backward({output}, {seed}, {retain_graph.value_or(create_graph), create_graph}, targets);
      },
      "Adds this tensor's gradient into the `.grad` of every leaf that it depends on, or of `inputs` alone.");
  table.add(kMethod, "register_hook(self, hook: Callable[[Var], Var | None]) -> RemovableHandle",
            register_hook,
            "Calls `hook` with this tensor's gradient in each backward pass. A tensor that it returns takes "
            "the gradient's place.");
  table.add(kFunction, "_after_backward(callback, even_for_grad=False)",
            [](py::handle callback, bool even_for_grad) {
              after_backward(
                  [held = hold(owned(callback))] {
                    const WithGil gil;
                    call_back(static_cast<PyObject*>(held.get()));
                  },
                  even_for_grad);
            });
  table.add(kFunction, "_edge_of(input) -> tuple[_Node | _Leaf | None, int]", [](const Var& var) {
    const Edge edge = var.settled().state().edge;
    return py::tuple(py::make_tuple(vertex_to_python(edge.target), edge.slot));
  });
  table.add(kFunction, "_note_write(input)", [](const Var& var) {
    innermost_value(var).storage().note_write("a custom op or increment_version");
  });
  table.add(kFunction, "_node_of(input) -> _Node | None", node_of);
}

}  // namespace tg::python
