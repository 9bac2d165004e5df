// The loops of Fourier transforms, which cpu/fourier/plans.h puts together. Plain data only.
#pragma once

#include <cstdint>

#include "cpu/simd/table.h"

namespace tg::simd {

// The largest prime factor that a pass handles. A pass of radix p costs p operations for each element.
inline constexpr int kLargestRadix = 127;

template <class T>
struct ComplexOf {
  T re, im;
};

// What a loop does around its own work. Conjugating on both sides turns a transform into its inverse.
template <class T>
struct Scaling {
  bool conjugates_input = false, conjugates_output = false;
  T factor = 1;
};

// Joins each `radix` neighbouring transforms of length `span` into one, in place. With w(n) = exp(-2 pi i /
// n):
template <class T>
struct FourierPass {
  int radix;
  int64_t span;
  const ComplexOf<T>* twiddles;  // (span, radix - 1): w(radix span)^(k q), for q from 1
  const ComplexOf<T>* roots;     // (radix,): w(radix)^q
};

// Makes a transform one of twice as many real values, as cpu/fourier/real_plan.cpp describes. Its other side
// is their spectrum, which has one element more. The factors scale that one's two ends, and the bins between.
template <class T>
struct RealSide {
  const ComplexOf<T>* twiddles;  // as for `untangle`
  bool is_input;
  T end_factor, inner_factor;
};

// Up to one transform for each lane. A transform is a row of a matrix, one of whose two strides is 1.
template <class T>
struct LaneTransforms {
  int64_t count, length;
  Matrix<const ComplexOf<T>> from;
  Matrix<ComplexOf<T>> to;  // may be `from`
  Scaling<T> scaling;
  const FourierPass<T>* passes;
  int pass_count;
  const int32_t* places;  // where the first pass expects each element, and then `length`
  // Unless they are null, result k of each lane is multiplied by shared_factors[k] and lane_factors[k][lane].
  const ComplexOf<T>* shared_factors;
  const ComplexOf<T>* lane_factors;
  const RealSide<T>* real;  // or null
  void* scratch;            // 2 * (length + 1) vectors, aligned
};

template <class T>
struct FourierLoops {
  int64_t lanes;
  void (*transform)(const LaneTransforms<T>& transforms);
  // to[i] = from[i] factors[i]
  void (*multiply)(const ComplexOf<T>* from, const ComplexOf<T>* factors, ComplexOf<T>* to, int64_t count,
                   Scaling<T> scaling);
  // For 0 < k < half, to[k] = a + b + (a - b) twiddles[k], where a = from[k] and b = conj(from[half - k]).
  // It reads twiddles up to half / 2 + lanes, and may work in place.
  void (*untangle)(const ComplexOf<T>* from, const ComplexOf<T>* twiddles, ComplexOf<T>* to, int64_t half,
                   Scaling<T> scaling);
};

}  // namespace tg::simd
