// Register tiles that multiply rounded inputs by a quantized matrix. A block's sum is an exact integer, which
// is scaled and added to a float. So a result does not depend on the tile, or on the other rows.
#include "cpu/simd/products/read_ahead.h"
#include "cpu/simd/quantized/lines.h"

namespace tg::simd::TG_ISA {
namespace quantized {
namespace {

using Shorts = Vec<int16_t>;

constexpr int kTileRows = kVectorRegisters == 32 ? 6 : 4;
constexpr int kTileVectors = 2;

// Each way adds to every lane of `sum` the 8 products of two quads of unsigned weights and two of signed
// inputs.
#ifdef __AVX2__
struct ByVnni {
  template <int Bits>
  static constexpr bool kRemovesBias = false;

  // In assembly, for the reason that pairs.h gives.
  template <int Bits>
  TG_INLINE static Ints add(Ints sum, const Bytes (&w)[2], const Bytes (&x)[2]) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
#ifdef __AVX512F__
      asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(w[i]), "v"(x[i]));
#else
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(w[i]), "x"(x[i]));
#endif
    }
    return sum;
  }
};

// Through sums of two products in 16 bits. Unsigned weights of 8 bits would overflow those, so there the
// weights give their signs to the inputs.
struct ByShorts {
  template <int Bits>
  static constexpr bool kRemovesBias = Bits == 8;

#ifdef __AVX512F__
  TG_INLINE static Shorts products(Bytes w, Bytes x) {
    return (Shorts)_mm512_maddubs_epi16((__m512i)w, (__m512i)x);
  }
  TG_INLINE static Ints widened(Shorts s) {
    return (Ints)_mm512_madd_epi16((__m512i)s, _mm512_set1_epi16(1));
  }
  TG_INLINE static Bytes times_sign(Bytes x, Bytes sign) { return sign > 127 ? -x : x; }
#else
  TG_INLINE static Shorts products(Bytes w, Bytes x) {
    return (Shorts)_mm256_maddubs_epi16((__m256i)w, (__m256i)x);
  }
  TG_INLINE static Ints widened(Shorts s) {
    return (Ints)_mm256_madd_epi16((__m256i)s, _mm256_set1_epi16(1));
  }
  TG_INLINE static Bytes times_sign(Bytes x, Bytes sign) {
    return (Bytes)_mm256_sign_epi8((__m256i)x, (__m256i)sign);
  }
#endif

  template <int Bits>
  TG_INLINE static Ints add(Ints sum, const Bytes (&w)[2], const Bytes (&x)[2]) {
    if constexpr (Bits == 4) {
      sum += widened(products(w[0], x[0]) + products(w[1], x[1]));
    } else {
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        const Bytes level = w[i] ^ 128;
        sum += widened(products(times_sign(level, level), times_sign(x[i], level)));
      }
    }
    asm("" : "+v"(sum));  // or the compiler would put the sums off, and run out of registers
    return sum;
  }
};
#else
// One product in each 16 bits.
struct ByShorts {
  template <int Bits>
  static constexpr bool kRemovesBias = false;

  TG_INLINE static Ints sum_of_products(Shorts w, Shorts x) {
#ifdef __SSE2__
    return (Ints)_mm_madd_epi16((__m128i)w, (__m128i)x);
#else
    const auto pairs = (Ints)(w * x);
    return (pairs << 16 >> 16) + (pairs >> 16);
#endif
  }

  template <int Bits>
  TG_INLINE static Ints add(Ints sum, const Bytes (&w)[2], const Bytes (&x)[2]) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      sum += sum_of_products((Shorts)w[i] & 255, (Shorts)((Vec<uint16_t>)x[i] << 8) >> 8) +
             sum_of_products((Shorts)((Vec<uint16_t>)w[i] >> 8), (Shorts)x[i] >> 8);
    }
    return sum;
  }
};
#endif

TG_INLINE Bytes in_every_lane(const int8_t* quad) {
  uint32_t word = 0;
  __builtin_memcpy(&word, quad, sizeof word);
  return (Bytes)splat<Words>(word);
}

