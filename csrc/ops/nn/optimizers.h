// Optimizer steps as ops: one call updates a whole group of parameters in place.
#pragma once

#include "autograd/op.h"
#include "kernels/optimizers.h"

namespace tg {

using kernels::UpdateRule;

// Steps each parameter by its gradient. `settings` is a float64 vector, and `state` is the first parameter's
// state, then the second's, and so on. `Algorithm` gives the order within both.
void update_parameters(const UpdateRule& rule, VarSpan parameters, VarSpan state, const Var& settings);

// -H gradient, where H is the L-BFGS inverse Hessian: `scale` times the identity, updated by each past step
// and the gradient's change over it, oldest first. An inverse curvature is 1 / (step . change).
Var lbfgs_direction(const Var& gradient, VarSpan steps, VarSpan changes, VarSpan inverse_curvatures,
                    double scale);

// Whether this is the op behind `update_parameters`.
bool is_parameter_update(const Op& op);

}  // namespace tg
