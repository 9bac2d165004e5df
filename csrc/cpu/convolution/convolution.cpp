// Each of the three is a matrix product with channels in the lanes. Its other operand is read from the image
// through tables of offsets, so nothing is unfolded, and any stride or dilation costs the same.
//
// bfloat16 operands are paired along a summed axis that is not spatial: the inputs, the outputs or the
// images. What is left is the same convolution with half as many of those.
#include "kernels/convolution.h"

#include <vector>

#include "cpu/convolution/convolution_parts.h"
#include "cpu/convolution/winograd.h"
#include "cpu/products/panels.h"
#include "kernels/copy.h"
#include "kernels/windows.h"

namespace tg::kernels::cpu {
namespace {

// One task's share of the positions and of the channels, and how deep a panel may be to stay in cache.
constexpr int64_t kBlockPositions = 192;
constexpr int64_t kBlockChannels = 128;
constexpr int64_t kPanelDepth = 320;
// Work is cut into at least this many tasks where the shapes allow.
constexpr int64_t kTasks = 16;

int64_t grain_for_products(int64_t multiplications) { return grain_for(multiplications / 8); }

struct Sizes {
  int64_t images, groups;
  int64_t inputs, outputs;  // the channels of one group
  int64_t positions;        // of one output plane
  int64_t depth;            // inputs x taps

  Sizes(const Convolution& convolution, const Tensor& w, const Tensor& y)
      : images(y.size(0)),
        groups(convolution.groups),
        inputs(w.size(1)),
        outputs(w.size(0) / groups),
        positions(convolution.sliding.outputs()),
        depth(inputs * convolution.sliding.taps()) {}

  bool is_depthwise() const { return inputs == 1 && outputs == 1; }
};

Positions block_of(int64_t number, int64_t total) {
  return {number * kBlockPositions, std::min(kBlockPositions, total - number * kBlockPositions)};
}

// The images with their borders of zeros, and the offsets at which windows and taps lie in them.
template <class T>
class PaddedImages {
 public:
  PaddedImages(const Tensor& x, const Sliding& sliding, int64_t inputs)
      : sliding_(sliding), channels_(x.size(1)), row_(sliding.axes[2].covered()) {
    const auto& [depths, heights, widths] = sliding.axes;
    plane_ = count_elements({depths.covered(), heights.covered(), row_});
    slice_ = heights.covered() * row_;
    if (plane_ > 4 * kLineLength<T>) plane_ = odd_lines<T>(plane_);
    padded_ = Tensor::empty({x.size(0) * channels_, plane_}, dtype_of<T>());
    const Tensor source = contiguous(x, dtype_of<T>());
    parallel_ranges(padded_.size(0), grain_for(plane_), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        pad(source.data<T>() + i * sliding.inputs(), padded_.data<T>() + i * plane_);
    });
    taps_.reserve(inputs * sliding.taps());
    for (int64_t channel = 0; channel < inputs; ++channel) {
      for (int64_t d = 0; d < depths.kernel; ++d) {
        for (int64_t h = 0; h < heights.kernel; ++h) {
          const int64_t start = channel * plane_ + d * depths.dilation * slice_ + h * heights.dilation * row_;
          for (int64_t w = 0; w < widths.kernel; ++w) taps_.push_back(start + w * widths.dilation);
        }
      }
    }
  }

  const T* from_channel(int64_t channel) const { return padded_.data<T>() + channel * plane_; }
  const int64_t* taps() const { return taps_.data(); }

  void locate(Positions block, int64_t* offsets) const {
    const auto& axes = sliding_.axes;
    block.for_rows(sliding_,
                   [&](int64_t image, int64_t d, int64_t h, int64_t w, int64_t done, int64_t length) {
                     const int64_t start =
                         image * channels_ * plane_ + d * axes[0].stride * slice_ + h * axes[1].stride * row_;
                     for (int64_t i = 0; i < length; ++i)
                       offsets[done + i] = start + (w + i) * axes[2].stride;
                   });
  }

