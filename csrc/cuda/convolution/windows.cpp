#include "kernels/windows.h"

#include <bit>

#include "cuda/convolution/depthwise.cuh"
#include "cuda/convolution/pieces.h"
#include "cuda/convolution/pooling.cuh"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kPoolingFile = "cuda/convolution/pooling.cuh";
constexpr const char* kDepthwiseFile = "cuda/convolution/depthwise.cuh";
constexpr int kPlaneThreads = 256;

gpu::Planes planes_of(const Sliding& sliding, int64_t count) {
  gpu::Planes planes{
      .count = count, .inputs = sliding.inputs(), .outputs = sliding.outputs(), .taps = sliding.taps()};
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = sliding.axes[i];
    if (axis.is_adaptive) checked_multiply("adaptive pooling", axis.input, axis.output + 1);
    planes.axes[i] = {divider(axis.input), divider(axis.output), divider(axis.stride), divider(axis.dilation),
                      axis.kernel,         axis.padding,         axis.is_adaptive};
  }
  return planes;
}

// Whether gpu::PlaneWalk can be compiled for this window.
bool unrolls(const Sliding& sliding) {
  const Axis& width = sliding.axes[2];
  const auto is_plain = [&](const Axis& axis) {
    return !axis.is_adaptive && axis.dilation == 1 && axis.kernel == width.kernel &&
           axis.stride == width.stride;
  };
  return sliding.rank == 2 && width.kernel <= 7 && width.stride <= 4 && is_plain(sliding.axes[1]) &&
         is_plain(width);
}

// The instance of a kernel for `count` planes of this dtype.
const Function& plane_kernel(const char* file, const char* name, const Sliding& sliding, int64_t count,
                             DType dtype) {
  double padded = 1;
  for (const Axis& axis : sliding.axes)
    padded *= static_cast<double>(std::max(axis.covered() + axis.stride + axis.dilation - 2, axis.input) +
                                  axis.padding);
  const bool is_near = static_cast<double>(count) * padded < 0x1p30;
  const bool is_unrolled = unrolls(sliding);
  return kernel(file, name, kPlaneThreads,
                {dtype, is_near ? DType::Int32 : DType::Int64, is_unrolled ? sliding.axes[2].kernel : 0,
                 is_unrolled ? sliding.axes[2].stride : 0});
}

// Runs a kernel with a thread for each element of `to`. `arguments` gets the planes and both addresses.
template <class MakeArguments>
void gather_planes(const char* file, const char* name, const Sliding& sliding, bool is_adjoint,
                   const Tensor& from, const Tensor& to, MakeArguments arguments) {
  if (to.numel() == 0) return;
  if (from.numel() == 0) return fill_zero(to);
  const int64_t count = to.numel() / (is_adjoint ? sliding.inputs() : sliding.outputs());
  const Tensor source = contiguous(from, from.dtype());
  const Staged target(to, from.dtype());
  plane_kernel(file, name, sliding, count, from.dtype())(
      {blocks_for(to.numel(), kPlaneThreads)},
      arguments(planes_of(sliding, count), address_of(source), address_of(target.tensor())));
  target.commit();
}

void pool_by_places(const char* name, const Sliding& sliding, bool is_adjoint, const Tensor& from,
                    const Tensor& places, const Tensor& to) {
  gather_planes(kPoolingFile, name, sliding, is_adjoint, from, to,
                [&](const gpu::Planes& planes, const void* source, void* target) {
                  return gpu::PoolPlaces{planes, source, target, address_of(places),
                                         places.dtype() == DType::Int64};
                });
}

void pool_by_averages(const Sliding& sliding, Divisor divisor, bool is_adjoint, const Tensor& from,
                      const Tensor& to) {
  const char* name = is_adjoint ? "pool_spread_averages" : "pool_averages";
  gather_planes(kPoolingFile, name, sliding, is_adjoint, from, to,
                [&](const gpu::Planes& planes, const void* source, void* target) {
                  uint64_t most_terms = 1;
                  for (const Axis& axis : sliding.axes)
                    most_terms *=
                        std::min(axis.input, axis.is_adaptive ? axis.input / axis.output + 2 : axis.kernel);
                  return gpu::PoolAverages{planes,
                                           source,
                                           target,
                                           static_cast<double>(divisor.fixed.value_or(0)),
                                           divisor.counts_padding,
                                           1 / static_cast<double>(std::bit_ceil(most_terms))};
                });
}

void convolve_planes(const Sliding& sliding, bool is_adjoint, const Tensor& from, const Tensor& w,
                     const Tensor& bias, const Tensor& to) {
  const Tensor weights = contiguous(w, from.dtype());
  const Tensor shifts = contiguous(bias, bias.dtype());
  const char* name = is_adjoint ? "depthwise_spread" : "depthwise_sums";
  gather_planes(kDepthwiseFile, name, sliding, is_adjoint, from, to,
                [&](const gpu::Planes& planes, const void* source, void* target) {
                  return gpu::Depthwise{
                      planes, divider(to.size(1)), source, address_of(weights), any_array(shifts), target};
                });
}

}  // namespace

void max_of_windows(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& places) {
  pool_by_places("pool_maxima", sliding, false, x, places, y);
}

void take_places(const Sliding& sliding, const Tensor& x, const Tensor& places, const Tensor& y) {
  pool_by_places("pool_take_places", sliding, false, x, contiguous(places, places.dtype()), y);
}

void add_at_places(const Sliding& sliding, const Tensor& y, const Tensor& places, const Tensor& x) {
  pool_by_places("pool_add_at_places", sliding, true, y, contiguous(places, places.dtype()), x);
}

void average_windows(const Sliding& sliding, Divisor divisor, const Tensor& x, const Tensor& y) {
  pool_by_averages(sliding, divisor, false, x, y);
}

void spread_averages(const Sliding& sliding, Divisor divisor, const Tensor& y, const Tensor& x) {
  pool_by_averages(sliding, divisor, true, y, x);
}

void sum_windows(const Sliding& sliding, const Tensor& x, const Tensor& w, const Tensor& bias,
                 const Tensor& y) {
  convolve_planes(sliding, false, x, w, bias, y);
}

void spread_over_windows(const Sliding& sliding, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x) {
  convolve_planes(sliding, true, y, w, bias, x);
}

void correlate_planes(const Sliding& sliding, const Tensor& x, const Tensor& y, const Tensor& w) {
  const Tensor images = contiguous(x, x.dtype());
  const Tensor seeds = contiguous(y, x.dtype());
  const int64_t channels = x.size(1);
  const int64_t terms = y.numel() / channels;
  const int64_t blocks = unrolls(sliding) ? channels : w.numel();
  // A thread takes up to 16 terms before a second launch is worth more blocks.
  const int64_t count = std::min(ceil_div(int64_t{8} * start().multiprocessors, blocks),
                                 ceil_div(terms, int64_t{16} * kPlaneThreads));
  const Pieces pieces(w, count);
  plane_kernel(kDepthwiseFile, "depthwise_correlation", sliding, x.size(0) * channels, x.dtype())(
      {blocks, count},
      gpu::DepthwiseCorrelation{planes_of(sliding, x.size(0)), channels, ceil_div(terms, count),
                                address_of(images), address_of(seeds), any_array(pieces.tensor())});
  pieces.add_up();
}

}  // namespace tg::kernels::cuda
