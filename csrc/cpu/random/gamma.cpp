#include "kernels/host/gamma.h"

#include <cmath>
#include <numbers>

#include "core/philox.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/random.h"

namespace tg::kernels::cpu {
namespace {

// Uniform numbers in (0, 1) for one element, as many as its rejections need.
class Noise {
 public:
  Noise() = default;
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
  RandomKey key_{};
  uint64_t block_ = 0;
};

constexpr int64_t kDrawnTogether = 128;

// Marsaglia and Tsang (2000), for a finite a >= 1. The first proposal is the normal value z.
double gamma_sample(double a, double z, Noise& noise) {
  const double d = a - 1.0 / 3;
  for (;; z = noise.normal()) {
    const double offset = z / (3 * std::sqrt(d));
    if (offset <= -1) continue;
    const double u = noise.uniform();
    const auto passes_exactly = [&] {
      const double log_v = 3 * std::log1p(offset);
      return std::log(u) < z * z / 2 + d * (log_v - std::expm1(log_v));
    };
    // The first test is their cheap bound, which settles nine in ten.
    if (u < 1 - 0.0331 * (z * z) * (z * z) || passes_exactly())
      return d * (1 + offset) * (1 + offset) * (1 + offset);
  }
}

// Below 1, Gamma(a) is Gamma(a + 1) times u^(1 / a). What every element needs goes through the vector loops.
void log_samples(const double* a, Noise* noises, double* out, int64_t count) {
  const auto map_in_place = [&](Fn fn, double* values) {
    const void* const inputs[] = {values};
    loops<double>().map[static_cast<int>(fn)](inputs, values, count);
  };
  double shrinks[kDrawnTogether];
  double radii[kDrawnTogether];
  double angles[kDrawnTogether];
  for (int64_t i = 0; i < count; ++i) {
    shrinks[i] = a[i] < 1 ? noises[i].uniform() : 1;
    radii[i] = noises[i].uniform();
    angles[i] = 2 * std::numbers::pi * noises[i].uniform();
  }
  map_in_place(Fn::Log, shrinks);
  map_in_place(Fn::Log, radii);
  map_in_place(Fn::Cos, angles);
  for (int64_t i = 0; i < count; ++i) {
    const double z = std::sqrt(-2 * radii[i]) * angles[i];
    out[i] = !(a[i] > 0)        ? NAN
             : std::isinf(a[i]) ? a[i]
                                : gamma_sample(a[i] < 1 ? a[i] + 1 : a[i], z, noises[i]);
  }
  map_in_place(Fn::Log, out);
  for (int64_t i = 0; i < count; ++i) out[i] += shrinks[i] / a[i];
}

// Best and Fisher (1979): rejection from a wrapped Cauchy distribution, in which tan(angle / 2) is a Cauchy
// value. The ratio of the densities is proportional to w exp(-w), and two in three proposals pass at the
// least.
double von_mises_angle(double concentration, Noise& noise) {
  if (!(concentration >= 0)) return NAN;
  if (concentration > 1e300) return noise.normal() / std::sqrt(concentration);
  const double twice = 2 * concentration;
  const double least = 0.5 + 0.5 / (std::hypot(1.0, twice) + twice);
  while (true) {
    const double t =
        std::sqrt(least / (least + twice)) * std::tan(std::numbers::pi * (noise.uniform() - 0.5));
    const double w = least + twice * (t * t / (1 + t * t));
    if (noise.uniform() < w * std::exp(1 - w)) return 2 * std::atan(t);
  }
}

void draw_each(const Tensor& keys, const Tensor& a, const Tensor& out,
               void (*draw)(const double* a, Noise* noises, double* out, int64_t count)) {
  if (out.numel() == 0) return;
  const Tensor dense_keys = contiguous(keys, DType::Int64);
  const Tensor parameters = contiguous(a, DType::Float64);
  const int64_t slice = out.numel() / (keys.numel() / 2);
  parallel_ranges(out.numel(), grain_for(100), [&](int64_t begin, int64_t end) {
    Noise noises[kDrawnTogether];
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min({kDrawnTogether, end - begin, slice - begin % slice});
      const RandomKey key = key_at(dense_keys, begin / slice);
      for (int64_t i = 0; i < count; ++i) noises[i] = Noise(key, begin % slice + i);
      draw(parameters.data<double>() + begin, noises, out.data<double>() + begin, count);
    }
  });
}

}  // namespace

void log_gamma_samples(const Tensor& keys, const Tensor& a, const Tensor& out) {
  draw_each(keys, a, out, log_samples);
}

void von_mises_samples(const Tensor& keys, const Tensor& a, const Tensor& out) {
  draw_each(keys, a, out, [](const double* concentrations, Noise* noises, double* angles, int64_t count) {
    for (int64_t i = 0; i < count; ++i) angles[i] = von_mises_angle(concentrations[i], noises[i]);
  });
}

}  // namespace tg::kernels::cpu
