// A block of points first finds its corners and their weights, which then serve every channel.
#include <bit>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/grids/loops.h"
#include "kernels/copy.h"
#include "kernels/host/grids.h"

namespace tg::kernels::cpu {
namespace {

using simd::kGridBlock;

// The corners of a block of points in the planes of an image.
template <class T>
class GridCorners {
 public:
  GridCorners(GridSampling sampling, const Tensor& image)
      : offsets_(2 * sampling.corners(image.rank() - 2) * kGridBlock),
        weights_(sampling.corners(image.rank() - 2) * kGridBlock) {
    block_.taps = sampling.corners(1);
    block_.rank = image.rank() - 2;
    block_.corners = sampling.corners(block_.rank);
    block_.clamps = sampling.padding != GridSampling::Zeros;
    block_.reflects = sampling.padding == GridSampling::Reflection;
    block_.aligns_corners = sampling.aligns_corners;
    for (int axis = 0; axis < block_.rank; ++axis) {
      block_.sizes[axis] = static_cast<int32_t>(image.size(-1 - axis));
      block_.strides[axis] = static_cast<int32_t>(image.stride(-1 - axis));
    }
    block_.offsets = offsets_.data();
    block_.pairs = block_.offsets + block_.corners * kGridBlock;
    block_.weights = weights_.data();
  }

  const simd::GridBlock<T>& of(const T* points, int64_t count) {
    block_.points = count;
    // The next block's coordinates arrive while this one's pixels are read.
    const auto* next = reinterpret_cast<const char*>(points + count * block_.rank);
    for (size_t at = 0; at < count * block_.rank * sizeof(T); at += 64) __builtin_prefetch(next + at);
    loops<T>().grids->find_corners(block_, points);
    return block_;
  }

 private:
  Scratch<int32_t> offsets_;
  Scratch<T> weights_;
  simd::GridBlock<T> block_;
};

// The loops hold offsets within a plane in 32 bits, without a sign.
Tensor with_short_offsets(const Tensor& x) {
  const Extent extent = extent_of(x.shape().last(x.rank() - 2), x.strides().last(x.rank() - 2));
  return extent.lowest < 0 || extent.length() > GridSampling::kLargestPlane ? copied(x, x.dtype()) : x;
}

template <class T>
class GridCall {
 public:
  GridCall(GridSampling sampling, const Tensor& x, const Tensor& grid)
      : sampling_(sampling),
        x_(with_short_offsets(x)),
        grid_(contiguous(grid, x.dtype())),
        rank_(x.rank() - 2),
        channels_(x.size(1)),
        points_(count_elements(grid.shape().without_last(1).last(rank_))) {}

  void sample(T* out) const {
    for_blocks([&](const simd::GridBlock<T>& block, int64_t image, int64_t first) {
      if (x_.stride(1) == 1 && channels_ >= 4)
        return loops<T>().grids->sample_pixels(block, channels_, plane(image, 0),
                                               out + image * channels_ * points_ + first, points_);
      int64_t c = 0;
      if (block.taps == 1) {
        for (; c + 3 <= channels_; c += 3)
          copy_nearest(block, plane(image, c), x_.stride(1), out + (image * channels_ + c) * points_ + first,
                       points_);
      }
      for (; c < channels_; ++c)
        loops<T>().grids->sample(block, plane(image, c), out + (image * channels_ + c) * points_ + first);
    });
  }

  void grid_gradient(const T* seeds, T* gradient) const {
    for_blocks([&](const simd::GridBlock<T>& block, int64_t image, int64_t first) {
      loops<T>().grids->differentiate(block, channels_, plane(image, 0), x_.stride(1),
                                      seeds + image * channels_ * points_ + first, points_,
                                      gradient + (image * points_ + first) * rank_);
    });
  }

  // Each thread owns a few planes. If many points could meet in a pixel, their sums are in double.
  void image_gradient(const T* seeds, const Tensor& gradient) const {
    constexpr int64_t kLongSum = 512;
    const int64_t area = count_elements(x_.shape().last(rank_));
    const bool is_dense = points_ > kLongSum && points_ * sampling_.corners(rank_) >= 2 * area;
    if (is_dense && channels_ > 1 && area <= 1 << 20) return gradient_by_pixel(seeds, gradient, area);
    const int64_t group = std::clamp<int64_t>((1 << 20) / area, 1, 16);
    const int64_t groups = ceil_div(channels_, group);
    const int64_t cost = group * (area / 4 + points_ * sampling_.corners(rank_));
    parallel_ranges(x_.size(0) * groups, grain_for(cost), [&](int64_t begin, int64_t end) {
      GridCorners<T> corners(sampling_, gradient);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / groups;
        const int64_t planes = std::min(group, channels_ - task % groups * group);
        const int64_t first_plane = image * channels_ + task % groups * group;
        const auto add_up = [&](auto* sums) {
          std::fill_n(sums, planes * area, 0);
          for (int64_t first = 0; first < points_; first += kGridBlock) {
            const auto& block = corners.of(point(image, first), std::min(kGridBlock, points_ - first));
            for (int64_t c = 0; c < planes; ++c)
              spread(block, seeds + (first_plane + c) * points_ + first, sums + c * area);
          }
        };
        T* results = gradient.data<T>() + first_plane * area;
        if (std::is_same_v<T, double> || points_ <= kLongSum) {
          add_up(results);
        } else {
          const Scratch<double> sums(planes * area);
          add_up(sums.data());
          std::copy_n(sums.data(), planes * area, results);
        }
      }
    });
  }

