// Rows for the ops behind tapegrad.optim .
#include "ops/nn/optimizers.h"
#include "bindings/module.h"

namespace tg::python {
namespace {

// One update for each device that has parameters. Their state lies end to end, in their order.
void update_by_device(const UpdateRule& rule, VarSpan parameters, VarSpan state, const Var& settings) {
  const auto is_with_first = [&](const Var& parameter) {
    return parameter.device() == parameters[0].device();
  };
  if (std::ranges::all_of(parameters, is_with_first) || state.size() % parameters.size() != 0)
    return update_parameters(rule, parameters, state, settings);
  const ptrdiff_t each = state.size() / parameters.size();
  for (const Device device : {Device::Cuda, Device::Cpu, Device::Meta}) {
    Vars chosen;
    Vars their_state;
    for (int i = 0; i < parameters.size(); ++i) {
      if (parameters[i].device() != device) continue;
      chosen.push_back(parameters[i]);
      their_state.append(state.begin() + i * each, state.begin() + (i + 1) * each);
    }
    update_parameters(rule, chosen, their_state, settings);
  }
}

template <Algorithm kAlgorithm>
void step(VarSpan parameters, VarSpan state, const Var& settings, bool maximize, bool is_decoupled) {
  update_by_device({.algorithm = kAlgorithm, .maximize = maximize, .is_decoupled = is_decoupled}, parameters,
                   state, settings);
}

void sgd_step(VarSpan parameters, VarSpan state, const Var& settings, bool maximize, bool nesterov) {
  update_by_device({.algorithm = Algorithm::Sgd, .maximize = maximize, .nesterov = nesterov}, parameters,
                   state, settings);
}

void rmsprop_step(VarSpan parameters, VarSpan state, const Var& settings, bool maximize, bool is_centred) {
  update_by_device({.algorithm = Algorithm::RmsProp, .maximize = maximize, .is_centred = is_centred},
                   parameters, state, settings);
}

}  // namespace

void bind_optimizers(Table& table) {
  table.add(kFunction, "_sgd_step(params, state, settings, maximize, nesterov)", sgd_step);
  table.add(kFunction, "_rmsprop_step(params, state, settings, maximize, centered)", rmsprop_step);
  table.add(kFunction, "_adam_step(params, state, settings, maximize, decoupled)", step<Algorithm::Adam>);
  table.add(kFunction, "_nadam_step(params, state, settings, maximize, decoupled)", step<Algorithm::NAdam>);
  table.add(kFunction, "_radam_step(params, state, settings, maximize, decoupled)", step<Algorithm::RAdam>);
  table.add(kFunction, "_adamax_step(params, state, settings, maximize, decoupled=False)",
            step<Algorithm::Adamax>);
  table.add(kFunction, "_adagrad_step(params, state, settings, maximize, decoupled=False)",
            step<Algorithm::Adagrad>);
  table.add(kFunction, "_adadelta_step(params, state, settings, maximize, decoupled=False)",
            step<Algorithm::Adadelta>);
  table.add(kFunction, "_asgd_step(params, state, settings, maximize, decoupled=False)",
            step<Algorithm::Asgd>);
  table.add(kFunction, "_rprop_step(params, state, settings, maximize, decoupled=False)",
            step<Algorithm::Rprop>);
  table.add(kFunction, "_lbfgs_direction(gradient, steps, changes, inverse_curvatures, scale)",
            lbfgs_direction);
}

}  // namespace tg::python
