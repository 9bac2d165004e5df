// The gamma distribution of rate 1, in float64.
#pragma once

#include "ops/random/random.h"

namespace tg {

// The logarithm of a sample for each element of `a`. It moves with `a` as its quantile does.
Var log_gamma_sample(const Var& a, const Generator& generator);

}  // namespace tg
