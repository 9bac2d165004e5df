#include "autograd/node.h"

#include "autograd/basic_ops.h"
#include "autograd/level.h"
#include "autograd/observer.h"
#include "autograd/witness.h"
#include "core/writes/loans.h"
#include "core/writes/write_log.h"

namespace tg {
namespace {

// While a node or a gradient dies, whatever dies with it waits here, so a long chain needs no deep stack.
struct Graveyard {
  SmallVector<std::shared_ptr<void>, 8> owners;
  SmallVector<Var, 4> vars;
};
constinit thread_local Graveyard* graveyard = nullptr;

// `bury_in` moves what is to be freed into the graveyard that it is given.
template <class Bury>
void free_without_recursion(const Bury& bury_in) {
  if (graveyard) return bury_in(*graveyard);
  Graveyard yard;
  const ScopedValue open(graveyard, &yard);
  bury_in(yard);
  const auto free_last = [](auto& list) {
    const auto last = std::move(list.back());
    list.pop_back();
  };
  while (!yard.owners.empty() || !yard.vars.empty())
    yard.owners.empty() ? free_last(yard.vars) : free_last(yard.owners);
}

// Only a rule sees it, so a provisional value can stay as it lies.
Var snapshot_of(const Var& var) {
  const VarState& state = var.current();
  return state.is_plain() && state.value.is_provisional() ? Var(state.value) : frozen(var);
}

void note_use(const GradientCell& cell, bool is_read) {
  if (Witness* recording = witness()) [[unlikely]]
    recording->before_using(cell, is_read);
}

bool may_have_changed(const Versioned& saved) {
  const Storage& storage = saved.tensor.storage();
  if (storage.version() == saved.version) return false;
  return !storage.write_log() || !storage.write_log()->spares(saved.tensor, saved.version);
}

}  // namespace

void Vertex::add_hook(int slot, std::shared_ptr<Hook> hook) {
  const std::scoped_lock lock(mutex_);
  watchers_.push_back({slot, std::move(hook), {}});
  is_watched_ = true;
}

void Vertex::remove_hook(const Hook* hook) {
  const std::vector<Watcher> outlive_the_lock = watchers();
  const std::scoped_lock lock(mutex_);
  std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.hook.get() == hook; });
}

void Vertex::keep_gradient(int slot, const std::shared_ptr<GradientCell>& keeper) {
  stop_keeping(keeper);
  const std::scoped_lock lock(mutex_);
  watchers_.push_back({slot, nullptr, keeper});
  is_watched_ = true;
}

bool Vertex::stop_keeping(const std::shared_ptr<GradientCell>& keeper) {
  const std::scoped_lock lock(mutex_);
  return std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.keeper.lock() == keeper; }) >
         0;
}

void Vertex::take_watchers(Vertex& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  watchers_.swap(other.watchers_);
  is_watched_ = !watchers_.empty();
}

std::vector<Watcher> Vertex::watchers() const {
  const std::scoped_lock lock(mutex_);
  return watchers_;
}

void GradientCell::make_dense() const {
  SparseGradient replaced;
  const std::scoped_lock lock(mutex_);
  if (sparse_.empty()) return;
  // To a recording, the gradient has been dense all along.
  const ScopedValue<MemoryWitness*> unseen(thread_witness, nullptr);
  gradient_ = dense_gradient(sparse_, shape, dtype, device);
  replaced.swap(sparse_);
}

Var GradientCell::get() const {
  make_dense();
  note_use(*this, true);
  const std::scoped_lock lock(mutex_);
  return gradient_;
}

void GradientCell::set(Var gradient) {
  note_use(*this, false);
  SparseGradient replaced;
  const std::scoped_lock lock(mutex_);
  std::swap(gradient_, gradient);
  replaced.swap(sparse_);
}

SparseGradient GradientCell::get_sparse() const {
  const std::scoped_lock lock(mutex_);
  if (!sparse_.empty()) note_sparse_gradient();
  return sparse_;
}

