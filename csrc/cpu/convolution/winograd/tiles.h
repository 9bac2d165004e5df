// The tiles of Winograd's method: where they lie in the images, and the room for their transforms.
#pragma once

#include <array>
#include <numeric>

#include "cpu/convolution/convolution_parts.h"
#include "cpu/simd/winograd.h"

namespace tg::kernels::cpu::winograd {

inline constexpr int64_t kTaps = 9;

// The part that two ranges have in common, counted from the start of the first.
inline Positions overlap(Positions range, Positions other) {
  const int64_t first = std::clamp<int64_t>(other.first - range.first, 0, range.count);
  return {first, std::clamp(other.first + other.count - range.first, first, range.count) - first};
}

// The squares that cover the outputs, numbered through all the images.
//
// Only a tile's last row of outputs needs the last row of its transform, and so for columns. A tile that
// sticks out of the image can skip those products. So that those which need a matrix are consecutive, the
// tiles come in four regions: those that stick out below, the whole ones, those that stick out to the right,
// and the corners.
class Tiling {
 public:
  Tiling(const Tensor& y, int64_t side) : side_(side) {
    const Positions rows{0, y.size(2) / side}, columns{0, y.size(3) / side};
    const Positions last_row{rows.count, y.size(2) % side != 0},
        last_column{columns.count, y.size(3) % side != 0};
    regions_ = {
        {{last_row, columns, {}}, {rows, columns, {}}, {rows, last_column, {}}, {last_row, last_column, {}}}};
    for (Region& region : regions_) {
      region.tiles = {count_, y.size(0) * region.rows.count * region.columns.count};
      count_ += region.tiles.count;
    }
  }

  int64_t count() const { return count_; }
  int64_t side() const { return side_; }
  int64_t span() const { return side_ + 2; }  // the side of an input patch, and of a transform
  int64_t matrices() const { return span() * span(); }

  // Those of a band of tiles that need this matrix, counted from the band's start.
  Positions needing(int64_t matrix, Positions band) const {
    const bool is_last_row = matrix / span() == span() - 1, is_last_column = matrix % span() == span() - 1;
    const int64_t first = is_last_row ? regions_[1].tiles.first : 0;
    const int64_t end = is_last_column ? regions_[2].tiles.first
                        : is_last_row  ? regions_[3].tiles.first
                                       : count_;
    return overlap(band, {first, end - first});
  }

  // The multiplications for one pair of channels.
  int64_t multiplications() const {
    int64_t total = 0;
    for (int64_t matrix = 0; matrix < matrices(); ++matrix) total += needing(matrix, {0, count_}).count;
    return total;
  }

  // Calls visit(number in the band, image, top, left) with the first output of each tile of a band, in order.
  template <class Visit>
  void for_tiles(Positions band, const Visit& visit) const {
    int64_t number = 0;
    for (const Region& region : regions_) {
      const Positions rows = region.rows, columns = region.columns;
      overlap(region.tiles, band)
          .for_images(columns.count, [&](int64_t row, int64_t first, int64_t, int64_t length) {
            const int64_t image = row / rows.count, top = (rows.first + row % rows.count) * side_;
            for (int64_t i = first; i < first + length; ++i)
              visit(number++, image, top, (columns.first + i) * side_);
          });
    }
  }

 private:
  struct Region {
    Positions rows, columns;  // of tiles, in each image
    Positions tiles;
  };

  int64_t side_, count_ = 0;
  std::array<Region, 4> regions_;
};

// How many groups a task transforms together, so that their channels are whole vectors on both sides.
inline int64_t groups_in_strip(int64_t inputs, int64_t outputs) {
  constexpr int64_t kChannels = 32;
  const int64_t fewest = lane_count<float>() / std::gcd(lane_count<float>(), std::gcd(inputs, outputs));
  return fewest * std::max<int64_t>(kChannels / (fewest * std::max(inputs, outputs)), 1);
}

// Whether the method applies, and tiles of 2 save at least two fifths of the multiplications. They cover
// `tiled`.
inline bool suits_tiles(const Convolution& convolution, const Tensor& w, const Tensor& tiled) {
  constexpr int64_t kLeastChannels = 16, kWidestStrip = 128;
  const auto is_plain = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.padding <= 2 &&
           axis.covered() == axis.input + 2 * axis.padding;
  };
  const auto& [rank, axes] = convolution.sliding;
  if (rank != 2 || !is_plain(axes[1]) || !is_plain(axes[2])) return false;
  const int64_t inputs = w.size(1), outputs = w.size(0) / convolution.groups;
  if (tiled.dtype() == DType::Float64 || std::min(inputs, outputs) < kLeastChannels) return false;
  if (convolution.groups > 1 && (groups_in_strip(inputs, outputs) * std::max(inputs, outputs) > kWidestStrip))
    return false;
  // There must be enough tiles to pay for transforming the filters. Large ones cost the direct sum as much.
  const Tiling tiling(tiled, 2);
  const int64_t least_tiles = std::min(inputs, outputs) >= 128 ? 16 : 64;
  return tiling.count() >= least_tiles &&
         5 * tiling.multiplications() <= 3 * kTaps * (tiled.numel() / tiled.size(1));
}

