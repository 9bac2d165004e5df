// Weighted sums of rows, of which resizing is made. Bytes are summed in fixed point, four to a lane.
#include "cpu/simd/layers.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T>
void weigh_rows(const WeightedRows<T>& rows) {
  constexpr int64_t kStep = kLanes<T>;
  const int64_t width = rows.width;
  const int64_t whole = width - width % (4 * kStep);
  for (int64_t j = 0; j < rows.outputs; ++j) {
    const Tap<T>* first = rows.taps + rows.ends[j];
    const Tap<T>* end = rows.taps + rows.ends[j + 1];
    T* out = rows.out + j * width;
    for (int64_t i = 0; i < whole; i += 4 * kStep) {
      Vec<T> sums[4] = {};
      for (const Tap<T>* tap = first; tap != end; ++tap) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) sums[k] += load(rows.x + tap->offset + i + k * kStep) * tap->weight;
      }
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) store(out + i + k * kStep, sums[k]);
    }
    for_vectors<T>(width - whole, [&](auto at) TG_LAMBDA_INLINE {
      Vec<T> sum{};
      for (const Tap<T>* tap = first; tap != end; ++tap)
        sum += at.load(rows.x + tap->offset + whole) * tap->weight;
      at.store(out + whole, sum);
    });
  }
}

// `count` bytes of one output row, at most a vector. The sums wrap, so negative weights need no sign.
TG_INLINE void weigh_some_bytes(const Tap<uint32_t>* tap, const Tap<uint32_t>* end, const uint8_t* x,
                                uint8_t* out, int64_t count) {
  using Words = Vec<uint32_t>;
  const auto half = splat<Words>(1 << (kByteWeightBits - 1));
  Words sums[4] = {half, half, half, half};
  for (; tap != end; ++tap) {
    Words words{};
    __builtin_memcpy(&words, x + tap->offset, count);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) sums[k] += (words >> (8 * k) & 255) * tap->weight;
  }
  Words words{};
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) {
    const auto level = __builtin_bit_cast(Vec<int32_t>, sums[k]) >> kByteWeightBits;
    words |= __builtin_bit_cast(Words, clamp(level, 0, 255)) << (8 * k);
  }
  __builtin_memcpy(out, &words, count);
}

void weigh_byte_rows(const WeightedRows<uint8_t, uint32_t>& given) {
  const WeightedRows<uint8_t, uint32_t> rows = given;  // or each store of bytes might change it
  for (int64_t j = 0; j < rows.outputs; ++j) {
    const Tap<uint32_t>* first = rows.taps + rows.ends[j];
    const Tap<uint32_t>* end = rows.taps + rows.ends[j + 1];
    uint8_t* out = rows.out + j * rows.width;
    if (rows.width < kVectorBytes) {
      weigh_some_bytes(first, end, rows.x, out, rows.width);
      continue;
    }
    for (int64_t i = 0; i < rows.width; i += kVectorBytes) {
      const int64_t start = smaller(i, rows.width - kVectorBytes);  // the last moves back over its neighbour
      weigh_some_bytes(first, end, rows.x + start, out + start, kVectorBytes);
    }
  }
}

void interleave_bytes(const uint8_t* const* rows, uint32_t* __restrict words, int64_t count) {
  const uint8_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
  for (int64_t i = 0; i < count; ++i)
    words[i] = static_cast<uint16_t>(a[i] | b[i] << 8) | uint32_t{static_cast<uint16_t>(c[i] | d[i] << 8)}
                                                             << 16;
}

void extract_bytes(const uint32_t* __restrict words, int row, uint8_t* __restrict out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(words[i] >> (8 * row));
}

}  // namespace

void install_resampling(Table& table) {
  static const ResamplingLoops loops{weigh_rows<float>, weigh_rows<double>, weigh_byte_rows, interleave_bytes,
                                     extract_bytes};
  table.resampling = &loops;
}

}  // namespace tg::simd::TG_ISA
