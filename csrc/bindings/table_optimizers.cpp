// Rows for the updates behind tapegrad.optim.
#include "bindings/function.h"
#include "ops/optimizers.h"

namespace tg::python {

void bind_optimizers(Table& table) {
  table.add(kFunction,
            "_adam_step(params, grads, steps, means, squares, largest_squares, lr, beta1, beta2, eps, "
            "weight_decay, is_decoupled, maximize)",
            [](VarSpan parameters, VarSpan gradients, VarSpan steps, VarSpan means, VarSpan squares,
               VarSpan largest, double rate, double beta1, double beta2, double epsilon, double decay,
               bool is_decoupled, bool maximize) {
              adam_step(parameters, gradients, steps, means, squares, largest,
                        {rate, beta1, beta2, epsilon, decay, is_decoupled, maximize});
            });
  table.add(kFunction,
            "_sgd_step(params, grads, velocities, lr, momentum, dampening, weight_decay, nesterov, maximize, "
            "is_first)",
            [](VarSpan parameters, VarSpan gradients, VarSpan velocities, double rate, double momentum,
               double dampening, double decay, bool nesterov, bool maximize, bool is_first) {
              sgd_step(parameters, gradients, velocities,
                       {rate, momentum, dampening, decay, nesterov, maximize, is_first});
            });
}

}  // namespace tg::python
