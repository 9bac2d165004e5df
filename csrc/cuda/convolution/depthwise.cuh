// Convolutions with one channel in each group, which have too short a sum for tiles.
#pragma once

#include "cuda/convolution/planes.cuh"

namespace tg::gpu {

struct Depthwise {
  Planes planes;
  Divider channels;
  const void* from;
  const void* weight;
  AnyArray bias;
  void* to;
};

// The grid's x counts the channels, or each tap of each if the windows are not unrolled. Its y cuts a
// channel's outputs, over all images, into pieces.
struct DepthwiseCorrelation {
  Planes planes;
  int64_t channels, piece_length;
  const void* x;
  const void* y;
  AnyArray pieces;  // (pieces, channels, taps)
};

#ifdef __CUDACC_RTC__

template <class T, class Index, int Kernel, int Stride, bool IsAdjoint>
TG_INLINE void sum_depthwise(const Depthwise& a) {
  using C = Compute<T>;
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  walk.template for_points<IsAdjoint>([&](Index i, const auto& point) {
    const Index channel = walk.remainder(point.plane, a.channels);
    const T* plane =
        static_cast<const T*>(a.from) + point.plane * (IsAdjoint ? walk.outputs() : walk.inputs());
    const T* weights = static_cast<const T*>(a.weight) + channel * walk.taps();
    C total = 0;
    const auto add = [&](Index position, Index tap, bool is_inside, const auto&...) {
      total = fma(element_if(is_inside, plane, position), element_if(is_inside, weights, tap), total);
    };
    if constexpr (IsAdjoint)
      walk.for_outputs(point, add);
    else
      walk.for_inputs(point, add);
    static_cast<T*>(a.to)[i] = convert<T>(a.bias ? total + a.bias.load<C>(channel) : total);
  });
}

template <class T, class Index, int Kernel, int Stride>
void depthwise_sums(const Depthwise& a) {
  sum_depthwise<T, Index, Kernel, Stride, false>(a);
}

template <class T, class Index, int Kernel, int Stride>
void depthwise_spread(const Depthwise& a) {
  sum_depthwise<T, Index, Kernel, Stride, true>(a);
}

template <class T, class Index, int Kernel, int Stride>
void depthwise_correlation(const DepthwiseCorrelation& a) {
  using C = Compute<T>;
  constexpr int kTaps = Kernel > 0 ? Kernel * Kernel : 1;
  const PlaneWalk<Index, Kernel, Stride> walk(a.planes);
  const Index first_tap = static_cast<Index>(blockIdx.x) * kTaps;
  const Index channel = first_tap / walk.taps();
  Index only_tap[3];
  Index number = first_tap;
  TG_UNROLL for (int i = 2; i >= 0; --i) {
    only_tap[i] = number % static_cast<Index>(a.planes.axes[i].kernel);
    number /= static_cast<Index>(a.planes.axes[i].kernel);
  }

  Array<C, kTaps> totals{};
  const int64_t first = blockIdx.y * a.piece_length;
  const auto end = static_cast<Index>(smaller(first + a.piece_length, a.planes.count * a.planes.outputs));
  for (auto i = static_cast<Index>(first + threadIdx.x); i < end; i += blockDim.x) {
    const auto output = walk.template locate<false>(i);
    const Index plane = output.plane * static_cast<Index>(a.channels) + channel;
    const T* x = static_cast<const T*>(a.x) + plane * walk.inputs();
    const C seed = convert<C>(static_cast<const T*>(a.y)[(plane - output.plane) * walk.outputs() + i]);
    const auto add = [&](Index position, Index tap, bool is_inside) {
      totals[tap] = fma(element_if(is_inside, x, position), is_inside ? seed : 0, totals[tap]);
    };
    if constexpr (Kernel > 0) {
      walk.for_inputs(output, add);
    } else {
      const Index position = walk.input_at(output, only_tap);
      add(position, 0, position >= 0);
    }
  }
  totals = block_reduce(totals, [](Array<C, kTaps> left, const Array<C, kTaps>& right) {
    TG_UNROLL for (int tap = 0; tap < kTaps; ++tap) left[tap] += right[tap];
    return left;
  });
  C own = 0;
  TG_UNROLL for (int tap = 0; tap < kTaps; ++tap) own =
      static_cast<int>(threadIdx.x) == tap ? totals[tap] : own;
  if (threadIdx.x < kTaps)
    a.pieces.store(blockIdx.y * a.channels * a.planes.taps + first_tap + threadIdx.x, own);
}

#endif

}  // namespace tg::gpu
