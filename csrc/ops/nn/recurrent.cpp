#include "ops/nn/recurrent.h"

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/copy.h"
#include "kernels/recurrent.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

enum RecurrentInput : uint8_t { kInputGates, kH0, kC0, kHiddenWeight, kHiddenBias, kRecurrentInputs };

Var sigmoid_slope(const Var& x) { return sigmoid(x) * sigmoid(-x); }

// One step in simple ops.
class Step {
 public:
  Step(Cell cell, const Var& input_gates, const Var& hidden_gates, Var h0, Var c0)
      : cell_(cell), h0_(std::move(h0)), c0_(std::move(c0)) {
    const auto gates_of = [&](const Var& row) {
      const int64_t count = kernels::gate_count(cell);
      return unbind(unflatten(row, -1, {count, row.size(-1) / count}), -2);
    };
    gates_ = gates_of(input_gates + hidden_gates);
    if (cell == Cell::Lstm) {
      candidate_ = tanh(gates_[2]);
      c = sigmoid(gates_[1]) * c0_ + sigmoid(gates_[0]) * candidate_;
      h = sigmoid(gates_[3]) * tanh(c);
    } else if (cell == Cell::Gru) {
      hidden_part_ = gates_of(hidden_gates)[2];
      candidate_ = tanh(gates_of(input_gates)[2] + sigmoid(gates_[0]) * hidden_part_);
      h = sigmoid(-gates_[1]) * candidate_ + sigmoid(gates_[1]) * h0_;
    } else {
      h = cell == Cell::Tanh ? tanh(gates_[0]) : relu(gates_[0]);
    }
  }

  // `state` is the gradient that goes straight to the step before: c0's for an LSTM, and h0's for a GRU.
  struct Gradients {
    Var input_gates, hidden_gates, state;
  };

  Gradients backward(const Var& dh, const Var& dstate) const {
    if (cell_ == Cell::Lstm) {
      const Var squashed = tanh(c);
      const Var dc = add_optional(dstate, dh * sigmoid(gates_[3]) * (1 - square(squashed)));
      const Var all =
          cat({dc * candidate_ * sigmoid_slope(gates_[0]), dc * c0_ * sigmoid_slope(gates_[1]),
               dc * sigmoid(gates_[0]) * (1 - square(candidate_)), dh * squashed * sigmoid_slope(gates_[3])},
              -1);
      return {all, all, dc * sigmoid(gates_[1])};
    }
    if (cell_ == Cell::Gru) {
      const Var seed = add_optional(dh, dstate);
      const Var dcandidate = seed * sigmoid(-gates_[1]) * (1 - square(candidate_));
      const Var dreset = dcandidate * hidden_part_ * sigmoid_slope(gates_[0]);
      const Var dupdate = seed * (h0_ - candidate_) * sigmoid_slope(gates_[1]);
      return {cat({dreset, dupdate, dcandidate}, -1),
              cat({dreset, dupdate, dcandidate * sigmoid(gates_[0])}, -1), seed * sigmoid(gates_[1])};
    }
    const Var all = cell_ == Cell::Tanh ? dh * (1 - square(h)) : where(le(h, 0), 0, dh);
    return {all, all, {}};
  }

  Var h, c;

 private:
  Cell cell_;
  Var h0_, c0_, candidate_, hidden_part_;
  Vars gates_;
};

std::vector<Step> unroll(Cell cell, VarSpan inputs, const Var& projection = {}) {
  std::vector<Step> steps;
  Var h = inputs[kH0];
  Var c = inputs[kC0];
  for (const Var& gates : unbind(inputs[kInputGates], 0)) {
    Step& step = steps.emplace_back(cell, gates, linear(h, inputs[kHiddenWeight], inputs[kHiddenBias]), h, c);
    if (projection) step.h = linear(step.h, projection, {});
    h = step.h;
    c = step.c;
  }
  return steps;
}

Vars results_of(const std::vector<Step>& steps) {
  Vars all;
  for (const Step& step : steps) all.push_back(step.h);
  Vars results{stack(all)};
  if (steps.back().c) results.push_back(steps.back().c);
  return results;
}

Tensor dense(const Tensor& tensor) { return kernels::contiguous(tensor, tensor.dtype()); }

