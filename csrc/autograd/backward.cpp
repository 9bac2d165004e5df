#include "autograd/backward.h"

#include <map>
#include <ranges>

#include "autograd/basic_ops.h"
#include "autograd/engine/hooks.h"
#include "autograd/engine/vertex_numbers.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/precision.h"
#include "autograd/witness.h"
#include "core/blocking.h"
#include "core/interrupts.h"

namespace tg {
namespace {

// A view that only we hold need not keep its base, which would make its buffer look shared.
void forget_base(const Var& gradient) {
  if (gradient.has_one_owner() && gradient.current().base) gradient.state().stop_being_a_view();
}

// Adds into whichever buffer nobody else can see.
void accumulate(Var& total, Var term) {
  if (!total) {
    total = std::move(term);
    return;
  }
  if (const DType dtype = total.dtype(); is_storage_only(dtype)) {
    const DType holder = traits_of(dtype).holder;
    total = cast(add(cast(total, holder), cast(term, holder)), dtype);
    return;
  }
  if (total.current().is_plain() && term.current().is_plain()) {
    if (!is_exclusive(total) && term.dtype() == total.dtype()) std::swap(total, term);
    if (is_exclusive(total)) return apply_into("backward", add, {total, term}, VarSpan(&total, 1));
  }
  total = add(total, term);
}

// Tells the observers that a node's rule is running, for a scope.
struct RuleScope {
  explicit RuleScope(const Node& node) {
    tell_observers([&](Observer& observer) { observer.before_rule(node); });
  }
  RuleScope(const RuleScope&) = delete;
  RuleScope& operator=(const RuleScope&) = delete;
  ~RuleScope() {
    tell_observers([](Observer& observer) { observer.after_rule(); });
  }
};

// One backward pass. The gradients in flight belong to it, not to the Vars.
class Pass {
 public:
  struct Settings {
    bool frees;                                             // the saved values, as it passes
    bool keeps_edges;                                       // saved values come back differentiable
    bool fills_grads;                                       // of leaves, and of Vars that retain theirs
    std::vector<SparseGradient>* sparse_results = nullptr;  // for the targets whose gradients are sparse
  };

  Pass(std::span<const Port> roots, std::span<const Port> targets, Settings settings)
      : roots_(roots), targets_(targets), settings_(settings) {
    discover();
    choose_order();
  }

  // Returns the targets' gradients, in the shapes and dtypes of their slots.
  Vars run(VarSpan seeds) {
    for (size_t i = 0; i < roots_.size(); ++i)
      deliver("the seed", roots_[i], number_of(roots_[i].edge), seeds[i]);
    InterruptPoll poll;
    for (const auto& [key, number] : order_) {
      poll();
      visit(visits_[number]);
    }
    Vars results;
    for (const Port& target : targets_)
      results.push_back(gradient_at(number_of(target.edge), target.edge.slot));
    for (size_t i = 0; settings_.sparse_results && !sparse_.empty() && i < targets_.size(); ++i) {
      // Copies, since a target may be listed twice.
      SparseGradient& parts = settings_.sparse_results->emplace_back();
      for (const SparsePart& part : sparse_[number_of(targets_[i].edge)])
        parts.push_back({clone(part.indices), copy_of(part.values, targets_[i].dtype)});
    }
    gradients_.clear();
    return results;
  }

 private:
  struct Visit {
    const std::shared_ptr<Vertex>* vertex;  // the roots keep the whole graph alive
    uint64_t key;                           // higher keys go first
    int first_gradient;
    int first_link = -1;  // where the numbers of a node's inputs start; -1 if it will not run
    bool is_target = false;
    bool is_wanted = false;
  };

  Var& gradient_at(int number, int slot) { return gradients_[visits_[number].first_gradient + slot]; }

