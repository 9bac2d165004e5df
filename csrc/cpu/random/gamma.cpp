#include "kernels/host/gamma.h"

#include <cmath>
#include <numbers>

#include "core/philox.h"
#include "core/thread_pool.h"
#include "cpu/elementwise/map_block.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/random.h"

namespace tg::kernels::cpu {
namespace {

// In (0, 1).
double uniform_from(uint64_t high_word, uint64_t low_word) {
  return (static_cast<double>(static_cast<int64_t>((high_word << 32 | low_word) >> 12)) + 0.5) * 0x1p-52;
}

// Uniform numbers for one element, as many as its rejections need.
class Noise {
 public:
  Noise(const RandomKey& key, uint64_t position) : key_(key), block_(position << 16) {}

  double uniform() {
    constexpr uint64_t kLow = 0xffffffff;
    uint64_t words[4] = {block_ & kLow, block_ >> 32, key_.stream & kLow, key_.stream >> 32};
    philox(words, key_.seed, [](uint64_t a, uint64_t b) { return a * b; });
    ++block_;
    return uniform_from(words[0], words[1]);
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  RandomKey key_;
  uint64_t block_;
};

constexpr int64_t kDrawnTogether = 128;

// Marsaglia and Tsang (2000), for a concentration d + 1/3 that is finite and at least 1. A proposal is a
// normal value over 3 sqrt(d), with a uniform one, and the first is given.
double gamma_sample(double d, double offset, double u, Noise noise) {
  for (;; offset = noise.normal() / (3 * std::sqrt(d)), u = noise.uniform()) {
    const double square = offset * offset;
    const auto passes_exactly = [&] {
      const double log_v = 3 * std::log1p(offset);
      return std::log(u) < 4.5 * (d * square) + d * (log_v - std::expm1(log_v));
    };
    // The exact limit of log(u) is 3 d times the series of log1p(offset) from its fourth power on. A bound on
    // that settles nearly all proposals that pass.
    const double bound = 0.75 * d * square * square;
    if ((1 - u > bound && (1 - u) * (1 + offset) > bound) || (offset > -1 && passes_exactly()))
      return d * (1 + offset) * (1 + offset) * (1 + offset);
  }
}

// Below 1, Gamma(a) is Gamma(a + 1) times u^(1 / a). The first proposals go through the vector loops.
void log_samples(const RandomKey& key, int64_t first, int64_t count, const double* a, double* out) {
  constexpr int64_t kWordsOfEach = 8;
  constexpr uint64_t kPastTheWords = uint64_t{1} << 47;
  uint32_t words[kWordsOfEach * kDrawnTogether];
  simd_table().random_words(key, kWordsOfEach * first, kWordsOfEach * count, words);
  const auto uniform = [&](int64_t i, int64_t number) {
    return uniform_from(words[kWordsOfEach * i + 2 * number], words[kWordsOfEach * i + 2 * number + 1]);
  };
  const auto map_in_place = [count](Fn fn, double* values) { map_block(fn, values, values, count); };
  double shrinks[kDrawnTogether];
  double radii[kDrawnTogether];
  double angles[kDrawnTogether];
  double levels[kDrawnTogether];  // d
  for (int64_t i = 0; i < count; ++i) {
    shrinks[i] = a[i] < 1 ? uniform(i, 0) : 1;
    levels[i] = (a[i] < 1 ? a[i] + 1 : a[i]) - 1.0 / 3;
    radii[i] = uniform(i, 1);
    angles[i] = 2 * std::numbers::pi * uniform(i, 2);
  }
  map_in_place(Fn::Log, shrinks);
  map_in_place(Fn::Log, radii);
  map_in_place(Fn::Cos, angles);
  for (int64_t i = 0; i < count; ++i) radii[i] = radii[i] * (-2.0 / 9) / levels[i];
  map_in_place(Fn::Sqrt, radii);
  for (int64_t i = 0; i < count; ++i) {
    const Noise noise(key, kPastTheWords + first + i);
    out[i] = !(a[i] > 0)        ? NAN
             : std::isinf(a[i]) ? a[i]
                                : gamma_sample(levels[i], radii[i] * angles[i], uniform(i, 3), noise);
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

void von_mises_angles(const RandomKey& key, int64_t first, int64_t count, const double* concentrations,
                      double* out) {
  for (int64_t i = 0; i < count; ++i) {
    Noise noise(key, first + i);
    out[i] = von_mises_angle(concentrations[i], noise);
  }
}

// `draw` gets a few neighbouring elements of one key's slice at a time.
void draw_each(const Tensor& keys, const Tensor& a, const Tensor& out, decltype(log_samples)* draw) {
  if (out.numel() == 0) return;
  const Tensor dense_keys = contiguous(keys, DType::Int64);
  const Tensor parameters = contiguous(a, DType::Float64);
  const int64_t slice = out.numel() / (keys.numel() / 2);
  parallel_ranges(out.numel(), grain_for(100), [&](int64_t begin, int64_t end) {
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min({kDrawnTogether, end - begin, slice - begin % slice});
      draw(key_at(dense_keys, begin / slice), begin % slice, count, parameters.data<double>() + begin,
           out.data<double>() + begin);
    }
  });
}

}  // namespace

void log_gamma_samples(const Tensor& keys, const Tensor& a, const Tensor& out) {
  draw_each(keys, a, out, log_samples);
}

void von_mises_samples(const Tensor& keys, const Tensor& a, const Tensor& out) {
  draw_each(keys, a, out, von_mises_angles);
}

}  // namespace tg::kernels::cpu
