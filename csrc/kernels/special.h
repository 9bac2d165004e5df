// Special functions that the C library lacks.
#pragma once

namespace tg::kernels {

double inverse_erf(double x);
double log_gamma(double x);
// The derivative of lgamma of order `order + 1`: digamma for 0, trigamma for 1.
double polygamma(int order, double x);

inline constexpr int kMaxPolygammaOrder = 100;

}  // namespace tg::kernels
