#include "transforms/checkpoint.h"

#include <ranges>
#include <unordered_set>

#include "autograd/basic_ops.h"
#include "autograd/dual.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/tape.h"
#include "autograd/window.h"
#include "kernels/checks.h"
#include "kernels/copy.h"
#include "kernels/fingerprint.h"
#include "kernels/map.h"

namespace tg {
namespace {

// A node of this op holds a region's arguments, so they are checked and, in an outer region, dropped too.
class KeepArguments final : public Op {
 public:
  KeepArguments() : Op("checkpoint") {}
  Specs infer(const Operands&) const override { return {}; }
  void run(const Operands&, const Operands&) const override {}
  bool only_moves(int) const override { return true; }
  Reads reads(uint32_t) const override { return {.inputs = kAll}; }
  Vars vjp(VarSpan, const Saved&) const override { return {}; }
  Vars jvp(VarSpan, const Saved&) const override { return {}; }
  Vars batch(const Batch&) const override { return {}; }
};
const KeepArguments keep_arguments_op;

// Equal runs give equal bits, so a second run that computes anything else shows here. It stays on the device.
Tensor fingerprint_of(const Tensor& value) {
  if (value.device() == Device::Meta) return {};
  Shape distinct = value.shape();
  for (int d = 0; d < value.rank(); ++d) {
    if (value.stride(d) == 0) distinct[d] = std::min<int64_t>(distinct[d], 1);
  }
  const Tensor in_order =
      value.restrided(distinct, value.strides()).permuted(memory_order(distinct, value.strides()));
  Tensor result = Tensor::empty({}, DType::Int64, value.device());
  kernels::fingerprint(kernels::contiguous(in_order, value.dtype()).viewed({in_order.numel()}), result);
  return result;
}

void require_same(const Tensor& fingerprint, const Tensor& value) {
  const Tensor other = fingerprint_of(value);
  const Tensor is_same = Tensor::empty({}, DType::Bool, value.device());
  kernels::map(Fn::Eq, DType::Int64, {&fingerprint, &other}, is_same);
  kernels::require(
      is_same,
      "backward: a checkpointed function computed other values when it ran again; does it read a "
      "loop's variable, or state that it changes? Pass that as an argument, or accept the gradient with "
      "determinism_check='none'",
      ErrorKind::Runtime);
}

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

  // A read is known by its storage, which a provisional value must not leave between the two runs.
  void before_op(VarSpan inputs) override {
    for (const Var& input : inputs) {
      if (input && input.state().born <= start_) input.value();
    }
  }

  void after_op(const Op&, VarSpan inputs, VarSpan outputs) override {
    for (const Var& input : inputs) {
      if (!input || input.state().born > start_ || rebound_.contains(input.state().born)) continue;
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

  void before_rebinding(const Var& target) override { rebound_.insert(target.state().born); }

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
  std::unordered_set<uint64_t> rebound_;  // the Vars that the region gives other data
  bool is_complete_ = false;
  std::vector<Read> reads_;
};

// Gives a region's second run the random keys of its first. The generators, which other threads may be using,
// do not move.
class Draws final : public Observer {
 public:
  Var random_key(FunctionRef<Var()> take) override {
    if (!next_) return keys_.emplace_back(take());
    return *next_ < keys_.size() ? keys_[(*next_)++] : take();
  }

  void rewind() { next_ = 0; }

 private:
  std::vector<Var> keys_;
  std::optional<size_t> next_;  // empty during the first run
};

// What a second run does to tensors from outside, such as running statistics, which the first has done
// already.
class RepeatedWrites final : public Observer {
 public:
  void before_write(const Var& target) override {
    if (target.state().born > start_) return;
    const ScopedValue unobserved(thread_modes.observer, nullptr);
    const Var place = detach(target);
    changes_.push_back({place, clone(place), false});
  }
  void before_rebinding(const Var& target) override {
    if (target.state().born <= start_) changes_.push_back({target, detach(target), true});
  }

  bool will_change(const Storage& storage) const {
    return std::ranges::any_of(changes_, [&](const Change& change) {
      return !change.is_rebinding && &change.target.value().storage() == &storage;
    });
  }

  void undo() const {
    const ScopedValue unobserved(thread_modes.observer, nullptr);
    for (const auto& [target, old, is_rebinding] : std::views::reverse(changes_))
      is_rebinding ? target.set_data(old) : copy_into("checkpoint", target, old);
  }

 private:
  struct Change {
    Var target, old;
    bool is_rebinding;
  };

  const uint64_t start_ = next_stamp();
  std::vector<Change> changes_;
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
      if (slot->fingerprint) require_same(slot->fingerprint, value);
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
          fingerprint(region->compares_values_ ? fingerprint_of(dropped) : Tensor()),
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
    Tensor fingerprint;
    Versioned value;
  };

  [[noreturn]] static void fail_to_repeat() {
    fail(
        "backward: a checkpointed function did something else when it ran again; it must depend only on its "
        "arguments, parameters and random draws");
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
    draws_->rewind();
    next_ = 0;
    const auto writes = std::make_shared<RepeatedWrites>();
    try {
      const OpenScope watching(*outside_);
      const OpenScope drawing(*draws_);
      const OpenScope writing(*writes);
      run_again_(arguments);
    } catch (...) {
      writes->undo();
      throw;
    }
    copy_values_out_of(*writes);
    writes->undo();
    if (next_ != slots_.size()) fail_to_repeat();
  }

  void copy_values_out_of(const RepeatedWrites& writes) const {
    for (const std::weak_ptr<Slot>& entry : slots_) {
      const std::shared_ptr<Slot> slot = entry.lock();
      if (!slot || !slot->value.tensor) continue;
      auto& [tensor, version] = slot->value;
      if (!writes.will_change(tensor.storage()) || tensor.storage().version() != version) continue;
      tensor = clone(Var(tensor)).value();
      version = tensor.storage().version();
    }
  }

  std::function<void(VarSpan)> run_again_;
  std::shared_ptr<OutsideReads> outside_;
  std::shared_ptr<Draws> draws_ = std::make_shared<Draws>();
  std::shared_ptr<Node> arguments_;
  std::vector<std::weak_ptr<Slot>> slots_;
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
