// How a backward pass shows its gradients to the hooks of a node or a leaf.
#pragma once

#include "autograd/node.h"

namespace tg {

bool has_hooks(const Vertex& vertex, int slot);

// Runs the hooks on the gradients of a vertex's outputs. With `fills_grads`, the Vars that retain theirs then
// get them.
void run_output_hooks(const Vertex& vertex, Var* gradients, bool fills_grads);

// Runs a vertex's hooks of kBeforeRule on its seeds, or those of kAfterRule on its inputs' gradients.
void run_rule_hooks(const Vertex& vertex, int slot, Vars& gradients, VarSpan seeds = {});

// A leaf's rule is to add to its cell, between its hooks.
void add_to_leaf(GradientCell& cell, Var gradient);

}  // namespace tg
