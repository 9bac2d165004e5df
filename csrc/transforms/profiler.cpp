#include "transforms/profiler.h"

#include "autograd/node.h"

namespace tg {
namespace {

// Beyond this many, the marks that the GPU has passed are read and used again.
constexpr size_t kMostQueued = 1024;

int64_t nanoseconds_between(const cuda::Event& first, const cuda::Event& second) {
  return static_cast<int64_t>(first.milliseconds_until(second) * 1e6);
}

}  // namespace

std::vector<Profiler::Event> Profiler::events() {
  if (cuda::has_started()) cuda::wait();
  const std::scoped_lock lock(mutex_);
  collect_finished();
  return events_;
}

Profiler::Mark Profiler::new_mark() {
  if (spare_marks_.empty()) spare_marks_.push_back(std::make_unique<cuda::Event>(true));
  Mark mark = std::move(spare_marks_.back());
  spare_marks_.pop_back();
  mark->record();
  return mark;
}

void Profiler::collect_finished() {
  for (; !queued_.empty() && queued_.front().end->is_done(); queued_.pop_front()) {
    auto& [event, start, end] = queued_.front();
    events_[event].on_gpu = {gpu_origin_time_ + nanoseconds_between(*gpu_origin_, *start),
                             nanoseconds_between(*start, *end)};
    spare_marks_.push_back(std::move(start));
    spare_marks_.push_back(std::move(end));
  }
}

// An op without inputs does not say yet where it will run, so every op gets a mark once the GPU has started.
void Profiler::before_op(VarSpan) {
  if (cuda::has_started()) {
    const std::scoped_lock lock(mutex_);
    if (!gpu_origin_) {
      gpu_origin_ = new_mark();
      gpu_origin_time_ = now();
    }
    if (gpu_start_) spare_marks_.push_back(std::move(gpu_start_));
    gpu_start_ = new_mark();
  }
  start_ = now();
}

void Profiler::after_op(const Op& op, VarSpan, VarSpan outputs) {
  Event event{op.name(), rules_.empty() ? nullptr : rules_.back(), {start_, now() - start_}, std::nullopt, 0};
  bool is_on_gpu = false;
  for (const Var& output : outputs) {
    // Memory that is fresh has no other owner, and has never been written in place.
    const Storage* storage = output ? &output.state().value.storage() : nullptr;
    if (storage && storage->has_one_owner() && storage->version() == 0) event.bytes += storage->bytes();
    is_on_gpu |= storage && storage->device() == Device::Cuda;
  }
  const std::scoped_lock lock(mutex_);
  events_.push_back(event);
  if (!is_on_gpu || !gpu_start_) return;
  if (op.kind() == Op::Kind::View) {
    events_.back().on_gpu = {event.on_host.start, 0};
    return;
  }
  Mark end = new_mark();
  queued_.push_back({events_.size() - 1, std::move(gpu_start_), std::move(end)});
  if (queued_.size() > kMostQueued) collect_finished();
}

void Profiler::before_rule(const Node& node) { rules_.push_back(node.op->name()); }

void Profiler::after_rule() {
  if (!rules_.empty()) rules_.pop_back();
}

}  // namespace tg
