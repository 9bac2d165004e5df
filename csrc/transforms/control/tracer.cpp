#include "transforms/control/tracer.h"

#include <unordered_map>
#include <unordered_set>

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "kernels/copy.h"
#include "ops/elementwise/arithmetic.h"
#include "transforms/replay/trace.h"

namespace tg::control {
namespace {

class Detach final : public View {
 public:
  Detach() : View("detach") {}
  Tensor view(const Tensor& x) const override { return x; }
  Var adjoint(const Var&, const Saved&) const override { return {}; }
  int differentiable_outputs() const override { return 0; }
};
const Detach detach_op;

// As a level it takes every op that has an input which is not constant, and lists it without running it. As a
// witness it knows which memory is whose. A constant is what the function makes from nothing but numbers; ops
// on constants run as usual, and the graph keeps copies of their results as literals.
//
// A placeholder is a wrapper whose value is memory that nobody fills. Its inner Var is a meta tensor, whose
// storage names the value in the graph, since that much survives every way of copying a Var.
class Tracer final : public Level, public Witness {
 public:
  // With `is_closed`, whatever is not a placeholder is a constant.
  explicit Tracer(bool is_closed) : is_closed_(is_closed) { tracer = this; }

  void open() override {
    Level::open();
    outer_ = witness();
    thread_witness = this;
    ++open_witnesses;
  }
  void close() override {
    --open_witnesses;
    thread_witness = outer_;
    // Placeholders own their level.
    captured_by_id_.clear();
    stand_ins_.clear();
    states_.clear();
    picked_from_.clear();
    Level::close();
  }

  Traced trace(std::span<const Function> functions, std::span<const Tensor> layouts, bool require_grad);

  bool takes(const Var& var) const override { return var && !is_constant(var); }
  Vars intercept(const Op& op, VarSpan inputs) override;
  Var detached(const Var& wrapper) override { return intercept(detach_op, {wrapper})[0]; }
  Var take_keys(const Var& state, const Var& count) override;

  void created(const Storage& storage) override { constants_[&storage] = {}; }
  void destroyed(const Storage& storage) noexcept override {
    const auto entry = constants_.extract(&storage);  // what it holds dies when the map is in order
    unfilled_.erase(&storage);
    const auto source = picked_from_.extract(&storage);
    if (outer_) outer_->destroyed(storage);
  }
  void before_reading(const char* op, const Tensor& tensor) override {
    if (unfilled_.contains(&tensor.storage())) {
      refuse(op ? concat("reads a tensor's value into Python with ", op)
                : "runs an op whose shape or steps depend on a tensor's values");
    }
    if (outer_ && !constants_.contains(&tensor.storage())) outer_->before_reading(op, tensor);
  }
  void before_exporting(const char* op, const Tensor& tensor, bool is_shared) override {
    before_reading(op, tensor);
    if (is_shared && constants_.contains(&tensor.storage()))
      refuse(concat("shares a tensor's memory by ", op));
    if (outer_ && !constants_.contains(&tensor.storage())) outer_->before_exporting(op, tensor, is_shared);
  }
  void run(const Op&, const Operands& in, const Operands& out, bool, FunctionRef<void()> kernel) override {
    for (const Operands* operands : {&in, &out}) {
      for (int i = 0; i < operands->size(); ++i) {
        if ((*operands)[i] && !is_constant((*operands)[i])) refuse(kWritesOutside);
      }
    }
    kernel();
  }
  void before_using(const Var& var) override {
    if (outer_) outer_->before_using(var);
    if (!var.state().value.is_provisional()) return;
    // It is from outside the body, and moves there.
    const ScopedValue<MemoryWitness*> outside(thread_witness, outer_);
    var.value();
  }
  void before_using(const GradientCell& cell, bool is_read) override {
    if (outer_) outer_->before_using(cell, is_read);
  }
  void give_up(const char* why) override {
    if (outer_) outer_->give_up(why);
  }
  bool varies(const Tensor& tensor) override { return !is_constant(tensor); }
  void stands_for_view(const Tensor& copy, const Tensor& source) override {
    picked_from_[&copy.storage()] = {Ref<Storage>::share(source.storage()), source.storage().version()};
  }
  // The function may catch the error and go on, so it is raised again at the end.
  [[noreturn]] void refuse(std::string_view what) override {
    fail(refusal_ = concat("a function cannot be recorded if it ", what));
  }

 private:
  static constexpr const char* kWritesOutside = "changes an argument, or a tensor from outside it, in place";
  static constexpr const char* kWritesShared =
      "changes a tensor in place while detach() or a 0-d index shares its memory";

  struct AtVersion {
    Ref<Storage> storage;
    uint64_t version = 0;
  };
  struct State {
    Traced::Randomness source;
    Var first, now;
  };

  bool is_constant(const Tensor& tensor) const {
    const Storage* storage = &tensor.storage();
    return !unfilled_.contains(storage) && (is_closed_ || tensor.is_number() || constants_.contains(storage));
  }
  bool is_constant(const Var& var) const { return !var.state().level && is_constant(var.state().value); }

