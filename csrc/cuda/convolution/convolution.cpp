// Each of the three is a matrix times the windows of an image, which are read as they lie in any layout.
#include "kernels/convolution.h"

#include <numeric>

#include "cuda/convolution/window_product.h"
#include "kernels/copy.h"
#include "kernels/matmul.h"
#include "kernels/windows.h"

namespace tg::kernels::cuda {
namespace {

// Calls compute(a, b, bias, out) with operands of one dtype, and a contiguous bias and result.
void with_plain_operands(
    const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out,
    FunctionRef<void(const Tensor&, const Tensor&, const Tensor&, const Tensor&)> compute) {
  if (fills_trivially(a, b, bias, out)) return;
  // The seed of a weight's gradient is float32, even where the image has 16 bits.
  const DType dtype = promote(a.dtype(), b.dtype());
  const auto converted = [&](const Tensor& operand) {
    return operand.dtype() == dtype ? operand : copied(operand, dtype);
  };
  const Staged result(out, out.dtype() == dtype ? dtype : at_least_float32(dtype));
  compute(converted(a), converted(b), contiguous(bias, bias.dtype()), result.tensor());
  result.commit();
}

bool is_depthwise(const Convolution& settings, const Tensor& w) {
  return w.size(1) == 1 && w.size(0) == settings.groups;
}

// The windows of `image`, one for each position of `by_position`. The weight has the image's channels in
// dimension 1, or in dimension 0 for the adjoint.
gpu::Sweep sweep_of(const Convolution& settings, const Tensor& image, const Tensor& by_position,
                    const Tensor& w, bool is_adjoint) {
  const int64_t channels = image.size(1) / settings.groups;
  const int64_t channel_stride = w.stride(is_adjoint ? 0 : 1);
  gpu::Sweep sweep{.first_axis = 3 - settings.sliding.rank,
                   .images = {image.size(0), image.stride(0), by_position.stride(0)},
                   .channels = {channels, image.stride(1), channel_stride},
                   .channels_are_inner = channels >= 8 && (image.stride(1) == 1 || channel_stride == 1)};
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = settings.sliding.axes[i];
    const auto stride_in = [&](const Tensor& tensor) {
      return i < sweep.first_axis ? 0 : tensor.stride(i - 3);
    };
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    sweep.axes[i] = {.size = is_adjoint ? axis.output : axis.input,
                     .positions = is_adjoint ? axis.input : axis.output,
                     .taps = axis.kernel,
                     .start = is_adjoint ? axis.padding : -axis.padding,
                     .position_step = is_adjoint ? 1 : axis.stride,
                     .tap_step = is_adjoint ? -axis.dilation / common : axis.dilation,
                     .image_stride = stride_in(image),
                     .position_stride = stride_in(by_position),
                     .tap_stride = stride_in(w),
                     .phases = is_adjoint ? axis.stride : 1,
                     .tap_period = is_adjoint ? axis.stride / common : 1,
                     .dilation = axis.dilation};
  }
  return sweep;
}

// Windows of one element are the image itself, and cuBLAS is the faster once it can fill its tiles.
bool multiplies_by_cublas(const Convolution& settings, const Tensor& image, const Tensor& w,
                          const Tensor& out, bool is_adjoint) {
  constexpr int64_t kLeastSide = 128;
  const auto is_one_element = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  const int64_t positions = settings.sliding.inputs();
  if (settings.groups > 1 || std::min({positions, w.size(0), w.size(1)}) < kLeastSide ||
      !std::ranges::all_of(settings.sliding.axes, is_one_element) || out.dtype() != w.dtype() ||
      (w.dtype() == DType::Float32 && allows_tf32_products != allows_tf32_convolutions))
    return false;
  const auto flat = [&](const Tensor& tensor) {
    return tensor.viewed({tensor.size(0), tensor.size(1), positions});
  };
  const Tensor right = flat(image);
  if (!right) return false;
  const Tensor left = w.restrided(w.shape().first(2), w.strides().first(2));
  matmul(is_adjoint ? left.transposed() : left, right, {}, flat(out));
  return true;
}

void sum_over_taps(const Convolution& settings, const Tensor& from, const Tensor& weight,
                   const Tensor& shifts, const Tensor& to, bool is_adjoint) {
  with_plain_operands(
      from, weight, shifts, to,
      [&](const Tensor& image, const Tensor& w, const Tensor& bias, const Tensor& out) {
        if (is_depthwise(settings, w))
          return (is_adjoint ? spread_over_windows : sum_windows)(settings.sliding, image, w, bias, out);
        if (!bias && multiplies_by_cublas(settings, image, w, out, is_adjoint)) return;
        const int64_t rows = out.size(1) / settings.groups;
        multiply_windows(
            {.sweep = sweep_of(settings, image, out, w, is_adjoint),
             .sums_positions = false,
             .groups = settings.groups,
             .rows = rows,
             .left = w,
             .image = image,
             .bias = bias,
             .out = out,
             .left_strides = {w.size(0) / settings.groups * w.stride(0), w.stride(is_adjoint ? 1 : 0)},
             .out_strides = {rows * out.stride(1), out.stride(1)}});
      });
}

}  // namespace

void convolve(const Convolution& settings, const Tensor& x, const Tensor& w, const Tensor& bias,
              const Tensor& y) {
  sum_over_taps(settings, x, w, bias, y, false);
}

void convolve_transposed(const Convolution& settings, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  sum_over_taps(settings, y, w, bias, x, true);
}

void correlate(const Convolution& settings, const Tensor& x, const Tensor& y, const Tensor& w) {
  with_plain_operands(x, y, {}, w,
                      [&](const Tensor& image, const Tensor& seed, const Tensor& no_bias, const Tensor& out) {
                        if (is_depthwise(settings, out))
                          return correlate_planes(settings.sliding, image, seed, out);
                        const int64_t rows = out.size(0) / settings.groups;
                        multiply_windows({.sweep = sweep_of(settings, image, seed, out, false),
                                          .sums_positions = true,
                                          .groups = settings.groups,
                                          .rows = rows,
                                          .left = seed,
                                          .image = image,
                                          .bias = no_bias,
                                          .out = out,
                                          .left_strides = {rows * seed.stride(1), seed.stride(1)},
                                          .out_strides = {rows * out.stride(0), out.stride(0)}});
                      });
}

}  // namespace tg::kernels::cuda
