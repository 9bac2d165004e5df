// Sums, norms and extremes of the `terms` elements behind each of `outputs` results.
//
// A block takes kReduceThreads / lanes results, with `lanes` threads for each. Where that leaves the GPU
// idle, the blocks along y share each result's terms, and the last of them to finish combines their parts.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kReduceThreads = 256;

enum class Total : uint8_t { Sum, Norm, Max, Min };

struct Reduction {
  const void* x;
  AnyArray out;
  Strided<2> kept;     // in x and in out
  Strided<1> reduced;  // in x
  int64_t outputs, terms;
  double divisor;
  int lane_bits;            // the logarithm of `lanes`
  bool are_lanes_adjacent;  // neighbouring threads share a result; otherwise they have neighbouring results
  void* parts;              // (blocks along y, outputs) of Accumulator, 24 bytes at most
  unsigned* counters;       // one for each block along x
};

#ifdef __CUDACC_RTC__

// Floats add up in double, where they cannot overflow. Doubles also keep their total at smaller and larger
// scales, in case it overflows or underflows on the way.
template <class T, Total Kind>
struct Accumulator {
  static constexpr bool kIsExtreme = Kind == Total::Max || Kind == Total::Min;
  static constexpr bool kIsInteger = kIsSame<Compute<T>, int64_t>;
  static constexpr int kScales = !kIsSame<T, double> || kIsExtreme ? 1 : (Kind == Total::Sum ? 2 : 3);
  using Value = Choose<kIsExtreme || kIsInteger, Compute<T>, double>;

  Value at[kScales];

  static constexpr double scale(int i) {
    return i == 0 ? 1 : (Kind == Total::Sum ? 0x1p-64 : (i == 1 ? 0x1p-600 : 0x1p600));
  }

  static TG_INLINE Accumulator none() {
    if constexpr (!kIsExtreme)
      return {};
    else if constexpr (kIsInteger)
      return {{Kind == Total::Max ? -kHighestInteger - 1 : kHighestInteger}};
    else
      return {{Kind == Total::Max ? -kInfinity<Value> : kInfinity<Value>}};
  }

  static TG_INLINE Accumulator of(T term) {
    Accumulator result{{convert<Value>(term)}};
    TG_UNROLL for (int i = 1; i < kScales; ++i) result.at[i] = result.at[0] * scale(i);
    if constexpr (Kind == Total::Norm) {
      TG_UNROLL for (Value& value : result.at) value *= value;
    }
    return result;
  }

  TG_INLINE Accumulator operator+(Accumulator other) const {
    TG_UNROLL for (int i = 0; i < kScales; ++i) {
      if constexpr (Kind == Total::Max)
        other.at[i] = Largest()(at[i], other.at[i]);
      else if constexpr (Kind == Total::Min)
        other.at[i] = Smallest()(at[i], other.at[i]);
      else if constexpr (kIsInteger)
        other.at[i] = static_cast<uint64_t>(at[i]) + other.at[i];
      else
        other.at[i] += at[i];
    }
    return other;
  }

  TG_INLINE Value result(double divisor) const {
    if constexpr (kIsExtreme || kIsInteger) {
      return at[0];
    } else {
      const auto total = [&](int i) {
        return (Kind == Total::Norm ? sqrt(at[i]) : at[i]) / (divisor * scale(i));
      };
      if (kScales > 1 && !(fabs(at[0]) < kInfinity<double>)) return total(1 % kScales);
      if (kScales > 2 && at[0] < 0x1p-960) return total(2 % kScales);
      return Kind == Total::Sum && divisor == 1 ? at[0] : total(0);
    }
  }
};

// Gives each result's first lane the total of its lanes, which are `step` threads apart.
template <class A>
TG_INLINE A total_of_lanes(A total, int lane, int lanes, int step) {
  TG_UNROLL for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    if (mask >= step && mask < step * lanes) total = total + shuffle_xor(total, mask);
  }
  if (step * lanes <= kWarp) return total;
  __shared__ A totals[kReduceThreads];
  __syncthreads();
  totals[threadIdx.x] = total;
  __syncthreads();
  if (lane > 0) return total;
  for (int apart = larger(step, kWarp), i = apart; i < step * lanes; i += apart)
    total = total + totals[threadIdx.x + i];
  return total;
}

// With a W above 1, the terms come in aligned runs of that many.
template <class T, Total Kind, int W>
void reduce_terms(const Reduction& a) {
  using A = Accumulator<T, Kind>;
  constexpr int kInFlight = 4;
  const int lanes = 1 << a.lane_bits;
  const int results = kReduceThreads >> a.lane_bits;
  const int lane = a.are_lanes_adjacent ? threadIdx.x & (lanes - 1) : threadIdx.x / results;
  const int step = a.are_lanes_adjacent ? 1 : results;
  const int64_t output = int64_t{blockIdx.x} * results +
                         (a.are_lanes_adjacent ? threadIdx.x >> a.lane_bits : threadIdx.x & (results - 1));
  const bool has_output = output < a.outputs;
  const Array<int64_t, 2> offsets = a.kept.offsets(has_output ? output : 0);
  const T* x = static_cast<const T*>(a.x) + offsets[0];

  A total = A::none();
  const int64_t stride = int64_t{gridDim.y} * lanes * W;
  for (int64_t i = (int64_t{blockIdx.y} * lanes + lane) * W; has_output && i < a.terms;
       i += kInFlight * stride) {
    Pack<T, W> packs[kInFlight];
    TG_UNROLL for (int j = 0; j < kInFlight; ++j) packs[j] =
        load_pack<W>(x + a.reduced.offsets(i + j * stride < a.terms ? i + j * stride : i)[0]);
    TG_UNROLL for (int j = 0; j < kInFlight; ++j) {
      if (i + j * stride >= a.terms) break;
      TG_UNROLL for (int k = 0; k < W; ++k) total = total + A::of(packs[j][k]);
    }
  }
  total = total_of_lanes(total, lane, lanes, step);

  if (gridDim.y > 1) {
    A* parts = static_cast<A*>(a.parts) + output;
    if (has_output && lane == 0) parts[blockIdx.y * a.outputs] = total;
    if (!is_last_block(a.counters + blockIdx.x, gridDim.y)) return;
    total = A::none();
    for (int64_t i = lane; has_output && i < gridDim.y; i += lanes) {
      A part;
      TG_UNROLL for (int j = 0; j < A::kScales; ++j) part.at[j] = load_fresh(&parts[i * a.outputs].at[j]);
      total = total + part;
    }
    total = total_of_lanes(total, lane, lanes, step);
  }
  if (has_output && lane == 0) a.out.store(offsets[1], total.result(a.divisor));
}

#endif

}  // namespace tg::gpu