  int number_of(const Edge& edge) {
    const Vertex& vertex = *edge.target;
    int& number = numbers_[vertex.stamp];
    if (number < 0) {
      number = static_cast<int>(visits_.size());
      visits_.push_back({&edge.target, vertex.is_leaf ? UINT64_MAX : 2 * vertex.stamp + 1, gradient_count_});
      gradient_count_ += vertex.is_leaf ? 1 : static_cast<const Node&>(vertex).outputs.size();
    }
    return number;
  }

  void discover() {
    // Nothing older than every target can lead to one.
    uint64_t oldest = targets_.empty() ? 0 : UINT64_MAX;
    for (const Port& target : targets_) oldest = std::min(oldest, target.edge.target->stamp);
    for (const Port& root : roots_) number_of(root.edge);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (size_t i = 0; i < visits_.size(); ++i) {
      const Vertex& vertex = **visits_[i].vertex;
      if (vertex.is_leaf || vertex.stamp <= oldest) continue;
      visits_[i].first_link = static_cast<int>(links_.size());
      for (const Port& input : static_cast<const Node&>(vertex).inputs) {
        links_.push_back(input.edge ? number_of(input.edge) : -1);
        // A leaf comes right after its last consumer, so its gradient is handed over as early as it can be.
        if (input.edge && input.edge.target->is_leaf) {
          visits_[links_.back()].key = std::min(visits_[links_.back()].key, 2 * vertex.stamp);
        }
      }
    }
    for (const Port& target : targets_) {
      const int number = number_of(target.edge);
      visits_[number].is_target = visits_[number].is_wanted = true;
    }
    gradients_.resize(gradient_count_);
    narrow_terms_.resize(gradient_count_);
  }

  void choose_order() {
    order_.reserve(visits_.size());
    for (size_t i = 0; i < visits_.size(); ++i) order_.emplace_back(visits_[i].key, i);
    if (!std::ranges::is_sorted(order_, std::greater())) std::ranges::sort(order_, std::greater());
    for (const auto& entry : std::views::reverse(order_)) {
      Visit& visit = visits_[entry.second];
      const auto is_wanted = [&](int link) { return link >= 0 && visits_[link].is_wanted; };
      const bool runs =
          targets_.empty() || (visit.first_link >= 0 && std::ranges::any_of(links_of(visit), is_wanted));
      if (!runs) visit.first_link = -1;
      visit.is_wanted |= runs;
    }
  }

  std::span<const int> links_of(const Visit& visit) const {
    return {links_.data() + visit.first_link,
            static_cast<size_t>(static_cast<const Node&>(**visit.vertex).inputs.size())};
  }

  // A 16-bit sum soon stops growing. After its first few terms it goes on in float32, until `visit` rounds
  // it.
  DType dtype_for_next_term(int number, int slot, DType dtype) {
    constexpr uint8_t kMostNarrowTerms = 3;
    if (!is_half(dtype)) return dtype;
    uint8_t& count = narrow_terms_[visits_[number].first_gradient + slot];
    if (count < kMostNarrowTerms) {
      ++count;
      return dtype;
    }
    gradient_at(number, slot) = widened(gradient_at(number, slot));
    return DType::Float32;
  }

  // Undoes the consumer's broadcasting and casts, and adds the gradient to its slot.
  void deliver(const char* from, const Port& port, int number, Var gradient) {
    if (!gradient || !visits_[number].is_wanted) return;
    const Slot slot = slot_of(port.edge);
    if (gradient.shape() != port.shape) {
      if (!broadcasts_to(port.shape, gradient.shape())) {
        fail("backward: ", from, " gave a gradient of shape ", gradient.shape(), " for an input of shape ",
             port.shape);
      }
      gradient = widened_sum_to(gradient, port.shape);
    }
    const DType dtype = dtype_for_next_term(number, port.edge.slot, slot.dtype);
    if (gradient.dtype() != slot.dtype && gradient.dtype() != dtype) gradient = cast(gradient, dtype);
    if (gradient.device() != slot.device) gradient = to_device(gradient, slot.device);
    if (port.shape != slot.shape) gradient = reshape(gradient, slot.shape);
    forget_base(gradient);
    accumulate(gradient_at(number, port.edge.slot), std::move(gradient));
  }

