// Chooses the method for a convolution or an adjoint.
//
// bfloat16 operands are paired along a summed axis that is not spatial: the inputs, the outputs or the
// images. What is left is the same convolution with half as many of those.
#include "kernels/convolution.h"

#include <cmath>

#include "cpu/convolution/convolution_parts.h"
#include "cpu/convolution/depthwise.h"
#include "cpu/convolution/direct.h"
#include "cpu/convolution/grouped.h"
#include "cpu/convolution/planar.h"
#include "cpu/convolution/rounded.h"
#include "cpu/convolution/winograd/winograd.h"
#include "cpu/products/rounded_product.h"
#include "kernels/host/precision.h"
#include "kernels/matmul.h"
#include "kernels/windows.h"

namespace tg::kernels::cpu {
namespace {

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

// The same for images, along their batch or their channels. Channels that are last stay so where they can.
Tensor paired_images(const Tensor& x, int dim, int64_t groups = 1) {
  if (!has_channels_last(x) || (dim == 1 && x.size(1) / groups % 2 != 0)) return paired_along(x, dim, groups);
  Shape shape = x.shape();
  shape[dim] = ceil_div(shape[dim], 2);
  Tensor pixels = by_pixel(x, x.dtype());
  if (dim == 0) {
    pixels = paired_along(pixels, 0);
  } else if (reinterpret_cast<uintptr_t>(pixels.bytes()) % sizeof(float) != 0) {
    pixels = copied(pixels, x.dtype());
  }
  return {Ref<Storage>::share(pixels.storage()), pixels.byte_offset(), shape, channels_last_strides(shape),
          DType::Float32};
}

// `chain` is how many partial sums are added one after another.
Arithmetic arithmetic_for(const Tensor& a, const Tensor& b, const Tensor& out, int64_t chain) {
  const DType dtype = dtype_for_chain(out.dtype(), chain);
  return {dtype, multiplies_pairs(dtype) && a.dtype() == dtype && b.dtype() == dtype};
}

bool is_depthwise(const Convolution& settings, const Tensor& w) {
  return w.size(1) == 1 && w.size(0) == settings.groups;
}

bool takes_depthwise_loops(const Convolution& settings, const Tensor& w) {
  return is_depthwise(settings, w) && suits_depthwise_loops(w);
}

int64_t forward_chain(const Tensor& w) { return w.numel() / w.size(0) / kFilterPanelDepth; }

// Whether the adjoints are products of matrices that are already there. The convolution itself keeps its own
// loop, whose bits depend on neither the batch nor an epilogue.
bool is_plain_product(const Convolution& settings, const Tensor& x, const Tensor& y) {
  return settings.groups == 1 && is_pointwise(settings.sliding) && has_channels_last(x) &&
         has_channels_last(y);
}

// With one group, they gain too little to repay turning the channels last.
bool tries_grouped_loops(const Convolution& settings, const Tensor& source) {
  return settings.groups > 1 || has_channels_last(source);
}

// (pixels, channels)
Tensor pixel_rows(const Tensor& images) {
  return by_pixel(images, images.dtype()).viewed({images.numel() / images.size(1), images.size(1)});
}

// (outputs, inputs)
Tensor filter_rows(const Tensor& w) { return w.viewed(w.shape().first(2)); }

// Without strides, the adjoint is a convolution by the mirrored filters, whose sums stay in the registers
// through all the taps. That repays copying the weight where a tap alone has few terms. Its border of zeros
// would turn a weight that is not finite into NaN.
bool convolve_by_mirrored(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                          const Tensor& x) {
  constexpr int64_t kMostOutputs = 64, kLeastPositions = 512;
  const int64_t outputs = w.size(0) / settings.groups, positions = x.numel() / x.size(1);
  const int64_t border =
      is_narrow(w.size(1), x.dtype()) ? 8 : 3;  // the most work, in halves of the adjoint's own
  if (settings.sliding.taps() == 1 || positions < kLeastPositions ||
      2 * settings.sliding.inputs() > border * settings.sliding.outputs() ||
      std::min(outputs, 8 * w.size(1)) > kMostOutputs)
    return false;
  Convolution mirrored = settings;
  for (Axis& axis : mirrored.sliding.axes) {
    if (axis.stride != 1 || axis.padding >= reach(axis) || !has_thin_border(axis)) return false;
    std::swap(axis.input, axis.output);
    axis.padding = reach(axis) - 1 - axis.padding;
  }
  const int64_t taps = settings.sliding.taps(), depth = w.size(1) * taps;
  const Tensor backwards = contiguous(w, w.dtype())
                               .restrided({settings.groups, w.size(1), outputs, taps},
                                          {outputs * depth, taps, depth, -1}, taps - 1);
  const Tensor filters =
      copied(backwards, w.dtype()).viewed(Shape{x.size(1), outputs} + w.shape().last(w.rank() - 2));
  const Tensor values = contiguous(filters, DType::Float64);
  if (!std::all_of(values.data<double>(), values.data<double>() + values.numel(),
                   [](double value) { return std::isfinite(value); }))
    return false;
  convolve_with_epilogue(mirrored, y, filters, bias, {}, x);
  return true;
}

}  // namespace

// Winograd's method and the rounded products are chosen by the size of the batch too.
bool treats_images_alike(const Convolution& settings, const Tensor& w) {
  if (is_depthwise(settings, w)) return true;
  const Axis& across = settings.sliding.axes.back();
  const auto gains = [&](int64_t positions) {
    return gains_from_rounding(positions, w.size(0), w.numel() / w.size(0));
  };
  return (across.kernel != 3 || across.stride > 1) &&
         (chosen_precision == ProductPrecision::Highest || settings.groups > 1 ||
          gains(settings.sliding.outputs()) == gains(INT64_MAX));
}

bool can_have_epilogue(const Convolution& settings, const Tensor& w) {
  if (w.numel() == 0 || w.dtype() != DType::Float32) return false;
  return is_depthwise(settings, w) ? suits_depthwise_loops(w) : forward_chain(w) <= kLongestChain;
}

void convolve_with_epilogue(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
                            const Epilogue& epilogue, const Tensor& y) {
  if (takes_depthwise_loops(settings, w)) return depthwise_forward(settings.sliding, x, w, bias, epilogue, y);
  const Arithmetic arithmetic = arithmetic_for(x, w, y, forward_chain(w));
  if (!arithmetic.pairs && winograd_forward(settings, x, w, bias, epilogue, y)) return;
  if (tries_grouped_loops(settings, x) && grouped_forward(settings, x, w, bias, epilogue, y)) return;
  if (planar_forward(settings, arithmetic.dtype, x, w, bias, y)) return finish_images(epilogue, y);
  if (is_depthwise(settings, w)) return sum_windows(settings.sliding, x, w, bias, y);
  if (arithmetic.pairs) {
    direct_forward(settings, arithmetic, paired_images(x, 1, settings.groups), paired_along(w, 1), bias,
                   epilogue, y);
  } else if (!rounded_forward(settings, x, w, bias, epilogue, y)) {
    direct_forward(settings, arithmetic, x, w, bias, epilogue, y);
  }
}

void convolve(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
              const Tensor& y) {
  if (!fills_trivially(x, w, bias, y)) convolve_with_epilogue(settings, x, w, bias, {}, y);
}

void convolve_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  if (fills_trivially(y, w, bias, x)) return;
  if (takes_depthwise_loops(settings, w)) return depthwise_transposed(settings.sliding, y, w, bias, x);
  if (is_plain_product(settings, x, y) && x.with_dim_last(1).is_contiguous())
    return matmul(pixel_rows(y), filter_rows(w), bias, pixel_rows(x));
  const Arithmetic arithmetic = arithmetic_for(y, w, x, most_overlaps(settings.sliding));
  if (!arithmetic.pairs && winograd_transposed(settings, y, w, bias, x)) return;
  if (tries_grouped_loops(settings, y) && grouped_transposed(settings, y, w, bias, x)) return;
  if (convolve_by_mirrored(settings, y, w, bias, x)) return;
  if (planar_transposed(settings, arithmetic.dtype, y, w, bias, x)) return;
  if (is_depthwise(settings, w)) return spread_over_windows(settings.sliding, y, w, bias, x);
  if (arithmetic.pairs) {
    direct_transposed(settings, arithmetic, paired_images(y, 1, settings.groups),
                      paired_along(w, 0, settings.groups), bias, x);
  } else if (!rounded_transposed(settings, y, w, bias, x)) {
    direct_transposed(settings, arithmetic, y, w, bias, x);
  }
}

void correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  if (fills_trivially(x, y, {}, w)) return;
  if (takes_depthwise_loops(settings, w)) return depthwise_correlate(settings.sliding, x, y, w);
  const Arithmetic arithmetic = arithmetic_for(x, y, w, 0);
  if (!arithmetic.pairs && winograd_correlate(settings, x, y, w)) return;
  if (tries_grouped_loops(settings, x) && !is_plain_product(settings, x, y) &&
      grouped_correlate(settings, x, y, w))
    return;
  if (planar_correlate(settings, x, y, w)) return;
  if (is_depthwise(settings, w)) return correlate_planes(settings.sliding, x, y, w);
  if (is_plain_product(settings, x, y))
    return matmul(pixel_rows(y).transposed(), pixel_rows(x), {}, filter_rows(w));
  if (arithmetic.pairs) {
    direct_correlate(settings, arithmetic, paired_images(x, 0), paired_images(y, 0), w);
  } else if (!rounded_correlate(settings, x, y, w)) {
    direct_correlate(settings, arithmetic, x, y, w);
  }
}

}  // namespace tg::kernels::cpu
