#include "transforms/control/control.h"

#include "autograd/basic_ops.h"
#include "autograd/level.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/random/random.h"
#include "ops/shape/views.h"
#include "transforms/control/choice.h"
#include "transforms/control/loop.h"

namespace tg::control {
namespace {

// When each sample of a batch has drawn its own number of keys, the generator passes over this many.
constexpr int64_t kManyKeys = int64_t{1} << 32;

void check_like(const char* op, const Tensor& given, const Shape& shape, DType dtype) {
  if (given.shape() != shape || given.dtype() != dtype)
    fail(op, ": got ", given.dtype(), " ", given.shape(), " in the place of ", dtype, " ", shape);
}

// `given` are the loop's operands from the first carry on.
Loop checked_loop(const char* op, const Graph& graph, int fixed, int carried, VarSpan given, int64_t length) {
  if (fixed + given.size() != graph.inputs.size() || carried > graph.outputs.size())
    fail(op, ": the operands do not fit the body");
  for (int i = 0; i < given.size(); ++i) {
    const Tensor& like = graph.input(fixed + i);
    check_like(op, given[i].value(), i < carried ? like.shape() : Shape{length} + like.shape(), like.dtype());
    if (given[i].device() != Device::Cpu) fail(op, ": cannot run on ", given[i].device());
    if (i < carried) check_like(op, graph.output(i), like.shape(), like.dtype());
  }
  return {body_of(graph), fixed, carried};
}

// Which of the graph's outputs a derivative can reach from these inputs.
Mask reached_outputs(const Graph& graph, const Mask& inputs, bool passes_no_grad) {
  std::vector<bool> is_reached(graph.values.size());
  for (int i = 0; i < inputs.size(); ++i) is_reached[graph.inputs[i]] = inputs[i];
  for (const Graph::Call& call : graph.calls) {
    if (!(call.is_recorded || passes_no_grad) ||
        std::ranges::none_of(call.inputs, [&](int input) { return input >= 0 && is_reached[input]; }))
      continue;
    for (int i = 0; i < std::min(call.outputs.size(), call.op->differentiable_outputs()); ++i) {
      if (call.outputs[i] >= 0)
        is_reached[call.outputs[i]] = is_inexact(graph.values[call.outputs[i]].tensor.dtype());
    }
  }
  Mask outputs;
  for (const int output : graph.outputs) outputs.push_back(is_reached[output]);
  return outputs;
}

// One op gives all its results a graph. This takes it from those that would have none in plain Python.
Vars without_idle_graphs(std::span<const Graph> graphs, int fixed, int carried, VarSpan inputs,
                         Vars results) {
  Mask tracked;
  bool is_transformed = false;
  for (const Var& input : inputs) {
    tracked.push_back(is_tracked(input));
    is_transformed |= input.current().level || input.current().has_tangent();
  }
  Mask needed(results.size(), false);
  for (Mask before; before != tracked;) {
    before = tracked;
    for (const Graph& graph : graphs) {
      const Mask reached = reached_outputs(graph, tracked, is_transformed);
      for (int i = 0; i < needed.size(); ++i) needed[i] |= reached[i];
    }
    for (int i = 0; i < carried; ++i) needed[i] = tracked[fixed + i] |= needed[i];
  }
  for (int i = 0; i < results.size(); ++i) {
    if (!needed[i] && results[i].requires_grad()) results[i] = detach(results[i]);
  }
  return results;
}

Layouts example_layouts(VarSpan examples) {
  Layouts layouts;
  for (const Var& example : examples) {
    if (example.device() != Device::Cpu)
      fail("a function cannot be recorded if it computes on ", example.device());
    layouts.push_back(layout(example.shape(), example.dtype()));
  }
  return layouts;
}

}  // namespace

Closure::Closure(std::span<const Function> functions, VarSpan examples)
    : traced_(
          trace(functions, example_layouts(examples), std::ranges::any_of(examples, &Var::requires_grad))) {
  // A body gets contiguous tensors. Only a write or as_strided could tell them from others.
  const auto shows_layout = [](const Graph::Call& call) {
    return call.op->kind() == Op::Kind::Write || std::string_view(call.op->name()) == "as_strided";
  };
  if (std::ranges::any_of(traced_.graphs.at(0).calls, shows_layout) &&
      !std::ranges::all_of(examples, [](const Var& example) { return example.value().is_contiguous(); }))
    fail("a function cannot be recorded if it writes in place, and its arguments are not contiguous");
}

// Gives `op` the captured tensors and the generators' states before the arguments, and afterwards moves the
// generators on as far as it has drawn. The keys of the steps that are sure to run are taken at the start, so
// that other threads get others.
Vars Closure::with_outside(int64_t sure_steps, int carried, VarSpan arguments,
                           FunctionRef<Vars(VarSpan)> op) const {
  Vars states;
  for (const auto& [state, draws] : traced_.generators)
    states.push_back(take_keys(state, draws * sure_steps));
  const Vars inputs = traced_.captured + states + part(arguments, 0);
  const Vars results = without_idle_graphs(traced_.graphs, traced_.captured.size(), states.size() + carried,
                                           inputs, op(inputs));
  for (int i = 0; i < states.size(); ++i) {
    const auto& [state, draws] = traced_.generators[i];
    const Var more = detach(select(results[i] - states[i], 0, 1) - draws * sure_steps);
    const Level* level = more.current().level.get();
    take_keys(state, level && level->is_batching() ? Var(kManyKeys) : more);
  }
  return part(results, states.size());
}

Vars Closure::scan(VarSpan carries, VarSpan sequences, int64_t length, bool is_reversed,
                   bool in_blocks) const {
  if (length < 0) fail<ErrorKind::Value>("scan: the length is ", length);
  const int fixed = traced_.captured.size();
  return with_outside(length, carries.size(), part(carries, 0) + part(sequences, 0), [&](VarSpan inputs) {
    const Loop loop = checked_loop("scan", traced_.graphs.at(0), fixed, state_count() + carries.size(),
                                   inputs.from(fixed), length);
    return (in_blocks ? scan_in_blocks : control::scan)(loop, length, is_reversed, inputs);
  });
}

Vars Closure::repeat_while(VarSpan carries) const {
  const Graph& graph = traced_.graphs.at(0);
  if (carries.empty() || graph.outputs.size() != state_count() + carries.size())
    fail("while_loop: the operands do not fit the body");
  check_like("while_loop", carries[carries.size() - 1].value(), {}, DType::Bool);
  const int fixed = traced_.captured.size();
  return with_outside(0, carries.size(), carries, [&](VarSpan inputs) {
    return control::repeat_while(
        checked_loop("while_loop", graph, fixed, graph.outputs.size(), inputs.from(fixed), 0), inputs);
  });
}

Vars Closure::cond(const Var& predicate) const {
  const Graph& if_true = traced_.graphs.at(0);
  const Graph& if_false = traced_.graphs.at(1);
  check_like("cond", predicate.value(), {}, DType::Bool);
  if (predicate.device() != Device::Cpu) fail("cond: cannot run on ", predicate.device());
  if (if_true.inputs.size() != traced_.captured.size() + state_count() ||
      if_true.outputs.size() != if_false.outputs.size())
    fail("cond: the branches do not fit each other");
  for (int i = 0; i < if_true.outputs.size(); ++i)
    check_like("cond", if_false.output(i), if_true.output(i).shape(), if_true.output(i).dtype());
  return with_outside(0, 0, {}, [&](VarSpan inputs) {
    return branch(predicate, body_of(if_true), body_of(if_false), inputs);
  });
}

Vars Closure::take_captured() {
  if (state_count() > 0)
    fail("a function cannot be recorded if it draws random numbers in a derivative rule");
  return std::exchange(traced_.captured, {});
}

Vars Closure::call(VarSpan inputs) const {
  const Graph& graph = traced_.graphs.at(0);
  if (inputs.size() != graph.inputs.size()) fail("call: the operands do not fit the function");
  Vars own;
  for (const Var& input : inputs) {
    const Tensor& like = graph.input(own.size());
    own.push_back(cast(input, like.dtype()));
    check_like("call", own.back().value(), like.shape(), like.dtype());
  }
  return graph(own);
}

}  // namespace tg::control
