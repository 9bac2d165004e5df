#include "autograd/tape.h"

#include <unordered_map>

#include "autograd/node.h"
#include "autograd/witness.h"
#include "kernels/copy.h"

namespace tg {
namespace {

std::vector<uint64_t> ids_of(VarSpan vars) {
  std::vector<uint64_t> ids;
  for (const Var& var : vars) ids.push_back(var ? var.id() : 0);
  return ids;
}

// A longer tape is drawn folded, so its later ops do not pay for glimpses.
constexpr size_t kMostGlimpsedOps = 256;
constexpr int64_t kLargestGlimpsed = 4;

std::vector<Tape::Glimpse> glimpses_of(VarSpan vars, bool are_outputs) {
  std::vector<Tape::Glimpse> glimpses(vars.size());
  for (int i = 0; i < vars.size(); ++i) {
    if (!vars[i]) continue;
    const VarState& state = vars[i].state();
    Tape::Glimpse& glimpse = glimpses[i];
    glimpse.needs_gradient = static_cast<bool>(state.edge);
    if (state.level || state.value.device() != Device::Cpu || state.value.numel() > kLargestGlimpsed)
      continue;
    glimpse.value = state.value.is_number() ? state.value : kernels::copied(state.value, state.value.dtype());
    if (!state.edge) continue;
    if (state.edge.target->is_leaf) {
      glimpse.gradient = std::static_pointer_cast<GradientCell>(state.edge.target);
    } else if (are_outputs) {
      glimpse.gradient = std::make_shared<GradientCell>(state.value);
      glimpse.gradient->is_open = true;
      state.edge.target->keep_gradient(state.edge.slot, glimpse.gradient);
    }
  }
  return glimpses;
}

}  // namespace

void Tape::open() {
  if (while_open_) fail("Tape: this tape is already open");
  while_open_ = shared_from_this();
  outer_ = std::exchange(thread_modes.tape, this);
  was_recording_ = std::exchange(thread_modes.is_recording, is_enabled_);
}

// Generators can close tapes out of order, so this one may have others inside it.
void Tape::close() {
  Tape** link = &thread_modes.tape;
  bool* mode = &thread_modes.is_recording;
  for (; *link && *link != this; link = &(*link)->outer_) mode = &(*link)->was_recording_;
  if (!*link) fail("Tape: this tape is not open in this thread");
  *link = outer_;
  *mode = was_recording_;
  const std::shared_ptr<Tape> last_use = std::move(while_open_);
}

void Tape::set_enabled(bool is_on) {
  is_enabled_ = is_on;
  bool* mode = &thread_modes.is_recording;
  for (Tape* tape = thread_modes.tape; tape; mode = &tape->was_recording_, tape = tape->outer_) {
    if (tape == this) *mode = is_on;
  }
}

int64_t Tape::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(operations_);
}

std::vector<Tape::Operation> Tape::operations() const {
  const std::scoped_lock lock(mutex_);
  return operations_;
}

std::vector<Tape::Link> Tape::links() const {
  std::unordered_map<const Vertex*, int64_t> positions;
  std::vector<Link> links;
  for (int64_t consumer = 0; const Operation& operation : operations()) {
    for (int i = 0; i < operation.node->inputs.size(); ++i) {
      const auto producer = positions.find(operation.node->inputs[i].edge.target.get());
      if (producer != positions.end()) links.push_back({producer->second, consumer, operation.input_ids[i]});
    }
    positions[operation.node.get()] = consumer++;
  }
  return links;
}

void Tape::clear() {
  std::vector<Operation> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.swap(operations_);
}

void Tape::note(const std::shared_ptr<Node>& node, VarSpan inputs, VarSpan outputs) {
  for (Tape* tape = this; tape; tape = tape->outer_) {
    if (!tape->is_enabled_) continue;
    const std::scoped_lock lock(tape->mutex_);
    Operation& added = tape->operations_.emplace_back(Operation{node, ids_of(inputs), ids_of(outputs)});
    if (tape->operations_.size() > kMostGlimpsedOps || witness()) continue;
    added.inputs = glimpses_of(inputs, false);
    added.outputs = glimpses_of(outputs, true);
  }
}

}  // namespace tg
