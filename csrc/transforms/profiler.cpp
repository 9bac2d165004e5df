#include "transforms/profiler.h"

#include "autograd/node.h"

namespace tg {

std::vector<Profiler::Event> Profiler::events() const {
  const std::scoped_lock lock(mutex_);
  return events_;
}

void Profiler::after_op(const Op& op, VarSpan, VarSpan outputs) {
  Event event{op.name(), rules_.empty() ? nullptr : rules_.back(), start_, now() - start_, 0};
  for (const Var& output : outputs) {
    // Memory that is fresh has no other owner, and has never been written in place.
    const Storage* storage = output ? &output.state().value.storage() : nullptr;
    if (storage && storage->has_one_owner() && storage->version() == 0) event.bytes += storage->bytes();
  }
  const std::scoped_lock lock(mutex_);
  events_.push_back(event);
}

void Profiler::before_rule(const Node& node) { rules_.push_back(node.op->name()); }

void Profiler::after_rule() {
  if (!rules_.empty()) rules_.pop_back();
}

}  // namespace tg
