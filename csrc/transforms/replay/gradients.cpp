#include "transforms/replay/gradients.h"

#include <map>

#include "autograd/backward.h"
#include "autograd/basic_ops.h"
#include "autograd/write.h"
#include "core/interrupts.h"
#include "transforms/custom.h"
#include "transforms/levels.h"
#include "transforms/replay/recorder.h"

namespace tg::replay {
namespace {

constexpr int kMostPasses = 8;

// (arguments..., results..., residuals...) -> (results..., residuals...)
class Replayed final : public CustomOp {
 public:
  Replayed(std::shared_ptr<Gradients> gradients, int arguments, int results, int differentiable)
      : CustomOp("replay", arguments, differentiable, {0, kAll << std::min(results, 31)}),
        gradients_(std::move(gradients)),
        results_(results) {}

  // The caller drops the Vars that it gave, so only results that share memory need the expected layout.
  Specs infer(const Operands& in) const override {
    Specs specs = CustomOp::infer(in);
    for (int i = 0; i < specs.size(); ++i) {
      const Tensor& value = in[specs[i].shared_input];
      specs[i].is_provisional = value.is_provisional();
      for (int j = 0; i < results_ && j < results_ && specs[i].is_provisional; ++j)
        specs[i].is_provisional = j == i || &in[specs[j].shared_input].storage() != &value.storage();
    }
    return specs;
  }
  bool reads_on_host(int, const Tensor&) const override { return true; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    SmallVector<bool, 16> needs;
    for (int i = 0; i < argument_count(); ++i) needs.push_back(saved.needs(i));
    return gradients_->pull_back({seeds.begin(), differentiable_outputs()}, saved.outputs().from(results_),
                                 needs);
  }
  // It is never applied to tangents: a replayed function is an ordinary call in forward mode.
  Vars jvp(VarSpan, const Saved&) const override { fail("replay: a recording has no forward rule"); }

 private:
  std::shared_ptr<Gradients> gradients_;
  int results_;
};

// Takes the place of a node whose saved values the call itself has freed or changed.
class Spent final : public CustomOp {
 public:
  explicit Spent(Error error) : CustomOp("replay", 0, INT32_MAX, {}), error_(std::move(error)) {}
  Vars vjp(VarSpan, const Saved&) const override { throw error_; }
  Vars jvp(VarSpan, const Saved&) const override { throw error_; }

 private:
  Error error_;
};

// A recording takes memory that is older than itself, and in none of its arguments, for another thread's.
Var fresh_number(const Tensor& number) {
  Tensor copy = Tensor::empty({}, number.dtype());
  std::memcpy(copy.bytes(), number.bytes(), item_size(number.dtype()));
  copy.mark_as_number();
  return Var(std::move(copy));
}

Tensor shaped_like(const Node::Output& like) {
  return Tensor::empty({}, like.dtype, like.device).expanded(like.shape);
}

}  // namespace

class Gradients::Cutter {
 public:
  explicit Cutter(uint64_t start) : start_(start) {}

  Cut cut(VarSpan results) && {
    find_nodes(results);
    for (const auto& [stamp, node] : found_) add_node(*node);
    for (const Var& result : results) made_.outputs_.push_back(source_of(result.current().edge));
    // A hook on such a result, or its own gradient, would miss what comes through the later one.
    for (const Blank& blank : made_.nodes_) {
      for (const Source source : blank.sources)
        cut_.can_repeat &= std::ranges::count(made_.outputs_, source) == 0;
    }
    // The residuals that have a gradient go first.
    std::vector<int> numbers(residuals_.size());
    for (const bool has_gradient : {true, false}) {
      for (size_t i = 0; i < residuals_.size(); ++i) {
        const auto& [value, source] = residuals_[i];
        if ((source.node != Source::kNone) != has_gradient) continue;
        numbers[i] = cut_.residuals.size();
        cut_.residuals.emplace_back(value);
        if (has_gradient) made_.outputs_.push_back(source);
      }
    }
    for (Blank& blank : made_.nodes_) {
      for (Kept& kept : blank.kept) kept.residual = kept.number ? -1 : numbers[kept.residual];
    }
    return std::move(cut_);
  }

