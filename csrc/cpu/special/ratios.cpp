#include "kernels/host/ratios.h"

#include <cmath>

#include "core/thread_pool.h"
#include "cpu/blocks.h"
#include "cpu/elementwise/map_block.h"
#include "cpu/even_split.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kRatioBlock = 256;

// Calls finish(count, x, f(x), seeds, results) for each block, in the order of x's memory.
template <class Finish>
void for_ratio_blocks(Fn fn, const Tensor& x, const Tensor& seed, const Tensor& out, const Finish& finish) {
  const Dims order = memory_order(x.shape(), x.strides());
  const Tensor arguments = contiguous(x.permuted(order), x.dtype());
  const Tensor seeds = seed ? contiguous(seed.permuted(order), seed.dtype()) : seed;
  const Staged results(out.permuted(order), out.dtype());
  parallel_ranges(out.numel(), even_grain(out.numel(), grain_for(8)), [&](int64_t begin, int64_t end) {
    const Blocks<double> of_x(arguments, kRatioBlock);
    const Blocks<double> of_seed(seeds, kRatioBlock);
    const Blocks<double> of_out(results.tensor(), kRatioBlock);
    double values[kRatioBlock];
    for (; begin < end; begin += kRatioBlock) {
      const Runs runs{begin, 1, std::min(kRatioBlock, end - begin), 0};
      const double* at = of_x.read(runs).data;
      map_block(fn, at, values, runs.width);
      finish(runs.width, at, values, of_seed.read(runs).data, of_out.place(runs).data);
      of_out.commit(runs);
    }
  });
  results.commit();
}

}  // namespace

void over_argument(Fn fn, const Tensor& x, const Tensor& out) {
  for_ratio_blocks(fn, x, {}, out,
                   [](int64_t count, const double* at, const double* values, const double*, double* ratios) {
                     for (int64_t i = 0; i < count; ++i) {
                       const double gap = at[i] == 0 ? 1 : 0;
                       ratios[i] = (values[i] + gap) / (at[i] + gap);
                     }
                   });
}

// (f'(x) - f(x) / x) / x
void over_argument_backward(Fn fn, const Tensor& seed, const Tensor& x, const Tensor& dx) {
  const RatioSeries series = ratio_series(fn);
  const auto by_series = [&](double at) {
    double total = 0;
    for (size_t n = series.size() - 1; n > 0; --n) total = total * at + static_cast<double>(n) * series[n];
    return total;
  };
  const auto finish = [&](int64_t count, const double* at, const double* values, const double* seeds,
                          double* slopes) {
    double inverses[kRatioBlock];
    double rises[kRatioBlock];  // f'(x)
    map_block(Fn::Reciprocal, at, inverses, count);
    const double* terms = fn == Fn::Expm1 ? values : at;
    for (int64_t i = 0; i < count; ++i) rises[i] = terms[i] + 1;
    if (fn == Fn::Log1p) map_block(Fn::Reciprocal, rises, rises, count);
    for (int64_t i = 0; i < count; ++i)
      slopes[i] = seeds[i] * ((rises[i] - values[i] * inverses[i]) * inverses[i]);
    for (int64_t i = 0; i < count; ++i) {
      if (std::abs(at[i]) < kRatioSeriesReach) slopes[i] = seeds[i] * by_series(at[i]);
    }
  };
  for_ratio_blocks(fn, x, seed, dx, finish);
}

}  // namespace tg::kernels::cpu
