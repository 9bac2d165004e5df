// Winograd's F(2x2, 3x3). A tile of 2x2 outputs reads a 4x4 patch d through a filter g:
//   tile = A^T ((B^T d B) * (G g G^T)) A,  where * is elementwise and sums over the input channels.
// So all the tiles together are 16 matrix products (tiles, inputs) (inputs, outputs). A, B and G hold only 0,
// 1 and 1/2, so the error is about that of the direct sum, and an output depends on its own window alone.
//
// Within that window every pixel meets every tap, and the wrong products cancel only up to rounding. That is
// lost among the terms of a learnt filter, but shows where the direct sum is exact: behind a zero tap, or in
// the sign of a sum of like terms. Those cases are left to it.
#include "cpu/convolution/winograd.h"

#include <atomic>
#include <cmath>
#include <deque>

#include "cpu/convolution/convolution_parts.h"
#include "cpu/cursor.h"
#include "cpu/products/rounded_product.h"
#include "cpu/simd/images/pixels.h"
#include "cpu/simd/winograd.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kMatrices = 16;
constexpr int64_t kFilterTaps = 9;
// The matrices for so many tiles and channels stay in cache.
constexpr int64_t kMostTiles = 48;
constexpr int64_t kMostChannels = 64;
constexpr int64_t kMostRoundedChannels = 128;  // since each product rounds its patches again
constexpr int64_t kLeastTasks = 16;

// The tiles that cover the outputs, numbered through all the images.
struct Tiling {
  int64_t down, across;  // in one image
  int64_t count;

  explicit Tiling(const Tensor& y)
      : down(ceil_div(y.size(2), 2)), across(ceil_div(y.size(3), 2)), count(y.size(0) * down * across) {}
};

struct Channels {
  int64_t first, count;

  int64_t width() const { return in_whole_vectors<float>(count); }
};

Channels channels_from(int64_t first, int64_t most, int64_t end) {
  return {first, std::min(most, end - first)};
}

// The 16 matrices of some patches.
class Transforms {
 public:
  Transforms(int64_t patches, int64_t width)
      : stride_(odd_lines<float>(patches * width)), data_(kMatrices * stride_) {}

  float* matrix(int64_t number) const { return data_.data() + number * stride_; }
  simd::Patches of(int64_t count, int64_t width, float* pixels, const int64_t* offsets,
                   float* outside = nullptr) const {
    return {count, width, pixels, offsets, outside, data_.data(), stride_};
  }

 private:
  int64_t stride_;
  Scratch<float> data_;
};

// Tile (i, j) has the square of this side whose corner is at (2 i - top, 2 j - left).
struct PatchShape {
  int64_t side, top, left;
};
constexpr PatchShape kOutputPatch{2, 0, 0};

// Images as float32 (images, height, width, channels), with zeros after the channels up to whole vectors.
class WholePixels {
 public:
  enum Use : uint8_t { kRead, kWrite };

  WholePixels(const Tensor& images, Use use)
      : images_(images), width_(in_whole_vectors<float>(images.size(1))), zeros_(width_) {
    const Tensor last = images.with_dim_last(1);
    if (width_ == images.size(1) && use == kRead) {
      pixels_ = by_pixel(images, DType::Float32);
    } else if (width_ == images.size(1) && last.is_contiguous() && last.dtype() == DType::Float32) {
      pixels_ = last;
    } else {
      pixels_ = Tensor::empty(last.shape().without_last(1) + Shape{width_}, DType::Float32);
      if (use == kWrite) return;
      fill_zero(pixels_);
      copy(last, pixels_.narrowed(3, 0, images.size(1)));
    }
  }

  void commit() const {
    if (pixels_.bytes() != images_.bytes())
      copy(pixels_.narrowed(3, 0, images_.size(1)), images_.with_dim_last(1));
  }

