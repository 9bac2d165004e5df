// Elementwise exponentials, logarithms, trigonometry and special functions.
#pragma once

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise exp, expm1, log, log1p, log2, log10, logaddexp, xlogy;
extern const Pointwise sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, asinh, acosh, atanh;
extern const Pointwise erf, erfc, erfinv, lgamma, digamma;
extern const Pointwise copysign;

Var polygamma(int64_t order, const Var& x);
Var logit(const Var& x, std::optional<double> eps);
Var multigammaln(const Var& x, int64_t dimension);

// exp(x) / (exp(x) + exp(y)), which is 1/2 where both are the same infinity.
Var share_of_exp_sum(const Var& x, const Var& y);

}  // namespace tg
