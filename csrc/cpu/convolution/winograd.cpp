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
#include <vector>

#include "cpu/blocks.h"
#include "cpu/convolution/convolution_parts.h"
#include "cpu/cursor.h"
#include "cpu/products/panels.h"
#include "cpu/simd/winograd.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kMatrices = 16;
constexpr int64_t kFilterTaps = 9;
// The matrices for so many tiles and channels stay in cache.
constexpr int64_t kBandTiles = 40;
constexpr int64_t kMostTiles = 64;
constexpr int64_t kMostChannels = 64;
constexpr int64_t kLeastTasks = 16;

// The tiles that cover the outputs. A band is some whole rows of them, counted through all the images.
struct Tiling {
  int64_t down, across;  // in one image
  int64_t rows, band_rows, bands;

  explicit Tiling(const Tensor& y)
      : down(ceil_div(y.size(2), 2)),
        across(ceil_div(y.size(3), 2)),
        rows(y.size(0) * down),
        band_rows(ceil_div(kBandTiles, across)),
        bands(ceil_div(rows, band_rows)) {}

  int64_t tiles_in(int64_t band) const { return std::min(band_rows, rows - band * band_rows) * across; }
  int64_t tiles_at_once() const { return even_piece(band_rows * across, kMostTiles); }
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
  simd::Patches of(int64_t count, int64_t width, float* pixels, const int64_t* offsets) const {
    return {count, width, pixels, offsets, data_.data(), stride_};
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

// The pixels that one band's patches touch in a tensor (images, channels, height, width), with the channels
// last. One more pixel comes first, and stands for all those outside the image.
class BandPixels {
 public:
  BandPixels(const Tensor& planes, const Tiling& tiling, PatchShape shape, Channels channels)
      : planes_(planes),
        tiling_(tiling),
        shape_(shape),
        channels_(channels),
        width_(channels.width()),
        most_pixels_(tiling.band_rows * shape.side * planes.size(3)),
        blocks_(planes, most_pixels_ * channels.count),
        pixels_((1 + most_pixels_) * width_),
        offsets_(tiling.band_rows * tiling.across * shape.side * shape.side) {
    std::fill_n(pixels_.data(), width_, 0.0F);
  }

  void move_to(int64_t band) {
    const int64_t height = planes_.size(2);
    const int64_t length = planes_.size(3);
    const int64_t first_row = band * tiling_.band_rows;
    const int64_t end_row = std::min(first_row + tiling_.band_rows, tiling_.rows);
    const auto top_of = [&](int64_t row) { return 2 * (row % tiling_.down) - shape_.top; };
    const auto position_of = [&](int64_t row, int64_t line) {
      return (row / tiling_.down * height + std::clamp<int64_t>(top_of(row) + line, 0, height)) * length;
    };
    range_.first = position_of(first_row, 0);
    range_.count = position_of(end_row - 1, shape_.side) - range_.first;
    for (int64_t row = first_row; row < end_row; ++row) {
      const int64_t top = top_of(row);
      const int64_t corner = 1 + (row / tiling_.down * height + top) * length - range_.first;
      locate_row(top, corner, &offsets_[(row - first_row) * tiling_.across * shape_.side * shape_.side]);
    }
  }

  void read() const {
    for_runs([&](Runs runs, float* pixels) {
      const simd::Matrix<const float> from = blocks_.read(runs);
      layer_loops<float>().pack({from.data, 1, from.row_stride}, runs.width, runs.rows, pixels, width_);
    });
  }
  void write() const {
    for_runs([&](Runs runs, const float* pixels) {
      const simd::Matrix<float> to = blocks_.place(runs);
      loops<float>().transpose(pixels, width_, to.data, to.row_stride, runs.width, runs.rows);
      blocks_.commit(runs);
    });
  }

  // `count` patches from `tile` on, in a part of the channels.
  simd::Patches patches(int64_t tile, int64_t count, Channels part, const Transforms& transforms) const {
    return transforms.of(count, part.width(), pixels_.data() + part.first - channels_.first,
                         &offsets_[tile * shape_.side * shape_.side]);
  }

 private:
  // A row of patches starts at line `top` of its image, and that line at pixel `corner` of ours.
  void locate_row(int64_t top, int64_t corner, int64_t* __restrict offsets) const {
    const int64_t length = planes_.size(3);
    for (int64_t line = 0; line < shape_.side; ++line) {
      const int64_t end = top + line >= 0 && top + line < planes_.size(2) ? length : 0;
      for (int64_t i = 0; i < shape_.side; ++i) {
        for (int64_t tile = 0; tile < tiling_.across; ++tile) {
          const int64_t column = 2 * tile - shape_.left + i;
          offsets[(tile * shape_.side + line) * shape_.side + i] =
              column >= 0 && column < end ? (corner + line * length + column) * width_ : 0;
        }
      }
    }
  }

  template <class Visit>
  void for_runs(const Visit& visit) const {
    const int64_t plane = planes_.size(2) * planes_.size(3);
    range_.for_images(plane, [&](int64_t image, int64_t place, int64_t done, int64_t length) {
      visit(Runs{(image * planes_.size(1) + channels_.first) * plane + place, channels_.count, length, plane},
            pixels_.data() + (1 + done) * width_);
    });
  }

  const Tensor& planes_;
  Tiling tiling_;
  PatchShape shape_;
  Channels channels_;
  int64_t width_, most_pixels_;
  Positions range_{};
  Blocks<float> blocks_;
  Scratch<float> pixels_;
  Scratch<int64_t> offsets_;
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
  float lowest_[kMostChannels] = {}, highest_[kMostChannels] = {}, smallest_[kMostChannels];
};

// w is (outputs, inputs, 9) with contiguous filters, which `is_mirrored` reads backwards. Returns whether
// they all look learnt, and gives up if not.
bool expand_filters(const Tensor& w, bool is_mirrored, const Panels<float>& panels) {
  const int64_t inputs = w.size(1);
  const int64_t across = ceil_div(w.size(0), panels.step());
  const int64_t grain = grain_for(kMatrices * inputs * panels.step());
  std::atomic<bool> look_learnt{true};
  parallel_ranges(across, grain, [&](int64_t begin, int64_t end) {
    const Scratch<float> filter(kFilterTaps * panels.step());
    for (int64_t panel = begin; panel < end && look_learnt; ++panel) {
      const Channels outputs = channels_from(panel * panels.step(), panels.step(), w.size(0));
      const int64_t width = outputs.width();
      int64_t offsets[kFilterTaps];
      for (int64_t tap = 0; tap < kFilterTaps; ++tap)
        offsets[tap] = (is_mirrored ? kFilterTaps - 1 - tap : tap) * width;
      TapSurvey survey(width);
      for (int64_t input = 0; input < inputs; ++input) {
        const float* taps = w.data<float>() + outputs.first * w.stride(0) + input * w.stride(1);
        layer_loops<float>().pack({taps, 1, w.stride(0)}, kFilterTaps, outputs.count, filter.data(), width);
        survey.add(filter.data());
        simd_table().winograd->expand_weights(
            {1, width, filter.data(), offsets, panels.at(0, input, outputs.first), panels.matrix_stride()});
      }
      if (!survey.looks_learnt(outputs.count)) look_learnt = false;
    }
  });
  return look_learnt;
}

// Computes one band of y in some of its channels.
bool convolve_band(const BandPixels& x, Channels inputs, const Panels<float>& filters, const float* bias,
                   const BandPixels& y, Channels outputs, int64_t tiles, int64_t tiles_at_once) {
  constexpr int64_t kInEveryOutput = 5;  // the matrix that A^T and A add to all four
  const Transforms patches(tiles_at_once, inputs.width());
  const Transforms products(tiles_at_once, std::min(kMostChannels, outputs.width()));
  const int64_t end = outputs.first + outputs.count;
  for (int64_t tile = 0; tile < tiles; tile += tiles_at_once) {
    const int64_t count = std::min(tiles_at_once, tiles - tile);
    simd_table().winograd->expand_inputs(x.patches(tile, count, inputs, patches));
    for (int64_t first = outputs.first; first < end; first += kMostChannels) {
      const Channels part = channels_from(first, kMostChannels, end);
      for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
        for (int64_t column = first; column < first + part.count; column += filters.step()) {
          loops<float>().multiply({.m = count,
                                   .n = filters.width(column),
                                   .k = inputs.count,
                                   .a = {patches.matrix(matrix), inputs.width(), 1},
                                   .b = {filters.at(matrix, 0, column), filters.width(column), 1},
                                   .c = products.matrix(matrix) + column - first,
                                   .c_stride = part.width(),
                                   .accumulate = false,
                                   .bias = bias && matrix == kInEveryOutput ? bias + column : nullptr,
                                   .is_b_packed = true});
        }
      }
      if (!simd_table().winograd->contract_outputs(y.patches(tile, count, part, products))) return false;
    }
  }
  return true;
}

bool convolve_tiles(const Tensor& x, PatchShape shape, const Tensor& w, bool is_mirrored, const Tensor& bias,
                    const Tensor& y) {
  const Tensor source = contiguous(x, x.dtype());
  const Staged target(y, y.dtype());
  const Channels inputs{0, x.size(1)};
  const Panels<float> filters(kMatrices, inputs.count, y.size(1));
  if (!expand_filters(w, is_mirrored, filters)) return false;
  const Tensor shifts = bias ? Tensor::empty({filters.padded_columns()}, DType::Float32) : Tensor();
  if (bias) {
    fill_zero(shifts);
    copy(bias, shifts.narrowed(0, 0, y.size(1)));
  }
  const Tiling tiling(y);
  const int64_t width = tiling.bands < kLeastTasks ? kMostChannels : y.size(1);
  const int64_t across = ceil_div(y.size(1), width);
  std::atomic<bool> is_finite{true};
  parallel_for(tiling.bands * across, [&](int64_t task) {
    const int64_t band = task / across;
    const Channels outputs = channels_from(task % across * width, width, y.size(1));
    BandPixels from(source, tiling, shape, inputs);
    BandPixels to(target.tensor(), tiling, kOutputPatch, outputs);
    from.move_to(band);
    to.move_to(band);
    from.read();
    if (convolve_band(from, inputs, filters, shifts.data_or_null<float>(), to, outputs, tiling.tiles_in(band),
                      tiling.tiles_at_once())) {
      to.write();
    } else {
      is_finite = false;
    }
  });
  if (is_finite) target.commit();
  return is_finite;
}

// sums += (B^T d B)^T (A y A^T), over one band's tiles.
void correlate_band(const BandPixels& x, Channels inputs, const BandPixels& y, Channels outputs,
                    int64_t tiles, int64_t tiles_at_once, const Transforms& sums) {
  const Transforms patches(tiles_at_once, inputs.width());
  const Transforms seeds(tiles_at_once, outputs.width());
  for (int64_t tile = 0; tile < tiles; tile += tiles_at_once) {
    const int64_t count = std::min(tiles_at_once, tiles - tile);
    simd_table().winograd->expand_inputs(x.patches(tile, count, inputs, patches));
    simd_table().winograd->expand_outputs(y.patches(tile, count, outputs, seeds));
    for (int64_t matrix = 0; matrix < kMatrices; ++matrix) {
      loops<float>().multiply({.m = inputs.count,
                               .n = outputs.width(),
                               .k = count,
                               .a = {patches.matrix(matrix), 1, inputs.width()},
                               .b = {seeds.matrix(matrix), outputs.width(), 1},
                               .c = sums.matrix(matrix),
                               .c_stride = outputs.width(),
                               .accumulate = true,
                               .bias = nullptr,
                               .is_b_packed = true});
    }
  }
}

// Each task takes a block of w and a share of the bands. The shares are added at the end.
bool correlate_tiles(const Tensor& x, PatchShape shape, const Tensor& y, const Tensor& w) {
  const Tensor images = contiguous(x, x.dtype());
  const Tensor seeds = contiguous(y, y.dtype());
  const Tiling tiling(y);
  const int64_t down = ceil_div(x.size(1), kMostChannels);
  const int64_t across = ceil_div(y.size(1), kMostChannels);
  const int64_t shares = std::max(std::min(ceil_div(tiling.bands, 4), ceil_div(kLeastTasks, down * across)),
                                  ceil_div(tiling.bands, kLongestChain));
  const int64_t stride = in_whole_vectors<float>(y.size(1));
  const Tensor partial = Tensor::empty({shares, x.size(1) * kFilterTaps, stride}, DType::Float32);
  const std::vector<int64_t> taps = multiples(kMostChannels * kFilterTaps, stride);
  std::atomic<bool> is_sound{true};
  parallel_for(shares * down * across, [&](int64_t task) {
    const int64_t share = task / (down * across);
    const Channels inputs = channels_from(task / across % down * kMostChannels, kMostChannels, x.size(1));
    const Channels outputs = channels_from(task % across * kMostChannels, kMostChannels, y.size(1));
    BandPixels from(images, tiling, shape, inputs);
    BandPixels to(seeds, tiling, kOutputPatch, outputs);
    const Transforms sums(inputs.count, outputs.width());
    std::fill(sums.matrix(0), sums.matrix(kMatrices), 0.0F);
    for (int64_t band = share * tiling.bands / shares; band < (share + 1) * tiling.bands / shares; ++band) {
      for (BandPixels* pixels : {&from, &to}) {
        pixels->move_to(band);
        pixels->read();
      }
      correlate_band(from, inputs, to, outputs, tiling.tiles_in(band), tiling.tiles_at_once(), sums);
    }
    float* corner =
        partial.data<float>() + (share * x.size(1) + inputs.first) * kFilterTaps * stride + outputs.first;
    if (!simd_table().winograd->contract_weights(sums.of(inputs.count, outputs.width(), corner, taps.data())))
      is_sound = false;
  });
  if (is_sound) add_up_filters(partial.viewed({shares, 1, partial.size(1), stride}), w);
  return is_sound;
}

// `tiled` is the tensor that the tiles cover.
bool gains_from_tiles(const Convolution& convolution, const Tensor& w, const Tensor& tiled) {
  constexpr int64_t kLeastChannels = 16;
  constexpr int64_t kLeastTiles = 128;  // to pay for transforming the filters
  const auto is_plain = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.padding <= 2 &&
           axis.covered() == axis.input + 2 * axis.padding;
  };
  const auto& [rank, axes] = convolution.sliding;
  if (rank != 2 || !is_plain(axes[1]) || !is_plain(axes[2]) || convolution.groups != 1) return false;
  if (tiled.dtype() == DType::Float64 || std::min(w.size(0), w.size(1)) < kLeastChannels) return false;
  const Tiling tiling(tiled);
  const bool are_tiles_full = 3 * tiling.down * tiling.across <= tiled.size(2) * tiled.size(3);
  return are_tiles_full && tiling.rows * tiling.across >= kLeastTiles;
}

