// Each pass takes blocks of pixels. Their sums for each channel are combined in float64 into those of the
// sets that are standardized together: a channel of the whole batch, or a group of one image's channels.
#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/blocks.h"
#include "cpu/convolution/convolution_parts.h"
#include "cpu/nn/moment_row.h"
#include "cpu/simd/images/pixels.h"

namespace tg::kernels::cpu {
namespace {

// The tensor as (samples, pixels, channels). A sample is an image, or for batch norm the whole batch.
struct NormSets {
  int64_t samples, pixels, channels, members;  // a set is `members` neighbouring channels of a sample
  int64_t length, blocks;                      // of the blocks of a sample

  NormSets(const Tensor& x, int64_t groups)
      : samples(groups > 0 ? x.size(0) : 1),
        pixels(x.numel() / x.size(1) / samples),
        channels(x.size(1)),
        members(groups > 0 ? channels / groups : 1),
        length(even_piece(pixels, std::clamp<int64_t>(grain_for(channels), 64, 256))),
        blocks(ceil_div(pixels, length)) {}

  double count() const { return static_cast<double>(pixels * members); }
  int64_t pixels_in(int64_t block) const { return std::min(length, pixels - block * length); }

  // Calls body(sample, number among all blocks, size, where it lies), on all threads.
  template <class Body>
  void for_blocks(const Body& body) const {
    parallel_ranges(samples * blocks, grain_for(2 * length * channels), [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) {
        const int64_t sample = number / blocks;
        const int64_t rows = pixels_in(number % blocks);
        body(sample, number, simd::PixelBlock{rows, channels},
             Runs{(sample * pixels + number % blocks * length) * channels, 1, rows * channels, 0});
      }
    });
  }
};

// The loops for a tensor's dtype, and one thread's window on it. Only what they cannot read as it is gets
// copied.
template <class T>
class PixelBlocks {
 public:
  PixelBlocks(const Tensor& tensor, Runs runs)
      : tensor_(tensor),
        runs_(runs),
        is_bfloat16_(std::is_same_v<T, float> && tensor && tensor.dtype() == DType::BFloat16),
        blocks_(tensor, is_bfloat16_ ? 0 : runs.width) {}

  const simd::PixelPasses<T>& passes() const {
    return is_bfloat16_ ? layer_loops<T>().pixels->bfloat16 : layer_loops<T>().pixels->plain;
  }
  const void* read() const {
    return is_bfloat16_ ? place() : static_cast<const void*>(blocks_.read(runs_).data);
  }
  void* place() const {
    if (is_bfloat16_) return tensor_.data<uint16_t>() + runs_.first;
    return blocks_.place(runs_).data;
  }
  void commit() const {
    if (!is_bfloat16_) blocks_.commit(runs_);
  }

