// These products copy their left operand anyway, to round it. So a block of windows is first unfolded, tap by
// tap, while it stays in the cache.
#include "cpu/convolution/rounded.h"

#include <deque>

#include "cpu/convolution/padded_images.h"
#include "cpu/products/rounded_product.h"
#include "cpu/simd/images/pixels.h"
#include "kernels/host/kept_weights.h"

namespace tg::kernels::cpu {
namespace {

// For a product (m, k) (k, n) on these images, whose runs of channels must be worth copying.
const simd::RoundedLoops* rounding_for(const Convolution& settings, const Tensor& images, int64_t m,
                                       int64_t n, int64_t k) {
  constexpr int64_t kLeastChannels = 16;
  const bool gains = settings.groups == 1 && images.size(1) >= kLeastChannels && gains_from_rounding(m, n, k);
  return gains ? rounded_loops(images.dtype(), images.dtype()) : nullptr;
}

// The same images in float32, with their channels last.
Tensor with_channels_last(const Tensor& x) {
  return by_pixel(x, DType::Float32).restrided(x.shape(), channels_last_strides(x.shape()));
}

// A matrix (taps x channels, outputs), in strips of columns.
struct RoundedFilters {
  RoundedFilters(const simd::RoundedLoops& loops, Tensor matrix, int64_t width) : values(std::move(matrix)) {
    const int64_t depth = values.size(0);
    for (int64_t first = 0; first < values.size(1); first += width)
      strips.emplace_back(loops, depth, std::min(width, values.size(1) - first));
    parallel_for(std::ssize(strips), [&](int64_t strip) {
      strips[strip].pack(
          {values.data<float>() + strip * width * values.stride(1), values.stride(0), values.stride(1)},
          depth);
    });
  }

  Tensor values;
  std::deque<RoundedMatrix> strips;
};

// y (positions, outputs) = windows (positions, taps x channels) filters. The adjoint has one tap.
void multiply_windows(const simd::RoundedLoops& loops, const Sliding& sliding, const Tensor& x,
                      const Tensor& w, bool is_adjoint, const Tensor& bias,
                      const ConvolutionEpilogue& epilogue, const Tensor& y) {
  constexpr int64_t kMostRows = 96;
  const int64_t channels = x.size(1);
  const int64_t outputs = y.size(1);
  const int64_t depth = channels * sliding.taps();
  const int64_t total = y.numel() / outputs;
  const int64_t width = depth > 1024 || total < 4 * kMostRows ? 128 : 512;
  const auto filters = packed_form<RoundedFilters>(
      w, reinterpret_cast<intptr_t>(&loops) + (width > 128 ? 2 : 0) + is_adjoint, [&] {
        const Tensor matrix = by_pixel(w, DType::Float32).viewed({w.size(0), w.numel() / w.size(0)});
        return std::make_shared<RoundedFilters>(loops, is_adjoint ? matrix : matrix.transposed(), width);
      });
  const PaddedImages<float> images(with_channels_last(x), sliding, 1);
  const Tensor shifts = contiguous(bias, DType::Float32);
  const StagedPixels target(y, DType::Float32);
  const bool unfolds = !is_pointwise(sliding);
  const int64_t length = even_piece(total, depth > 1024 ? kMostRows / 2 + 16 : kMostRows);
  const int64_t blocks = ceil_div(total, length);
  const int64_t across = std::ssize(filters->strips);
  // With enough blocks for the threads, each unfolds its windows once for all the strips.
  const int64_t parts = blocks < 2 * thread_count() ? across : 1;
  parallel_for(blocks * parts, [&](int64_t task) {
    const Positions block{task % blocks * length, std::min(length, total - task % blocks * length)};
    int64_t windows[kMostRows];
    images.locate(block, windows);
    const Scratch<float> unfolded(unfolds ? block.count * depth : 0);
    for (int64_t i = 0; unfolds && i < block.count; ++i) {
      for (int64_t tap = 0; tap < sliding.taps(); ++tap)
        std::copy_n(images.from_channel(0) + windows[i] + images.taps()[tap], channels,
                    &unfolded[i * depth + tap * channels]);
    }
    const float* rows = unfolds ? unfolded.data() : images.from_channel(0) + windows[0];
    for (int64_t strip = task / blocks; strip < across; strip += parts) {
      const int64_t first = strip * width;
      const int64_t offset = block.first * outputs + first;
      filters->strips[strip].multiply({rows, depth, 1}, block.count, target.data<float>() + offset, outputs,
                                      false, bias ? shifts.data<float>() + first : nullptr);
      layer_loops<float>().pixels->finish({block.count, std::min(width, outputs - first)}, outputs,
                                          epilogue_at<float>(epilogue, first, offset),
                                          target.data<float>() + offset);
    }
  });
  target.commit();
}

}  // namespace

bool rounded_forward(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                     const ConvolutionEpilogue& epilogue, const Tensor& y) {
  const auto* loops = rounding_for(settings, x, y.numel() / y.size(1), y.size(1), w.numel() / w.size(0));
  if (loops) multiply_windows(*loops, settings.sliding, x, w, false, bias, epilogue, y);
  return loops != nullptr;
}

// Overlapping windows would have to be added up again, which takes what the products save.
bool rounded_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                        const Tensor& x) {
  if (!is_pointwise(settings.sliding)) return false;
  const auto* loops = rounding_for(settings, y, x.numel() / x.size(1), x.size(1), y.size(1));
  if (loops) multiply_windows(*loops, settings.sliding, y, w, true, bias, {}, x);
  return loops != nullptr;
}

