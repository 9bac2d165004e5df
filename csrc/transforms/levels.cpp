#include "transforms/levels.h"

#include "autograd/backward.h"
#include "autograd/dual.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "ops/random/random.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

Vars wrap_all(Level& level, Vars vars) {
  for (Var& var : vars) {
    if (var) var = level.wrap(var);
  }
  return vars;
}

// A wrapper's level must be higher than its inner Var's.
Var checked_argument(const Level& level, const Var& value) {
  Var settled = value.settled();
  if (const auto& below = settled.state().level;
      !level.is_open() || (below && below->number() >= level.number())) {
    fail("func: an argument belongs to a transform that began after this one");
  }
  return settled;
}

}  // namespace

void GradLevel::open() {
  Level::open();
  is_recording_outside_ = std::exchange(thread_modes.is_recording, true);
}

void GradLevel::close() {
  Level::close();
  thread_modes.is_recording = is_recording_outside_;
}

Vars GradLevel::intercept(const Op& op, VarSpan inputs) {
  const bool records =
      is_recording() && std::ranges::any_of(inputs, [&](const Var& x) { return owns(x) && x.state().edge; });
  if (records && !op.has_rule(Mode::Reverse)) return op.composite(inputs);
  Vars outputs;
  {
    const Recording below(is_recording() && is_recording_outside_);
    outputs = wrap_all(*this, apply_all(op, unwrap(inputs)));
  }
  if (const auto node = records ? Node::record(op, inputs, outputs, shared_from_this()) : nullptr)
    node->save(inputs, outputs);
  return outputs;
}

Var GradLevel::watch(const Var& value) {
  if (!is_inexact(value.dtype()))
    fail("grad: can only differentiate by floating and complex tensors, not ", value.dtype());
  Var leaf = wrap(checked_argument(*this, value));
  leaf.state().edge = {std::make_shared<GradientCell>(value.value())};
  return leaf;
}

Port GradLevel::port(const Var& var) const {
  return owns(var) ? port_of(var) : Port{{}, var.shape(), var.dtype()};
}

Vars GradLevel::pull_back(std::span<const Port> outputs, VarSpan seeds, std::span<const Port> inputs,
                          bool retain_graph) {
  if (seeds.size() != std::ssize(outputs))
    fail("vjp: got ", seeds.size(), " cotangents for ", outputs.size(), " outputs");
  std::vector<Port> roots;
  Vars root_seeds;
  for (int i = 0; i < seeds.size(); ++i) {
    if (seeds[i].shape() != outputs[i].shape)
      fail("vjp: a cotangent of shape ", seeds[i].shape(), " does not fit an output of shape ",
           outputs[i].shape);
    if (!outputs[i].edge) continue;
    roots.push_back(outputs[i]);
    root_seeds.push_back(frozen(seeds[i]));
  }
  if (std::ranges::any_of(inputs, [](const Port& input) { return !input.edge; }))
    fail("vjp: an input is not watched");
  Vars gradients = tg::pull_back(roots, root_seeds, inputs, retain_graph);
  for (int i = 0; i < gradients.size(); ++i) {
    if (!gradients[i]) gradients[i] = zeros(inputs[i].shape, inputs[i].dtype, slot_of(inputs[i].edge).device);
  }
  return gradients;
}

Var JvpLevel::tangent(const Var& var) const {
  return owns(var) && var.state().has_tangent() ? var.state().tangent->value : Var();
}

Var JvpLevel::pair(const Var& primal, const Var& tangent) {
  if (!is_inexact(primal.dtype()))
    fail("jvp: can only differentiate by floating and complex tensors, not ", primal.dtype());
  if (primal.shape() != tangent.shape())
    fail("jvp: a tangent of shape ", tangent.shape(), " does not fit ", primal.shape());
  Var dual = wrap(checked_argument(*this, primal));
  // A copy, since the function may write to a primal that is also its own tangent.
  dual.state().tangent = std::make_shared<Tangent>(copy_of(checked_argument(*this, tangent), primal.dtype()));
  return dual;
}

Vars JvpLevel::intercept(const Op& op, VarSpan inputs) {
  Vars tangents;
  for (const Var& input : inputs) tangents.push_back(tangent(input));
  const bool has_tangent = std::ranges::any_of(tangents, [](const Var& t) { return static_cast<bool>(t); });
  if (has_tangent && !op.has_rule(Mode::Forward)) return op.composite(inputs);
  const Vars primals = unwrap(inputs);
  const Vars values = apply_all(op, primals);
  Vars results = has_tangent ? output_tangents(op, primals, tangents, values) : Vars();
  Vars outputs = wrap_all(*this, values);
  for (int i = 0; i < results.size(); ++i) {
    if (results[i]) outputs[i].state().tangent = std::make_shared<Tangent>(std::move(results[i]));
  }
  return outputs;
}

Vars VmapLevel::intercept(const Op& op, VarSpan inputs) {
  Batch batch{size_, unwrap(inputs)};
  for (const Var& input : inputs) batch.is_batched.push_back(owns(input));
  Vars outputs = op.batch(batch);
  return outputs.empty() ? op.composite(inputs) : wrap_all(*this, std::move(outputs));
}

Var VmapLevel::random_key(const Var& key) {
  if (randomness_ == Randomness::Error)
    fail("vmap: a random op needs randomness='different' or randomness='same'");
  return randomness_ == Randomness::Same ? key : wrap(split_key(key, size_));
}

Var VmapLevel::batch(const Var& value, int64_t dim) {
  if (value.rank() == 0)
    fail<ErrorKind::Value>("vmap: cannot map over a 0-d tensor; give it an in_dim of None");
  const Var moved = movedim(checked_argument(*this, value), {wrap_dim("vmap", dim, value.rank())}, {0});
  if (moved.size(0) != size_)
    fail<ErrorKind::Value>("vmap: the mapped dimensions differ in size: ", size_, " != ", moved.size(0));
  return wrap(moved);
}

Var VmapLevel::unbatch(const Var& var, int64_t dim) const {
  const Var whole = owns(var) ? var.state().inner : expand(var, Shape{size_} + var.shape());
  return wrap_dim("vmap", dim, whole.rank()) == 0 ? whole : movedim(whole, {0}, {dim});
}

}  // namespace tg
