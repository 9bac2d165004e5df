// Batch norm, forward and backward. A block sums over its channel and then reads it again from the cache.
// Where that would leave the GPU idle, the channels are cut into pieces, and the two stages are two launches.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

// Every large operand lies this way. A channel is `rows` runs of packs, and the grid's y counts its pieces.
struct ChannelLayout {
  int64_t channels, rows, channel_stride, row_stride;
  Divider row_packs;
  int64_t piece_packs;
  double count;  // of a channel's elements
};

// A value for each channel, or for each row of each, in the input's dtype or that of the computation.
struct ChannelValues {
  const void* data;
  bool is_narrow;
  int64_t channel_stride, row_stride;

#ifdef __CUDACC_RTC__
  template <class T>
  TG_INLINE Compute<T> at(int64_t channel, int64_t row, Compute<T> if_absent) const {
    const int64_t i = channel * channel_stride + row * row_stride;
    if (!data) return if_absent;
    return kIsHalf<T> && is_narrow ? convert<Compute<T>>(static_cast<const T*>(data)[i])
                                   : static_cast<const Compute<T>*>(data)[i];
  }
#endif
};

struct alignas(16) ChannelSums {
  double first, second;
};

enum class NormStage : uint8_t { Both, Sum, Finish };

struct NormStages {
  NormStage stage;
  ChannelSums* partial;  // (channels, parts), or (channels, rows, parts) for the gradients of row weights
  int parts;
};

struct BatchNormForward {
  ChannelLayout layout;
  NormStages stages;
  const void* x;
  ChannelValues weight, bias;
  ChannelValues mean, variance;  // given instead of `moments`, when there is nothing to measure
  double epsilon;
  void* y;
  void* moments;
};

struct BatchNormGradients {
  ChannelLayout layout;
  NormStages stages;
  const void* dy;
  const void* x;
  ChannelValues weight;
  bool has_row_weights;
  const void* moments;
  void* dx;
  void* dweight;
  void* dbias;
};

inline constexpr int kMostChannelThreads = 512;

#ifdef __CUDACC_RTC__

// A row of `moments`, as the CPU writes it. The shrink is 1 unless the variance would overflow.
template <class C>
struct ChannelMoments {
  C shrink, mean, mean_error, scale, variance, whole_mean, unbiased_variance;

  TG_INLINE C standardized(C x) const { return (fma(x, shrink, -mean) - mean_error) * scale; }
};

TG_INLINE ChannelSums operator+(ChannelSums a, ChannelSums b) {
  return {a.first + b.first, a.second + b.second};
}

inline ChannelSums total_of_parts(const NormStages& stages, int64_t number) {
  ChannelSums total{};
  for (int part = 0; part < stages.parts; ++part)
    total = total + stages.partial[number * stages.parts + part];
  return total;
}

// One thread's packs of one channel: every `step`-th from `first` up to `end`.
template <int Width>
struct ChannelPacks {
  const ChannelLayout& layout;
  int64_t channel, first, end;
  int step;

  // Calls use(load(offset), offset, row), with several loads in flight.
  template <class Load, class Use>
  TG_INLINE void for_each(Load load, Use use) const {
    constexpr int kAtOnce = 4;
    int64_t row = first, rows_on = step;
    int64_t column = layout.row_packs.split(row);
    const int64_t columns_on = layout.row_packs.split(rows_on);
    TG_NO_UNROLL for (int64_t left = end - first; left > 0; left -= kAtOnce * step) {
      decltype(load(0)) loaded[kAtOnce];
      int64_t offsets[kAtOnce], rows[kAtOnce];
      TG_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        rows[k] = row;
        offsets[k] = channel * layout.channel_stride + row * layout.row_stride + column * Width;
        if (k * step < left) loaded[k] = load(offsets[k]);
        const bool wraps = column + columns_on >= layout.row_packs.divisor;
        column += columns_on - (wraps ? layout.row_packs.divisor : 0);
        row += rows_on + wraps;
      }
      TG_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        if (k * step < left) use(loaded[k], offsets[k], rows[k]);
      }
    }
  }
};