 private:
  void pad(const T* from, T* to) const {
    const auto& [depths, heights, widths] = sliding_.axes;
    const auto used = [](const Axis& axis) { return std::min(axis.input, axis.covered() - axis.padding); };
    std::fill_n(to, plane_, T{0});
    const int64_t length = used(widths);
    for (int64_t d = 0; d < used(depths) && length > 0; ++d) {
      for (int64_t h = 0; h < used(heights); ++h) {
        std::copy_n(from + (d * heights.input + h) * widths.input, length,
                    to + (d + depths.padding) * slice_ + (h + heights.padding) * row_ + widths.padding);
      }
    }
  }

  const Sliding& sliding_;
  int64_t channels_, row_, slice_ = 0, plane_ = 0;
  Tensor padded_;
  std::vector<int64_t> taps_;
};

template <class T>
using Multiply = void (*)(const simd::GatheredProduct<T>& product);

template <class T>
Multiply<T> multiply_for(bool pairs) {
  if constexpr (std::is_same_v<T, float>) {
    if (pairs) return simd_table().pairs.multiply_gathered;
  }
  return layer_loops<T>().multiply_gathered;
}

// Pairs neighbours along `dim` within each of its groups. The result's floats are pairs.
Tensor paired_along(const Tensor& x, int dim, int64_t groups = 1) {
  const Tensor source = contiguous(x, x.dtype());
  const int64_t rows = x.size(dim) / groups;
  const int64_t pairs = ceil_div(rows, 2);
  const int64_t width = count_elements(x.shape().last(x.rank() - dim - 1));
  Shape shape = x.shape();
  shape[dim] = groups * pairs;
  const Tensor result = Tensor::empty(shape, DType::Float32);
  parallel_ranges(result.numel() / width, grain_for(width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end;) {
      const int64_t first = i % pairs;
      const int64_t count = std::min(pairs - first, end - i);
      const auto* from =
          reinterpret_cast<const uint16_t*>(source.bytes()) + (i / pairs * rows + 2 * first) * width;
      simd_table().pairs.pair_rows(from, width, result.data<float>() + i * width, width,
                                   std::min(2 * count, rows - 2 * first), width);
      i += count;
    }
  });
  return result;
}

// y^T (positions, outputs) = windows (positions, depth) w^T (depth, outputs)
template <class T>
void gather_windows(const Sliding& sliding, const Sizes& sizes, const Tensor& x, const T* w, const T* bias,
                    T* y, Multiply<T> multiply) {
  const PaddedImages<T> images(x, sliding, sizes.inputs);
  const Panels<T> weights(sizes.groups, sizes.depth, sizes.outputs);
  weights.pack_all(sizes.groups, [&](int64_t group) {
    return simd::Matrix<const T>{w + group * sizes.outputs * sizes.depth, 1, sizes.depth};
  });
  const int64_t total = sizes.images * sizes.positions;
  const int64_t blocks = ceil_div(total, kBlockPositions);
  const int64_t width =
      std::min(weights.padded_columns(), blocks * sizes.groups < kTasks ? weights.step() : kBlockChannels);
  const int64_t across = ceil_div(sizes.outputs, width);
  const int64_t depth = even_piece(sizes.depth, kPanelDepth);
  const std::vector<int64_t> sum_rows = multiples(kBlockPositions, width);
  const int64_t grain = grain_for_products(std::min(total, kBlockPositions) * width * (sizes.depth + 16));
  parallel_ranges(blocks * sizes.groups * across, grain, [&](int64_t begin, int64_t end) {
    const Scratch<T> sums(kBlockPositions * width);
    int64_t windows[kBlockPositions];
    T shift[kBlockChannels] = {};
    for (int64_t task = begin; task < end; ++task) {
      const Positions block = block_of(task / (sizes.groups * across), total);
      const int64_t group = task / across % sizes.groups;
      const int64_t first = task % across * width;
      const int64_t count = std::min(width, sizes.outputs - first);
      const int64_t channel = group * sizes.outputs + first;
      images.locate(block, windows);
      if (bias) std::copy_n(bias + channel, count, shift);
      for (int64_t inner = 0; inner < sizes.depth; inner += depth) {
        for (int64_t c = 0; c < count; c += weights.step()) {
          multiply({block.count, weights.width(first + c), std::min(depth, sizes.depth - inner),
                    images.from_channel(group * sizes.inputs), windows, images.taps() + inner,
                    weights.at(group, inner, first + c), sums.data() + c, sum_rows.data(), inner > 0,
                    bias ? shift + c : nullptr});
        }
      }
      block.for_images(sizes.positions, [&](int64_t image, int64_t place, int64_t done, int64_t length) {
        T* planes = y + (image * sizes.groups * sizes.outputs + channel) * sizes.positions;
        loops<T>().transpose(sums.data() + done * width, width, planes + place, sizes.positions, length,
                             count);
      });
    }
  });
}