  static void round_sums(const Node& node, Var* gradients) {
    for (int i = 0; i < node.outputs.size(); ++i) {
      if (is_half(node.outputs[i].dtype) && gradients[i])
        gradients[i] = cast(gradients[i], node.outputs[i].dtype);
    }
  }

  void visit(const Visit& visit) {
    if (!visit.is_wanted) return;
    Vertex& vertex = **visit.vertex;
    Var* gradients = &gradients_[visit.first_gradient];
    if (!vertex.is_leaf) round_sums(static_cast<const Node&>(vertex), gradients);
    if (vertex.is_leaf && !sparse_.empty())
      settle_sparse(visit, static_cast<GradientCell&>(vertex), *gradients);
    if (vertex.is_watched()) run_output_hooks(vertex, gradients, settings_.fills_grads);
    if (vertex.is_leaf) {
      if (settings_.fills_grads && *gradients)
        add_to_leaf(static_cast<GradientCell&>(vertex), std::move(*gradients));
    } else if (visit.first_link >= 0) {
      run_node(visit, static_cast<Node&>(vertex), gradients);
    }
  }

  void run_node(const Visit& visit, Node& node, Var* gradients) {
    if (std::none_of(gradients, gradients + node.outputs.size(),
                     [](const Var& g) { return static_cast<bool>(g); }))
      return;
    const std::span<const int> links = links_of(visit);
    const RuleScope scope(node);
    Vars results;
    Vars hooked_seeds;  // empty unless a hook is to see them after the rule
    {
      Vars seeds;
      for (int i = 0; i < node.outputs.size(); ++i)
        seeds.push_back(visit.is_target ? gradients[i] : std::move(gradients[i]));
      if (node.is_watched()) [[unlikely]] {
        run_rule_hooks(node, kBeforeRule, seeds);
        if (std::ranges::none_of(seeds, [](const Var& seed) { return static_cast<bool>(seed); })) return;
        if (has_hooks(node, kAfterRule)) hooked_seeds = seeds;
      }
      SmallVector<bool, 8> needs;
      for (const int link : links) needs.push_back(link >= 0 && visits_[link].is_wanted);
      Vars inputs;
      Vars outputs;
      node.restore(inputs, outputs, settings_.keeps_edges ? visit.vertex : nullptr, settings_.frees);
      const Saved saved(inputs, outputs, {needs.begin(), needs.end()}, node.inputs.data());
      if (node.op->reads_a_part() && hooked_seeds.empty() &&
          (try_keeping_sparse(node, links[0], seeds[0], saved) ||
           try_adding_in_place(node, links[0], seeds, saved)))
        return;
      results = node.op->vjp(seeds, saved);
      tell_observers([&](Observer& observer) { observer.check_rule(node, seeds, results); });
    }
    if (!hooked_seeds.empty()) [[unlikely]] {
      // A hook sees each gradient in its input's shape.
      results.resize(node.inputs.size());
      for (int i = 0; i < results.size(); ++i) {
        if (links[i] < 0) results[i] = {};
        if (results[i] && broadcasts_to(node.inputs[i].shape, results[i].shape()))
          results[i] = sum_to(results[i], node.inputs[i].shape);
      }
      run_rule_hooks(node, kAfterRule, results, hooked_seeds);
    }
    for (int i = 0; i < results.size(); ++i) {
      if (links[i] >= 0) deliver(node.op->name(), node.inputs[i], links[i], std::move(results[i]));
    }
  }

