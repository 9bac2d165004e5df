// Samples of the gamma distribution of rate 1, and of von Mises's, in float64.
#pragma once

#include "ops/random/random.h"

namespace tg {

// The logarithm of a sample for each element of `a`. It moves with `a` as its quantile does.
Var log_gamma_sample(const Var& a, const Generator& generator);
// An angle around 0 for each concentration. It has no derivative.
Var von_mises_sample(const Var& concentration, const Generator& generator);

}  // namespace tg
