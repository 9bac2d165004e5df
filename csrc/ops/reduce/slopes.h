// Derivatives of sampled functions, estimated by finite differences.
#pragma once

#include "autograd/var.h"

namespace tg {

// The slope of y along `dim`. `spacing` is one step for all, or a vector of the points' coordinates. It is
// exact for parabolas, but for lines alone at the two ends if `edge_order` is 1.
Var sampled_slope(const Var& y, const Var& spacing, int64_t dim, int64_t edge_order);

}  // namespace tg