void GradientCell::set_sparse(SparseGradient gradient) {
  note_sparse_gradient();
  Var replaced;
  const std::scoped_lock lock(mutex_);
  std::swap(gradient_, replaced);
  sparse_.swap(gradient);
}

void GradientCell::add_sparse(SparseGradient gradient) {
  if (!accepts_gradients()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (!gradient_ && (sparse_.empty() || sparse_[0].indices.size(0) == gradient[0].indices.size(0))) {
      sparse_.insert(sparse_.end(), gradient.begin(), gradient.end());
      return;
    }
  }
  add(dense_gradient(gradient, shape, dtype, device));
}

bool GradientCell::accepts_gradients() const {
  if (is_replaced)
    fail("backward: a leaf of shape ", shape,
         " changed its shape, dtype or device after the forward pass; run that again");
  return is_open;
}

void GradientCell::add(Var gradient) {
  if (!accepts_gradients()) return;
  make_dense();
  note_use(*this, true);
  Var replaced;
  const std::scoped_lock lock(mutex_);
  if (!gradient_) {
    gradient_ = is_exclusive(gradient) && gradient.value().is_contiguous() ? std::move(gradient)
                                                                           : copy_of(gradient, dtype);
  } else if (!is_recording() && gradient_.current().is_plain() && gradient.current().is_plain() &&
             gradient_.value().storage().is_writable() && !gradient_.value().overlaps_itself()) {
    tg::add.in_place("backward", gradient_, {gradient_, gradient});
  } else {
    replaced = std::exchange(gradient_, tg::add(gradient_, gradient));
  }
}

void GradientCell::abandon() {
  is_open = false;
  note_use(*this, false);
  free_without_recursion([this](Graveyard& yard) {
    const std::scoped_lock lock(mutex_);
    yard.vars.emplace_back(std::move(gradient_));
    for (SparsePart& part : std::exchange(sparse_, {})) {
      yard.vars.emplace_back(std::move(part.indices));
      yard.vars.emplace_back(std::move(part.values));
    }
  });
}

Node::Node(const Op& recorded, std::shared_ptr<Level> at_level)
    : Vertex(false), op(Ref<const Op>::share(recorded)), level(std::move(at_level)) {}

Node::~Node() {
  const auto bury_in = [this](Graveyard& yard) {
    for (Port& input : inputs) {
      if (input.edge.target.use_count() == 1) yard.owners.emplace_back(std::move(input.edge.target));
      input.edge.target = nullptr;
    }
    for (Snapshot& snapshot : saved_) {
      if (snapshot.deferred) yard.owners.emplace_back(std::move(snapshot.deferred));
      if (snapshot.tangent) yard.owners.emplace_back(std::move(snapshot.tangent));
      if (snapshot.below) yard.vars.emplace_back(std::move(snapshot.below));
    }
  };
  free_without_recursion(bury_in);
}

std::shared_ptr<Node> Node::record(const Op& op, VarSpan inputs, VarSpan outputs,
                                   const std::shared_ptr<Level>& level) {
  const int candidates = std::min(outputs.size(), op.differentiable_outputs());
  const auto is_differentiable = [](const Var& output) {
    return output && is_inexact(output.state().value.dtype());
  };
  if (std::none_of(outputs.begin(), outputs.begin() + candidates, is_differentiable)) return nullptr;

  auto node = std::allocate_shared<Node>(CachingAllocator<Node>(), op, level);
  node->inputs.reserve(inputs.size());
  for (const Var& input : inputs) {
    Port& port = node->inputs.emplace_back();
    if (!input) continue;
    const VarState& state = input.state();
    if (state.level == level) port.edge = state.edge;
    port.shape = state.value.shape();
    port.dtype = state.value.dtype();
  }
  node->outputs.resize(outputs.size());
  for (int i = 0; i < candidates; ++i) {
    if (!is_differentiable(outputs[i])) continue;
    VarState& state = outputs[i].state();
    node->outputs[i].shape = state.value.shape();
    node->outputs[i].dtype =
        is_half(state.value.dtype()) && op.takes_float32_seeds() ? DType::Float32 : state.value.dtype();
    node->outputs[i].device = state.value.device();
    state.edge = {node, i};
  }
  if (Tape* tape = thread_modes.tape) tape->note(node, inputs, outputs);
  tell_observers([&](Observer& observer) { observer.after_recording(*node); });
  return node;
}

