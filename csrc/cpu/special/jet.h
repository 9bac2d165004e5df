// Truncated Taylor series, with which a formula in one variable also gives its derivatives.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/formulas/orders.h"
#include "kernels/formulas/special.h"

namespace tg::kernels::cpu {

// terms[0] + terms[1] e + ... + terms[N - 1] e^(N - 1), for a small step e of the variable.
template <int N>
struct Jet {
  double terms[N] = {};

  Jet(double constant = 0) { terms[0] = constant; }
  // value + slope e
  static Jet line(double value, double slope = 1) {
    Jet jet(value);
    if constexpr (N > 1) jet.terms[1] = slope;
    return jet;
  }
  // scale exp(rate e)
  static Jet exponential(double scale, double rate) {
    Jet jet(scale);
    for (int i = 1; i < N; ++i) jet.terms[i] = jet.terms[i - 1] * rate / i;
    return jet;
  }

  double derivative(int order) const {
    double result = terms[order];
    for (int i = 2; i <= order; ++i) result *= i;
    return result;
  }

  Jet& operator+=(const Jet& other) {
    for (int i = 0; i < N; ++i) terms[i] += other.terms[i];
    return *this;
  }
  friend Jet operator+(Jet a, const Jet& b) { return a += b; }
  friend Jet operator-(const Jet& a) { return a * -1.0; }
  friend Jet operator-(const Jet& a, const Jet& b) { return a + -b; }
  friend Jet operator*(Jet a, double factor) {
    for (double& term : a.terms) term *= factor;
    return a;
  }
  friend Jet operator*(const Jet& a, const Jet& b) {
    Jet product = b * a.terms[0];
    for (int i = 1; i < N; ++i) {
      for (int j = i; j < N; ++j) product.terms[j] += a.terms[i] * b.terms[j - i];
    }
    return product;
  }
  friend Jet operator/(Jet a, const Jet& b) {
    for (int i = 0; i < N; ++i) {
      for (int j = 0; j < i; ++j) a.terms[i] -= a.terms[j] * b.terms[i - j];
      a.terms[i] /= b.terms[0];
    }
    return a;
  }

  // From y' = y x'.
  friend Jet exp_of(const Jet& x) {
    Jet y(std::exp(x.terms[0]));
    for (int i = 1; i < N; ++i) {
      for (int j = 1; j <= i; ++j) y.terms[i] += j * x.terms[j] * y.terms[i - j] / i;
    }
    return y;
  }

  // The three below are what `hurwitz_zeta` asks of a number. The exponent is a `line`.
  friend Jet raised(double base, const Jet& exponent) {
    const double power = std::pow(base, exponent.terms[0]);
    return N == 1 || power == 0 ? power
                                : exponential(power, exponent.terms[std::min(1, N - 1)] * std::log(base));
  }
  friend double value_of(const Jet& jet) { return jet.terms[0]; }
  friend bool is_negligible(const Jet& part, const Jet& sum) {
    for (int i = 0; i < N; ++i) {
      if (!formulas::is_negligible(part.terms[i], sum.terms[i])) return false;
    }
    return true;
  }
};

// That derivative of `function`, which is given a `Jet` for its type alone. The low orders get short ones.
template <class Function>
double derivative_of(int order, Function function) {
  if (order == 0) return function(Jet<1>()).derivative(0);
  if (order == 1) return function(Jet<2>()).derivative(1);
  if (order < 4) return function(Jet<4>()).derivative(order);
  return function(Jet<formulas::kMaxSpecialOrder + 1>()).derivative(order);
}

}  // namespace tg::kernels::cpu
