// Max pooling with random strides.
#pragma once

#include "autograd/var.h"

namespace tg {

// (maxima, their positions in the flattened planes) over the last 2 or 3 axes. `samples` (batch, channels,
// rank) in [0, 1) place the windows of each plane; for images, the width's comes first.
Vars fractional_max_pool(const Var& x, int64_t rank, const Shape& kernel, const Shape& size,
                         const Var& samples);

}  // namespace tg
