// Reading a weight as float32 vectors, from each format that it may be stored in.
#pragma once

#include "cpu/simd/pairs.h"
#include "cpu/simd/products/row_products.h"

namespace tg::simd::TG_ISA {

TG_INLINE Words load_halves(const uint16_t* from) {
#ifdef __AVX512F__
  return __builtin_bit_cast(Words, _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_epi16(from)));
#elif defined(__AVX2__)
  return __builtin_bit_cast(Words,
                            _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#else
  Vec<uint16_t, kLanes<float> > halves;
  __builtin_memcpy(&halves, from, sizeof halves);
  return __builtin_convertvector(halves, Words);
#endif
}

struct Float32 {
  using Stored = float;
  TG_INLINE static Vec<float> widen(const float* from) { return load(from); }
};

struct BFloat16 {
  using Stored = uint16_t;
  TG_INLINE static Vec<float> widen(const uint16_t* from) {
    return __builtin_bit_cast(Vec<float>, load_halves(from) << 16);
  }
};

struct Float16 {
  using Stored = uint16_t;
  TG_INLINE static Vec<float> widen(const uint16_t* from) {
#ifdef __AVX2__
    // Every CPU with AVX2 has this instruction, though -mavx2 does not offer its intrinsic.
    Vec<float> values;
    asm("vcvtph2ps %1, %0" : "=v"(values) : "m"(*reinterpret_cast<const uint16_t (*)[kLanes<float>]>(from)));
    return values;
#else
    constexpr int32_t kBiasGap = (127 - 15) << 23;  // between the exponents of float32 and float16
    const Words halves = load_halves(from);
    const auto magnitude = __builtin_bit_cast(Bits<Vec<float> >, halves & 0x7fff);
    const Vec<float> normal =
        from_bits<Vec<float> >((magnitude << 13) + kBiasGap + ((magnitude >= 0x7c00) & kBiasGap));
    const Vec<float> subnormal = __builtin_convertvector(magnitude, Vec<float>) * 0x1p-24F;
    return copysign(magnitude < 0x400 ? subnormal : normal, __builtin_bit_cast(Vec<float>, halves << 16));
#endif
  }
};

// The vector at `index` in a row, with zeros past its end.
template <class Format>
TG_INLINE Vec<float> widen_within(const typename Format::Stored* row, int64_t index, int64_t length) {
  if constexpr (std::is_same_v<Format, Float32>) {
    return load_within(row, index, length);
  } else {
    if (index + kLanes<float> <= length) return Format::widen(row + index);
    uint16_t tail[kLanes<float>] = {};
    if (index < length) __builtin_memcpy(tail, row + index, (length - index) * sizeof(uint16_t));
    return Format::widen(tail);
  }
}

// Calls body(one of the structs above).
template <class Body>
TG_INLINE void with_format(WeightFormat format, const Body& body) {
  switch (format) {
    case WeightFormat::Float32: return body(Float32{});
    case WeightFormat::Float16: return body(Float16{});
    case WeightFormat::BFloat16: return body(BFloat16{});
  }
}

}  // namespace tg::simd::TG_ISA
