#include "transforms/control/calculus.h"

#include "autograd/backward.h"
#include "autograd/basic_ops.h"
#include "autograd/tape.h"
#include "transforms/control/tracer.h"
#include "transforms/levels.h"

namespace tg::control {

Vars spread(VarSpan vars, const Mask& mask) {
  Vars all;
  int next = 0;
  for (const bool is_set : mask) all.push_back(is_set ? vars[next++] : Var());
  return all;
}

int count_of(const Mask& mask) { return static_cast<int>(std::ranges::count(mask, true)); }

Mask defined(VarSpan vars) {
  Mask mask;
  for (const Var& var : vars) mask.push_back(static_cast<bool>(var));
  return mask;
}

Mask needs_of(const Saved& saved) {
  Mask mask;
  for (int i = 0; i < saved.input_count(); ++i) mask.push_back(saved.needs(i));
  return mask;
}

Layouts inputs_of(const Graph& graph) {
  Layouts layouts;
  for (int i = 0; i < graph.inputs.size(); ++i) layouts.push_back(graph.input(i));
  return layouts;
}

Layouts outputs_of(const Graph& graph) {
  Layouts layouts;
  for (int i = 0; i < graph.outputs.size(); ++i) layouts.push_back(graph.output(i));
  return contiguous_layouts(layouts);
}

Layouts contiguous_layouts(const Layouts& layouts) {
  Layouts made;
  for (const Tensor& like : layouts) made.push_back(layout(like.shape(), like.dtype()));
  return made;
}

Layouts batched_layouts(Layouts layouts, const Mask& mask, int64_t size) {
  for (int i = 0; i < layouts.size(); ++i) {
    if (mask[i]) layouts[i] = layout(Shape{size} + layouts[i].shape(), layouts[i].dtype());
  }
  return layouts;
}

Var or_zeros(const Var& var, const Tensor& like) {
  return var ? cast(var, like.dtype()) : zeros(like.shape(), like.dtype(), Device::Cpu);
}

Vars pulled_back(const Function& function, VarSpan arguments, const Mask& wanted, VarSpan seeds) {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Vars used_seeds;
  {
    const auto level = std::make_shared<GradLevel>();
    const OpenScope scope(*level);
    Vars watched(arguments.begin(), arguments.end());
    for (int i = 0; i < watched.size(); ++i) {
      if (wanted[i]) inputs.push_back(level->port(watched[i] = level->watch(watched[i])));
    }
    const Vars results = function(watched);
    for (int i = 0; i < seeds.size(); ++i) {
      const Port port = level->port(results[i]);
      if (!seeds[i] || !port.edge) continue;
      outputs.push_back(port);
      used_seeds.push_back(frozen(seeds[i]));
    }
  }
  return outputs.empty() ? Vars(wanted.size())
                         : spread(pull_back(outputs, used_seeds, inputs, false), wanted);
}

Mask reached_inputs(const Body& body, const Mask& wanted, const Mask& is_seeded) {
  const auto make = [&] {
    Derived made;
    const auto pull = [&](VarSpan all) {
      const Vars seeds = spread(all.from(wanted.size()), is_seeded);
      made.inputs = defined(pulled_back(std::cref(body.graph), part(all, 0, wanted.size()), wanted, seeds));
      return Vars();
    };
    graph_of(pull, inputs_of(body.graph) + picked(outputs_of(body.graph), is_seeded));
    return made;
  };
  return body.derived("reached", wanted + is_seeded, make).inputs;
}

Pushed pushed_forward(const Function& function, VarSpan arguments, VarSpan tangents) {
  const auto level = std::make_shared<JvpLevel>();
  const OpenScope scope(*level);
  Vars duals;
  for (int i = 0; i < arguments.size(); ++i)
    duals.push_back(tangents[i] ? level->pair(arguments[i], tangents[i]) : arguments[i]);
  Pushed pushed;
  for (const Var& result : function(duals)) {
    pushed.results.push_back(level->unwrap(result));
    pushed.tangents.push_back(level->tangent(result));
  }
  return pushed;
}

Mapped mapped(const Function& function, VarSpan arguments, const Mask& is_batched, int64_t size,
              const Mask& must) {
  const auto level = std::make_shared<VmapLevel>(size, Randomness::Error);
  const OpenScope scope(*level);
  Vars samples;
  for (int i = 0; i < arguments.size(); ++i)
    samples.push_back(is_batched[i] ? level->batch(arguments[i], 0) : arguments[i]);
  Mapped found;
  for (const Var& result : function(samples)) {
    found.is_batched.push_back(level->owns(result) || must[found.results.size()]);
    found.results.push_back(found.is_batched.back() ? level->unbatch(result, 0) : result);
  }
  return found;
}

}  // namespace tg::control
