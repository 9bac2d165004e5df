// The hot conversions, as plain loops without branches that the compiler turns into vector code.
#include "cpu/simd/pairs.h"

namespace tg::simd::TG_ISA {
namespace {

TG_INLINE uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }
TG_INLINE float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinityBits = 0x7f800000;
constexpr uint32_t kBiasGap = (127 - 15) << 23;  // between the exponents of float32 and float16

TG_INLINE float from_bfloat16(uint16_t x) { return float_of(uint32_t{x} << 16); }

// Rounds to nearest, ties to even.
TG_INLINE uint16_t to_bfloat16(float x) {
  const uint32_t bits = bits_of(x);
  const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
  return static_cast<uint16_t>(((bits & ~kSign) > kInfinityBits ? bits | 0x400000 : rounded) >> 16);
}

TG_INLINE float from_float16(uint16_t x) {
  const uint32_t magnitude = x & 0x7fffU;
  const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * kBiasGap : kBiasGap);
  return float_of((magnitude < 0x400 ? subnormal : normal) | (uint32_t{x} << 16 & kSign));
}

TG_INLINE uint16_t to_float16(float x) {
  const uint32_t magnitude = bits_of(x) & ~kSign;
  // Adding 1/2 leaves a multiple of 2^-24, rounded by the hardware, in the low bits.
  const uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
  const uint32_t normal = (magnitude - kBiasGap + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t finite = magnitude < bits_of(0x1p-14F) ? subnormal : normal;
  const uint32_t special = magnitude > kInfinityBits ? 0x7e00 : 0x7c00;
  return static_cast<uint16_t>((magnitude >= bits_of(0x1p16F) ? special : finite) |
                               (bits_of(x) >> 16 & 0x8000));
}

template <class From, class To>
TG_INLINE To truth(From x) {
  return static_cast<To>(x != 0);
}
template <class From, class To>
TG_INLINE To cast(From x) {
  return static_cast<To>(x);
}

// It saturates, and NaN gives 0.
template <class From>
TG_INLINE int64_t whole_part(From x) {
  const bool fits = x > From{-0x1p63} && x < From{0x1p63};
  const auto inside = static_cast<int64_t>(fits ? x : 0);
  return x >= From{0x1p63} ? INT64_MAX : (x <= From{-0x1p63} ? INT64_MIN : inside);
}

// The whole parts wrap around. Those that fit 32 bits take a shorter way.
template <class From, class To>
void to_short_integers(const void* in, void* out, int64_t count) {
  using Words = Vec<int32_t, kLanes<From>>;
  using Results = Vec<To, kLanes<From>>;
  const auto* from = static_cast<const From*>(in);
  auto* to = static_cast<To*>(out);
  for_vectors<From>(count, [&](auto at) TG_LAMBDA_INLINE {
    const Vec<From> x = at.load(from);
    if (at.count < kLanes<From> || any(!(abs(x) < From{0x1p31}))) {
      for (int64_t i = at.index; i < at.index + at.count; ++i) to[i] = static_cast<To>(whole_part(from[i]));
    } else {
      const auto results = __builtin_convertvector(__builtin_convertvector(x, Words), Results);
      __builtin_memcpy(to + at.index, &results, sizeof results);
    }
  });
}

template <class From, class To, To Convert(From)>
void convert_loop(const void* in, void* out, int64_t count) {
  const auto* __restrict from = static_cast<const From*>(in);
  auto* __restrict to = static_cast<To*>(out);
  for (int64_t i = 0; i < count; ++i) to[i] = Convert(from[i]);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// The same rounding. The compiler's own loop spends half of its time on narrowing.
void floats_to_bfloat16(const void* in, void* out, int64_t count) {
  const auto* from = static_cast<const float*>(in);
  auto* to = static_cast<uint16_t*>(out);
  const auto rounded = [](Vec<float> x) TG_LAMBDA_INLINE {
    return __builtin_bit_cast(__m256i, round_to_upper_half(x) >> 16);
  };
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const __m256i pairs = _mm256_packus_epi32(rounded(load(from + i)), rounded(load(from + i + 8)));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), _mm256_permute4x64_epi64(pairs, 0xd8));
  }
  for (; i < count; ++i) to[i] = to_bfloat16(from[i]);
}

void bfloat16_to_floats(const void* in, void* out, int64_t count) {
  const auto* from = static_cast<const uint16_t*>(in);
  auto* to = static_cast<float*>(out);
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + 8 <= count; i += 8) {
    const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
    store(to + i, __builtin_bit_cast(Vec<float>, _mm256_slli_epi32(words, 16)));
  }
  for (; i < count; ++i) to[i] = from_bfloat16(from[i]);
}
#else
constexpr ConvertLoop floats_to_bfloat16 = convert_loop<float, uint16_t, to_bfloat16>;
constexpr ConvertLoop bfloat16_to_floats = convert_loop<uint16_t, float, from_bfloat16>;
#endif

template <class From>
void install_short_integers(ConvertLoop* loops) {
  loops[0] = to_short_integers<From, uint8_t>;
  loops[1] = to_short_integers<From, uint16_t>;
  loops[2] = to_short_integers<From, uint32_t>;
}

}  // namespace

void install_conversions(Table& table) {
  table.float16_to_float = convert_loop<uint16_t, float, from_float16>;
  table.float_to_float16 = convert_loop<float, uint16_t, to_float16>;
  table.bfloat16_to_float = bfloat16_to_floats;
  table.float_to_bfloat16 = floats_to_bfloat16;
  table.bool_to_float = convert_loop<uint8_t, float, truth>;
  table.float_to_bool = convert_loop<float, uint8_t, truth>;
  table.bool_to_double = convert_loop<uint8_t, double, truth>;
  table.double_to_bool = convert_loop<double, uint8_t, truth>;
  table.bool_to_int64 = convert_loop<uint8_t, int64_t, truth>;
  table.int64_to_bool = convert_loop<int64_t, uint8_t, truth>;
  table.int64_to_float = convert_loop<int64_t, float, cast>;
  table.int64_to_double = convert_loop<int64_t, double, cast>;
  table.float_to_int64 = convert_loop<float, int64_t, whole_part>;
  table.double_to_int64 = convert_loop<double, int64_t, whole_part>;
  install_short_integers<float>(table.to_short_integer[0]);
  install_short_integers<double>(table.to_short_integer[1]);
  table.float_to_double = convert_loop<float, double, cast>;
  table.double_to_float = convert_loop<double, float, cast>;
}

}  // namespace tg::simd::TG_ISA