// (inputs..., dh, dc, h, hidden gates, c) -> the gradients of (input gates, h0, c0, hidden gates). The last
// is left out where it equals the first.
class RecurrenceBackward final : public FusedBackward {
 public:
  enum Extra : uint8_t { kDh = kRecurrentInputs, kDc, kH, kHiddenGates, kC };
  explicit RecurrenceBackward(Cell cell) : FusedBackward("recurrent_backward"), cell_(cell) {}

  Specs infer(const Operands& in) const override {
    const Spec gates{in[kInputGates].shape(), in[kH0].dtype()};
    const Spec state{in[kH0].shape(), in[kH0].dtype()};
    return {gates, state, cell_ == Cell::Lstm ? state : Spec::unwanted(),
            cell_ == Cell::Gru ? gates : Spec::unwanted()};
  }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor dstate = out[2] ? out[2] : Tensor::empty(out[1].shape(), out[1].dtype(), out[1].device());
    in[kDc] ? kernels::copy(in[kDc], dstate) : kernels::fill_zero(dstate);
    kernels::recur_backward({cell_, dense(in[kInputGates]), dense(in[kH0]), dense(in[kC0]),
                             dense(in[kHiddenWeight]), dense(in[kH]), dense(in[kC]), dense(in[kHiddenGates])},
                            dense(in[kDh]), dstate, out[0], out[3], out[1]);
  }
  Vars composite(VarSpan inputs) const override {
    const std::vector<Step> steps = unroll(cell_, inputs);
    Vars input_gates(std::ssize(steps));
    Vars hidden_gates(std::ssize(steps));
    Var sent;  // to the step before, through the weight
    Var dstate = inputs[kDc];
    for (int64_t t = std::ssize(steps) - 1; t >= 0; --t) {
      const Step::Gradients gradients =
          steps[t].backward(add_optional(select(inputs[kDh], 0, t), sent), dstate);
      input_gates[t] = gradients.input_gates;
      hidden_gates[t] = gradients.hidden_gates;
      dstate = gradients.state;
      sent = matmul(gradients.hidden_gates, inputs[kHiddenWeight]);
    }
    if (cell_ == Cell::Gru) return {stack(input_gates), sent + dstate, Var(), stack(hidden_gates)};
    return {stack(input_gates), sent, dstate, Var()};
  }

 private:
  Cell cell_;
};

// inputs... -> (h, hidden gates), or for an LSTM (h, the last c, hidden gates, c)
class RecurrentLayer final : public Fused, public Described {
 public:
  RecurrentLayer(const char* name, Cell cell) : Fused(name), cell_(cell) {}

  Specs infer(const Operands& in) const override {
    const DType dtype = in[kH0].dtype();
    const Spec gates{in[kInputGates].shape(), dtype};
    const Spec states{Shape{gates.shape[0]} + in[kH0].shape(), dtype};
    if (cell_ != Cell::Lstm) return {states, gates};
    return {states, {in[kH0].shape(), dtype}, gates, states};
  }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor c = cell_ == Cell::Lstm ? out[3] : Tensor();
    kernels::recur({cell_, dense(in[kInputGates]), dense(in[kH0]), dense(in[kC0]), dense(in[kHiddenWeight]),
                    out[0], c, out[differentiable_outputs()]},
                   dense(in[kHiddenBias]));
    if (c) kernels::copy(c.selected(0, c.size(0) - 1), out[1]);
  }
  int differentiable_outputs() const override { return cell_ == Cell::Lstm ? 2 : 1; }
  Reads reads(uint32_t) const override { return {kAll, cell_ == Cell::Lstm ? ~2U : kAll}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const bool is_lstm = cell_ == Cell::Lstm;
    const Var& h = saved.output(0);
    Vars inputs(saved.inputs().begin(), saved.inputs().end());
    inputs.append({seeds[0] ? seeds[0] : zeros_like(h), is_lstm ? seeds[1] : Var(), h});
    const auto backward = Op::make<RecurrenceBackward>(cell_);
    const bool has_gates = saved.output_count() > differentiable_outputs();
    if (has_gates) inputs.append({saved.output(differentiable_outputs()), is_lstm ? saved.output(3) : Var()});
    const Vars found = has_gates ? apply_all(*backward, inputs) : backward->composite(inputs);

    const Var hidden_gates = found[3] ? found[3] : found[0];
    Vars gradients{found[0], found[1], found[2], Var(), hidden_gates};
    if (saved.needs(kHiddenWeight)) {
      const int64_t steps = h.size(0);
      const Var first = unsqueeze(saved.input(kH0), 0);
      const Var before = steps == 1 ? first : cat({first, narrow(h, 0, 0, steps - 1)});
      gradients[kHiddenWeight] = matmul(transpose(flatten(hidden_gates, 0, 1)), flatten(before, 0, 1));
    }
    return gradients;
  }
  Vars composite(VarSpan inputs) const override { return results_of(unroll(cell_, inputs)); }
  Description describe(const Operands&) const override {
    return {name(), {{"has_relu", cell_ == Cell::Relu}}};
  }

 private:
  Cell cell_;
};

