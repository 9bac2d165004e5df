// Reading the lines that loops.h describes. A vector holds four bytes of each of kLanes<float> rows.
#pragma once

#include "cpu/simd/pairs.h"
#include "cpu/simd/quantized/loops.h"

namespace tg::simd::TG_ISA::quantized {

using V = Vec<float>;
using Ints = Vec<int32_t>;
using Bytes = Vec<uint8_t>;
inline constexpr int kWidth = kLanes<float>;
inline constexpr int kVectorsInALine = kQuantizedLine / kVectorBytes;
inline constexpr int kQuads = kQuantizedBlock / 4;

template <int Bits>
inline constexpr int64_t kRecordBytes = (1 + 2 * Bits) * kQuantizedLine;
// What `unsigned_quad` adds to each level.
template <int Bits>
inline constexpr int kBias = Bits == 8 ? 128 : -kNibbleLevels[0];

// `block` is 0 or 1, here and below.
TG_INLINE V scales_of(const uint8_t* record, int block) {
  const auto pairs = __builtin_bit_cast(V, load(record));
  return block == 0 ? even_members(pairs) : odd_members(pairs);
}

template <int Bits>
TG_INLINE int64_t line_of(int block, int quad) {
  return (1 + block * Bits + quad * Bits / 8) * kQuantizedLine;
}

TG_INLINE Bytes unsigned_levels(Bytes nibbles) {
  constexpr Bytes kTable = []<int... I>(std::integer_sequence<int, I...>) {
    return Bytes{static_cast<uint8_t>(kNibbleLevels[I % 16] + kBias<4>)...};
  }(std::make_integer_sequence<int, kVectorBytes>());
#ifdef __AVX512F__
  return (Bytes)_mm512_shuffle_epi8((__m512i)kTable, (__m512i)nibbles);
#elif defined(__AVX2__)
  return (Bytes)_mm256_shuffle_epi8((__m256i)kTable, (__m256i)nibbles);
#elif !defined(__clang__)
  return __builtin_shuffle(kTable, nibbles);
#else
  for (int i = 0; i < kVectorBytes; ++i) nibbles[i] = kTable[nibbles[i]];
  return nibbles;
#endif
}

// The levels of columns [4 quad, 4 quad + 4) of a block, plus kBias.
template <int Bits>
TG_INLINE Bytes unsigned_quad(const uint8_t* record, int block, int quad) {
  const Bytes line = load(record + line_of<Bits>(block, quad));
  if constexpr (Bits == 8) return line;
  return unsigned_levels((Bytes)((Words)line >> (quad % 2 * 4) & 0x0f0f0f0f));
}

void install_rounding(QuantizedLoops& loops);

}  // namespace tg::simd::TG_ISA::quantized
