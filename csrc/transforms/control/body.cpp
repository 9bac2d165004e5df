#include "transforms/control/body.h"

#include <mutex>

#include "kernels/copy.h"
#include "transforms/control/scalars.h"
#include "transforms/custom.h"

namespace tg::control {
namespace {

using replay::Buffer;
using replay::Place;

// Turns a graph into a replay's trace, whose first buffers are the graph's inputs and then its outputs.
class Lowering {
 public:
  explicit Lowering(const Graph& graph)
      : graph_(graph), buffers_(graph.values.size(), -1), last_uses_(graph.values.size(), -1) {}

  replay::Trace trace() && {
    for (const Graph::Value& value : graph_.values) {
      const Tensor& tensor = value.tensor;
      Tensor& bare =
          trace_.layouts.emplace_back(Ref<Storage>(), 0, tensor.shape(), tensor.strides(), tensor.dtype());
      if (tensor.is_number()) bare.mark_as_number();
    }
    for (const int input : graph_.inputs) buffers_[input] = add_buffer(Buffer::Outside, 0);
    for (int i = 0; i < graph_.outputs.size(); ++i)
      trace_.buffers[add_buffer(Buffer::Outside, 0)].is_written = true;
    for (int c = 0; c < std::ssize(graph_.calls); ++c) note_uses(graph_.calls[c].inputs, c);
    note_uses(graph_.outputs, INT32_MAX);
    for (int c = 0; c < std::ssize(graph_.calls); ++c) add_call(graph_.calls[c], c);
    for (int i = 0; i < graph_.outputs.size(); ++i) {
      trace_.layouts.push_back(layout(graph_.output(i).shape(), graph_.output(i).dtype()));
      const auto last = static_cast<int>(trace_.layouts.size()) - 1;
      trace_.add_copy(place_of(graph_.outputs[i]), {graph_.inputs.size() + i, last, 0});
    }
    // A comparison has to see the very numbers that it saw on the way forward.
    const auto is_truth = [](const Graph::Value& value) {
      return !value.tensor && value.tensor.dtype() == DType::Bool;
    };
    scalarize(trace_, graph_.is_derivative && std::ranges::none_of(graph_.values, is_truth));
    return std::move(trace_);
  }

 private:
  int owner_of(int value) const { return graph_.values[value].owner; }

  void note_uses(const Numbers& values, int time) {
    for (const int value : values) {
      if (value >= 0) last_uses_[owner_of(value)] = time;
    }
  }

  int add_buffer(Buffer::Kind kind, int64_t bytes, Ref<Storage> contents = {}) {
    const auto number = static_cast<int>(trace_.buffers.size());
    trace_.buffers.push_back(
        {.kind = kind, .family = number, .bytes = bytes, .contents = std::move(contents)});
    return number;
  }

  // A value gets its buffer when it is first named.
  Place place_of(int value) {
    if (value < 0) return {};
    const Tensor& whole = graph_.values[owner_of(value)].tensor;
    int& buffer = buffers_[owner_of(value)];
    if (buffer < 0) {
      buffer =
          whole ? add_buffer(Buffer::Constant, whole.storage().bytes(), Ref<Storage>::share(whole.storage()))
                : add_buffer(Buffer::Temporary, replay::ByteRange::of(whole, whole.byte_offset()).end);
    }
    return {buffer, value, graph_.values[value].tensor.byte_offset()};
  }

  void add_call(const Graph::Call& call, int time) {
    if (call.op->kind() == Op::Kind::View || dynamic_cast<const CustomOp*>(call.op.get())) return;
    replay::Call lowered{call.op, {}, call.inputs.size()};
    for (const int input : call.inputs) lowered.places.push_back(place_of(input));
    if (call.op->kind() == Op::Kind::Write) {
      // It works on a copy, unless nothing else needs the old value.
      Place& base = lowered.places[0];
      if (trace_.buffers[base.buffer].kind == Buffer::Temporary &&
          last_uses_[owner_of(call.inputs[0])] == time) {
        buffers_[call.outputs[0]] = base.buffer;
      } else {
        trace_.add_copy(base, place_of(call.outputs[0]));
        base = place_of(call.outputs[0]);
      }
      trace_.buffers[base.buffer].is_written = true;
    }
    for (const int output : call.outputs) lowered.places.push_back(place_of(output));
    lowered.time = static_cast<int>(trace_.calls.size());
    trace_.calls.push_back(std::move(lowered));
  }

  const Graph& graph_;
  replay::Trace trace_;
  std::vector<int> buffers_, last_uses_;  // by the value that owns the memory
};

}  // namespace

Derived Body::derived(const std::string& name, const Mask& mask, FunctionRef<Derived()> make) const {
  std::string key = name + ' ';
  for (const bool is_set : mask) key += is_set ? '1' : '0';
  {
    const std::scoped_lock lock(mutex_);
    if (const auto entry = derived_.find(key); entry != derived_.end()) return entry->second;
  }
  Derived made = make();
  const std::scoped_lock lock(mutex_);
  return derived_.try_emplace(key, std::move(made)).first->second;
}

Runner::Runner(const Body& body) : body_(body) {
  {
    const std::scoped_lock lock(body.mutex_);
    if (!body.idle_.empty()) {
      machine_ = std::move(body.idle_.back());
      body.idle_.pop_back();
      return;
    }
  }
  machine_ = std::make_unique<Body::Machine>(replay::Program(Lowering(body.graph).trace()));
}

Runner::~Runner() {
  const std::scoped_lock lock(body_.mutex_);
  body_.idle_.push_back(std::move(machine_));
}

void Runner::set_input(int i, const Tensor& tensor) {
  const Tensor& expected = body_.graph.input(i);
  const bool fits =
      expected.is_contiguous() ? tensor.is_contiguous() : tensor.strides() == expected.strides();
  held_.push_back(fits ? tensor : Tensor::empty(expected.shape(), expected.strides(), expected.dtype()));
  if (!fits) kernels::copy(tensor, held_.back());
  set_input(i, held_.back().bytes());
}

void Runner::run() {
  replay::Program::Progress progress;
  machine_->program.run(machine_->arena, progress, [](int) {}, [&] { poll_(); });
  poll_();
}

}  // namespace tg::control