  Tensor unfilled(const Shape& shape, const Strides& strides, DType dtype);
  Var placeholder(const Tensor& value, int owner, bool requires_grad);
  Var input(const Tensor& like, bool requires_grad) {
    return placeholder(unfilled(like.shape(), like.strides(), like.dtype()), -1, requires_grad);
  }
  Var captured(const Var& var);
  int literal(const Tensor& tensor);
  int number_of(const Var& var);
  void check_write(const Var& base, int number);

  const bool is_closed_, was_recording_ = is_recording();
  Witness* outer_ = nullptr;
  Graph graph_;
  std::unordered_map<const Storage*, int> numbers_;  // by the storages in `names_`
  std::vector<Tensor> names_;
  std::unordered_map<const Storage*, AtVersion> constants_;
  std::unordered_set<const Storage*> unfilled_;
  std::unordered_map<const Storage*, AtVersion>
      picked_from_;  // for copies that stand for views: their sources
  std::unordered_set<int> input_numbers_;
  std::unordered_map<uint64_t, Var> captured_by_id_;
  Vars captured_, stand_ins_;
  std::vector<State> states_;
  // What the inner Vars of placeholders point to, so that `requires_grad` tells the truth.
  const std::shared_ptr<Node> some_node_ = std::make_shared<Node>(detach_op, nullptr);
  std::string refusal_;
};

Tensor Tracer::unfilled(const Shape& shape, const Strides& strides, DType dtype) {
  const ScopedValue unseen(thread_witness, nullptr);
  return strides.empty() ? Tensor::empty(shape, dtype) : Tensor::empty(shape, strides, dtype);
}

// `owner` is -1 for a value with memory of its own.
Var Tracer::placeholder(const Tensor& value, int owner, bool requires_grad) {
  const ScopedValue unseen(thread_witness, nullptr);
  const auto number = static_cast<int>(graph_.values.size());
  graph_.values.push_back({{{}, value.byte_offset(), value.shape(), value.strides(), value.dtype()},
                           owner < 0 ? number : graph_.values[owner].owner});
  if (value.is_number()) graph_.values.back().tensor.mark_as_number();
  unfilled_.insert(&value.storage());
  const Var inner(names_.emplace_back(Tensor::empty(value.shape(), value.dtype(), Device::Meta)));
  numbers_[&names_.back().storage()] = number;
  if (requires_grad && is_inexact(value.dtype())) inner.state().edge = {some_node_};
  Var wrapper = wrap(inner);
  wrapper.state().value = value;
  return wrapper;
}

Var Tracer::captured(const Var& var) {
  if (!takes(var) || owns(var)) return var;
  Var& stand_in = captured_by_id_[var.id()];
  if (stand_in) return stand_in;
  if (var.device() != Device::Cpu) refuse(concat("computes on ", var.device()));
  stand_in = input(layout_like(var.value()), var.requires_grad());
  captured_.push_back(var);
  stand_ins_.push_back(stand_in);
  input_numbers_.insert(number_of(stand_in));
  return stand_in;
}

// The function may yet change a constant of its own, and so the graph gets a copy.
int Tracer::literal(const Tensor& tensor) {
  if (tensor.device() != Device::Cpu) refuse(concat("computes on ", tensor.device()));
  Ref<Storage> storage = Ref<Storage>::share(tensor.storage());
  if (const auto entry = constants_.find(storage.get()); entry != constants_.end()) {
    AtVersion& copy = entry->second;
    if (!copy.storage || copy.version != storage->version()) {
      const ScopedValue unseen(thread_witness, nullptr);
      copy = {Storage::create(storage->bytes()), storage->version()};
      kernels::copy(replay::bytes_in(storage, 0, storage->bytes()),
                    replay::bytes_in(copy.storage, 0, storage->bytes()));
    }
    storage = copy.storage;
  }
  const auto number = static_cast<int>(graph_.values.size());
  graph_.values.push_back(
      {{std::move(storage), tensor.byte_offset(), tensor.shape(), tensor.strides(), tensor.dtype()}, number});
  if (tensor.is_number()) graph_.values.back().tensor.mark_as_number();
  return number;
}

int Tracer::number_of(const Var& var) {
  if (!var) return -1;
  if (const auto entry = picked_from_.find(&var.value().storage());
      entry != picked_from_.end() && entry->second.storage->version() != entry->second.version)
    refuse(kWritesShared);
  const Var own = captured(var);
  return owns(own) ? numbers_.at(&own.state().inner.state().value.storage()) : literal(own.value());
}

// In the graph a write makes a new value, so nothing else may be looking at the old one.
void Tracer::check_write(const Var& base, int number) {
  const Storage* storage = &base.value().storage();
  if (input_numbers_.contains(graph_.values[number].owner)) refuse(kWritesOutside);
  if (base.state().aliases.use_count() > 1 || picked_from_.contains(storage)) refuse(kWritesShared);
  if (!is_recording() && base.requires_grad()) refuse("changes a tensor in place under no_grad");
}

Vars Tracer::intercept(const Op& op, VarSpan inputs) {
  Vars own;
  for (const Var& input : inputs) own.push_back(captured(input));
  if (op.kind() == Op::Kind::View && own[0].value().strides() != inputs[0].value().strides())
    return {frozen(static_cast<const View&>(op).of(own[0]))};

  Graph::Call call{Ref<const Op>::share(op), {}, {}, is_recording()};
  const Tensor left_out;
  Operands in;
  bool requires_grad = false;
  for (const Var& input : own) {
    call.inputs.push_back(number_of(input));
    in.add(input ? input.value() : left_out);
    requires_grad |= input && is_recording() && input.requires_grad();
  }
  if (requires_grad && !was_recording_) refuse("turns gradients on under no_grad");
  Vars outputs;
  const auto add_output = [&](const Tensor& value, int owner) {
    outputs.push_back(
        placeholder(value, owner, requires_grad && outputs.size() < op.differentiable_outputs()));
  };
  if (op.kind() == Op::Kind::View) {
    add_output(static_cast<const View&>(op).view(in[0]), call.inputs[0]);
  } else if (op.kind() == Op::Kind::Write) {
    check_write(own[0], call.inputs[0]);
    in[0].storage().note_write(op.name());
    add_output(in[0], -1);
  } else {
    for (const Spec& spec : op.infer(in)) {
      if (spec.device.value_or(Device::Cpu) != Device::Cpu) refuse(concat("computes on ", *spec.device));
      if (!spec.is_wanted) {
        outputs.emplace_back();
      } else if (spec.shared_input >= 0) {
        add_output(in[spec.shared_input], call.inputs[spec.shared_input]);
      } else {
        add_output(unfilled(spec.shape, spec.strides, spec.dtype), -1);
      }
    }
  }
  for (const Var& output : outputs) call.outputs.push_back(number_of(output));
  graph_.calls.push_back(std::move(call));
  return outputs;
}

// A state is a seed and a counter, and a key is the state before it moves on.
Var Tracer::take_keys(const Var& state, const Var& count) {
  if (is_constant(state)) refuse("makes a generator");
  auto found =
      std::ranges::find_if(states_, [&](const State& known) { return known.source.state.is(state); });
  if (found == states_.end()) {
    const Var first = input(layout({2}, DType::Int64), false);
    found = states_.insert(states_.end(), {{state}, first, first});
  }
  found->source.draws += count ? 0 : 1;
  const int64_t step[] = {0, 1};
  const Var one(Tensor::from<int64_t>(step, {2}));
  return std::exchange(found->now, found->now + (count ? one * count : one));
}

Traced Tracer::trace(std::span<const Function> functions, std::span<const Tensor> layouts,
                     bool require_grad) {
  const OpenScope<Level> scope(*this);
  Vars arguments;
  for (const Tensor& like : layouts) {
    arguments.push_back(input(like, require_grad));
    input_numbers_.insert(number_of(arguments.back()));
  }
  Traced traced;
  std::vector<Numbers> last_states;
  for (const Function& function : functions) {
    Numbers outputs;
    for (const Var& result : function(arguments)) outputs.push_back(number_of(result.settled()));
    if (!refusal_.empty()) fail(refusal_);
    traced.graphs.push_back({.calls = std::exchange(graph_.calls, {}), .outputs = std::move(outputs)});
    last_states.emplace_back();
    for (State& state : states_)
      last_states.back().push_back(number_of(std::exchange(state.now, state.first)));
  }
  Numbers inputs;
  for (const Var& var : stand_ins_) inputs.push_back(number_of(var));
  for (const State& state : states_) inputs.push_back(number_of(state.first));
  for (const Var& var : arguments) inputs.push_back(number_of(var));
  for (size_t i = 0; i < functions.size(); ++i) {
    Graph& graph = traced.graphs[i];
    // A function may have ended before another one drew from a generator.
    for (size_t s = last_states[i].size(); s < states_.size(); ++s)
      last_states[i].push_back(number_of(states_[s].first));
    graph.outputs = last_states[i] + graph.outputs;
    graph.inputs = inputs;
    graph.values = graph_.values;
  }
  traced.captured = std::move(captured_);
  for (const State& state : states_) traced.generators.push_back(state.source);
  return traced;
}

}  // namespace

Traced trace(std::span<const Function> functions, std::span<const Tensor> layouts, bool require_grad) {
  return std::make_shared<Tracer>(false)->trace(functions, layouts, require_grad);
}

Graph graph_of(const Function& function, std::span<const Tensor> layouts) {
  const Recording recording(true);
  return std::move(std::make_shared<Tracer>(true)->trace({&function, 1}, layouts, true).graphs[0]);
}

}  // namespace tg::control