  // offsets (tiles, side, side) gets where these tiles' patches lie.
  void locate(const Tiling& tiling, PatchShape shape, Positions tiles, int64_t* __restrict offsets) const {
    const auto height = static_cast<uint64_t>(images_.size(2));
    const auto length = static_cast<uint64_t>(images_.size(3));
    tiles.for_images(tiling.across, [&](int64_t row, int64_t first, int64_t done, int64_t count) {
      const int64_t top = 2 * (row % tiling.down) - shape.top;
      const int64_t corner = (row / tiling.down * images_.size(2) + top) * images_.size(3);
      int64_t* next = offsets + done * shape.side * shape.side;
      for (int64_t left = 2 * first - shape.left; count > 0; --count, left += 2) {
        for (int64_t line = 0; line < shape.side; ++line) {
          const uint64_t end = static_cast<uint64_t>(top + line) < height ? length : 0;
          const int64_t start = corner + line * static_cast<int64_t>(length);
          for (int64_t column = left; column < left + shape.side; ++column)
            *next++ =
                static_cast<uint64_t>(column) < end ? (start + column) * width_ : simd::Patches::kOutside;
        }
      }
    });
  }

  simd::Patches patches(int64_t count, const int64_t* offsets, Channels part,
                        const Transforms& transforms) const {
    return transforms.of(count, part.width(), pixels_.data<float>() + part.first, offsets,
                         const_cast<float*>(zeros_.data()));
  }

 private:
  const Tensor& images_;
  int64_t width_;
  CachedVector<float> zeros_;
  Tensor pixels_;
};

// What the taps of some output channels are like, with a channel in each lane.
class TapSurvey {
 public:
  explicit TapSurvey(int64_t width) : width_(width) { std::ranges::fill(smallest_, INFINITY); }

  void add(const float* taps) {
    simd_table().winograd->survey_taps(taps, width_, lowest_, highest_, smallest_);
  }

  // A mask has taps that are zero, or as good as zero, and a fixed window has taps of one sign.
  bool looks_learnt(int64_t channels) const {
    for (int64_t i = 0; i < channels; ++i) {
      const bool has_both_signs = lowest_[i] < 0 && highest_[i] > 0;
      if (!has_both_signs || smallest_[i] <= 0x1p-32F * (highest_[i] - lowest_[i])) return false;
    }
    return true;
  }

 private:
  int64_t width_;
  float lowest_[kMostRoundedChannels] = {}, highest_[kMostRoundedChannels] = {},
        smallest_[kMostRoundedChannels];
};

// G g G^T for each filter g, as 16 matrices (inputs, outputs).
struct ExpandedFilters : Panels<float> {
  using Panels::Panels;

  std::deque<RoundedMatrix> rounded;  // for each panel and matrix, unless the products are in float32
};

