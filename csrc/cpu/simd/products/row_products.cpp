// Dot products that read each weight once, in the format that it is stored in: memory sets their pace.
#include "cpu/simd/products/row_products.h"

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

using V = Vec<float>;
using Words = Vec<uint32_t>;
constexpr int64_t kStep = kLanes<float>;
constexpr int64_t kCacheLine = 64;
// The hardware's own prefetcher stops at each page, and loses track of rows that are read side by side.
constexpr int64_t kBytesAhead = 2048;
constexpr int kTileOutputs = 2;
constexpr int kTileRows = 4;

TG_INLINE Words load_halves(const uint16_t* from) {
#ifdef __AVX512F__
  return __builtin_bit_cast(Words, _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_epi16(from)));
#elif defined(__AVX2__)
  return __builtin_bit_cast(Words,
                            _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#else
  Vec<uint16_t, kStep> halves;
  __builtin_memcpy(&halves, from, sizeof halves);
  return __builtin_convertvector(halves, Words);
#endif
}

struct Float32 {
  using Stored = float;
  TG_INLINE static V widen(const float* from) { return load(from); }
};

struct BFloat16 {
  using Stored = uint16_t;
  TG_INLINE static V widen(const uint16_t* from) { return __builtin_bit_cast(V, load_halves(from) << 16); }
};

struct Float16 {
  using Stored = uint16_t;
  TG_INLINE static V widen(const uint16_t* from) {
#ifdef __AVX2__
    // Every CPU with AVX2 has this instruction, though -mavx2 does not offer its intrinsic.
    V values;
    asm("vcvtph2ps %1, %0" : "=v"(values) : "m"(*reinterpret_cast<const uint16_t (*)[kStep]>(from)));
    return values;
#else
    constexpr int32_t kBiasGap = (127 - 15) << 23;  // between the exponents of float32 and float16
    const Words halves = load_halves(from);
    const auto magnitude = __builtin_bit_cast(Bits<V>, halves & 0x7fff);
    const V normal = from_bits<V>((magnitude << 13) + kBiasGap + ((magnitude >= 0x7c00) & kBiasGap));
    const V subnormal = __builtin_convertvector(magnitude, V) * 0x1p-24F;
    return copysign(magnitude < 0x400 ? subnormal : normal, __builtin_bit_cast(V, halves << 16));
#endif
  }
};

// The `Rows` by `Outputs` elements of y from (row, output) on.
template <class Format, int Rows, int Outputs>
TG_INLINE void multiply_tile(const RowProduct& p, int64_t row, int64_t output) {
  using Stored = typename Format::Stored;
  constexpr int64_t kStepBytes = Outputs * kStep * sizeof(Stored);
  const int64_t depth = p.depth;
  const int64_t stride = p.weight_stride;
  const float* x = p.x + row * depth;
  const Stored* weight = static_cast<const Stored*>(p.weight) + output * stride;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(weight + Outputs * stride) + kBytesAhead;

  V sums[Rows][Outputs] = {};
  int64_t inner = 0;
  for (; inner + kStep <= depth; inner += kStep, ahead += kStepBytes) {
#pragma GCC unroll 4
    for (int64_t line = 0; line < kStepBytes; line += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + line));  // NOLINT(performance-no-int-to-ptr)
#pragma GCC unroll 4
    for (int j = 0; j < Outputs; ++j) {
      const V values = Format::widen(weight + j * stride + inner);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) sums[i][j] += load(x + i * depth + inner) * values;
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < Outputs; ++j) {
    if (inner < depth) {
      Stored tail[kStep] = {};
      __builtin_memcpy(tail, weight + j * stride + inner, (depth - inner) * sizeof(Stored));
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i)
        sums[i][j] += load_first(x + i * depth + inner, depth - inner) * Format::widen(tail);
    }
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i)
      p.y[(row + i) * p.y_stride + output + j] = sum_lanes(sums[i][j]) + (p.bias ? p.bias[output + j] : 0);
  }
}

// Rows after the first tile find its weights in the cache.
template <class Format, int Outputs>
void multiply_outputs(const RowProduct& p, int64_t output) {
  int64_t row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows)
    multiply_tile<Format, kTileRows, Outputs>(p, row, output);
  if (p.rows - row == 3) multiply_tile<Format, 3, Outputs>(p, row, output);
  if (p.rows - row == 2) multiply_tile<Format, 2, Outputs>(p, row, output);
  if (p.rows - row == 1) multiply_tile<Format, 1, Outputs>(p, row, output);
}

template <class Format>
void multiply_all(const RowProduct& p) {
  int64_t output = 0;
  for (; output + kTileOutputs <= p.outputs; output += kTileOutputs)
    multiply_outputs<Format, kTileOutputs>(p, output);
  for (; output < p.outputs; ++output) multiply_outputs<Format, 1>(p, output);
}

void multiply_rows(const RowProduct& product) {
  switch (product.format) {
    case WeightFormat::Float32: return multiply_all<Float32>(product);
    case WeightFormat::Float16: return multiply_all<Float16>(product);
    case WeightFormat::BFloat16: return multiply_all<BFloat16>(product);
  }
}

}  // namespace

void install_row_products(Table& table) { table.multiply_rows = multiply_rows; }

}  // namespace tg::simd::TG_ISA