 private:
  bool is_inside(const Edge& edge) const {
    return edge && !edge.target->is_leaf && edge.target->stamp > start_;
  }

  void find_nodes(VarSpan results) {
    std::vector<Edge> waiting;
    for (const Var& result : results) waiting.push_back(result.current().edge);
    while (!waiting.empty()) {
      const Edge edge = std::move(waiting.back());
      waiting.pop_back();
      if (!is_inside(edge)) continue;
      auto* node = static_cast<Node*>(edge.target.get());
      if (!found_.try_emplace(node->stamp, node).second) continue;
      for (const Port& input : node->inputs) waiting.push_back(input.edge);
    }
  }

  Source source_of(const Edge& edge) {
    if (!edge) return {};
    if (is_inside(edge)) return {numbers_.at(edge.target->stamp), edge.slot};
    const auto [entry, is_new] = arguments_.try_emplace({edge.target->stamp, edge.slot}, arguments_.size());
    if (is_new) {
      const Slot slot = slot_of(edge);
      cut_.arguments.push_back(edge);
      made_.arguments_.push_back({slot.shape, slot.dtype, slot.device});
      cut_.can_repeat &= edge.target->stamp < start_ || !edge.target->is_watched();
    }
    return {Source::kArgument, entry->second};
  }

  Kept keep(const Tensor& value, int index, bool is_output, Source source) {
    if (value.is_number()) return {index, is_output, -1, value};
    const std::pair key(value.bytes(), source);
    for (auto [entry, end] = known_.equal_range(key); entry != end; ++entry) {
      const Tensor& known = residuals_[entry->second].first;
      if (&known.storage() == &value.storage() && known.dtype() == value.dtype() &&
          known.shape() == value.shape() && known.strides() == value.strides())
        return {index, is_output, entry->second};
    }
    residuals_.emplace_back(value, source);
    return {index, is_output, known_.emplace(key, residuals_.size() - 1)->second};
  }

  void add_node(Node& node) {
    const int number = numbers_[node.stamp] = static_cast<int>(made_.nodes_.size());
    Blank& blank = made_.nodes_.emplace_back(Blank{.op = node.op, .outputs = node.outputs});
    for (const Port& input : node.inputs) {
      blank.ports.push_back({{}, input.shape, input.dtype});
      blank.sources.push_back(source_of(input.edge));
    }
    if (node.is_watched()) blank.hooks = node.watchers();
    cut_.can_repeat &= blank.hooks.empty() && !node.has_deferred_values();
    made_.runs_python_ |= dynamic_cast<const CustomOp*>(node.op.get()) != nullptr;
    Vars inputs;
    Vars outputs;
    try {
      node.restore(inputs, outputs, nullptr, false);
    } catch (const Error& error) {
      blank.op = Ref<const Op>::share(*Op::make<Spent>(error));
      return;
    }
    for (int i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) blank.kept.push_back(keep(inputs[i].as_stored(), i, false, blank.sources[i]));
    }
    for (int i = 0; i < outputs.size(); ++i) {
      const bool has_gradient =
          outputs[i] && i < node.op->differentiable_outputs() && is_inexact(outputs[i].dtype());
      if (outputs[i])
        blank.kept.push_back(
            keep(outputs[i].as_stored(), i, true, has_gradient ? Source{number, i} : Source()));
    }
  }

  const uint64_t start_;
  Cut cut_{std::make_shared<Gradients>()};
  Gradients& made_ = *cut_.gradients;
  std::map<uint64_t, Node*> found_;  // by stamp, and so in the order in which they were recorded
  std::map<uint64_t, int> numbers_;
  std::map<std::pair<uint64_t, int>, int> arguments_;
  std::vector<std::pair<Tensor, Source>> residuals_;
  std::multimap<std::pair<std::byte*, Source>, int> known_;
};