// The adjoint swaps the inputs with the outputs, and reads each filter backwards. Null unless they all look
// learnt.
std::shared_ptr<ExpandedFilters> expand_filters(const Tensor& weight, bool is_adjoint,
                                                const simd::RoundedLoops* rounding) {
  constexpr int64_t kInputsAtOnce = 16;  // whose taps are whole squares to transpose
  const Tensor filters =
      contiguous(weight, DType::Float32).viewed({weight.size(0), weight.size(1), kFilterTaps});
  const Tensor w = is_adjoint ? filters.transposed(0, 1) : filters;
  const int64_t inputs = w.size(1);
  auto panels = rounding
                    ? std::make_shared<ExpandedFilters>(kMatrices, inputs, w.size(0), kMostRoundedChannels)
                    : std::make_shared<ExpandedFilters>(kMatrices, inputs, w.size(0));
  const int64_t step = panels->step();
  for (int64_t i = 0; rounding && i < ceil_div(w.size(0), step) * kMatrices; ++i)
    panels->rounded.emplace_back(*rounding, inputs, panels->width(i / kMatrices * step));
  std::atomic<bool> look_learnt{true};
  parallel_ranges(
      ceil_div(w.size(0), step), grain_for(kMatrices * inputs * step), [&](int64_t begin, int64_t end) {
        const Scratch<float> taps(kInputsAtOnce * kFilterTaps * step);
        for (int64_t panel = begin; panel < end && look_learnt; ++panel) {
          const Channels outputs = channels_from(panel * step, step, w.size(0));
          const int64_t width = outputs.width();
          int64_t offsets[kInputsAtOnce * kFilterTaps];
          for (int64_t i = 0; i < kInputsAtOnce * kFilterTaps; ++i)
            offsets[i] = (is_adjoint ? i + kFilterTaps - 1 - 2 * (i % kFilterTaps) : i) * width;
          TapSurvey survey(width);
          for (int64_t first = 0; first < inputs; first += kInputsAtOnce) {
            const int64_t count = std::min(kInputsAtOnce, inputs - first);
            const int64_t together = is_adjoint ? 1 : count;
            for (int64_t i = 0; i < count; i += together) {
              const float* from = w.data<float>() + outputs.first * w.stride(0) + (first + i) * w.stride(1);
              layer_loops<float>().pack({from, 1, w.stride(0)}, together * kFilterTaps, outputs.count,
                                        &taps[i * kFilterTaps * width], width);
            }
            for (int64_t i = 0; i < count; ++i) survey.add(&taps[i * kFilterTaps * width]);
            simd_table().winograd->expand_weights({count, width, taps.data(), offsets, nullptr,
                                                   panels->at(0, first, outputs.first),
                                                   panels->matrix_stride()});
          }
          if (!survey.looks_learnt(outputs.count)) look_learnt = false;
          for (int64_t matrix = 0; rounding && matrix < kMatrices; ++matrix)
            panels->rounded[panel * kMatrices + matrix].pack({panels->at(matrix, 0, outputs.first), width, 1},
                                                             inputs);
        }
      });
  return look_learnt ? panels : nullptr;
}

// The 16 products of some tiles' patches with some of the filters.
void multiply_patches(const Transforms& patches, int64_t tiles, Channels inputs,
                      const ExpandedFilters& filters, const float* bias, Channels outputs,
                      const Transforms& products) {
  constexpr int64_t kInEveryOutput = 5;  // the matrix that A^T and A add to all four
  for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
    for (int64_t column = outputs.first; column < outputs.first + outputs.count; column += filters.step()) {
      const simd::Product<float> p{.m = tiles,
                                   .n = filters.width(column),
                                   .k = inputs.count,
                                   .a = {patches.matrix(matrix), inputs.width(), 1},
                                   .b = {filters.at(matrix, 0, column), filters.width(column), 1},
                                   .c = products.matrix(matrix) + column - outputs.first,
                                   .c_stride = outputs.width(),
                                   .accumulate = false,
                                   .bias = bias && matrix == kInEveryOutput ? bias + column : nullptr,
                                   .is_b_packed = true};
      if (filters.rounded.empty()) {
        loops<float>().multiply(p);
      } else {
        filters.rounded[column / filters.step() * kMatrices + matrix].multiply(p.a, p.m, p.c, p.c_stride,
                                                                               false, p.bias);
      }
    }
  }
}