 private:
  const Tensor& tensor_;
  Runs runs_;
  bool is_bfloat16_;
  Blocks<T> blocks_;
};

// out = (x - c) a + b + dy g, with factors (samples, 4, channels). dy may be undefined.
template <class T>
void combine_pixels(const NormSets& sets, const Tensor& x, const Tensor& dy, const T* factors,
                    const Tensor& out) {
  const Staged target(out.with_dim_last(1), x.dtype());
  sets.for_blocks([&](int64_t sample, int64_t, simd::PixelBlock block, Runs runs) {
    const PixelBlocks<T> results(target.tensor(), runs);
    results.passes().combine(block, PixelBlocks<T>(x, runs).read(), PixelBlocks<T>(dy, runs).read(),
                             factors + sample * 4 * sets.channels, results.place());
    results.commit();
  });
  target.commit();
}

// Sums in T, for parameters and moments in P. Returns false, having stored no result, if a sum in P
// overflowed, or if squares that were too small for P may have mattered.
template <class T, class P>
bool standardize_pixels(const NormSets& sets, const Tensor& x, const P* weight, const P* bias, double epsilon,
                        const Tensor& y, MomentRow<P>* moments) {
  const int64_t channels = sets.channels;
  const Scratch<T> sums(sets.samples * sets.blocks * 3 * channels);
  sets.for_blocks([&](int64_t, int64_t number, simd::PixelBlock block, Runs runs) {
    const PixelBlocks<T> pixels(x, runs);
    pixels.passes().measure(block, pixels.read(), &sums[number * 3 * channels]);
  });
  const Scratch<T> factors(sets.samples * 4 * channels);
  CachedVector<double> pivots(channels), firsts(channels), seconds(channels);
  for (int64_t sample = 0; sample < sets.samples; ++sample) {
    // The sums of x - pivot and of its square, where the pivot is the centre of the set's first block.
    const T* centres = &sums[sample * sets.blocks * 3 * channels];
    for (int64_t c = 0; c < channels; c += sets.members) std::fill_n(&pivots[c], sets.members, centres[c]);
    // Float64 has no digits to spare, so its pivot moves on to the centre of all blocks.
    if constexpr (std::is_same_v<P, double>) {
      for (int64_t block = 1; block < sets.blocks; ++block) {
        const double share = 1 / static_cast<double>(block + 1);
        for (int64_t c = 0; c < channels; ++c)
          pivots[c] += (centres[block * 3 * channels + c] - pivots[c]) * share;
      }
    }
    std::ranges::fill(firsts, 0);
    std::ranges::fill(seconds, 0);
    for (int64_t block = 0; block < sets.blocks; ++block, centres += 3 * channels) {
      const auto rows = static_cast<double>(sets.pixels_in(block));
      for (int64_t c = 0; c < channels; ++c) {
        const double distance = centres[c] - pivots[c];
        const double first = centres[channels + c];
        firsts[c] += first + rows * distance;
        seconds[c] += centres[2 * channels + c] + distance * (2 * first + rows * distance);
      }
    }
    T* factor = &factors[sample * 4 * channels];
    for (int64_t c = 0; c < channels; c += sets.members) {
      const double offset = std::accumulate(&firsts[c], &firsts[c] + sets.members, 0.0) / sets.count();
      const double square = std::accumulate(&seconds[c], &seconds[c] + sets.members, 0.0) / sets.count();
      const double variance = std::max(square - offset * offset, 0.0);
      const bool is_held = std::isfinite(variance) && variance + epsilon >= std::numeric_limits<P>::min();
      if (std::is_same_v<T, P> && !is_held) return false;
      const double scale = 1 / std::sqrt(variance + epsilon);
      const auto mean = static_cast<P>(pivots[c] + offset);
      const double error = pivots[c] - mean + offset;
      *moments++ = {{1, mean, static_cast<P>(error), static_cast<P>(scale), static_cast<P>(variance)},
                    mean,
                    static_cast<P>(variance * sets.count() / (sets.count() - 1))};
      for (int64_t member = c; member < c + sets.members; ++member) {
        const double gain = weight ? scale * weight[member] : scale;
        factor[member] = mean;
        factor[channels + member] = static_cast<T>(gain);
        factor[2 * channels + member] = static_cast<T>((bias ? bias[member] : 0) - error * gain);
      }
    }
  }
  combine_pixels(sets, x, {}, factors.data(), y);
  return true;
}

// With z = standardized(x) and g = dy weight:  dx = (g - mean(g) - z mean(g z)) / deviation.
// Returns false if P cannot hold a sum or a factor.
template <class T, class P>
bool pull_back_pixels(const NormSets& sets, const Tensor& dy, const Tensor& x, const P* weight,
                      const MomentRow<P>* moments, const Tensor& dx, P* dweight, P* dbias) {
  const int64_t channels = sets.channels;
  const Scratch<T> factors(sets.samples * 4 * channels);
  for (int64_t sample = 0, set = 0; sample < sets.samples; ++sample) {
    for (int64_t c = 0; c < channels; c += sets.members, ++set) {
      std::fill_n(&factors[sample * 4 * channels + c], sets.members,
                  moments[set].moments.mean / moments[set].moments.shrink);
    }
  }
  const Scratch<T> sums(sets.samples * sets.blocks * 2 * channels);
  sets.for_blocks([&](int64_t sample, int64_t number, simd::PixelBlock block, Runs runs) {
    const PixelBlocks<T> pixels(x, runs);
    pixels.passes().measure_seeds(block, pixels.read(), PixelBlocks<T>(dy, runs).read(),
                                  &factors[sample * 4 * channels], &sums[number * 2 * channels]);
  });
  // Both have the sums of dy, and then those of dy z.
  CachedVector<double> totals(2 * channels), of_sample(2 * channels);
  for (int64_t sample = 0; sample < sets.samples; ++sample) {
    std::ranges::fill(of_sample, 0);
    for (int64_t block = 0; block < sets.blocks; ++block) {
      const T* terms = &sums[(sample * sets.blocks + block) * 2 * channels];
      for (int64_t c = 0; c < 2 * channels; ++c) of_sample[c] += terms[c];
    }
    T* factor = &factors[sample * 4 * channels];
    for (int64_t c = 0; c < channels; c += sets.members) {
      const simd::Moments<P>& m = (moments++)->moments;
      const double scale = static_cast<double>(m.scale) * m.shrink;
      const double error = static_cast<double>(m.mean_error) / m.shrink;
      double mean_g = 0;
      double mean_gz = 0;
      for (int64_t member = c; member < c + sets.members; ++member) {
        const double gain = weight ? weight[member] : 1;
        const double plain = of_sample[member];
        const double with_z = (of_sample[channels + member] - error * plain) * scale;
        totals[member] += plain;
        totals[channels + member] += with_z;
        mean_g += gain * plain;
        mean_gz += gain * with_z;
        factor[3 * channels + member] = static_cast<T>(gain * scale);
      }
      const double slope = -mean_gz / sets.count() * scale * scale;
      if (std::is_same_v<T, P> && mean_gz != 0 && !std::isnormal(static_cast<P>(slope))) return false;
      std::fill_n(factor + channels + c, sets.members, static_cast<T>(slope));
      std::fill_n(factor + 2 * channels + c, sets.members,
                  static_cast<T>(-mean_g / sets.count() * scale - error * slope));
    }
  }
  for (int64_t c = 0; c < channels; ++c) {
    dbias[c] = static_cast<P>(totals[c]);
    dweight[c] = static_cast<P>(totals[channels + c]);
  }
  if (dx) combine_pixels(sets, x, dy, factors.data(), dx);
  return true;
}

// Calls attempt(T, P) for parameters in P, with sums in P and then, if that fails, in float64.
template <class Attempt>
bool widening_on_failure(DType dtype, const Attempt& attempt) {
  if (dtype == DType::Float64) return attempt(double{}, double{});
  return attempt(float{}, float{}) || attempt(double{}, float{});
}

}  // namespace

