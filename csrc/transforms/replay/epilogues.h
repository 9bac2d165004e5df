// Joins a convolution on the CPU with the norm, the sum and the activation that follow it.
#pragma once

#include "transforms/replay/trace.h"

namespace tg::replay {

// Each such chain becomes one call, in the place of its last, that stores only the last result.
void join_epilogues(Trace& trace);

// Whether the op is a product on whose second input, the weight, the CPU's kernel spends time packing.
bool packs_its_weight(const Op& op);

}  // namespace tg::replay