  // Only a leaf's gradient can be sparse, and only one that nothing is to differentiate.
  bool try_keeping_sparse(const Node& node, int number, const Var& seed, const Saved& saved) {
    const Port& port = node.inputs[0];
    if (!port.edge.target->is_leaf || settings_.keeps_edges ||
        !(settings_.fills_grads || settings_.sparse_results))
      return false;
    const auto* reader = dynamic_cast<const SparseReader*>(node.op.get());
    const Slot slot = slot_of(port.edge);
    if (!reader || !seed.current().is_plain() || port.shape != slot.shape) return false;
    note_sparse_gradient();
    const SparsePart part = reader->sparse_vjp(seed, saved);
    tell_observers([&](Observer& observer) { observer.check_rule(node, {seed}, {part.values}); });
    sparse_[number].push_back({clone(part.indices), copy_of(part.values, slot.dtype)});
    return true;
  }

  // A leaf's sparse parts stay sparse, unless it has a dense part too, or a hook, or parts of two forms.
  void settle_sparse(const Visit& visit, GradientCell& cell, Var& dense) {
    const auto found = sparse_.find(static_cast<int>(&visit - visits_.data()));
    if (found == sparse_.end()) return;
    SparseGradient& parts = found->second;
    const auto is_like_first = [&](const SparsePart& part) {
      return part.indices.size(0) == parts[0].indices.size(0);
    };
    if (dense || cell.is_watched() || !std::ranges::all_of(parts, is_like_first)) {
      accumulate(dense, dense_gradient(std::exchange(parts, {}), cell.shape, cell.dtype, cell.device));
    } else if (settings_.fills_grads) {
      cell.add_sparse(std::exchange(parts, {}));
    }
  }

  // Spares each read of a part a full-size tensor of zeros.
  bool try_adding_in_place(const Node& node, int number, VarSpan seeds, const Saved& saved) {
    const Port& port = node.inputs[0];
    const Slot slot = slot_of(port.edge);
    Var& total = gradient_at(number, port.edge.slot);
    const auto is_plain = [](const Var& var) { return !var || var.current().is_plain(); };
    if (!is_plain(total) || !is_plain(seeds[0]) || !std::ranges::all_of(saved.inputs(), is_plain))
      return false;
    const DType dtype = dtype_for_next_term(number, port.edge.slot, slot.dtype);
    if (!total) total = zeros(slot.shape, dtype, slot.device);
    const bool is_reshaped = port.shape != slot.shape;
    if (!is_exclusive(total) || (is_reshaped && !total.value().is_contiguous()))
      total = copy_of(total, dtype);
    node.op->add_vjp(is_reshaped ? view(total, port.shape) : total, seeds, saved);
    return true;
  }

