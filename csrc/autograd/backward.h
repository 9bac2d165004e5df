// Reverse mode: walks the graph from its outputs, latest node first.
#pragma once

#include <functional>

#include "autograd/sparse/gradient.h"

namespace tg {

struct BackwardOptions {
  bool retain_graph = false;
  bool create_graph = false;
};

// Adds into the .grad of every leaf, or of `inputs` alone. An undefined or missing seed is 1, for a scalar.
void backward(VarSpan outputs, VarSpan seeds = {}, BackwardOptions options = {}, VarSpan inputs = {});

// For hooks: runs `callback` once this pass has filled every .grad, unless it throws. A pass of `grad`,
// which fills none, runs it only with `even_for_grad`.
void after_backward(std::function<void()> callback, bool even_for_grad = false);

// Returns the gradients, and runs only the nodes that lead to `inputs`. An unused input's is undefined.
// With `sparse`, so is one that is sparse, which goes there at the input's position.
Vars grad(VarSpan outputs, VarSpan inputs, VarSpan seeds = {}, BackwardOptions options = {},
          std::vector<SparseGradient>* sparse = nullptr);

// The same on bare edges, in whatever recording mode the caller set. Saved values come without their edges.
Vars pull_back(std::span<const Port> outputs, VarSpan seeds, std::span<const Port> inputs, bool retain_graph);

}  // namespace tg
