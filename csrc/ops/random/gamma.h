// The gamma distribution of rate 1, in float64. By its shape parameter `a` there is one derivative only.
#pragma once

#include "ops/random/random.h"

namespace tg {

// The logarithm of a sample for each element of `a`. It moves with `a` as its quantile does.
Var log_gamma_sample(const Var& a, const Generator& generator);
// P(a, x), the regularized lower incomplete gamma function. The operands broadcast.
Var gamma_cdf(const Var& a, const Var& x);

}  // namespace tg
