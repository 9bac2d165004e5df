// For formulas whose temporaries would outgrow their operands and their result. They go a block at a time,
// and the graph keeps only each block's operands.
#pragma once

#include <functional>

#include "autograd/var.h"

namespace tg {

// The elements of a block: few enough for the CPU's cache, and enough to repay a GPU's launches.
inline int64_t block_elements(Device device) { return device == Device::Cpu ? 1 << 18 : 1 << 24; }

using BlockFormula = std::function<Var(VarSpan inputs)>;

// formula(inputs), which the backward pass works out again. It must depend on nothing else that can change.
// Under vmap, nested transforms or tangents, it is recorded as any other formula is.
Var recomputed(const char* name, VarSpan inputs, BlockFormula formula);

}  // namespace tg