// A block takes one piece of `Across` neighbouring channels, which is more than one where rows are too short
// to fill a load.
template <int Width, int Across>
struct ChannelBlock {
  ChannelPacks<Width> packs;
  bool is_leader;  // one thread of each channel

  TG_INLINE explicit ChannelBlock(const ChannelLayout& layout) : packs{layout} {
    const int64_t channel = int64_t{blockIdx.x} * Across + threadIdx.x % Across;
    const int64_t start = blockIdx.y * layout.piece_packs;
    const bool is_there = channel < layout.channels;
    packs.channel = is_there ? channel : 0;
    packs.first = start + threadIdx.x / Across;
    packs.end = is_there ? smaller(start + layout.piece_packs, layout.rows * layout.row_packs.divisor) : 0;
    packs.step = blockDim.x / Across;
    is_leader = is_there && threadIdx.x < Across;
  }

  // Over the threads of this channel.
  TG_INLINE ChannelSums total(ChannelSums sums) const {
    __shared__ ChannelSums of_warps[kMostChannelThreads / kWarp][Across];
    TG_UNROLL for (int mask = kWarp / 2; mask >= Across; mask /= 2) sums = sums + shuffle_xor(sums, mask);
    __syncthreads();
    if (threadIdx.x % kWarp < Across) of_warps[threadIdx.x / kWarp][threadIdx.x % Across] = sums;
    __syncthreads();
    sums = {};
    for (unsigned warp = threadIdx.x % kWarp / Across; warp < blockDim.x / kWarp; warp += kWarp / Across)
      sums = sums + of_warps[warp][threadIdx.x % Across];
    TG_UNROLL for (int mask = kWarp / 2; mask >= Across; mask /= 2) sums = sums + shuffle_xor(sums, mask);
    return sums;
  }

  // The channel's sums, from own_sums() or from the launch before. False if this launch only leaves them.
  template <class OwnSums>
  TG_INLINE bool find_sums(const NormStages& stages, ChannelSums& sums, OwnSums own_sums) const {
    sums = stages.stage == NormStage::Finish ? total_of_parts(stages, packs.channel) : total(own_sums());
    if (stages.stage == NormStage::Sum && is_leader)
      stages.partial[packs.channel * stages.parts + blockIdx.y] = sums;
    return stages.stage != NormStage::Sum;
  }
};

// The sums of x shrink - pivot and of its square are taken in float64. For narrower inputs, any element is
// then pivot enough, and one pass will do. float64 takes another around the mean, and two more if that
// overflows.
template <class T, int Width, int Across>
TG_INLINE bool measure_channel(const BatchNormForward& a, const ChannelBlock<Width, Across>& block,
                               ChannelMoments<Compute<T>>& moments) {
  using C = Compute<T>;
  constexpr bool kIsDouble = kIsSame<T, double>;
  const T* x = static_cast<const T*>(a.x);
  const double first = convert<double>(x[block.packs.channel * a.layout.channel_stride]);
  const double share = 1 / a.layout.count;
  double shrink = 1, pivot = first, rest, variance;
  TG_NO_UNROLL for (int pass = 0;; ++pass) {
    ChannelSums sums;
    const bool goes_on = block.find_sums(a.stages, sums, [&] {
      ChannelSums own{};
      block.packs.for_each([&](int64_t offset) { return load_pack<Width>(x + offset); },
                           [&](const Pack<T, Width>& pack, int64_t, int64_t) {
                             TG_UNROLL for (int k = 0; k < Width; ++k) {
                               const double deviation = convert<double>(pack[k]) * shrink - pivot;
                               own = {own.first + deviation, fma(deviation, deviation, own.second)};
                             }
                           });
      return own;
    });
    if (!goes_on) return false;
    rest = sums.first * share;
    variance = sums.second * share - rest * rest;
    if (!kIsDouble || pass == 3 || (pass == 1 && variance < kInfinity<double>)) break;
    if (pass == 1) shrink = 0x1p-600;
    pivot = pass == 1 ? first * shrink : pivot + rest;
  }
  if (variance < 0) variance = 0;
  const double unbiased = variance * (a.layout.count / (a.layout.count - 1)) / shrink / shrink;
  if (!kIsDouble && variance > kHighest<float>) {
    shrink = 0x1p-80;
    pivot *= shrink;
    rest *= shrink;
    variance *= shrink * shrink;
  }
  const auto narrow = [](double value) { return static_cast<C>(value); };
  const C mean = narrow(pivot + rest);
  const C error = narrow(pivot - mean + rest);
  const C scale = narrow(1 / sqrt(variance + a.epsilon * shrink * shrink));
  moments = {narrow(shrink),  mean, error, scale, narrow(variance), (mean + error) / narrow(shrink),
             narrow(unbiased)};
  return true;
}

