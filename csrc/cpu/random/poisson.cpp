#include "kernels/host/poisson.h"

#include <cmath>

#include "core/thread_pool.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// Above this, the expansion's error in probability, about 0.01 / rate, is as small as the search's rounding.
constexpr double kLargeRate = 1e6;

// Takes the probabilities off `u`, from the mode outwards, until it runs out: about sqrt(rate) steps.
double search_from_mode(double rate, double u) {
  const double mode = std::floor(rate);
  int sign = 0;
  double above = std::exp((mode > 0 ? mode * std::log(rate) : 0) - rate - lgamma_r(mode + 1, &sign));
  double below = above;
  u -= above;
  for (int step = 1; u >= 0 && above + below > 1e-18; ++step) {
    above *= rate / (mode + step);
    u -= above;
    if (u < 0) return mode + step;
    below *= std::max(mode - step + 1, 0.0) / rate;
    u -= below;
    if (u < 0) return mode - step;
  }
  return mode;
}

// The Cornish-Fisher expansion, which has the right mean, variance and skew.
double from_normal(double rate, double z) {
  return std::isinf(rate) ? rate : std::round(rate + std::sqrt(rate) * z + (z * z - 1) / 6);
}

}  // namespace

void poisson(const Tensor& rates, const Tensor& uniform, const Tensor& normal, const Tensor& out) {
  const Tensor means = contiguous(rates, DType::Float64);
  const Tensor u = contiguous(uniform, DType::Float64);
  const Tensor z = contiguous(normal, DType::Float64);
  const Staged counts(out, DType::Float64);
  parallel_ranges(out.numel(), grain_for(200), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double rate = means.data<double>()[i];
      counts.data<double>()[i] = rate < kLargeRate ? search_from_mode(rate, u.data<double>()[i])
                                                   : from_normal(rate, z.data<double>()[i]);
    }
  });
  counts.commit();
}

}  // namespace tg::kernels::cpu