// A task takes a band of tiles, and all the outputs unless the bands are too few for the threads.
bool convolve_tiles(const Tensor& x, PatchShape shape, const Tensor& w, bool is_adjoint, const Tensor& bias,
                    const ConvolutionEpilogue& epilogue, const Tensor& y) {
  constexpr int64_t kTileRows = 6;  // of a register tile
  const Tiling tiling(y);
  const simd::RoundedLoops* rounding = gains_from_rounding(tiling.count, y.size(1), x.size(1))
                                           ? rounded_loops(DType::Float32, DType::Float32)
                                           : nullptr;
  const int64_t at_once = rounding ? kMostRoundedChannels : kMostChannels;
  const auto filters = packed_form<ExpandedFilters>(w, reinterpret_cast<intptr_t>(rounding) + is_adjoint,
                                                    [&] { return expand_filters(w, is_adjoint, rounding); });
  if (!filters) return false;
  const WholePixels source(x, WholePixels::kRead);
  const WholePixels target(y, WholePixels::kWrite);
  const Channels inputs{0, x.size(1)};
  const Tensor shifts = bias ? Tensor::empty({filters->padded_columns()}, DType::Float32) : Tensor();
  if (bias) {
    fill_zero(shifts);
    copy(bias, shifts.narrowed(0, 0, y.size(1)));
  }
  const int64_t units = ceil_div(tiling.count, kTileRows);
  const int64_t threads = thread_count();
  const int64_t fewest_bands = ceil_div(tiling.count, kMostTiles);
  const int64_t across = fewest_bands < threads ? ceil_div(y.size(1), at_once) : 1;
  const int64_t bands =
      across > 1 ? fewest_bands : std::min(units, ceil_div(fewest_bands, threads) * threads);
  const int64_t width = across > 1 ? at_once : y.size(1);
  std::atomic<bool> is_finite{true};
  parallel_for(bands * across, [&](int64_t task) {
    const int64_t band = task / across;
    const int64_t first_tile = band * units / bands * kTileRows;
    const Positions tiles{first_tile,
                          std::min((band + 1) * units / bands * kTileRows, tiling.count) - first_tile};
    const Channels outputs = channels_from(task % across * width, width, y.size(1));
    const Transforms patches(kMostTiles, inputs.width());
    const Transforms products(kMostTiles, std::min(at_once, outputs.width()));
    int64_t offsets[kMostTiles * kMatrices];
    source.locate(tiling, shape, tiles, offsets);
    simd_table().winograd->expand_inputs(source.patches(tiles.count, offsets, inputs, patches));
    target.locate(tiling, kOutputPatch, tiles, offsets);
    for (int64_t first = outputs.first; first < outputs.first + outputs.count; first += at_once) {
      const Channels part = channels_from(first, at_once, y.size(1));
      multiply_patches(patches, tiles.count, inputs, *filters, shifts.data_or_null<float>(), part, products);
      if (!simd_table().winograd->contract_outputs(target.patches(tiles.count, offsets, part, products),
                                                   epilogue_at<float>(epilogue, first, first)))
        is_finite = false;
    }
  });
  if (is_finite) target.commit();
  return is_finite;
}

// w = G^T (the sum over the tiles of (B^T d B)^T (A y A^T)) G. Each task takes a block of w and a share of
// the tiles.
bool correlate_tiles(const Tensor& x, PatchShape shape, const Tensor& y, const Tensor& w) {
  const WholePixels images(x, WholePixels::kRead);
  const WholePixels seeds(y, WholePixels::kRead);
  const Tiling tiling(y);
  const int64_t bands = ceil_div(tiling.count, kMostTiles);
  const int64_t down = ceil_div(x.size(1), kMostChannels);
  const int64_t across = ceil_div(y.size(1), kMostChannels);
  const int64_t shares = std::max(std::min(ceil_div(bands, 8), ceil_div(kLeastTasks, down * across)),
                                  ceil_div(bands, kLongestChain));
  const FilterShares<float> filters(w, shares);
  std::atomic<bool> is_sound{true};
  parallel_for(shares * down * across, [&](int64_t task) {
    const int64_t share = task / (down * across);
    const Channels inputs = channels_from(task / across % down * kMostChannels, kMostChannels, x.size(1));
    const Channels outputs = channels_from(task % across * kMostChannels, kMostChannels, y.size(1));
    const Transforms patches(kMostTiles, inputs.width());
    const Transforms spread(std::max(kMostTiles, inputs.count), outputs.width());
    const Transforms sums(inputs.count, outputs.width());
    int64_t offsets[kMostTiles * kMatrices];
    const int64_t first_band = share * bands / shares;
    for (int64_t band = first_band; band < (share + 1) * bands / shares; ++band) {
      const int64_t first_tile = band * tiling.count / bands;
      const Positions tiles{first_tile, (band + 1) * tiling.count / bands - first_tile};
      images.locate(tiling, shape, tiles, offsets);
      simd_table().winograd->expand_inputs(images.patches(tiles.count, offsets, inputs, patches));
      seeds.locate(tiling, kOutputPatch, tiles, offsets);
      simd_table().winograd->expand_outputs(seeds.patches(tiles.count, offsets, outputs, spread));
      for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
        loops<float>().multiply({.m = inputs.count,
                                 .n = outputs.width(),
                                 .k = tiles.count,
                                 .a = {patches.matrix(matrix), 1, inputs.width()},
                                 .b = {spread.matrix(matrix), outputs.width(), 1},
                                 .c = sums.matrix(matrix),
                                 .c_stride = outputs.width(),
                                 .accumulate = band > first_band,
                                 .bias = nullptr,
                                 .is_b_packed = true});
      }
    }
    // The taps take the room of the seeds' transforms, which is in the cache.
    const int64_t rows = inputs.count * kFilterTaps;
    for (int64_t row = 0; row < rows; ++row) offsets[row] = row * outputs.width();
    if (!simd_table().winograd->contract_weights(
            sums.of(inputs.count, outputs.width(), spread.matrix(0), offsets)))
      is_sound = false;
    filters.put(share, inputs.first * kFilterTaps, outputs.first, {spread.matrix(0), outputs.width(), 1},
                rows, outputs.count);
  });
  if (is_sound) filters.commit();
  return is_sound;
}