bool suits_pixel_norm(const Tensor& x) {
  return x.device() == Device::Cpu && has_channels_last(x) && x.dtype() != DType::Float64;
}

bool pixel_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double epsilon,
                const Tensor& y, const Tensor& moments) {
  const NormSets sets(x, groups);
  const Tensor pixels = by_pixel(x, x.dtype());
  const Tensor gains = contiguous(weight, moments.dtype());
  const Tensor shifts = contiguous(bias, moments.dtype());
  return widening_on_failure(x.dtype(), [&]<class T, class P>(T, P) {
    return standardize_pixels<T>(sets, pixels, gains.data_or_null<P>(), shifts.data_or_null<P>(), epsilon, y,
                                 moments.data<MomentRow<P>>());
  });
}

bool pixel_norm_backward(const Tensor& dy, const Tensor& x, int64_t groups, const Tensor& weight,
                         const Tensor& moments, const Tensor& dx, const Tensor& dweight,
                         const Tensor& dbias) {
  const NormSets sets(x, groups);
  const Tensor seeds = by_pixel(dy, x.dtype());
  const Tensor pixels = by_pixel(x, x.dtype());
  const Tensor gains = contiguous(weight, dweight.dtype());
  const Tensor rows = contiguous(moments, dweight.dtype());
  return widening_on_failure(x.dtype(), [&]<class T, class P>(T, P) {
    return pull_back_pixels<T>(sets, seeds, pixels, gains.data_or_null<P>(), rows.data<MomentRow<P>>(), dx,
                               dweight.data<P>(), dbias.data<P>());
  });
}

}  // namespace tg::kernels::cpu