template <class T, int Width, int Across>
void batch_norm_channels(const BatchNormForward& a) {
  using C = Compute<T>;
  const ChannelBlock<Width, Across> block(a.layout);
  const int64_t channel = block.packs.channel;
  C gain = a.weight.at<T>(channel, 0, 1);
  C shift = a.bias.at<T>(channel, 0, 0);
  ChannelMoments<C> moments;
  if (a.moments) {
    if (!measure_channel<T>(a, block, moments)) return;
    if (block.is_leader && blockIdx.y == 0) static_cast<ChannelMoments<C>*>(a.moments)[channel] = moments;
  } else {
    moments = {1, a.mean.at<T>(channel, 0, 0), 0,
               1 / sqrt(a.variance.at<T>(channel, 0, 1) + static_cast<C>(a.epsilon))};
  }
  block.packs.for_each([&](int64_t offset) { return load_pack<Width>(static_cast<const T*>(a.x) + offset); },
                       [&](Pack<T, Width> pack, int64_t offset, int64_t row) {
                         if (a.weight.row_stride != 0) gain = a.weight.at<T>(channel, row, 1);
                         if (a.bias.row_stride != 0) shift = a.bias.at<T>(channel, row, 0);
                         TG_UNROLL for (int k = 0; k < Width; ++k) pack[k] =
                             convert<T>(fma(moments.standardized(convert<C>(pack[k])), gain, shift));
                         store_global_pack(static_cast<T*>(a.y) + offset, pack);
                       });
}

// Calls use(seeds, standardized inputs, offset, row) for each pack.
template <class T, int Width, class Use>
TG_INLINE void for_seeds(const BatchNormGradients& a, const ChannelPacks<Width>& packs,
                         const ChannelMoments<Compute<T>>& moments, Use use) {
  using Pair = Array<Pack<T, Width>, 2>;
  const auto load = [&](int64_t offset) {
    return Pair{{load_pack<Width>(static_cast<const T*>(a.dy) + offset),
                 load_pack<Width>(static_cast<const T*>(a.x) + offset)}};
  };
  packs.for_each(load, [&](const Pair& pair, int64_t offset, int64_t row) {
    Compute<T> dy[Width], z[Width];
    TG_UNROLL for (int k = 0; k < Width; ++k) {
      dy[k] = convert<Compute<T>>(pair[0][k]);
      z[k] = moments.standardized(convert<Compute<T>>(pair[1][k]));
    }
    use(dy, z, offset, row);
  });
}

