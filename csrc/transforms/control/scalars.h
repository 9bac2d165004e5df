// Replaces a body's kernels on tiny tensors with arithmetic on their elements.
//
// Each element is followed on its own, so copies, stacks and slices cost nothing, what is computed twice is
// computed once, and an element is stored only if another kernel or the caller reads it.
#pragma once

#include "transforms/replay/trace.h"

namespace tg::control {

// It leaves the trace as it is unless that is expected to be slower. The results keep every bit, unless
// `may_reorder` lets sums and products add their terms in another order, and drops additions of zero.
void scalarize(replay::Trace& trace, bool may_reorder);

}  // namespace tg::control