// Adds one block of each of these records, times that of each row of x.
template <class By, int Bits, int Rows, int Vectors>
TG_INLINE void add_block(const uint8_t* const (&records)[Vectors], int block, const InputBlock* x,
                         V (&totals)[Rows][Vectors]) {
  Ints sums[Rows][Vectors];
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] = splat<Ints>(By::template kRemovesBias<Bits> ? 0 : x[i / Vectors].start);
#pragma GCC unroll 4
  for (int quad = 0; quad < kQuads; quad += 2) {
    Bytes w[Vectors][2];
#pragma GCC unroll 8
    for (int j = 0; j < 2 * Vectors; ++j)
      w[j / 2][j % 2] = unsigned_quad<Bits>(records[j / 2], block, quad + j % 2);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Bytes inputs[2] = {in_every_lane(x[i].values + 4 * quad),
                               in_every_lane(x[i].values + 4 * quad + 4)};
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sums[i][j] = By::template add<Bits>(sums[i][j], w[j], inputs);
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) {
    const V scales = scales_of(records[j], block);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i)
      totals[i][j] += __builtin_convertvector(sums[i][j], V) * (scales * x[i].scale);
  }
}

// `Rows` rows of y from `row` on, and `Vectors` vectors of outputs from `output` on.
template <class By, int Bits, int Rows, int Vectors>
void multiply_tile(const QuantizedProduct& p, int64_t row, int64_t output) {
  const int64_t strip_bytes = p.weight.records * kRecordBytes<Bits>;
  const uint8_t* records[Vectors];
  for (int j = 0; j < Vectors; ++j) {
    const int64_t first = output + j * kWidth;
    records[j] = p.weight.bytes + first / kQuantizedStrip * strip_bytes + first % kQuantizedStrip * 4;
  }
  // The strips of a tile lie one after the other. So it fetches what follows them in that order, at its own
  // pace.
  constexpr int kStrips = (Vectors + kVectorsInALine - 1) / kVectorsInALine;
  uintptr_t ahead =
      reinterpret_cast<uintptr_t>(records[0]) + (kStrips > 1 ? kStrips * strip_bytes : kBytesAhead);
  const bool is_read_once = Rows == 1 && kStrips == 1 && skips_caches(p.rows);

  V totals[Rows][Vectors] = {};
  const InputBlock* x = p.x + row;
  for (int64_t r = 0; r < p.weight.records; ++r) {
    if (row == 0) read_ahead<kStrips * kRecordBytes<Bits>>(ahead, is_read_once);
#pragma GCC unroll 1
    for (int block = 0; block < 2; ++block, x += p.rows) add_block<By, Bits>(records, block, x, totals);
    for (int j = 0; j < Vectors; ++j) records[j] += kRecordBytes<Bits>;
  }
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i) {
    const int64_t first = output + i % Vectors * kWidth;
    float* y = p.y + (row + i / Vectors) * p.y_stride + first;
    const V total = totals[i / Vectors][i % Vectors];
    first + kWidth <= p.outputs ? store(y, total) : store_first(y, total, p.outputs - first);
  }
}

// Rows after the first tile find its weights in the cache.
template <class By, int Bits, int Vectors>
void multiply_outputs(const QuantizedProduct& p, int64_t output) {
  int64_t row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows)
    multiply_tile<By, Bits, kTileRows, Vectors>(p, row, output);
  for (; row + 2 <= p.rows; row += 2) multiply_tile<By, Bits, 2, Vectors>(p, row, output);
  if (row < p.rows) multiply_tile<By, Bits, 1, Vectors>(p, row, output);
}

template <class By, int Bits>
void multiply_all(const QuantizedProduct& p) {
  int64_t output = 0;
  // One row waits for memory, which is quickest when it is read a strip at a time.
  const bool is_wide = p.rows > 1 || kVectorsInALine > 1;
  for (; is_wide && output + (kTileVectors - 1) * kWidth < p.outputs; output += kTileVectors * kWidth)
    multiply_outputs<By, Bits, kTileVectors>(p, output);
  for (; output < p.outputs; output += kWidth) multiply_outputs<By, Bits, 1>(p, output);
}

template <class By>
void multiply(const QuantizedProduct& product) {
  (product.weight.bits == 8 ? multiply_all<By, 8> : multiply_all<By, 4>)(product);
}

}  // namespace
}  // namespace quantized

void install_quantized(Table& table) {  // NOLINT(misc-use-internal-linkage): table.cpp declares it
  using namespace quantized;
  static QuantizedLoops loops;
  install_rounding(loops);
  loops.multiply = multiply<ByShorts>;
#ifdef __AVX2__
  loops.multiply_by_vnni = multiply<ByVnni>;
#endif
  table.quantized = &loops;
}

}  // namespace tg::simd::TG_ISA