// The sums of dy and of dy z.
template <class T, int Width>
TG_INLINE ChannelSums sum_seeds(const BatchNormGradients& a, const ChannelPacks<Width>& packs,
                                const ChannelMoments<Compute<T>>& moments) {
  ChannelSums sums{};
  for_seeds<T>(a, packs, moments, [&](const Compute<T>* dy, const Compute<T>* z, int64_t, int64_t) {
    Compute<T> plain = 0, with_z = 0;
    TG_UNROLL for (int k = 0; k < Width; ++k) {
      plain += dy[k];
      with_z = fma(dy[k], z[k], with_z);
    }
    sums = sums + ChannelSums{plain, with_z};
  });
  return sums;
}

// The first stage where each row has a weight: a warp sums one part of one row.
template <class T, int Width>
void batch_norm_row_sums(const BatchNormGradients& a) {
  const ChannelLayout& layout = a.layout;
  const int64_t length = (layout.row_packs.divisor + a.stages.parts - 1) / a.stages.parts;
  for (int64_t i = first_item() / kWarp; i < layout.channels * layout.rows * a.stages.parts;
       i += item_step() / kWarp) {
    const int64_t channel = i / a.stages.parts / layout.rows;
    const int64_t row_start = (i / a.stages.parts - channel * layout.rows) * layout.row_packs.divisor;
    const int64_t first = row_start + i % a.stages.parts * length;
    const ChannelPacks<Width> packs{layout, channel, first + threadIdx.x % kWarp,
                                    smaller(first + length, row_start + layout.row_packs.divisor), kWarp};
    const auto moments = static_cast<const ChannelMoments<Compute<T>>*>(a.moments)[channel];
    const ChannelSums sums = warp_reduce(sum_seeds<T>(a, packs, moments), Plus{});
    if (threadIdx.x % kWarp == 0) a.stages.partial[i] = sums;
  }
}

// With g = dy weight:  dx = (g - mean(g) - z mean(g z)) / deviation.
template <class T, int Width, int Across>
void batch_norm_gradients(const BatchNormGradients& a) {
  using C = Compute<T>;
  const ChannelBlock<Width, Across> block(a.layout);
  const int64_t channel = block.packs.channel;
  const auto moments = static_cast<const ChannelMoments<C>*>(a.moments)[channel];
  C gain = a.weight.at<T>(channel, 0, 1);
  // Writes the parameters' gradients, and turns the sums of dy into those of g.
  const auto weighted = [&](ChannelSums sums, int64_t row, bool writes) {
    if (writes && blockIdx.y == 0) {
      static_cast<C*>(a.dbias)[row * a.layout.channels + channel] = static_cast<C>(sums.first);
      static_cast<C*>(a.dweight)[row * a.layout.channels + channel] = static_cast<C>(sums.second);
    }
    return ChannelSums{sums.first * gain, sums.second * gain};
  };
  ChannelSums sums{};
  if (a.has_row_weights) {
    for (int64_t row = threadIdx.x; row < a.layout.rows; row += blockDim.x) {
      gain = a.weight.at<T>(channel, row, 1);
      sums = sums + weighted(total_of_parts(a.stages, channel * a.layout.rows + row), row, true);
    }
    sums = block.total(sums);
  } else {
    if (!block.find_sums(a.stages, sums, [&] { return sum_seeds<T>(a, block.packs, moments); })) return;
    sums = weighted(sums, 0, block.is_leader);
  }
  if (!a.dx) return;
  const auto mean_g = static_cast<C>(sums.first / a.layout.count);
  const auto mean_gz = static_cast<C>(sums.second / a.layout.count);
  const C inverse_deviation = moments.scale * moments.shrink;
  for_seeds<T>(a, block.packs, moments, [&](const C* dy, const C* z, int64_t offset, int64_t row) {
    if (a.has_row_weights) gain = a.weight.at<T>(channel, row, 1);
    Pack<T, Width> dx;
    TG_UNROLL for (int k = 0; k < Width; ++k) dx[k] =
        convert<T>((dy[k] * gain - mean_g - z[k] * mean_gz) * inverse_deviation);
    store_global_pack(static_cast<T*>(a.dx) + offset, dx);
  });
}

#endif

}  // namespace tg::gpu