Tensor as_filters(const Tensor& w) {
  return contiguous(w, DType::Float32).viewed({w.size(0), w.size(1), kFilterTaps});
}

// It stops at the first element that settles the question, which is an early one in any real gradient.
bool has_both_signs(const Tensor& x) {
  constexpr int64_t kBlock = 256;
  Cursor cursor(x, 0);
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
                      const Tensor& y) {
  return gains_from_tiles(convolution, w, y) &&
         convolve_tiles(x, input_patch(convolution.sliding), as_filters(w), false, bias, y);
}

// This is a convolution too: with mirrored filters, and the padding that the forward one leaves of 2.
bool winograd_transposed(const Convolution& convolution, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  if (!gains_from_tiles(convolution, w, x)) return false;
  const auto [side, top, left] = input_patch(convolution.sliding);
  return convolve_tiles(y, {side, 2 - top, 2 - left}, as_filters(w).transposed(0, 1), true, bias, x);
}

bool winograd_correlate(const Convolution& convolution, const Tensor& x, const Tensor& y, const Tensor& w) {
  return gains_from_tiles(convolution, w, y) && (has_both_signs(y) || has_both_signs(x)) &&
         correlate_tiles(x, input_patch(convolution.sliding), y, w);
}

}  // namespace tg::kernels::cpu