Gradients::Cut Gradients::cut(VarSpan results, uint64_t start) { return Cutter(start).cut(results); }

Vars Gradients::attach(VarSpan arguments, VarSpan results, VarSpan residuals) {
  Vars inputs;
  inputs.reserve(arguments.size() + results.size() + residuals.size());
  for (const VarSpan some : {arguments, results, residuals}) inputs.append(some.begin(), some.end());
  return apply_all<Replayed>(inputs, shared_from_this(), arguments.size(), results.size(),
                             std::ssize(outputs_))
      .first(results.size());
}

// Nodes of a level give their rules the saved Vars as they are, with whatever derivatives those have.
Vars Gradients::walk(VarSpan seeds, VarSpan residuals, std::span<const bool> needs) const {
  const auto level = std::make_shared<GradLevel>();
  std::vector<std::shared_ptr<Vertex>> cells;
  std::vector<std::shared_ptr<Node>> nodes;
  const auto edge_to = [&](Source source) -> Edge {
    if (source.node == Source::kNone) return {};
    return source.node == Source::kArgument ? Edge{cells[source.slot]}
                                            : Edge{nodes[source.node], source.slot};
  };
  const auto port_to = [&](Source source) {
    const Node::Output& like =
        source.node == Source::kArgument ? arguments_[source.slot] : nodes_[source.node].outputs[source.slot];
    return Port{edge_to(source), like.shape, like.dtype};
  };
  for (const Node::Output& argument : arguments_)
    cells.push_back(std::make_shared<GradientCell>(shaped_like(argument)));
  for (const Blank& blank : nodes_) {
    const auto node = std::make_shared<Node>(*blank.op, level);
    node->inputs = blank.ports;
    node->outputs = blank.outputs;
    for (int i = 0; i < blank.sources.size(); ++i) node->inputs[i].edge = edge_to(blank.sources[i]);
    Vars inputs(blank.ports.size());
    Vars outputs(blank.outputs.size());
    for (const Kept& kept : blank.kept)
      (kept.is_output ? outputs : inputs)[kept.index] =
          kept.number ? fresh_number(kept.number) : residuals[kept.residual];
    node->save(inputs, outputs);
    for (const Watcher& watcher : blank.hooks) {
      if (watcher.hook) node->add_hook(watcher.slot, watcher.hook);
    }
    nodes.push_back(node);
  }
  std::vector<Port> roots;
  std::vector<Port> targets;
  Vars root_seeds;
  for (int i = 0; i < seeds.size(); ++i) {
    if (!seeds[i]) continue;
    roots.push_back(port_to(outputs_[i]));
    root_seeds.push_back(seeds[i]);
  }
  for (int i = 0; i < std::ssize(needs); ++i) {
    if (needs[i]) targets.push_back(port_to({Source::kArgument, i}));
  }
  Vars found = tg::pull_back(roots, root_seeds, targets, false);
  Vars gradients;
  for (int next = 0; const bool is_needed : needs)
    gradients.push_back(is_needed ? std::move(found[next++]) : Var());
  return gradients;
}

