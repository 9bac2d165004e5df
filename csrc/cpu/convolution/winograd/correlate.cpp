// The weight's gradient:  w = G^T (the sum over the tiles of (B^T d B)^T (A y A^T)) G.
//
// Tiles of 4x4 take 1/4 of the direct sum's multiplications, where those of 2x2 take 4/9. They mix
// neighbouring windows, which rules them out for a convolution's outputs, but here every window is in the sum
// anyway. They round about twice as much, which is still less than a long chain of the direct sum's terms
// does.
#include <atomic>
#include <bit>

#include "cpu/convolution/winograd/tiles.h"
#include "cpu/convolution/winograd/winograd.h"
#include "cpu/cursor.h"

namespace tg::kernels::cpu {
namespace winograd {
namespace {

// A large pixel that a tap meets only under seeds of zero still enters its sums, and leaves its rounding
// there. So no tap of a block of w may be only what is left of far larger terms. The shares count together,
// since in one that has only an edge's tiles some taps meet nothing but the border.
bool taps_stand_out(std::span<const simd::TapSizes> shares) {
  simd::TapSizes largest{};
  for (const simd::TapSizes& sizes : shares) {
    largest.terms = std::max(largest.terms, sizes.terms);
    std::ranges::transform(largest.taps, sizes.taps, largest.taps,
                           [](float a, float b) { return std::max(a, b); });
  }
  return std::ranges::min(largest.taps) >= largest.terms * 0x1p-12F;
}

// Each task takes a block of w, or a strip of whole groups, and a share of the tiles.
bool correlate_tiles(const Tiling& tiling, int64_t groups, const Tensor& x, PatchShape shape, const Tensor& y,
                     const Tensor& w) {
  constexpr int64_t kLeastTasks = 16;
  // The matrices for so many tiles and channels stay in cache.
  const int64_t most_tiles = tiling.side() == 2 ? 72 : 36;
  constexpr int64_t kMostChannels = 64;
  const simd::TileLoops& transform =
      tiling.side() == 2 ? simd_table().winograd->of_two : simd_table().winograd->of_four;
  const TiledImages images(x, TiledImages::kRead, tiling, shape);
  const TiledImages seeds(y, TiledImages::kRead, tiling, {tiling.side(), 0, 0});
  const Bands bands(tiling.count(), ceil_div(tiling.count(), most_tiles));
  const int64_t together = groups > 1 ? groups_in_strip(w.size(1), w.size(0) / groups) : 1;
  const int64_t most_inputs = groups > 1 ? together * w.size(1) : kMostChannels;
  const int64_t most_outputs = groups > 1 ? together * w.size(0) / groups : kMostChannels;
  const int64_t down = ceil_div(x.size(1), most_inputs);
  const int64_t blocks = groups > 1 ? down : down * ceil_div(y.size(1), most_outputs);
  // A power of two, which the usual numbers of threads divide.
  const auto wanted =
      static_cast<uint64_t>(std::min(ceil_div(bands.count(), 2), ceil_div(kLeastTasks, blocks)));
  const int64_t shares =
      std::max(static_cast<int64_t>(std::bit_floor(wanted)), ceil_div(bands.count(), kLongestChain));
  const FilterShares<float> filters(w, shares);
  std::atomic<bool> is_sound{true};
  CachedVector<simd::TapSizes> sizes(blocks * together * shares);
  parallel_for(shares * blocks, [&](int64_t task) {
    const int64_t share = task / blocks, block = task % blocks;
    const Channels inputs = channels_from(block % down * most_inputs, most_inputs, x.size(1));
    const Channels outputs =
        channels_from((groups > 1 ? block : block / down) * most_outputs, most_outputs, y.size(1));
    // Each part is one product (rows, columns), and has its rows in `sums`.
    const int64_t parts = groups > 1 ? inputs.count / w.size(1) : 1;
    const int64_t rows = inputs.count / parts, columns = outputs.count / parts,
                  stride = in_whole_vectors<float>(columns);
    const int64_t depth = inputs.width(), width = outputs.width();
    const Transforms patches(tiling, bands.longest(), depth);
    const Transforms spread(tiling, bands.longest() + (groups > 1),
                            width);  // a part's last vector may stick out
    const Transforms sums(tiling, inputs.count, stride);
    const int64_t first_band = share * bands.count() / shares,
                  end_band = (share + 1) * bands.count() / shares;
    for (int64_t number = first_band; number < end_band; ++number) {
      const Positions band = bands[number];
      transform.expand_inputs(images.patches(images.locate(band), inputs, patches));
      transform.expand_outputs(seeds.patches(seeds.locate(band), outputs, spread));
      for (int64_t matrix = 0; matrix < tiling.matrices(); ++matrix) {
        const auto [first, count] = tiling.needing(matrix, band);
        if (number == first_band && (count == 0 || columns < stride))
          std::fill_n(sums.matrix(matrix), inputs.count * stride, 0.0F);
        for (int64_t part = 0; part < parts && count > 0; ++part) {
          loops<float>().multiply({.m = rows,
                                   .n = columns,
                                   .k = count,
                                   .a = {patches.matrix(matrix) + first * depth + part * rows, 1, depth},
                                   .b = {spread.matrix(matrix) + first * width + part * columns, width, 1},
                                   .c = sums.matrix(matrix) + part * rows * stride,
                                   .c_stride = stride,
                                   .accumulate = number > first_band,
                                   .bias = nullptr,
                                   .is_b_packed = true});
        }
      }
    }
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t corner = (outputs.first + part * columns) * w.size(1) + (groups > 1 ? 0 : inputs.first);
      const simd::Matrix<float> grid{filters.of(share) + corner * kTaps, kTaps, w.size(1) * kTaps};
      if (!transform.contract_filters(
              {rows, columns, stride, grid, sums.matrix(0) + part * rows * stride, sums.stride()},
              sizes[(block * together + part) * shares + share]))
        is_sound = false;
    }
  });
  for (int64_t part = 0; part < blocks * together && is_sound; ++part)
    is_sound = taps_stand_out(std::span(sizes).subspan(part * shares, shares));
  if (is_sound) filters.commit();
  return is_sound;
}

// It stops at the first element that settles the question, which is an early one in any real gradient.
bool has_both_signs(const Tensor& x) {
  constexpr int64_t kBlock = 256;
  Cursor cursor(has_channels_last(x) ? x.with_dim_last(1) : x, 0);
  float values[kBlock];
  bool has_negative = false;
  bool has_positive = false;
  for (int64_t left = x.numel(); left > 0 && !(has_negative && has_positive); left -= kBlock) {
    cursor.read(values, DType::Float32, std::min(left, kBlock));
    for (const float value : std::span(values, std::min(left, kBlock))) {
      has_negative |= value < 0;
      has_positive |= value > 0;
    }
  }
  return has_negative && has_positive;
}

// A matrix costs about as much as 24 more tiles would, to store and to contract.
int64_t cost_of(const Tiling& tiling) { return tiling.multiplications() + 24 * tiling.matrices(); }

}  // namespace
}  // namespace winograd

bool winograd_correlate(const Convolution& convolution, const Tensor& x, const Tensor& y, const Tensor& w) {
  using namespace winograd;
  if (!suits_tiles(convolution, w, y) || !(has_both_signs(y) || has_both_signs(x))) return false;
  const Tiling small(y, 2), large(y, 4);
  const Tiling& tiling = cost_of(large) < cost_of(small) ? large : small;
  const auto& axes = convolution.sliding.axes;
  return correlate_tiles(tiling, convolution.groups, x, {tiling.span(), axes[1].padding, axes[2].padding}, y,
                         w);
}

}  // namespace tg::kernels::cpu
