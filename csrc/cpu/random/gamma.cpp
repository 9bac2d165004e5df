#include "kernels/host/gamma.h"

#include <cmath>
#include <complex>
#include <numbers>

#include "core/philox.h"
#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/formulas/special.h"
#include "kernels/random.h"

namespace tg::kernels::cpu {
namespace {

// Uniform numbers in (0, 1) for one element, as many as its rejections need.
class Noise {
 public:
  Noise(const RandomKey& key, uint64_t position) : key_(key), block_(position << 16) {}

  double uniform() {
    constexpr uint64_t kLow = 0xffffffff;
    uint64_t words[4] = {block_ & kLow, block_ >> 32, key_.stream & kLow, key_.stream >> 32};
    philox(words, key_.seed, [](uint64_t a, uint64_t b) { return a * b; });
    ++block_;
    return (static_cast<double>((words[0] << 32 | words[1]) >> 12) + 0.5) * 0x1p-52;
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  RandomKey key_;
  uint64_t block_;
};

// Marsaglia and Tsang (2000). Below 1, Gamma(a) is Gamma(a + 1) times u^(1 / a).
double log_sample(double a, Noise& noise) {
  if (!(a > 0)) return NAN;
  if (std::isinf(a)) return a;
  const double d = (a < 1 ? a + 1 : a) - 1.0 / 3;
  const double shrink = a < 1 ? std::log(noise.uniform()) / a : 0;
  while (true) {
    const double z = noise.normal();
    const double offset = z / (3 * std::sqrt(d));
    if (offset <= -1) continue;
    const double log_v = 3 * std::log1p(offset);
    if (std::log(noise.uniform()) < z * z / 2 + d * (log_v - std::expm1(log_v)))
      return std::log(d) + log_v + shrink;
  }
}

// One tail of the distribution over x^a exp(-x) / Gamma(a), and that ratio's derivative by a.
struct Tail {
  bool is_lower;
  double ratio, slope;
};

constexpr double kTolerance = 1e-15;
constexpr int kMostTerms = 1 << 22;  // about 8 sqrt(a) are needed

// The sum over n of x^n / (a (a + 1) ... (a + n)).
Tail lower_tail(double a, double x) {
  double term = 1 / a;
  double harmonic = 1 / a;
  Tail tail{true, term, -term * harmonic};
  for (int n = 1; n < kMostTerms && term > kTolerance * tail.ratio; ++n) {
    term *= x / (a + n);
    harmonic += 1 / (a + n);
    tail.ratio += term;
    tail.slope -= term * harmonic;
  }
  return tail;
}

// 1 / (x + 1 - a - 1 (1 - a) / (x + 3 - a - 2 (2 - a) / ...)), by Lentz's method. A tiny imaginary part of
// a carries the derivative.
Tail upper_tail(double a, double x) {
  constexpr double kStep = 1e-30;
  const std::complex<double> shape(a, kStep);
  std::complex<double> b = x + 1 - shape;
  std::complex<double> c = b;
  std::complex<double> d = 0;
  std::complex<double> denominator = b;
  for (int n = 1; n < kMostTerms; ++n) {
    const std::complex<double> numerator = (shape - double(n)) * double(n);
    b += 2;
    d = 1.0 / (b + numerator * d);
    c = b + numerator / c;
    const std::complex<double> change = c * d;
    denominator *= change;
    if (!(std::abs(change.real() - 1) + std::abs(change.imag()) / kStep > 4 * kTolerance)) break;
  }
  const std::complex<double> ratio = 1.0 / denominator;
  return {false, ratio.real(), ratio.imag() / kStep};
}

Tail smaller_tail(double a, double x) { return x <= a + 1 ? lower_tail(a, x) : upper_tail(a, x); }

double cdf(double a, double x) {
  if (!(a > 0 && x >= 0)) return NAN;
  if (std::isinf(x)) return 1;
  const Tail tail = smaller_tail(a, x);
  const double mass = tail.ratio * std::exp(a * std::log(x) - x - formulas::log_gamma(a));
  return tail.is_lower ? mass : 1 - mass;
}

// -(dP/da) / (dP/dlog x): the implicit gradient of Figurnov, Mohamed and Mnih (2018).
double quantile_slope(double a, double log_x) {
  if (a > 1e5) {  // the expansion in 1 / a is within 1e-8 there, and the sums grow long
    const double w = log_x - std::log(a);
    return (w == 0 ? 1 : w / std::expm1(w)) * (1 + 1 / (6 * a)) / a;
  }
  const Tail tail = smaller_tail(a, std::exp(log_x));
  const double growth = (log_x - formulas::polygamma(0, a)) * tail.ratio + tail.slope;
  return tail.is_lower ? -growth : growth;
}

// out[i] = function(i)
template <class Function>
void fill(const Tensor& out, const Function& function) {
  double* values = out.data<double>();
  parallel_ranges(out.numel(), grain_for(100), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = function(i);
  });
}

void map_pairs(const Tensor& a, const Tensor& b, const Tensor& out, double (*function)(double, double)) {
  const Tensor first = contiguous(a, DType::Float64);
  const Tensor second = contiguous(b, DType::Float64);
  fill(out, [&](int64_t i) { return function(first.data<double>()[i], second.data<double>()[i]); });
}

}  // namespace

void log_gamma_samples(const Tensor& keys, const Tensor& a, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor dense_keys = contiguous(keys, DType::Int64);
  const Tensor shapes = contiguous(a, DType::Float64);
  const int64_t slice = out.numel() / (keys.numel() / 2);
  fill(out, [&](int64_t i) {
    Noise noise(key_at(dense_keys, i / slice), i % slice);
    return log_sample(shapes.data<double>()[i], noise);
  });
}

void gamma_cdf(const Tensor& a, const Tensor& x, const Tensor& out) { map_pairs(a, x, out, cdf); }

void gamma_quantile_slope(const Tensor& a, const Tensor& log_x, const Tensor& out) {
  map_pairs(a, log_x, out, quantile_slope);
}

}  // namespace tg::kernels::cpu
