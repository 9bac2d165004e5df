// Optimizer steps as ops: one call updates a whole group of parameters in place.
#pragma once

#include "autograd/var.h"

namespace tg {

struct AdamSettings {
  double learning_rate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, weight_decay = 0;
  bool is_decoupled = true, maximize = false;
};

// Each parameter has its own step count, which this raises. `largest_squares` is empty without AMSGrad.
void adam_step(VarSpan parameters, VarSpan gradients, VarSpan steps, VarSpan means, VarSpan squares,
               VarSpan largest_squares, const AdamSettings& settings);

struct SgdSettings {
  double learning_rate = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false, maximize = false;
  bool is_first = false;  // the velocities start as the gradients
};

// `velocities` is empty without momentum.
void sgd_step(VarSpan parameters, VarSpan gradients, VarSpan velocities, const SgdSettings& settings);

}  // namespace tg
