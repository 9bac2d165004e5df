// Checkpointing: the graph is recorded as usual, but its saved values are dropped, and computed again by
// running the function a second time when a backward pass first asks for one.
#pragma once

#include <functional>

#include "autograd/var.h"

namespace tg {

// `run` is called with the arguments now, and `run_again` with equal ones for each recomputation. Inside
// a transform, with dual tensors, or when nothing is recording, nothing is dropped.
void checkpoint(VarSpan arguments, const std::function<void()>& run, std::function<void(VarSpan)> run_again,
                bool compares_values = true);

}  // namespace tg
