#include "ops/nn/optimizers.h"

#include "autograd/families.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/linalg/products.h"

namespace tg {
namespace {

// How many settings an algorithm takes, and how many numbers and tensors it keeps for a parameter.
struct Layout {
  const char* name;
  int settings, numbers, fewest_buffers, most_buffers;
};

Layout layout_of(const UpdateRule& rule) {
  switch (rule.algorithm) {
    case Algorithm::Sgd: return {"SGD", 4, 0, 0, 1};
    case Algorithm::Adam: return {rule.is_decoupled ? "AdamW" : "Adam", 5, 1, 2, 3};
    case Algorithm::Adamax: return {"Adamax", 5, 1, 2, 2};
    case Algorithm::NAdam: return {"NAdam", 6, 2, 2, 2};
    case Algorithm::RAdam: return {"RAdam", 5, 1, 2, 2};
    case Algorithm::Adagrad: return {"Adagrad", 4, 1, 1, 1};
    case Algorithm::Adadelta: return {"Adadelta", 4, 1, 2, 2};
    case Algorithm::Asgd: return {"ASGD", 5, 3, 1, 1};
    case Algorithm::Rprop: return {"Rprop", 4, 1, 2, 2};
    case Algorithm::RmsProp: break;
  }
  return {"RMSprop", 5, 1, rule.is_centred ? 2 : 1, rule.is_centred ? 3 : 2};
}

// The inputs are the settings, which change between steps, then the gradients, then the outputs: the
// parameters and their state.
class Update final : public Constant {
 public:
  Update(const UpdateRule& rule, int count) : Constant(layout_of(rule).name), rule_(rule), count_(count) {}

  Specs infer(const Operands& in) const override {
    Specs specs;
    for (int i = 1 + count_; i < in.size(); ++i) specs.push_back(Spec::like(in[i], in[i].dtype()));
    return specs;
  }

  void run(const Operands& in, const Operands& out) const override {
    const int numbers = layout_of(rule_).numbers;
    const int buffers = out.size() / count_ - 1 - numbers;
    std::vector<kernels::Update> updates(count_);
    for (int i = 0, next = count_; i < count_; ++i) {
      updates[i].parameter = &out[i];
      updates[i].gradient = &in[1 + i];
      for (int j = 0; j < numbers; ++j) updates[i].numbers[j] = &out[next++];
      for (int j = 0; j < buffers; ++j) updates[i].buffers[j] = &out[next++];
    }
    kernels::update(rule_, in[0], updates);
  }
  // The settings and the step counts. `update_parameters` has checked the rest.
  bool reads_on_host(int, const Tensor&) const override { return true; }

 private:
  UpdateRule rule_;
  int count_;
};

void check_fit(const char* op, const char* role, const Var& tensor, const Var& parameter) {
  if (tensor.device() != parameter.device())
    fail(op, ": ", role, " is on ", tensor.device(), " and its parameter on ", parameter.device(),
         "; move the model before the first step, or load the optimizer's state_dict again");
  if (tensor.shape() == parameter.shape() && category(tensor.dtype()) == category(parameter.dtype())) return;
  fail(op, ": ", role, " of ", tensor.dtype(), " and shape ", tensor.shape(),
       " does not fit its parameter of ", parameter.dtype(), " and shape ", parameter.shape(),
       "; does it come from another model?");
}

void check_state(const Layout& layout, VarSpan parameters, VarSpan state) {
  const int each = state.size() / parameters.size();
  if (each * parameters.size() != state.size() || each < layout.numbers + layout.fewest_buffers ||
      each > layout.numbers + layout.most_buffers) {
    fail(layout.name, ": got ", state.size(), " tensors as the state of ", parameters.size(), " parameters");
  }
  for (int i = 0; i < state.size(); ++i) {
    if (i % each >= layout.numbers) {
      check_fit(layout.name, "a state", state[i], parameters[i / each]);
    } else if (state[i].numel() != 1) {
      fail(layout.name, ": a step count must have one element, not shape ", state[i].shape());
    } else if (state[i].device() != Device::Cpu) {
      fail(layout.name, ": a step count must be on the cpu, not on ", state[i].device());
    }
  }
}

}  // namespace

void update_parameters(const UpdateRule& rule, VarSpan parameters, VarSpan state, const Var& settings) {
  if (parameters.empty()) return;
  const Layout layout = layout_of(rule);
  if (settings.dtype() != DType::Float64 || settings.numel() != layout.settings ||
      settings.device() != Device::Cpu || !settings.value().is_contiguous()) {
    fail(layout.name, ": the settings must be ", layout.settings, " contiguous float64 numbers, not ",
         settings.dtype(), " of shape ", settings.shape());
  }
  check_state(layout, parameters, state);

  Vars inputs{settings};
  inputs.reserve(1 + 2 * parameters.size() + state.size());
  for (const Var& parameter : parameters) {
    if (!is_inexact(parameter.dtype()))
      fail(layout.name, ": cannot update a parameter of ", parameter.dtype());
    if (parameter.device() != parameters[0].device())
      fail(layout.name, ": one update cannot take parameters on ", parameters[0].device(), " and on ",
           parameter.device());
    Var gradient = parameter.grad();
    if (!gradient) fail(layout.name, ": a parameter of shape ", parameter.shape(), " has no gradient");
    check_fit(layout.name, "a gradient", gradient, parameter);
    inputs.push_back(std::move(gradient));
  }
  inputs.append(parameters.begin(), parameters.end());
  inputs.append(state.begin(), state.end());
  for (const Var& input : inputs) {
    if (input.current().level || input.current().has_tangent())
      fail(layout.name, ": an update in place cannot be batched, or carry a tangent");
  }
  apply_into(layout.name, *Op::make<Update>(rule, parameters.size()), inputs,
             VarSpan(inputs).from(1 + parameters.size()));
}

bool is_parameter_update(const Op& op) { return dynamic_cast<const Update*>(&op) != nullptr; }

// The two-loop recursion: algorithm 7.4 of Nocedal and Wright, Numerical Optimization.
Var lbfgs_direction(const Var& gradient, VarSpan steps, VarSpan changes, VarSpan inverse_curvatures,
                    double scale) {
  if (changes.size() != steps.size() || inverse_curvatures.size() != steps.size()) {
    fail("LBFGS: the history has ", steps.size(), " steps, ", changes.size(), " changes of the gradient and ",
         inverse_curvatures.size(), " curvatures");
  }
  const auto coefficient = [&](int i, const Var& past, const Var& direction) {
    return product_of_ranks("LBFGS", cast(past, direction.dtype()), 1, direction, 1) * inverse_curvatures[i];
  };
  std::vector<Var> alphas(steps.size());
  Var direction = -gradient;
  for (int i = steps.size() - 1; i >= 0; --i) {
    alphas[i] = coefficient(i, steps[i], direction);
    direction = mul_add(changes[i], -alphas[i], direction);
  }
  direction = direction * scale;
  for (int i = 0; i < steps.size(); ++i)
    direction = mul_add(steps[i], alphas[i] - coefficient(i, changes[i], direction), direction);
  return cast(direction, gradient.dtype());
}

}  // namespace tg
