// The special functions that only the CPU has, in double. docs/numerics.md states their errors.
//
// An `order` is from 0 to `kMaxSpecialOrder`. For the Bessel functions it is the usual one, and for the
// others it asks for that derivative. No input takes more than a fixed number of steps.
#pragma once

#include "kernels/fn.h"

namespace tg::kernels::cpu {

double bessel_j(int order, double x);
double bessel_y(int order, double x);
// Scaled, these are exp(-|x|) I(x) and exp(x) K(x).
double bessel_i(int order, double x, bool is_scaled);
double bessel_k(int order, double x, bool is_scaled);

// Ai(x) and Ai'(x).
struct AiryValues {
  double value, slope;
};
AiryValues airy(double x);

// The derivatives below are by `a`.
// P(a, x), the distribution function of Gamma(a, 1); and Q(a, x) = 1 - P(a, x).
double lower_gamma(int order, double a, double x);
double upper_gamma(double a, double x);
// x^(a - 1) exp(-x) / Gamma(a), which is dP/dx.
double gamma_density(int order, double a, double x);
// That derivative of P, of order 1 or more, over dP/dlog(x). It stays finite where both underflow.
double gamma_ratio(int order, double a, double log_x);

// A polynomial of a family from ChebyshevT to Legendre. The degree is truncated, and a negative one gives 0.
double orthogonal_polynomial(Fn family, int order, double x, double degree);

}  // namespace tg::kernels::cpu
