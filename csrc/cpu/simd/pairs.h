// Arithmetic on pairs of bfloat16 values, which table.h describes. With 64-byte vectors it is AVX-512 BF16,
// in assembly, since a compiler flag would let those instructions into loops that every AVX-512 CPU runs.
// With narrower ones it is an emulation, through which any machine can test the code around it.
#pragma once

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

using Words = Vec<uint32_t>;

// The upper half of the result is the nearest bfloat16, with ties to even.
TG_INLINE Words round_to_upper_half(Vec<float> x) {
  const auto bits = __builtin_bit_cast(Words, x);
  return is_nan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
}

TG_INLINE Vec<float> even_members(Vec<float> pairs) {
  return __builtin_bit_cast(Vec<float>, __builtin_bit_cast(Words, pairs) << 16);
}
TG_INLINE Vec<float> odd_members(Vec<float> pairs) {
  return __builtin_bit_cast(Vec<float>, __builtin_bit_cast(Words, pairs) & 0xffff0000);
}

template <int Member>
constexpr int lane_of_member(int pair) {
  return 2 * pair + Member;
}

// The vector at `index` in a row, with zeros past its end.
TG_INLINE Vec<float> load_within(const float* row, int64_t index, int64_t length) {
  if (index + kLanes<float> <= length) return load(row + index);
  return index < length ? load_first(row + index, length - index) : Vec<float>{};
}

template <int Half>
constexpr int zipped_lane(int lane) {
  return lane % 2 * kLanes<float> + Half * kLanes<float> / 2 + lane / 2;
}

// Rounds two vectors, laid end to end, and pairs each value with its neighbour.
TG_INLINE Vec<float> round_to_pairs(Vec<float> first, Vec<float> second) {
#ifdef __AVX512F__
  // Not vcvtne2ps2bf16, which would do both halves: the emulator that tests this runs it wrongly.
  __m256 halves[2];
  asm("vcvtneps2bf16 %1, %0" : "=v"(halves[0]) : "v"(first));
  asm("vcvtneps2bf16 %1, %0" : "=v"(halves[1]) : "v"(second));
  return _mm512_insertf32x8(_mm512_castps256_ps512(halves[0]), halves[1], 1);
#else
  const Words even = round_to_upper_half(shuffle<lane_of_member<0>>(first, second));
  const Words odd = round_to_upper_half(shuffle<lane_of_member<1>>(first, second));
  return __builtin_bit_cast(Vec<float>, even >> 16 | (odd & 0xffff0000));
#endif
}

// The step of a register tile, for operands that are plain numbers and for those that are pairs.
struct Numbers {
  template <class T>
  TG_INLINE static Vec<T> broadcast(T x) {
    return splat<Vec<T>>(x);
  }
  template <class V>
  TG_INLINE static V add_product(V sum, V a, V b) {
    return sum + a * b;
  }
};

struct Pairs {
  // As integers, since the bits of a pair may spell a NaN.
  TG_INLINE static Vec<float> broadcast(float pair) {
    return __builtin_bit_cast(Vec<float>, splat<Words>(__builtin_bit_cast(uint32_t, pair)));
  }
  // sum + a_odd b_odd + a_even b_even
  TG_INLINE static Vec<float> add_product(Vec<float> sum, Vec<float> a, Vec<float> b) {
#ifdef __AVX512F__
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + odd_members(a) * odd_members(b) + even_members(a) * even_members(b);
#endif
  }
};

// A product of float32 matrices, which are rounded to bfloat16 one block at a time. The rows of b are
// contiguous, and so are the rows or the columns of a.
void multiply_rounded(const Product<float>& product);

}  // namespace tg::simd::TG_ISA
