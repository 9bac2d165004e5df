#include "autograd/tape.h"

#include <unordered_map>

#include "autograd/node.h"

namespace tg {
namespace {

std::vector<uint64_t> ids_of(VarSpan vars) {
  std::vector<uint64_t> ids;
  for (const Var& var : vars) ids.push_back(var ? var.id() : 0);
  return ids;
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
    tape->operations_.push_back({node, ids_of(inputs), ids_of(outputs)});
  }
}

}  // namespace tg
