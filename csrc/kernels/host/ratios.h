// f(x) / x, for the two functions f that are x to first order: expm1 and log1p.
#pragma once

#include <array>

#include "kernels/fn.h"
#include "kernels/kernel.h"

namespace tg::kernels::cpu {

// Below this size the quotient's derivatives would cancel, and its series is exact in float64.
inline constexpr double kRatioSeriesReach = 1e-2;
using RatioSeries = std::array<double, 9>;

// The coefficients of 1, x, x^2, ...
constexpr RatioSeries ratio_series(Fn fn) {
  RatioSeries series{1};
  for (size_t n = 1; n < series.size(); ++n) {
    const auto power = static_cast<double>(n);
    series[n] = series[n - 1] * (fn == Fn::Expm1 ? 1 : -power) / (power + 1);
  }
  return series;
}

// Both work in float64.
void over_argument(Fn fn, const Tensor& x, const Tensor& out);
void over_argument_backward(Fn fn, const Tensor& seed, const Tensor& x, const Tensor& dx);

}  // namespace tg::kernels::cpu