  std::span<const Port> roots_, targets_;
  Settings settings_;
  VertexNumbers numbers_;
  CachedVector<Visit> visits_;
  CachedVector<int> links_;
  CachedVector<std::pair<uint64_t, int>> order_;
  CachedVector<Var> gradients_;
  CachedVector<uint8_t> narrow_terms_;    // how many were added to each 16-bit gradient
  std::map<int, SparseGradient> sparse_;  // of leaves, by their numbers
  int gradient_count_ = 0;
};

std::vector<Port> ports_of(const char* op, const char* role, VarSpan vars) {
  std::vector<Port> ports;
  for (const Var& var : vars) {
    ports.push_back(port_of(var.settled()));
    if (ports.back().edge) continue;
    if (var.requires_grad())
      fail(op, ": cannot differentiate through an open func transform; use func.grad inside it");
    fail(op, ": ", role, " ", ports.size() - 1,
         " has no gradient: it has requires_grad=False and no recorded op made it");
  }
  return ports;
}

Vars checked_seeds(const char* op, VarSpan outputs, VarSpan given) {
  if (outputs.empty()) fail(op, ": needs at least one output");
  if (!given.empty() && given.size() != outputs.size())
    fail(op, ": got ", given.size(), " gradients for ", outputs.size(), " outputs");
  Vars seeds;
  for (int i = 0; i < outputs.size(); ++i) {
    const Var& output = outputs[i];
    if (given.empty() || !given[i]) {
      if (output.numel() != 1 || is_complex(output.dtype())) {
        fail(op, ": needs a real scalar, not ", output.dtype(), " of shape ", output.shape(),
             "; reduce it, or pass a gradient");
      }
      seeds.push_back(full(output.shape(), 1, output.dtype(), output.device()));
    } else if (given[i].shape() != output.shape() ||
               is_complex(given[i].dtype()) != is_complex(output.dtype())) {
      fail(op, ": a gradient of ", given[i].dtype(), " and shape ", given[i].shape(),
           " does not fit an output of ", output.dtype(), " and shape ", output.shape());
    } else {
      seeds.push_back(frozen(given[i]));
    }
  }
  return seeds;
}

// The caller owns what it gets: no two results share a buffer, with each other or with a seed.
Vars hand_over(Vars gradients, std::span<const Port> inputs) {
  for (int i = 0; i < gradients.size(); ++i) {
    Var& gradient = gradients[i];
    if (!gradient) continue;
    gradient = cast(gradient, inputs[i].dtype);
    if (gradient.shape() != inputs[i].shape) gradient = reshape(gradient, inputs[i].shape);
    forget_base(gradient);
    const Tensor& value = gradient.as_stored();
    const bool is_private = gradient.has_one_owner() && !gradient.state().base && value.is_dense();
    if (gradient.state().is_plain() ? !is_exclusive(gradient) : !is_private) gradient = clone(gradient);
  }
  return gradients;
}

// The callbacks that hooks leave for the end of the innermost pass on this thread.
using Endings = std::vector<std::pair<std::function<void()>, bool>>;  // each with `even_for_grad`
constinit thread_local Endings* innermost_endings = nullptr;

Vars run_pass(std::span<const Port> roots, VarSpan seeds, std::span<const Port> targets,
              Pass::Settings settings) {
  const LongWork long_work;
  const FullPrecision full_precision;
  Endings endings;
  const ScopedValue innermost(innermost_endings, &endings);
  Vars results = Pass(roots, targets, settings).run(seeds);
  while (!endings.empty()) {
    for (const auto& [callback, even_for_grad] : std::exchange(endings, {})) {
      if (settings.fills_grads || even_for_grad) callback();
    }
  }
  return results;
}

}  // namespace

void after_backward(std::function<void()> callback, bool even_for_grad) {
  if (!innermost_endings) fail("after_backward: no backward pass is running on this thread");
  innermost_endings->emplace_back(std::move(callback), even_for_grad);
}

void backward(VarSpan outputs, VarSpan seeds, BackwardOptions options, VarSpan inputs) {
  if (thread_modes.level)
    fail("backward: cannot be called inside a func transform; use func.grad or func.vjp");
  const std::vector<Port> roots = ports_of("backward", "output", outputs);
  const std::vector<Port> targets = ports_of("backward", "input", inputs);
  const Vars checked = checked_seeds("backward", outputs, seeds);
  for (const Var& input : inputs) input.settled().retain_grad();
  const Recording recording(options.create_graph);
  run_pass(roots, checked, targets, {!options.retain_graph, options.create_graph, true});
}

Vars grad(VarSpan outputs, VarSpan inputs, VarSpan seeds, BackwardOptions options,
          std::vector<SparseGradient>* sparse) {
  if (inputs.empty()) fail<ErrorKind::Value>("grad: needs at least one input");
  const std::vector<Port> roots = ports_of("grad", "output", outputs);
  const std::vector<Port> targets = ports_of("grad", "input", inputs);
  const Vars checked = checked_seeds("grad", outputs, seeds);
  const Recording recording(options.create_graph);
  return hand_over(
      run_pass(roots, checked, targets, {!options.retain_graph, options.create_graph, false, sparse}),
      targets);
}

Vars pull_back(std::span<const Port> outputs, VarSpan seeds, std::span<const Port> inputs,
               bool retain_graph) {
  if (inputs.empty()) return {};
  return hand_over(run_pass(outputs, seeds, inputs, {!retain_graph, false, false}), inputs);
}

}  // namespace tg