// w^T (depth, outputs) = windows^T (depth, positions) y^T (positions, outputs). When w is too small to cut
// into tasks, the positions are cut into shares, whose sums are added at the end.
template <class T>
void correlate_windows(const Sliding& sliding, const Sizes& sizes, const Tensor& x, const T* y,
                       const Tensor& w, Multiply<T> multiply) {
  const PaddedImages<T> images(x, sliding, sizes.inputs);
  const int64_t total = sizes.images * sizes.positions;
  const int64_t blocks = ceil_div(total, kBlockPositions);
  const int64_t height = even_piece(sizes.depth, 2 * kPanelDepth);
  const int64_t down = ceil_div(sizes.depth, height);
  const int64_t across = ceil_div(sizes.outputs, kBlockChannels);
  const int64_t parts = sizes.groups * down * across;
  const int64_t shares = std::max(std::min(ceil_div(blocks, parts > 1 ? 4 : 1), ceil_div(kTasks, parts)),
                                  ceil_div(blocks, kLongestChain));
  const int64_t stride = in_whole_vectors<T>(sizes.outputs);
  const Tensor sums = Tensor::empty({shares, sizes.groups, sizes.depth, stride}, dtype_of<T>());
  const std::vector<int64_t> sum_rows = multiples(height, stride);
  const int64_t grain = grain_for_products(total / shares * std::min(stride, kBlockChannels) * (height + 16));
  parallel_ranges(shares * parts, grain, [&](int64_t begin, int64_t end) {
    int64_t windows[kBlockPositions];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t share = task / parts;
      const int64_t group = task / (down * across) % sizes.groups;
      const int64_t row = task / across % down * height;
      const int64_t first = task % across * kBlockChannels;
      const int64_t count = std::min(kBlockChannels, sizes.outputs - first);
      const Panels<T> seeds(1, kBlockPositions, count);
      T* target = sums.data<T>() + ((share * sizes.groups + group) * sizes.depth + row) * stride + first;
      const int64_t first_block = share * blocks / shares;
      for (int64_t number = first_block; number < (share + 1) * blocks / shares; ++number) {
        const Positions block = block_of(number, total);
        images.locate(block, windows);
        for (int64_t c = 0; c < count; c += seeds.step()) {
          block.for_images(sizes.positions, [&](int64_t image, int64_t place, int64_t done, int64_t length) {
            const int64_t plane = (image * sizes.groups + group) * sizes.outputs + first + c;
            seeds.pack(0, done, c, {y + plane * sizes.positions + place, 1, sizes.positions}, length);
          });
          multiply({std::min(height, sizes.depth - row), seeds.width(c), block.count,
                    images.from_channel(group * sizes.inputs), images.taps() + row, windows,
                    seeds.at(0, 0, c), target + c, sum_rows.data(), number > first_block, nullptr});
        }
      }
    }
  });
  add_up_filters(sums, w);
}