void Node::save_one(const Var& var, int index, bool is_output) {
  if (!var) return;
  const VarState& state = var.state();
  Var below = level ? snapshot_of(state.level == level ? state.inner : var) : Var();
  std::shared_ptr<Deferred> deferred =
      thread_modes.saver && !level ? thread_modes.saver->defer(state.value) : nullptr;
  Versioned value = deferred ? Versioned() : Versioned{state.value, state.value.storage().version()};
  const uint64_t fingerprint = deferred ? 0 : note_saving(state.value);
  saved_.push_back({std::move(value), std::move(deferred), level ? nullptr : state.tangent, std::move(below),
                    index, is_output, fingerprint});
}

void Node::save(VarSpan input_vars, VarSpan output_vars) {
  constexpr int kBits = 32;
  uint32_t needs = 0;
  for (int i = 0; i < inputs.size(); ++i) needs |= inputs[i].edge ? 1U << std::min(i, kBits - 1) : 0;
  const Reads reads = op->reads(needs);
  for (int i = 0; i < input_vars.size() && reads.inputs != 0; ++i) {
    if ((reads.inputs >> std::min(i, kBits - 1) & 1) != 0) save_one(input_vars[i], i, false);
  }
  for (int i = 0; i < output_vars.size() && reads.outputs != 0; ++i) {
    if ((reads.outputs >> std::min(i, kBits - 1) & 1) != 0) save_one(output_vars[i], i, true);
  }
}

bool Node::has_deferred_values() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(saved_, [](const Snapshot& snapshot) { return snapshot.deferred != nullptr; });
}

Node::Snapshots Node::take_saved(bool frees) {
  const std::scoped_lock lock(mutex_);
  if (is_freed_) {
    fail("backward: ", op->name(),
         " freed its saved values in an earlier pass; pass retain_graph=True to that one");
  }
  if (!frees) return saved_;
  is_freed_ = !saved_.empty();
  return std::move(saved_);
}

void Node::restore(Vars& input_vars, Vars& output_vars, const std::shared_ptr<Vertex>* self, bool frees) {
  input_vars.resize(inputs.size());
  output_vars.resize(outputs.size());
  for (Snapshot& snapshot : take_saved(frees)) {
    if (snapshot.deferred) snapshot.value = snapshot.deferred->fetch();
    if (may_have_changed(snapshot.value)) {
      const Storage& storage = snapshot.value.tensor.storage();
      fail("backward: ", op->name(), " saved its ", snapshot.is_output ? "output" : "input", ", which ",
           storage.last_writer(), " later changed in place; write x = x + y, or change a clone()");
    }
    if (!snapshot.deferred && was_written_outside(snapshot.value.tensor, snapshot.fingerprint)) {
      fail("backward: ", op->name(), " saved its ", snapshot.is_output ? "output" : "input",
           ", which was later changed through an array that shares its memory; copy with tensor(array) or "
           "clone()");
    }
    Edge edge;
    if (self && !snapshot.is_output) edge = inputs[snapshot.index].edge;
    if (self && snapshot.is_output && is_inexact(outputs[snapshot.index].dtype) &&
        snapshot.index < op->differentiable_outputs()) {
      edge = {*self, snapshot.index};
    }
    Var var;
    if (level) {
      var = edge ? level->wrap(snapshot.below) : snapshot.below;
    } else {
      var = Var(std::move(snapshot.value.tensor));
      var.state().tangent = snapshot.tangent;
    }
    if (edge) var.state().edge = std::move(edge);
    (snapshot.is_output ? output_vars : input_vars)[snapshot.index] = std::move(var);
  }
}

Port port_of(const Var& var) { return {var.current().edge, var.shape(), var.dtype()}; }

}  // namespace tg