 private:
  const T* plane(int64_t image, int64_t c) const {
    return x_.data<T>() + image * x_.stride(0) + c * x_.stride(1);
  }
  const T* point(int64_t image, int64_t number) const {
    return grid_.data<T>() + (image * points_ + number) * rank_;
  }

  // The same with the sums of a few planes side by side, so that one vector adds to all of them.
  void gradient_by_pixel(const T* seeds, const Tensor& gradient, int64_t area) const {
    constexpr int64_t kGroup = 4;
    const int64_t groups = ceil_div(channels_, kGroup);
    parallel_ranges(x_.size(0) * groups, grain_for(8 * points_), [&](int64_t begin, int64_t end) {
      GridCorners<T> corners(sampling_, gradient);
      // Pixel -1 takes what falls outside.
      const Scratch<double> room((area + 1) * kGroup);
      double* sums = room.data() + kGroup;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t planes = std::min(kGroup, channels_ - task % groups * kGroup);
        const int64_t first_plane = task / groups * channels_ + task % groups * kGroup;
        std::fill_n(room.data(), (area + 1) * kGroup, 0);
        double terms[kGridBlock][kGroup] = {};
        for (int64_t first = 0; first < points_; first += kGridBlock) {
          const auto& block = corners.of(point(task / groups, first), std::min(kGridBlock, points_ - first));
          for (int64_t c = 0; c < planes; ++c) {
            const T* row = seeds + (first_plane + c) * points_ + first;
            for (int64_t p = 0; p < block.points; ++p) terms[p][c] = row[p];
          }
          loops<T>().grids->spread_fours(block, terms[0], sums);
        }
        for (int64_t first = 0; first < area; first += kGridBlock) {
          for (int64_t c = 0; c < planes; ++c) {
            T* results = gradient.data<T>() + (first_plane + c) * area;
            for (int64_t i = first; i < std::min(area, first + kGridBlock); ++i)
              results[i] = static_cast<T>(sums[i * kGroup + c]);
          }
        }
      }
    });
  }

  // Of three planes, which share each offset. That is faster than three of the processor's gathers.
  static void copy_nearest(const simd::GridBlock<T>& block, const T* planes, int64_t step, T* samples,
                           int64_t sample_step) {
    using Word = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    const int32_t* offsets = block.offsets;
#pragma GCC unroll 2
    for (int64_t p = 0, count = block.points; p < count; ++p) {
      const Word inside =
          ~static_cast<Word>(offsets[p] >> 31);  // a mask, since a branch could not be foreseen
      const T* pixel = planes + (offsets[p] & inside);
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c)
        samples[c * sample_step + p] = std::bit_cast<T>(std::bit_cast<Word>(pixel[c * step]) & inside);
    }
  }

  template <class Sum>
  static void spread(const simd::GridBlock<T>& block, const T* seeds, Sum* __restrict plane) {
    for (int k = 0; k < block.corners; ++k) {
      const int32_t* at = block.offsets + k * kGridBlock;
      const T* weights = block.weights + k * kGridBlock;
#pragma GCC unroll 4
      for (int64_t p = 0; p < block.points; ++p) {
        if (at[p] >= 0) plane[at[p]] += weights[p] * seeds[p];
      }
    }
  }

  // Calls visit(block, image, its first point).
  template <class Visit>
  void for_blocks(const Visit& visit) const {
    const int64_t blocks = ceil_div(points_, kGridBlock);
    const int64_t cost = std::min(points_, kGridBlock) * sampling_.corners(rank_) * (channels_ + 4) * 2;
    parallel_ranges(x_.size(0) * blocks, grain_for(cost), [&](int64_t begin, int64_t end) {
      GridCorners<T> corners(sampling_, x_);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % blocks * kGridBlock;
        visit(corners.of(point(task / blocks, first), std::min(kGridBlock, points_ - first)), task / blocks,
              first);
      }
    });
  }

  GridSampling sampling_;
  Tensor x_, grid_;
  int rank_;
  int64_t channels_, points_;
};

}  // namespace

void grid_sample(GridSampling sampling, const Tensor& x, const Tensor& grid, const Tensor& out) {
  with_real_type(x.dtype(), [&]<class T>(T) { GridCall<T>(sampling, x, grid).sample(out.data<T>()); });
}

void grid_sample_backward(GridSampling sampling, const Tensor& seed, const Tensor& x, const Tensor& grid,
                          const Tensor& dx, const Tensor& dgrid) {
  const Tensor seeds = contiguous(seed, x.dtype());
  with_real_type(x.dtype(), [&]<class T>(T) {
    const GridCall<T> call(sampling, x, grid);
    if (dx) call.image_gradient(seeds.data<T>(), dx);
    if (dgrid && sampling.mode == GridSampling::Nearest) return fill_zero(dgrid);
    if (dgrid) call.grid_gradient(seeds.data<T>(), dgrid.data<T>());
  });
}

}  // namespace tg::kernels::cpu