// The same for a convolution or its adjoint. For groups of one vector of results, the transforms cost as much
// as they save.
inline bool suits_tiled_result(const Convolution& convolution, const Tensor& w, const Tensor& result) {
  return suits_tiles(convolution, w, result) &&
         (convolution.groups == 1 || result.size(1) > convolution.groups * lane_count<float>());
}

// Near-equal runs of tiles, in whole register tiles.
class Bands {
 public:
  Bands(int64_t tiles, int64_t wanted)
      : tiles_(tiles), units_(ceil_div(tiles, kTileRows)), count_(std::min(units_, wanted)) {}

  int64_t count() const { return count_; }
  int64_t longest() const { return ceil_div(units_, count_) * kTileRows; }
  Positions operator[](int64_t band) const { return {start(band), start(band + 1) - start(band)}; }

 private:
  static constexpr int64_t kTileRows = 6;  // of a register tile

  int64_t start(int64_t band) const { return std::min(band * units_ / count_ * kTileRows, tiles_); }

  int64_t tiles_, units_, count_;
};

struct Channels {
  int64_t first, count;

  int64_t width() const { return in_whole_vectors<float>(count); }
};

inline Channels channels_from(int64_t first, int64_t most, int64_t end) {
  return {first, std::min(most, end - first)};
}

// Room for a tiling's matrices.
class Transforms {
 public:
  Transforms(const Tiling& tiling, int64_t rows, int64_t width)
      : stride_(odd_lines<float>(rows * width)), data_(tiling.matrices() * stride_) {}

  float* matrix(int64_t number) const { return data_.data() + number * stride_; }
  int64_t stride() const { return stride_; }

 private:
  int64_t stride_;
  Scratch<float> data_;
};

// A tile's patch is the square of this side that starts so far above the tile, and to the left of it.
struct PatchShape {
  int64_t side, top, left;
};

// Images as float32 (images, height, width, channels), with zeros after the channels up to whole vectors.
class TiledImages {
 public:
  enum Use : uint8_t { kRead, kWrite };

  TiledImages(const Tensor& images, Use use, const Tiling& tiling, PatchShape shape)
      : images_(images),
        tiling_(tiling),
        shape_(shape),
        width_(in_whole_vectors<float>(images.size(1))),
        zeros_(width_) {
    for (int64_t i = 0; i < shape.side * shape.side; ++i)
      from_corner_[i] = (i / shape.side * images.size(3) + i % shape.side) * width_;
    const Tensor last = images.with_dim_last(1);
    if (width_ == images.size(1) && use == kRead) {
      pixels_ = by_pixel(images, DType::Float32);
    } else if (width_ == images.size(1) && last.is_contiguous() && last.dtype() == DType::Float32) {
      pixels_ = last;
    } else {
      pixels_ = Tensor::empty(last.shape().without_last(1) + Shape{width_}, DType::Float32);
      if (use == kWrite) return;
      const Tensor packed = by_pixel(images, DType::Float32);
      const int64_t channels = images.size(1);
      parallel_ranges(images.numel() / channels, grain_for(width_), [&](int64_t begin, int64_t end) {
        layer_loops<float>().pack({packed.data<float>() + begin * channels, channels, 1}, end - begin,
                                  channels, pixels_.data<float>() + begin * width_, width_);
      });
    }
  }

  void commit() const {
    if (pixels_.bytes() != images_.bytes())
      copy(pixels_.narrowed(3, 0, images_.size(1)), images_.with_dim_last(1));
  }

  // Where the pixels of a band's patches lie, as (tiles, side, side).
  CachedVector<int64_t> locate(Positions band) const {
    CachedVector<int64_t> offsets(band.count * shape_.side * shape_.side);
    const int64_t height = images_.size(2), length = images_.size(3);
    tiling_.for_tiles(band, [&](int64_t number, int64_t image, int64_t tile_top, int64_t tile_left) {
      const int64_t side = shape_.side, top = tile_top - shape_.top, left = tile_left - shape_.left;
      const int64_t corner = ((image * height + top) * length + left) * width_;
      int64_t* __restrict patch = &offsets[number * side * side];
      for (int64_t i = 0; i < side * side; ++i) patch[i] = corner + from_corner_[i];
      if (top >= 0 && left >= 0 && top + side <= height && left + side <= length) return;
      for (int64_t row = top; row < top + side; ++row) {
        const uint64_t end = row >= 0 && row < height ? length : 0;
        for (int64_t column = left; column < left + side; ++column, ++patch)
          *patch = static_cast<uint64_t>(column) < end ? *patch : simd::Patches::kOutside;
      }
    });
    return offsets;
  }

  simd::Patches patches(const CachedVector<int64_t>& offsets, Channels part,
                        const Transforms& transforms) const {
    return {std::ssize(offsets) / (shape_.side * shape_.side),
            part.width(),
            pixels_.data<float>() + part.first,
            offsets.data(),
            const_cast<float*>(zeros_.data()),
            transforms.matrix(0),
            transforms.stride()};
  }

 private:
  const Tensor& images_;
  const Tiling& tiling_;
  PatchShape shape_;
  int64_t width_;
  int64_t from_corner_[6 * 6] = {};  // the offsets of a patch's pixels
  CachedVector<float> zeros_;
  Tensor pixels_;
};

}  // namespace tg::kernels::cpu::winograd