// Lists the positions of a block whose window has this tap inside the input: their numbers in the block,
// and `scale` times the input position that the tap reads. Returns how many there are.
int64_t reached_by(const Sliding& sliding, int64_t tap, Positions block, int64_t scale, int64_t* numbers,
                   int64_t* inputs) {
  const auto& axes = sliding.axes;
  const int64_t taps[] = {tap / axes[2].kernel / axes[1].kernel, tap / axes[2].kernel % axes[1].kernel,
                          tap % axes[2].kernel};
  // Negative outside the input.
  const auto input_of = [&](int axis, int64_t output) {
    const int64_t input = output * axes[axis].stride - axes[axis].padding + taps[axis] * axes[axis].dilation;
    return input < axes[axis].input ? input : -1;
  };
  int64_t count = 0;
  block.for_rows(sliding, [&](int64_t image, int64_t d, int64_t h, int64_t w, int64_t done, int64_t length) {
    if (input_of(0, d) < 0 || input_of(1, h) < 0) return;
    const int64_t row =
        ((image * axes[0].input + input_of(0, d)) * axes[1].input + input_of(1, h)) * axes[2].input;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t input = input_of(2, w + i);
      if (input < 0) continue;
      numbers[count] = done + i;
      inputs[count++] = (row + input) * scale;
    }
  });
  return count;
}

// For each tap, x^T (the positions that it reaches, inputs) += y^T (positions, outputs) w_tap (outputs,
// inputs). Windows overlap, so a task takes whole images.
template <class T>
void spread_windows(const Sliding& sliding, const Sizes& sizes, const T* y, const Tensor& w, const T* bias,
                    T* x, Multiply<T> multiply) {
  constexpr int64_t kSeedStride = kBlockPositions + 16;  // an odd number of cache lines
  const int64_t taps = sliding.taps();
  const int64_t plane = sliding.inputs();
  const Tensor by_tap =
      contiguous(w.viewed({sizes.groups, sizes.outputs * sizes.inputs, taps}).transposed(), dtype_of<T>());
  const Panels<T> weights(sizes.groups * taps, sizes.outputs, sizes.inputs);
  weights.pack_all(sizes.groups * taps, [&](int64_t number) {
    return simd::Matrix<const T>{by_tap.data<T>() + number * sizes.outputs * sizes.inputs, sizes.inputs, 1};
  });
  const int64_t chunk = std::clamp<int64_t>(kBlockPositions / sizes.positions, 1, sizes.images);
  const int64_t chunks = ceil_div(sizes.images, chunk);
  const int64_t width =
      std::min(weights.padded_columns(), chunks * sizes.groups < kTasks ? weights.step() : kBlockChannels);
  const int64_t across = ceil_div(sizes.inputs, width);
  const int64_t depth = even_piece(sizes.outputs, kPanelDepth);
  const std::vector<int64_t> seed_columns = multiples(depth, kSeedStride);
  const int64_t grain = grain_for_products(chunk * sizes.positions * width * taps * (sizes.outputs + 8));
  parallel_ranges(chunks * sizes.groups * across, grain, [&](int64_t begin, int64_t end) {
    const Tensor buffer = Tensor::empty({chunk, plane, width}, dtype_of<T>());
    T* sums = buffer.data<T>();
    const Scratch<T> seeds(depth * kSeedStride);
    int64_t seed_rows[kSeedStride];
    int64_t sum_rows[kSeedStride];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first_image = task / (sizes.groups * across) * chunk;
      const int64_t images = std::min(chunk, sizes.images - first_image);
      const int64_t group = task / across % sizes.groups;
      const int64_t first = task % across * width;
      const int64_t count = std::min(width, sizes.inputs - first);
      std::fill_n(sums, images * plane * width, T{0});
      for (int64_t i = 0; bias && i < images * plane; ++i)
        std::copy_n(bias + group * sizes.inputs + first, count, sums + i * width);

      const int64_t total = images * sizes.positions;
      const int64_t length = even_piece(total, kSeedStride);
      for (int64_t start = 0; start < total; start += length) {
        const Positions block{start, std::min(length, total - start)};
        for (int64_t inner = 0; inner < sizes.outputs; inner += depth) {
          const int64_t channels = std::min(depth, sizes.outputs - inner);
          block.for_images(sizes.positions, [&](int64_t image, int64_t place, int64_t done, int64_t run) {
            const int64_t channel = ((first_image + image) * sizes.groups + group) * sizes.outputs + inner;
            for (int64_t c = 0; c < channels; ++c)
              std::copy_n(y + (channel + c) * sizes.positions + place, run,
                          seeds.data() + c * kSeedStride + done);
          });
          for (int64_t tap = 0; tap < taps; ++tap) {
            const int64_t rows = reached_by(sliding, tap, block, width, seed_rows, sum_rows);
            for (int64_t c = 0; c < count; c += weights.step()) {
              multiply({rows, weights.width(first + c), channels, seeds.data(), seed_rows,
                        seed_columns.data(), weights.at(group * taps + tap, inner, first + c), sums + c,
                        sum_rows, true, nullptr});
            }
          }
        }
      }
      for (int64_t image = 0; image < images; ++image) {
        const int64_t channel = ((first_image + image) * sizes.groups + group) * sizes.inputs + first;
        loops<T>().transpose(sums + image * plane * width, width, x + channel * plane, plane, plane, count);
      }
    }
  });
}