// For each tap, w_tap^T (inputs, outputs) = (the pixels that it meets)^T (inputs, positions) y (positions,
// outputs).
bool rounded_correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  constexpr int64_t kMostPositions = 256;
  constexpr int64_t kMostOutputs = 256;
  constexpr int64_t kLeastTasks = 8;
  const int64_t taps = settings.sliding.taps();
  const int64_t outputs = y.size(1);
  const int64_t total = y.numel() / outputs;
  const int64_t height = std::min(x.size(1), std::max<int64_t>(27 / taps, 3) * 16);
  const int64_t length = even_piece(total, kMostPositions);
  const auto* loops = rounding_for(settings, x, height * taps, outputs, length);
  if (!loops) return false;
  const PaddedImages<float> images(with_channels_last(x), settings.sliding, 1);
  const Tensor seeds = by_pixel(y, DType::Float32);
  const int64_t blocks = ceil_div(total, length);
  const int64_t across = ceil_div(outputs, kMostOutputs);
  const int64_t parts = ceil_div(x.size(1), height) * across;
  const int64_t shares =
      std::max(std::min(ceil_div(blocks, 2), ceil_div(kLeastTasks, parts)), ceil_div(blocks, kLongestChain));
  const FilterShares<float> filters(w, shares);
  parallel_for(shares * parts, [&](int64_t task) {
    const int64_t share = task / parts;
    const int64_t input = task % parts / across * height;
    const int64_t rows = std::min(height, x.size(1) - input);
    const int64_t first = task % across * kMostOutputs;
    const int64_t count = std::min(kMostOutputs, outputs - first);
    const int64_t stride = odd_lines<float>(count);
    const Scratch<float> sums(rows * taps * stride);
    const Scratch<float> met(length * rows);
    RoundedMatrix right(*loops, length, count);
    int64_t windows[kMostPositions];
    const int64_t first_block = share * blocks / shares;
    for (int64_t number = first_block; number < (share + 1) * blocks / shares; ++number) {
      const Positions block{number * length, std::min(length, total - number * length)};
      images.locate(block, windows);
      right.pack({seeds.data<float>() + block.first * outputs + first, outputs, 1}, block.count);
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t i = 0; i < block.count; ++i)
          std::copy_n(images.from_channel(input) + windows[i] + images.taps()[tap], rows, &met[i * rows]);
        right.multiply({met.data(), 1, rows}, rows, &sums[tap * stride], taps * stride, number > first_block);
      }
    }
    filters.put(share, input * taps, first, {sums.data(), stride, 1}, rows * taps, count);
  });
  filters.commit();
  return true;
}

}  // namespace tg::kernels::cpu
