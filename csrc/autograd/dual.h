// Forward mode: tangents from an op's jvp rule, and the dual Vars that carry one outside any transform.
#pragma once

#include "autograd/op.h"

namespace tg {

// One for each output, in its shape and dtype; undefined where it has none.
Vars output_tangents(const Op& op, VarSpan primals, VarSpan tangents, VarSpan outputs);

void attach_dual_tangents(const Op& op, VarSpan inputs, VarSpan outputs);

// Tangents live until the level closes. That also frees the cycle which forms when a node saves its
// output's tangent, whose own graph leads back to the node.
void open_dual_level();
void close_dual_level();
bool is_dual_level_open();

// A copy of `primal` that carries a copy of `tangent`.
Var make_dual(const Var& primal, const Var& tangent);
// The value with its graph but no tangent, and the tangent if there is one.
Var primal_of(const Var& var);
Var tangent_of(const Var& var);

void set_dual_tangent(VarState& state, Var tangent);

}  // namespace tg
