#include "transforms/checkpoint.h"

#include <unordered_set>

#include "autograd/dual.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/tape.h"
#include "autograd/window.h"
#include "transforms/samples.h"

namespace tg {
namespace {

// A node of this op holds a region's arguments, so they are checked and, in an outer region, dropped too.
class KeepArguments final : public Op {
 public:
  KeepArguments() : Op("checkpoint") {}
  Specs infer(const Operands&) const override { return {}; }
  void run(const Operands&, const Operands&) const override {}
  Reads reads(uint32_t) const override { return {.inputs = kAll}; }
  Vars vjp(VarSpan, const Saved&) const override { return {}; }
  Vars jvp(VarSpan, const Saved&) const override { return {}; }
  Vars batch(const Batch&) const override { return {}; }
};
const KeepArguments keep_arguments_op;

// Sets some of this thread's modes for a scope.
class ModeScope {
 public:
  ModeScope() : before_(thread_modes) {}
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() {
    thread_modes.is_recording = before_.is_recording;
    thread_modes.tape = before_.tape;
    thread_modes.level = before_.level;
    thread_modes.saver = before_.saver;
  }

 private:
  ThreadModes before_;
};

// The tensors that a region reads from outside, such as parameters. If one changes before the second run,
// that run computes something else, even if no node saved the tensor.
class OutsideReads final : public Observer {
 public:
  explicit OutsideReads(VarSpan arguments) { allow(arguments); }

  void after_op(const Op&, VarSpan inputs, VarSpan outputs) override {
    for (const Var& input : inputs) {
      if (!input || input.state().born > start_) continue;
      Storage& storage = input.state().value.storage();
      if (known_.contains(&storage)) continue;
      if (is_complete_)
        fail(
            "backward: a checkpointed function read another tensor when it ran again; was a parameter "
            "replaced?");
      known_.insert(&storage);
      const auto is_target = [&](const Var& output) { return output && output.is(input); };
      if (std::ranges::none_of(outputs, is_target))
        reads_.push_back({Ref<Storage>::share(storage), storage.version()});
    }
  }

  // What the region itself writes, such as running statistics, is its own business.
  void complete() {
    std::erase_if(reads_, [](const Read& read) { return read.storage->version() != read.version; });
    is_complete_ = true;
  }

  // Arguments are checked by the node that keeps them.
  void allow(VarSpan arguments) {
    for (const Var& argument : arguments) known_.insert(&argument.value().storage());
  }

  void check() const {
    for (const Read& read : reads_) {
      if (read.storage->version() == read.version) continue;
      fail("backward: a checkpointed function read a tensor, which ", read.storage->last_writer(),
           " later changed in place");
    }
  }

 private:
  struct Read {
    Ref<Storage> storage;
    uint64_t version;
  };

  const uint64_t start_ = next_stamp();
  std::unordered_set<const Storage*> known_;
  bool is_complete_ = false;
  std::vector<Read> reads_;
};

// Gives a region's second run the random keys of its first, whichever generators they came from.
class Draws final : public Observer {
 public:
  void after_op(const Op& op, VarSpan, VarSpan outputs) override {
    if (std::string_view(op.name()) != "next_key") return;
    const Var& key = outputs[1];
    if (!next_) return keys_.push_back(key);
    // An op, so that a replay repeats it; but not one of the function's own.
    const ScopedValue unobserved(thread_modes.observer, nullptr);
    if (*next_ < keys_.size()) copy_into("checkpoint", key, keys_[(*next_)++]);
  }

  void rewind() { next_ = 0; }

 private:
  std::vector<Var> keys_;
  std::optional<size_t> next_;  // empty during the first run
};

class Region final : public Saver, public std::enable_shared_from_this<Region> {
 public:
  Region(VarSpan arguments, std::function<void(VarSpan)> run_again, bool compares_values)
      : run_again_(std::move(run_again)),
        outside_(std::make_shared<OutsideReads>(arguments)),
        compares_values_(compares_values) {
    const ModeScope modes;
    thread_modes.tape = nullptr;
    arguments_ = Node::record(keep_arguments_op, arguments, {Var(0.0)}, nullptr);
    arguments_->save(arguments, {});
  }