bool pairs_with(const Tensor& a, const Tensor& b, const Tensor& out) {
  return multiplies_pairs(out.dtype()) && a.dtype() == out.dtype() && b.dtype() == out.dtype();
}

}  // namespace

void convolve(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
              const Tensor& y) {
  if (fills_trivially(x, w, bias, y)) return;
  if (Sizes(settings, w, y).is_depthwise()) return sum_windows(settings.sliding, x, w, bias, y);
  const DType dtype = dtype_for_chain(y.dtype(), Sizes(settings, w, y).depth / kPanelDepth);
  const bool pairs = dtype == y.dtype() && pairs_with(x, w, y);
  if (!pairs && winograd_forward(settings, x, w, bias, y)) return;
  const Tensor images = pairs ? paired_along(x, 1, settings.groups) : x;
  const Tensor weights = pairs ? paired_along(w, 1) : w;
  with_real_type(dtype, [&]<class T>(T) {
    const Staged output(y, dtype_of<T>());
    gather_windows(settings.sliding, Sizes(settings, weights, y), images,
                   contiguous(weights, dtype_of<T>()).template data<T>(),
                   contiguous(bias, dtype_of<T>()).template data_or_null<T>(), output.data<T>(),
                   multiply_for<T>(pairs));
    output.commit();
  });
}

void convolve_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  if (fills_trivially(y, w, bias, x)) return;
  if (Sizes(settings, w, y).is_depthwise()) return spread_over_windows(settings.sliding, y, w, bias, x);
  const DType dtype = dtype_for_chain(x.dtype(), most_overlaps(settings.sliding));
  const bool pairs = dtype == x.dtype() && pairs_with(y, w, x);
  if (!pairs && winograd_transposed(settings, y, w, bias, x)) return;
  const Tensor seeds = pairs ? paired_along(y, 1, settings.groups) : y;
  const Tensor weights = pairs ? paired_along(w, 0, settings.groups) : contiguous(w, w.dtype());
  with_real_type(dtype, [&]<class T>(T) {
    const Staged output(x, dtype_of<T>());
    spread_windows(settings.sliding, Sizes(settings, weights, seeds),
                   contiguous(seeds, dtype_of<T>()).template data<T>(), weights,
                   contiguous(bias, dtype_of<T>()).template data_or_null<T>(), output.data<T>(),
                   multiply_for<T>(pairs));
    output.commit();
  });
}

void correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  if (fills_trivially(x, y, {}, w)) return;
  if (Sizes(settings, w, y).is_depthwise()) return correlate_planes(settings.sliding, x, y, w);
  const bool pairs = pairs_with(x, y, w);
  if (!pairs && winograd_correlate(settings, x, y, w)) return;
  const Tensor images = pairs ? paired_along(x, 0) : x;
  const Tensor seeds = pairs ? paired_along(y, 0) : y;
  with_real_type(w.dtype(), [&]<class T>(T) {
    correlate_windows(settings.sliding, Sizes(settings, w, seeds), images,
                      contiguous(seeds, dtype_of<T>()).template data<T>(), w, multiply_for<T>(pairs));
  });
}

}  // namespace tg::kernels::cpu
