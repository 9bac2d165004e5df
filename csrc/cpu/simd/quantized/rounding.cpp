// From floats to levels and back. A weight's rows are in the lanes, so 16 blocks are rounded side by side.
#include "cpu/simd/quantized/lines.h"

namespace tg::simd::TG_ISA::quantized {
namespace {

TG_INLINE V floats_of(Ints x) { return __builtin_convertvector(x, V); }

// The nearest integer within 127 of zero.
TG_INLINE Ints nearest_byte(V x) {
  constexpr float kRounder = 0x1.8p23F;  // a sum with it has the nearest integer in its last bits
  return to_bits(clamp(x, -127, 127) + kRounder) - to_bits(splat<V>(kRounder));
}

// entry(h) for the h whose level is nearest.
template <class Entry>
TG_INLINE auto at_nearest_nibble(V x, Entry entry) {
  auto found = entry(0);
#pragma GCC unroll 16
  for (int h = 1; h < 16; ++h)
    found = x > 0.5F * (kNibbleLevels[h - 1] + kNibbleLevels[h]) ? entry(h) : found;
  return found;
}

// The scale that leaves a block the least error at 4 bits, for values whose extreme is -1. Each trial puts
// that near one end of the levels, rounds, and fits a scale to the result by weighted least squares.
V fitted_scale(const V* values) {
  constexpr float kTrials[] = {28, 29.5, 31, 32, 33, 34.5, 36, -24, -25.5, -27, -28.5, -30};
  V best_scale{};
  V best_gain{};
  for (const float trial : kTrials) {
    V products{};
    V squares{};
    for (int i = 0; i < kQuantizedBlock; ++i) {
      const V level = at_nearest_nibble(values[i] * trial,
                                        [](int h) TG_LAMBDA_INLINE { return splat<V>(kNibbleLevels[h]); });
      const V weighted = level * (abs(values[i]) + 0.25F);
      products += weighted * values[i];
      squares += weighted * level;
    }
    const V scale = products / squares;
    const auto is_better = scale * products > best_gain;
    best_gain = is_better ? scale * products : best_gain;
    best_scale = is_better ? scale : best_scale;
  }
  return best_scale;
}

// Writes one block's lines for a vector of rows, and gives the bits of its scales, in the upper halves.
template <int Bits>
Words quantize_block(const float* columns, uint8_t* record, int block) {
  V values[kQuantizedBlock];
  V extreme = load(columns);  // from zeros, Clang 19 drops the first `abs(extreme)` on AVX-512
  for (int i = 0; i < kQuantizedBlock; ++i) {
    values[i] = load(columns + i * kQuantizedStrip);
    extreme = abs(values[i]) > abs(extreme) ? values[i] : extreme;
  }
  V scale = abs(extreme) / 127;
  if constexpr (Bits == 4) {
    V relative[kQuantizedBlock];
    for (int i = 0; i < kQuantizedBlock; ++i) relative[i] = extreme == 0 ? V{} : values[i] / -extreme;
    scale = fitted_scale(relative) * -extreme;
  }
  const Words scale_bits = round_to_upper_half(scale) & 0xffff0000;
  scale = __builtin_bit_cast(V, scale_bits);

  Ints lines[Bits] = {};
  for (int i = 0; i < kQuantizedBlock; ++i) {
    const V level = scale == 0 ? V{} : values[i] / scale;
    if constexpr (Bits == 8) {
      lines[i / 4] |= (nearest_byte(level) + kBias<8>) << (i % 4 * 8);
    } else {
      lines[i / 8] |= at_nearest_nibble(level, [](int h) TG_LAMBDA_INLINE { return splat<Ints>(h); })
                      << (i % 4 * 8 + i / 4 % 2 * 4);
    }
  }
  for (int i = 0; i < Bits; ++i) store(record + line_of<Bits>(block, i * 8 / Bits), (Bytes)lines[i]);
  return scale_bits;
}

template <int Bits>
void quantize_records(const float* columns, int64_t records, uint8_t* strip) {
  constexpr int64_t kBlockFloats = kQuantizedBlock * kQuantizedStrip;
  for (int64_t r = 0; r < records; ++r) {
    for (int part = 0; part < kVectorsInALine; ++part) {
      uint8_t* record = strip + r * kRecordBytes<Bits> + part * kVectorBytes;
      const float* from = columns + 2 * r * kBlockFloats + part * kWidth;
      const Words first = quantize_block<Bits>(from, record, 0);
      store(record, (Bytes)(first >> 16 | quantize_block<Bits>(from + kBlockFloats, record, 1)));
    }
  }
}

bool quantize_strip(const float* columns, int64_t records, int bits, uint8_t* strip) {
  V probe{};  // 0 x is NaN unless x is finite
  for (int64_t i = 0; i < records * 2 * kQuantizedBlock * kQuantizedStrip; i += kWidth)
    probe += load(columns + i) * 0;
  if (any(is_nan(probe))) return false;
  (bits == 8 ? quantize_records<8> : quantize_records<4>)(columns, records, strip);
  return true;
}

template <int Bits>
void dequantize_records(QuantizedStrips strip, float* columns) {
  for (int64_t block = 0; block < 2 * strip.records; ++block) {
    for (int part = 0; part < kVectorsInALine; ++part) {
      const uint8_t* record = strip.bytes + block / 2 * kRecordBytes<Bits> + part * kVectorBytes;
      float* to = columns + block * kQuantizedBlock * kQuantizedStrip + part * kWidth;
      const V scale = scales_of(record, block % 2);
      for (int quad = 0; quad < kQuads; ++quad) {
        const auto levels = (Ints)unsigned_quad<Bits>(record, block % 2, quad);
        for (int i = 0; i < 4; ++i)
          store(to + (4 * quad + i) * kQuantizedStrip,
                floats_of((levels >> 8 * i & 255) - kBias<Bits>) * scale);
      }
    }
  }
}

void dequantize_strip(QuantizedStrips strip, float* columns) {
  (strip.bits == 8 ? dequantize_records<8> : dequantize_records<4>)(strip, columns);
}

TG_INLINE void store_low_bytes(int8_t* to, Ints x) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m128i halves =
      _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi16(halves, halves));
#else
  const auto bytes = __builtin_convertvector(x, Vec<int8_t, kWidth>);
  __builtin_memcpy(to, &bytes, sizeof bytes);
#endif
}

