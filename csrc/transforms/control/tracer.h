// Makes graphs of functions, by calling them on placeholders: tensors that have a layout but no values.
#pragma once

#include "transforms/control/graph.h"

namespace tg::control {

// What a program's own functions do with the tensors that they are given, and with those that they close
// over.
struct Traced {
  // A generator that is drawn from. Its state is one more input and one more output.
  struct Randomness {
    Var state;
    int64_t draws = 0;  // outside of the loops and branches inside
  };

  // Inputs: the captured tensors, the generators' states, the arguments. Outputs: the states, the results.
  std::vector<Graph> graphs;
  Vars captured;
  std::vector<Randomness> generators;
};

// Fails if a function reads a value, changes a tensor from outside it or does anything else that no graph
// can.
Traced trace(std::span<const Function> functions, std::span<const Tensor> layouts, bool require_grad);

// For a function of our own, which closes over constants alone.
Graph graph_of(const Function& function, std::span<const Tensor> layouts);

}  // namespace tg::control