struct Kind {
  std::string_view mode;
  const char* op;
  Cell cell;
};

Kind kind_named(std::string_view mode) {
  static constexpr Kind kKinds[] = {{"RNN_TANH", "rnn", Cell::Tanh},
                                    {"RNN_RELU", "rnn", Cell::Relu},
                                    {"GRU", "gru", Cell::Gru},
                                    {"LSTM", "lstm", Cell::Lstm}};
  for (const Kind& kind : kKinds) {
    if (kind.mode == mode) return kind;
  }
  fail<ErrorKind::Value>("rnn: the mode is RNN_TANH, RNN_RELU, GRU or LSTM, not '", mode, "'");
}

void check_layer(const Kind& kind, const Var& x, const Var& h0, const Var& c0,
                 const RecurrentWeights& weights) {
  const char* op = kind.op;
  if (!is_floating(x.dtype())) fail(op, ": needs a floating input, not ", x.dtype());
  if (x.rank() != 3 || x.size(0) == 0)
    fail(op, ": expected an input of at least one step, not shape ", x.shape());
  if (weights.hidden.rank() != 2) fail(op, ": weight_hh is a matrix, not of shape ", weights.hidden.shape());
  if (kind.cell == Cell::Lstm ? !c0 : c0 || weights.projection)
    fail(op, ": an LSTM needs a cell state, and no other layer has one, or a projection");
  const int64_t hidden = weights.hidden.size(0) / kernels::gate_count(kind.cell);
  const int64_t gates = hidden * kernels::gate_count(kind.cell);
  const int64_t outputs = weights.projection ? weights.hidden.size(1) : hidden;
  const auto expect = [&](const char* name, const Var& operand, const Shape& shape) {
    if (!operand) return;
    if (operand.shape() != shape)
      fail(op, ": for an input of shape ", x.shape(), ", expected ", name, " of shape ", shape, ", not ",
           operand.shape());
    if (operand.dtype() != x.dtype())
      fail(op, ": the input is ", x.dtype(), ", but ", name, " is ", operand.dtype(),
           "; convert one with to()");
  };
  expect("weight_ih", weights.input, {gates, x.size(2)});
  expect("weight_hh", weights.hidden, {gates, outputs});
  expect("bias_ih", weights.input_bias, {gates});
  expect("bias_hh", weights.hidden_bias, {gates});
  expect("weight_hr", weights.projection, {outputs, hidden});
  expect("a hidden state", h0, {x.size(1), outputs});
  expect("a cell state", c0, {x.size(1), hidden});
}

}  // namespace

Vars recur(std::string_view mode, const Var& x, const Var& h0, const Var& c0,
           const RecurrentWeights& weights) {
  const Kind kind = kind_named(mode);
  check_layer(kind, x, h0, c0, weights);
  // 16-bit states would lose precision at every step.
  const auto wide = [&](const Var& operand) {
    return operand ? cast(operand, at_least_float32(x.dtype())) : operand;
  };
  const Vars inputs{linear(wide(x), wide(weights.input), wide(weights.input_bias)), wide(h0), wide(c0),
                    wide(weights.hidden), wide(weights.hidden_bias)};
  Vars results = weights.projection ? results_of(unroll(kind.cell, inputs, wide(weights.projection)))
                                    : apply_all<RecurrentLayer>(inputs, kind.op, kind.cell);
  results.resize(c0 ? 2 : 1);
  for (Var& result : results) result = cast(result, x.dtype());
  return results;
}

}  // namespace tg