// Magnitudes are compared by their bits, where a NaN is the largest. So a block that is not finite has a
// scale that is not, and so has every result of its row.
TG_INLINE void round_block(const float* x, int bias, InputBlock& block) {
  const auto larger = [](Ints a, Ints b) TG_LAMBDA_INLINE { return a > b ? a : b; };
  Ints largest{};
  for (int i = 0; i < kQuantizedBlock; i += kWidth) largest = larger(largest, to_bits(abs(load(x + i))));
  const float scale = __builtin_bit_cast(float, fold(largest, larger)) * (1.0F / 127);
  const float divisor = scale == 0 ? 1 : scale;
  Ints total{};
  for (int i = 0; i < kQuantizedBlock; i += kWidth) {
    const Ints levels = nearest_byte(load(x + i) / divisor) << 24 >> 24;
    store_low_bytes(block.values + i, levels);
    total += levels;
  }
  block.scale = scale;
  block.start = -bias * sum_lanes(total);
}

void round_row(const float* x, int64_t length, int64_t records, int bits, InputBlock* blocks,
               int64_t stride) {
  const int bias = bits == 8 ? kBias<8> : kBias<4>;
  const int64_t whole = length / kQuantizedBlock;
  for (int64_t b = 0; b < whole; ++b) round_block(x + b * kQuantizedBlock, bias, blocks[b * stride]);
  for (int64_t b = whole; b < 2 * records; ++b) {
    float padded[kQuantizedBlock] = {};
    for (int64_t i = b * kQuantizedBlock; i < length; ++i) padded[i % kQuantizedBlock] = x[i];
    round_block(padded, bias, blocks[b * stride]);
  }
}

}  // namespace

void install_rounding(QuantizedLoops& loops) {
  loops.quantize_strip = quantize_strip;
  loops.dequantize_strip = dequantize_strip;
  loops.round_row = round_row;
}

}  // namespace tg::simd::TG_ISA::quantized
