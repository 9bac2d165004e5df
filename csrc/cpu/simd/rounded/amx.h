// The sums of a strip and a panel on Intel's AMX, in assembly for the reason in pairs.h.
//
// It has eight *matrix registers* of 16 vectors. One instruction multiplies 16 steps of 16 rows by 16 steps
// of 16 columns, and both lie as packing.h leaves them.
#pragma once

#include "cpu/simd/rounded/packing.h"

namespace tg::simd::TG_ISA::rounded {

// Has the registers on this thread. Once they are released, Linux need not save them with the thread.
class AmxRegisters {
 public:
  AmxRegisters() {
    static constexpr struct alignas(64) {
      uint8_t palette = 1, unused[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kSizes;
    asm volatile("ldtilecfg %0" : : "m"(kSizes));
  }
  AmxRegisters(const AmxRegisters&) = delete;
  AmxRegisters& operator=(const AmxRegisters&) = delete;
  ~AmxRegisters() { asm volatile("tilerelease"); }
};

// Two blocks of 16 vectors: the second starts `gap` floats after the first.
struct TwoBlocks {
  const float* data;
  int64_t stride, gap;
};

// Each block of a times each block of b, into the first two vectors of 32 rows of `sums`.
template <class By>
TG_INLINE void multiply_blocks(TwoBlocks a, TwoBlocks b, int64_t steps, V* sums) {
  asm volatile("tilezero %tmm0\n\ttilezero %tmm1\n\ttilezero %tmm2\n\ttilezero %tmm3");
  for (int64_t step = 0; step < steps; step += By::kAmxSteps) {
    const float* left = a.data + step;
    const float* right = b.data + step * b.stride;
    asm volatile(
        "tileloadd (%0,%2,4), %%tmm4\n\ttileloaddt1 (%3,%5,4), %%tmm6\n\t"
        "tileloaddt1 (%4,%5,4), %%tmm7\n\ttileloadd (%1,%2,4), %%tmm5"
        :
        : "r"(left), "r"(left + a.gap), "r"(a.stride), "r"(right), "r"(right + b.gap), "r"(b.stride)
        : "memory");
    By::add_products();
  }
  asm volatile(
      "tilestored %%tmm0, (%0,%2,1)\n\ttilestored %%tmm1, 64(%0,%2,1)\n\t"
      "tilestored %%tmm2, (%1,%2,1)\n\ttilestored %%tmm3, 64(%1,%2,1)"
      :
      : "r"(sums), "r"(sums + kWidth * kTileVectors), "r"(int64_t{kTileVectors * sizeof(V)})
      : "memory");
}

#define TG_FOUR_PRODUCTS(instruction)                                                                    \
  asm volatile(instruction " %tmm6, %tmm4, %tmm0\n\t" instruction " %tmm7, %tmm4, %tmm1\n\t" instruction \
                           " %tmm6, %tmm5, %tmm2\n\t" instruction " %tmm7, %tmm5, %tmm3")

// The blocks are the halves of the strip, and two vectors of the panel. What comes of rows past the end of
// the strip is never read.
struct ByAmxBFloat16 : AsBFloat16 {
  static constexpr int64_t kAmxSteps = kWidth;

  TG_INLINE static void add_products() { TG_FOUR_PRODUCTS("tdpbf16ps"); }
  static void arrange_row(float* /*row*/, int64_t /*steps*/) {}
  static void arrange_columns(float* /*columns*/, int64_t /*steps*/, int64_t /*width*/) {}

  static void sum(Matrix<const float> a, int64_t /*rows*/, const float* b, int64_t width, int64_t steps,
                  AmxSums& sums) {
    for (int64_t j = 0; j < width; j += 2 * kWidth) {
      multiply_blocks<ByAmxBFloat16>({a.data, a.row_stride, kWidth * a.row_stride},
                                     {b + j, width, j + kWidth < width ? kWidth : 0}, steps,
                                     sums[0] + j / kWidth);
    }
  }
};

// The blocks are the low and the high bytes of the integers, whose four products give VNNI's sums exactly.
// The bytes are those of x + 2^15, since the emulator that tests this multiplies signed ones wrongly. Modulo
// 2^32, and over a multiple of four terms,
//   sum of a b = sum of (a + 2^15) (b + 2^15) - 2^15 (sum of a) - 2^15 (sum of b).
// Those last two are each line's *excess*, which follows its steps.
struct ByAmxBytes : AsIntegers {
  static constexpr int64_t kAmxSteps = 2 * kWidth;

  TG_INLINE static void add_products() { TG_FOUR_PRODUCTS("tdpbuud"); }
  TG_INLINE static Words words(V x) { return __builtin_bit_cast(Words, x); }

  // Two vectors of pairs become one of low bytes and one of high bytes. Returns their share of the excess.
  TG_INLINE static Words split(float* first, float* second) {
    const Words x = words(load(first));
    const Words y = words(load(second));
    store(first, __builtin_bit_cast(V, (x & 0xff00ff) | (y & 0xff00ff) << 8));
    store(second, __builtin_bit_cast(V, ((x >> 8 & 0xff00ff) | (y & 0xff00ff00)) ^ 0x80808080));
    const auto total = [](Words pairs) TG_LAMBDA_INLINE {
      return __builtin_bit_cast(Words,
                                _mm512_madd_epi16(__builtin_bit_cast(__m512i, pairs), _mm512_set1_epi16(1)));
    };
    return (total(x) + total(y)) << 15;
  }

  static void arrange_row(float* row, int64_t steps) {
    Words shares{};
    for (int64_t step = 0; step < steps; step += kAmxSteps) shares += split(row + step, row + step + kWidth);
    uint32_t excess = 0;
    for (int lane = 0; lane < kWidth; ++lane) excess += shares[lane];
    store(row + steps, __builtin_bit_cast(V, splat<Words>(excess)));
  }

  // One vector of a panel's columns.
  static void arrange_columns(float* columns, int64_t steps, int64_t width) {
    Words excess{};
    for (int64_t first = 0; first < steps; first += kAmxSteps) {
      for (int64_t step = first; step < first + kWidth; ++step)
        excess += split(columns + step * width, columns + (step + kWidth) * width);
    }
    store(columns + steps * width, __builtin_bit_cast(V, excess));
  }

  static void sum(Matrix<const float> a, int64_t rows, const float* b, int64_t width, int64_t steps,
                  AmxSums& sums) {
    AmxSums parts;
    for (int64_t j = 0; j < width; j += kWidth) {
      const Words excess = words(load(b + steps * width + j));
      for (int64_t top = 0; top < rows; top += kWidth) {
        const float* left = a.data + top * a.row_stride;
        multiply_blocks<ByAmxBytes>({left, a.row_stride, kWidth}, {b + j, width, kWidth * width}, steps,
                                    parts[0]);
        for (int64_t i = 0; i < smaller(kWidth, rows - top); ++i) {
          const Words middle = words(parts[i][1]) + words(parts[kWidth + i][0]);
          const Words total = words(parts[i][0]) + (middle << 8) + (words(parts[kWidth + i][1]) << 16);
          sums[top + i][j / kWidth] =
              __builtin_bit_cast(V, total - excess - words(load(left + i * a.row_stride + steps)));
        }
      }
    }
  }
};

#undef TG_FOUR_PRODUCTS

}  // namespace tg::simd::TG_ISA::rounded
