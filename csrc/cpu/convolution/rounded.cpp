// These products copy their left operand anyway, to round it. So a block of windows is first unfolded, tap by
// tap, while it stays in the cache.
#include "cpu/convolution/rounded.h"

#include <deque>

#include "cpu/convolution/padded_images.h"
#include "cpu/convolution/spreading.h"
#include "cpu/products/rounded_product.h"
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
                      const Tensor& w, bool is_adjoint, const Tensor& bias, const Epilogue& epilogue,
                      const Tensor& y) {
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
  const PaddedImages<float> images(with_channels_last(x, DType::Float32), sliding, 1);
  const Tensor shifts = contiguous(bias, DType::Float32);
  const StagedPixels target(y, DType::Float32);
  const bool unfolds = !is_pointwise(sliding);
  const int64_t length = even_piece(total, depth > 1024 ? kMostRows / 2 + 16 : kMostRows);
  const int64_t blocks = ceil_div(total, length);
  const int64_t across = std::ssize(filters->strips);
  // With enough blocks for the threads, each unfolds its windows once for all the strips.
  const int64_t parts = blocks < 2 * thread_count() ? std::min<int64_t>(across, thread_count()) : 1;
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
      finish_block(epilogue, {block.first, block.count, first, std::min(width, outputs - first)},
                   target.tensor());
    }
  });
  target.commit();
}

// The inputs that one task of `spread_products` takes.
constexpr int64_t kSpreadInputs = 64;

// (outputs, inputs x taps), with each strip of inputs in the order (taps, inputs).
Tensor strips_by_tap(const Tensor& w) {
  const Tensor filters = contiguous(w, DType::Float32);
  const int64_t inputs = w.size(1), depth = w.numel() / w.size(0), taps = depth / inputs;
  const Tensor matrix = Tensor::empty({w.size(0), depth}, DType::Float32);
  parallel_ranges(w.size(0), grain_for(depth), [&](int64_t begin, int64_t end) {
    for (int64_t filter = begin; filter < end; ++filter) {
      for (int64_t first = 0; first < inputs; first += kSpreadInputs) {
        const int64_t count = std::min(kSpreadInputs, inputs - first), offset = filter * depth + first * taps;
        loops<float>().transpose(filters.data<float>() + offset, taps, matrix.data<float>() + offset, count,
                                 count, taps);
      }
    }
  });
  return matrix;
}

// terms (positions, taps x inputs) = y (positions, outputs) filters, and each tap's are added to the pixel
// that it reaches. Windows overlap, so a task takes whole images.
void spread_products(const simd::RoundedLoops& rounding, const Sliding& sliding, const Tensor& y,
                     const Tensor& w, const Tensor& bias, const Tensor& x) {
  constexpr int64_t kMostRows = 48;
  constexpr int64_t kVariant = 4;  // which those of `multiply_windows` are not
  const int64_t taps = sliding.taps(), inputs = x.size(1), outputs = y.size(1);
  const auto filters = packed_form<RoundedFilters>(w, reinterpret_cast<intptr_t>(&rounding) + kVariant, [&] {
    return std::make_shared<RoundedFilters>(rounding, strips_by_tap(w), kSpreadInputs * taps);
  });
  const Tensor seeds = by_pixel(y, DType::Float32);
  const Tensor shifts = contiguous(bias, DType::Float32);
  const StagedPixels target(x, DType::Float32);
  const int64_t chunk = even_piece(x.size(0), std::max<int64_t>(2 * kMostRows / sliding.outputs(), 1));
  const int64_t chunks = ceil_div(x.size(0), chunk);
  const auto add = loops<float>().map[static_cast<int>(Fn::Add)];
  parallel_for(chunks * std::ssize(filters->strips), [&](int64_t task) {
    const int64_t first_image = task % chunks * chunk, images = std::min(chunk, x.size(0) - first_image);
    const int64_t first = task / chunks * kSpreadInputs, count = std::min(kSpreadInputs, inputs - first);
    float* sums = target.data<float>() + first_image * sliding.inputs() * inputs + first;
    start_sums(bias ? shifts.data<float>() + first : nullptr, sums, images * sliding.inputs(), count, inputs);
    const int64_t stride = odd_lines<float>(taps * count);
    const Scratch<float> terms(kMostRows * stride);
    int64_t rows[kMostRows];
    int64_t pixels[kMostRows];
    for (int64_t start = 0, total = images * sliding.outputs(); start < total; start += kMostRows) {
      const Positions block{start, std::min(kMostRows, total - start)};
      const float* from = seeds.data<float>() + (first_image * sliding.outputs() + start) * outputs;
      filters->strips[task / chunks].multiply({from, outputs, 1}, block.count, terms.data(), stride);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t reached = reached_by(sliding, tap, block, inputs, rows, pixels);
        for (int64_t i = 0; i < reached; ++i) {
          const void* operands[] = {sums + pixels[i], &terms[rows[i] * stride + tap * count]};
          add(operands, sums + pixels[i], count);
        }
      }
    }
  });
  target.commit();
}

}  // namespace

bool rounded_forward(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                     const Epilogue& epilogue, const Tensor& y) {
  const auto* loops = rounding_for(settings, x, y.numel() / y.size(1), y.size(1), w.numel() / w.size(0));
  if (loops) multiply_windows(*loops, settings.sliding, x, w, false, bias, epilogue, y);
  return loops != nullptr;
}

bool rounded_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                        const Tensor& x) {
  const Sliding& sliding = settings.sliding;
  const int64_t positions = y.numel() / y.size(1);
  if (is_pointwise(sliding)) {
    const auto* loops = rounding_for(settings, y, positions, x.size(1), y.size(1));
    if (loops) multiply_windows(*loops, sliding, y, w, true, bias, {}, x);
    return loops != nullptr;
  }
  // Adding the terms up costs as much as storing them did, and more where a call adds only a few. Reordering
  // the weight costs a few times what rounding it does.
  if (x.size(1) < kSpreadInputs / 2 || sliding.taps() == 1) return false;
  const int64_t columns = std::min(x.size(1), kSpreadInputs) * sliding.taps();
  const auto* loops = rounding_for(settings, y, positions / 4, columns, y.size(1) / 2);
  if (loops) spread_products(*loops, sliding, y, w, bias, x);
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
  const PaddedImages<float> images(with_channels_last(x, DType::Float32), settings.sliding, 1);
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
