// Special functions beyond those of the C library. Each has derivatives up to `kMaxSpecialOrder`.
#pragma once

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise log_ndtr, ndtri, entr, xlog1py, airy_ai;
// exp(x^2) erfc(x)
Var erfcx(const Var& x);
// sin(pi x) / (pi x), and sin(x) / x
Var sinc(const Var& x);
Var spherical_bessel_j0(const Var& x);

// Each takes a whole order of 0 or more, and then x. Scaled, they are exp(-|x|) I(x) and exp(x) K(x).
extern const Pointwise bessel_j, bessel_y, bessel_i, bessel_k, scaled_bessel_i, scaled_bessel_k;

// The sum over k >= 0 of (q + k)^-s.
Var zeta(const Var& s, const Var& q);

// The regularized incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x).
Var igamma(const Var& a, const Var& x);
extern const Pointwise igammac;
// d log(x) / da along the curve on which P(a, x) is constant.
Var gamma_quantile_slope(const Var& a, const Var& log_x);

// Each takes the order of a derivative, x and the degree.
extern const Pointwise chebyshev_t, chebyshev_u, chebyshev_v, chebyshev_w, hermite_h, hermite_he, laguerre,
    legendre;
// The family's polynomial at 2x - 1.
Var shifted_polynomial(const Pointwise& family, const Var& x, const Var& degree);

}  // namespace tg
