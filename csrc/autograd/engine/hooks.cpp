#include "autograd/engine/hooks.h"

#include <algorithm>
#include <optional>

#include "autograd/basic_ops.h"

namespace tg {
namespace {

// A gradient while a hook has it.
class Lent {
 public:
  // A hook may write to its argument, so that must be a buffer of its own.
  explicit Lent(Var& gradient)
      : shape_(gradient.shape()), dtype_(gradient.dtype()), device_(gradient.device()) {
    if (!is_exclusive(gradient)) gradient = clone(gradient);
  }

  // The hook may also have given its argument other data, or kept it to do so later.
  Var take_back(const Var& returned) const {
    if (returned.shape() != shape_ || category(returned.dtype()) != category(dtype_)) {
      fail("backward: a hook turned a gradient of shape ", shape_, " and ", dtype_, " into ",
           returned.shape(), " and ", returned.dtype());
    }
    return to_device(cast(frozen(returned), dtype_), device_);
  }

 private:
  Shape shape_;
  DType dtype_;
  Device device_;
};

}  // namespace

bool has_hooks(const Vertex& vertex, int slot) {
  return vertex.is_watched() &&
         std::ranges::any_of(vertex.watchers(), [&](const Watcher& watcher) { return watcher.slot == slot; });
}

void run_output_hooks(const Vertex& vertex, Var* gradients, bool fills_grads) {
  const std::vector<Watcher> watchers = vertex.watchers();
  for (const Watcher& watcher : watchers) {
    if (!watcher.hook || watcher.slot < 0 || !gradients[watcher.slot]) continue;
    Var& gradient = gradients[watcher.slot];
    const Lent lent(gradient);
    const Var replacement = watcher.hook->call(gradient);
    gradient = lent.take_back(replacement ? replacement : gradient);
  }
  for (const Watcher& watcher : watchers) {
    const std::shared_ptr<GradientCell> cell = fills_grads ? watcher.keeper.lock() : nullptr;
    if (cell && gradients[watcher.slot]) cell->add(cast(gradients[watcher.slot], cell->dtype));
  }
}

void run_rule_hooks(const Vertex& vertex, int slot, Vars& gradients, VarSpan seeds) {
  for (const Watcher& watcher : vertex.watchers()) {
    if (watcher.slot != slot) continue;
    std::vector<std::optional<Lent>> lent(gradients.size());
    for (int i = 0; i < gradients.size(); ++i) {
      if (gradients[i]) lent[i].emplace(gradients[i]);
    }
    slot == kBeforeRule ? watcher.hook->before_rule(gradients) : watcher.hook->after_rule(gradients, seeds);
    for (int i = 0; i < gradients.size(); ++i) {
      if (!gradients[i]) continue;
      const std::optional<Lent>& original = lent[i];
      if (!original) fail("backward: a hook cannot replace a gradient that is None");
      gradients[i] = original->take_back(gradients[i]);
    }
  }
}

void add_to_leaf(GradientCell& cell, Var gradient) {
  if (!cell.is_watched()) return cell.add(std::move(gradient));
  Vars seeds;
  seeds.push_back(std::move(gradient));
  run_rule_hooks(cell, kBeforeRule, seeds);
  if (seeds[0]) cell.add(has_hooks(cell, kAfterRule) ? Var(seeds[0]) : std::move(seeds[0]));
  Vars no_inputs;
  run_rule_hooks(cell, kAfterRule, no_inputs, seeds);
}

}  // namespace tg
