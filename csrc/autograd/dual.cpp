#include "autograd/dual.h"

#include <mutex>

#include "autograd/basic_ops.h"
#include "autograd/tape.h"
#include "core/fork_safe_mutex.h"

namespace tg {
namespace {

struct DualLevel {
  ForkSafeMutex mutex;
  bool is_open = false;
  std::vector<std::weak_ptr<Tangent>> tangents;
};

DualLevel& dual_level() {
  static auto* const level = new DualLevel;
  return *level;
}

}  // namespace

Vars output_tangents(const Op& op, VarSpan primals, VarSpan tangents, VarSpan outputs) {
  const int candidates = std::min(outputs.size(), op.differentiable_outputs());
  const auto is_differentiable = [](const Var& output) { return output && is_inexact(output.dtype()); };
  if (std::none_of(outputs.begin(), outputs.begin() + candidates, is_differentiable))
    return Vars(outputs.size());
  SmallVector<bool, 8> has_tangent;
  for (const Var& tangent : tangents) has_tangent.push_back(static_cast<bool>(tangent));
  Vars results = op.jvp(tangents, Saved(primals, outputs, {has_tangent.begin(), has_tangent.end()}));
  results.resize(outputs.size());
  for (int i = 0; i < outputs.size(); ++i) {
    const bool is_kept = results[i] && i < candidates && is_differentiable(outputs[i]);
    results[i] = is_kept ? broadcast_to(to_device(cast(results[i], outputs[i].dtype()), outputs[i].device()),
                                        outputs[i].shape())
                         : Var();
  }
  return results;
}

void attach_dual_tangents(const Op& op, VarSpan inputs, VarSpan outputs) {
  Vars primals;
  Vars tangents;
  for (const Var& input : inputs) {
    primals.push_back(input ? primal_of(input) : input);
    tangents.push_back(input ? tangent_of(input) : input);
  }
  // The rule may return a view of an output, which must not own the output that is about to own it.
  Vars bare_outputs;
  for (const Var& output : outputs) bare_outputs.push_back(output ? frozen(output) : output);
  Vars results = output_tangents(op, primals, tangents, bare_outputs);
  for (int i = 0; i < outputs.size(); ++i) {
    if (results[i]) set_dual_tangent(outputs[i].state(), std::move(results[i]));
  }
}

void set_dual_tangent(VarState& state, Var tangent) {
  auto cell = std::make_shared<Tangent>(std::move(tangent));
  DualLevel& level = dual_level();
  {
    const std::scoped_lock lock(level.mutex);
    if (!level.is_open) return;
    if (level.tangents.size() == level.tangents.capacity()) {
      std::erase_if(level.tangents, [](const std::weak_ptr<Tangent>& entry) { return entry.expired(); });
      level.tangents.reserve(2 * level.tangents.size());
    }
    level.tangents.push_back(cell);
  }
  state.tangent = std::move(cell);
}

void open_dual_level() {
  DualLevel& level = dual_level();
  const std::scoped_lock lock(level.mutex);
  if (level.is_open) fail("dual_level: levels do not nest; nest func.jvp instead");
  level.is_open = true;
}

bool is_dual_level_open() {
  const std::scoped_lock lock(dual_level().mutex);
  return dual_level().is_open;
}

void close_dual_level() {
  DualLevel& level = dual_level();
  std::vector<std::weak_ptr<Tangent>> tangents;
  {
    const std::scoped_lock lock(level.mutex);
    level.is_open = false;
    tangents.swap(level.tangents);
  }
  for (const std::weak_ptr<Tangent>& entry : tangents) {
    if (const std::shared_ptr<Tangent> tangent = entry.lock()) tangent->value = {};
  }
}

Var make_dual(const Var& primal, const Var& tangent) {
  if (thread_modes.level) fail("make_dual: cannot be called inside a func transform; use func.jvp");
  if (!is_inexact(primal.dtype()) || !is_inexact(tangent.dtype())) {
    fail<ErrorKind::Value>("make_dual: needs floating or complex tensors, not ", primal.dtype(), " and ",
                           tangent.dtype());
  }
  if (primal.shape() != tangent.shape())
    fail("make_dual: a tangent of shape ", tangent.shape(), " does not fit ", primal.shape());
  if (tangent_of(primal) || tangent_of(tangent))
    fail("make_dual: an argument has a tangent already; nest func.jvp instead");
  // A write to the dual must reach neither the primal, whose graph would not follow, nor the given tangent.
  Var dual = clone(primal.settled());
  set_dual_tangent(dual.state(), copy_of(to_device(tangent.settled(), primal.device()), primal.dtype()));
  if (!dual.state().has_tangent()) fail("make_dual: needs an open dual_level()");
  return dual;
}

Var primal_of(const Var& var) {
  if (!tangent_of(var)) return var;
  Var primal = frozen(var.settled());
  primal.state().tangent = nullptr;
  return primal;
}

Var tangent_of(const Var& var) {
  const Var settled = var.settled();
  const VarState& state = settled.state();
  return !state.level && state.has_tangent() ? state.tangent->value : Var();
}

}  // namespace tg