  void run_first(const std::function<void()>& run) {
    {
      // Only the saver is put back: the function may close a tape that was open around it.
      const ScopedValue saving(thread_modes.saver, this);
      const OpenScope watching(*outside_);
      const OpenScope drawing(*draws_);
      run();
    }
    outside_->complete();
    // Until now the values were kept, in case the function takes a gradient itself.
    is_first_run_ = false;
    if (compares_values_) gpu_samples_.take(held_values());
    for (const std::weak_ptr<Slot>& entry : slots_) {
      if (const std::shared_ptr<Slot> slot = entry.lock()) slot->value = {};
    }
  }

  // The n-th value saved in the second run belongs where the n-th one of the first run was dropped.
  std::shared_ptr<Deferred> defer(const Tensor& value) override {
    if (is_first_run_) {
      auto slot = std::make_shared<Slot>(shared_from_this(), value);
      slots_.push_back(slot);
      return slot;
    }
    if (next_ == slots_.size()) fail_to_repeat();
    if (const std::shared_ptr<Slot> slot = slots_[next_++].lock()) {
      if (slot->shape != value.shape() || slot->dtype != value.dtype() || slot->device != value.device())
        fail_to_repeat();
      if (compares_values_ && slot->sample != sample_of(value)) fail(kMismatch);
      slot->value = {value, value.storage().version()};
    }
    return nullptr;
  }

 private:
  struct Slot final : Deferred {
    Slot(std::shared_ptr<Region> owner, const Tensor& dropped)
        : region(std::move(owner)),
          shape(dropped.shape()),
          dtype(dropped.dtype()),
          device(dropped.device()),
          sample(sample_of(dropped)),
          value{dropped, dropped.storage().version()} {}

    // A value is handed out once, so a retained graph does not keep it.
    Versioned fetch() override {
      const std::scoped_lock lock(region->mutex_);
      if (region->is_first_run_) return value;
      if (!value.tensor) region->repeat();
      return std::exchange(value, {});
    }

    std::shared_ptr<Region> region;
    Shape shape;
    DType dtype;
    Device device;
    uint64_t sample;
    Versioned value;
  };

  [[noreturn]] static void fail_to_repeat() {
    fail(
        "backward: a checkpointed function did something else when it ran again; it must depend only on its "
        "arguments, parameters and random draws");
  }

  static constexpr const char* kMismatch =
      "backward: a checkpointed function computed other values when it ran again; does it read a loop's "
      "variable, or state that it changes? Pass that as an argument, or accept the gradient with "
      "determinism_check='none'";

  // By position; undefined where the node that saved one is gone.
  std::vector<Tensor> held_values() const {
    std::vector<Tensor> values;
    values.reserve(slots_.size());
    for (const std::weak_ptr<Slot>& entry : slots_) {
      const std::shared_ptr<Slot> slot = entry.lock();
      values.push_back(slot && slot->device == Device::Cuda ? slot->value.tensor : Tensor());
    }
    return values;
  }

  void repeat() {
    outside_->check();
    Vars arguments;
    Vars no_outputs;
    const std::shared_ptr<Vertex> with_edges = arguments_;
    arguments_->restore(arguments, no_outputs, &with_edges, false);
    const ModeScope modes;
    thread_modes = {.is_recording = true, .observer = thread_modes.observer, .saver = this};
    outside_->allow(arguments);
    const OpenScope watching(*outside_);
    const OpenScope drawing(*draws_);
    draws_->rewind();
    next_ = 0;
    run_again_(arguments);
    if (next_ != slots_.size()) fail_to_repeat();
    gpu_samples_.compare(held_values(), kMismatch);
  }

  std::function<void(VarSpan)> run_again_;
  std::shared_ptr<OutsideReads> outside_;
  std::shared_ptr<Draws> draws_ = std::make_shared<Draws>();
  std::shared_ptr<Node> arguments_;
  std::vector<std::weak_ptr<Slot>> slots_;
  GpuSamples gpu_samples_;
  std::recursive_mutex mutex_;
  bool compares_values_;
  bool is_first_run_ = true;
  size_t next_ = 0;
};

}  // namespace

void checkpoint(VarSpan arguments, const std::function<void()>& run, std::function<void(VarSpan)> run_again,
                bool compares_values) {
  if (!is_recording() || thread_modes.level || is_dual_level_open()) return run();
  Vars settled;
  for (const Var& argument : arguments) settled.push_back(argument.settled());
  std::make_shared<Region>(settled, std::move(run_again), compares_values)->run_first(run);
}

}  // namespace tg
