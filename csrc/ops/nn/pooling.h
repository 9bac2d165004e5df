// Maxima and averages over windows of the last one to three axes.
#pragma once

#include "kernels/windows.h"
#include "ops/nn/sliding.h"

namespace tg {

// The geometry of fixed windows. An empty stride is the kernel's size.
kernels::Sliding pooling_windows(const char* op, const Var& x, int rank, WindowSettings settings,
                                 bool rounds_up);
// The geometry of windows that give an output of this size.
kernels::Sliding adaptive_windows(const char* op, const Var& x, int rank, const Shape& size);

// (maxima, their positions in the flattened planes as int32 or int64). Of equal maxima, the first takes the
// gradient. Positions that are not wanted may be left out.
Vars max_pool(const char* op, const Var& x, const kernels::Sliding& sliding, bool wants_places = true);

Var average_pool(const char* op, const Var& x, const kernels::Sliding& sliding,
                 kernels::Divisor divisor = {});

}  // namespace tg
