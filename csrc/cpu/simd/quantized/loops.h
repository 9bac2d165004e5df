// The loops over quantized matrices. Plain data only, as in table.h.
//
// A *block* is 32 neighbours in a row, which share a scale. A *strip* is 16 rows, and is stored as one
// *record* for every two blocks. A record is *lines* of 64 bytes, in which each row has four:
//
//   line 0      the two blocks' scales, in bfloat16
//   8 bits      8 lines for each block, of four neighbours each; a byte b stands for (b - 128) scale
//   4 bits      4 lines for each block, of eight neighbours each: the first four in the low halves of the
//               bytes, and the rest in the high halves; a half h stands for kNibbleLevels[h] scale
//
// So a vector of a line is what an instruction that sums four products of bytes in each lane wants, and a
// product reads the matrix from its first byte to its last. Files hold this layout: see docs/quantization.md.
#pragma once

#include <cstdint>

namespace tg::simd {

inline constexpr int64_t kQuantizedBlock = 32;
inline constexpr int64_t kQuantizedStrip = 16;
inline constexpr int64_t kQuantizedLine = 64;

// Closer together near zero, where most weights are: Lloyd's algorithm on blocks of bell-shaped values. They
// span only 6 bits, so that four products with bytes fit the 16-bit sums of CPUs without VNNI.
inline constexpr int8_t kNibbleLevels[16] = {-32, -25, -19, -15, -12, -9, -6, -3, 0, 3, 6, 9, 12, 15, 20, 26};

// Consecutive strips, each of `records` records.
struct QuantizedStrips {
  const uint8_t* bytes;
  int64_t records;
  int bits;
};

// A block of an input, rounded to bytes.
struct InputBlock {
  int8_t values[kQuantizedBlock];
  float scale;
  int32_t start;  // of its sums, which makes up for weights being multiplied as unsigned bytes
};

// y (rows, outputs) = x weight^T. The blocks of x are (2 records, rows).
struct QuantizedProduct {
  int64_t rows, outputs;
  const InputBlock* x;
  QuantizedStrips weight;
  float* y;
  int64_t y_stride;
};

struct QuantizedLoops {
  // Fills one strip from `columns` (64 records, 16), its transpose. False if a value is not finite.
  bool (*quantize_strip)(const float* columns, int64_t records, int bits, uint8_t* strip);
  // The reverse.
  void (*dequantize_strip)(QuantizedStrips strip, float* columns);
  // Writes the 2 records blocks of one row of x, `stride` apart, for weights of these bits.
  void (*round_row)(const float* x, int64_t length, int64_t records, int bits, InputBlock* blocks,
                    int64_t stride);
  void (*multiply)(const QuantizedProduct& product);
  void (*multiply_by_vnni)(const QuantizedProduct& product);  // the same bits, on CPUs that have it
};

}  // namespace tg::simd