// `tiled` is the tensor that the tiles cover.
bool gains_from_tiles(const Convolution& convolution, const Tensor& w, const Tensor& tiled) {
  constexpr int64_t kLeastChannels = 16;
  constexpr int64_t kLeastTiles = 64;  // to pay for transforming the filters
  const auto is_plain = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.padding <= 2 &&
           axis.covered() == axis.input + 2 * axis.padding;
  };
  const auto& [rank, axes] = convolution.sliding;
  if (rank != 2 || !is_plain(axes[1]) || !is_plain(axes[2]) || convolution.groups != 1) return false;
  if (tiled.dtype() == DType::Float64 || std::min(w.size(0), w.size(1)) < kLeastChannels) return false;
  const Tiling tiling(tiled);
  const bool are_tiles_full = 3 * tiling.down * tiling.across <= tiled.size(2) * tiled.size(3);
  return are_tiles_full && tiling.count >= kLeastTiles;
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

PatchShape input_patch(const Sliding& sliding) {
  return {4, sliding.axes[1].padding, sliding.axes[2].padding};
}

}  // namespace

bool winograd_forward(const Convolution& convolution, const Tensor& x, const Tensor& w, const Tensor& bias,
                      const ConvolutionEpilogue& epilogue, const Tensor& y) {
  if (!gains_from_tiles(convolution, w, y)) return false;
  // The loops take whole vectors, which an epilogue's operands may not have.
  const bool is_whole = y.size(1) == in_whole_vectors<float>(y.size(1));
  if (!convolve_tiles(x, input_patch(convolution.sliding), w, false, bias,
                      is_whole ? epilogue : ConvolutionEpilogue(), y))
    return false;
  if (!is_whole)
    layer_loops<float>().pixels->finish({y.numel() / y.size(1), y.size(1)}, y.size(1),
                                        epilogue_at<float>(epilogue, 0, 0), y.data<float>());
  return true;
}

// This is a convolution too: with mirrored filters, and the padding that the forward one leaves of 2.
bool winograd_transposed(const Convolution& convolution, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  if (!gains_from_tiles(convolution, w, x)) return false;
  const auto [side, top, left] = input_patch(convolution.sliding);
  return convolve_tiles(y, {side, 2 - top, 2 - left}, w, true, bias, {}, x);
}

bool winograd_correlate(const Convolution& convolution, const Tensor& x, const Tensor& y, const Tensor& w) {
  return gains_from_tiles(convolution, w, y) && (has_both_signs(y) || has_both_signs(x)) &&
         correlate_tiles(x, input_patch(convolution.sliding), y, w);
}

}  // namespace tg::kernels::cpu