Vars Gradients::pull_back(VarSpan seeds, VarSpan residuals, std::span<const bool> needs) {
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn || runs_python_ || must_run_eagerly() || std::ranges::any_of(seeds, is_tracked) ||
      std::ranges::any_of(residuals, is_tracked))
    return walk(seeds, residuals, needs);

  const NoGrad no_grad;
  std::vector<bool> key(needs.begin(), needs.end());
  Vars given(residuals.begin(), residuals.end());
  for (const Var& seed : seeds) {
    key.push_back(static_cast<bool>(seed));
    if (seed) given.push_back(seed);
  }
  InterruptPoll poll;
  for (const Pass& pass : passes_) {
    Vars found;
    if (pass.key != key || pass.recording->try_run(given, arena_, [&] { poll(); }, found)) continue;
    Vars gradients;
    for (int next = 0; const bool is_found : pass.is_found)
      gradients.push_back(is_found ? std::move(found[next++]) : Var());
    return gradients;
  }
  const auto run = [&] { return walk(seeds, residuals, needs); };
  // A graph that is walked only once is not worth recording.
  walks_ = std::min(walks_ + 1, kMostPasses + 2);
  return walks_ == 1 || walks_ > kMostPasses + 1 ? run() : record({std::move(key)}, given, run);
}

Vars Gradients::record(Pass pass, VarSpan given, FunctionRef<Vars()> run) {
  const auto recorder = std::make_shared<Recorder>([](std::string_view what) { return std::string(what); });
  const std::unique_ptr<Recorder, void (*)(Recorder*)> stopper(recorder.get(),
                                                               [](Recorder* open) { open->stop(); });
  try {
    recorder->start(given);
    Vars gradients = run();
    Vars found;
    for (const Var& gradient : gradients) {
      pass.is_found.push_back(static_cast<bool>(gradient));
      if (gradient) found.push_back(gradient);
    }
    pass.recording = recorder->finish(found);
    if (pass.recording) passes_.push_back(std::move(pass));
    return gradients;
  } catch (const Error&) {
    // A rule may have read a value. If the error is a real one, it comes again.
    recorder->stop();
    return run();
  }
}

bool is_under_one_grad() {
  Level* level = thread_modes.level;
  const ScopedValue outside(thread_modes.level, nullptr);
  return dynamic_cast<GradLevel*>(level) && !level->enclosing() && !must_run_eagerly();
}

Vars call_outside_grad(FunctionRef<Vars(VarSpan)> function, VarSpan wrappers) {
  if (!is_under_one_grad()) fail("replay: this call is not inside one func.grad");
  const uint64_t before_stand_ins = next_stamp();
  Vars stand_ins;
  for (const Var& wrapper : wrappers) {
    const Var inner = thread_modes.level->unwrap(wrapper);
    stand_ins.push_back(inner.requires_grad() ? frozen(expand(inner, inner.shape())) : detach(inner));
    if (wrapper.requires_grad()) stand_ins.back().set_requires_grad(true);
  }
  const uint64_t start = next_stamp();
  Vars results;
  {
    const ScopedValue outside(thread_modes.level, nullptr);
    results = function(stand_ins);
  }
  Vars computed;
  Vars values;
  const auto is_computed = [&](const Var& result) {
    return result.requires_grad() && result.id() > before_stand_ins;
  };
  for (const Var& result : results) {
    if (!is_computed(result)) continue;
    // A write to a result that shares memory with another tensor here would go unrecorded for that one.
    Var own = detach(result);
    for (const Var& other : stand_ins + values) own = protect_from_write(own, other);
    computed.push_back(result);
    values.push_back(std::move(own));
  }
  if (computed.empty()) return results;
  const Gradients::Cut cut = Gradients::cut(computed, start);
  Vars arguments;
  for (const Edge& edge : cut.arguments) {
    const Var* found =
        std::ranges::find(stand_ins, edge.target, [](const Var& var) { return var.state().edge.target; });
    if (found != stand_ins.end()) {
      arguments.push_back(wrappers[static_cast<int>(found - stand_ins.begin())]);
    } else {
      const Slot slot = slot_of(edge);
      arguments.emplace_back(shaped_like({slot.shape, slot.dtype, slot.device})).state().edge = edge;
    }
  }
  const Vars attached = cut.gradients->attach(arguments, values, cut.residuals);
  for (int next = 0; Var& result : results) {
    if (is_computed(result)) result = attached[next++];
  }
  return results;
}

}  // namespace tg::replay
