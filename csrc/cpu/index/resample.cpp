// Along any dimension but the last, an output row is a weighted sum of input rows. Along the last, a block of
// rows is transposed first, so that the same loop serves.
#include "kernels/resample.h"

#include <cmath>

#include "core/allocator.h"
#include "core/memory_format.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/layers.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

static_assert(Taps::kByteWeightBits == simd::kByteWeightBits);

// Taps as the vector loops take them, for input rows that lie `stride` apart.
template <class Item>
class RowWeights {
 public:
  static constexpr bool kIsByte = std::is_same_v<Item, uint8_t>;
  using Weight = std::conditional_t<kIsByte, uint32_t, Item>;

  RowWeights(const Taps& taps, int64_t stride) : ends_(taps.ends.data()), taps_(std::ssize(taps.entries)) {
    std::ranges::transform(taps.entries, taps_.data(), [&](const Taps::Entry& entry) {
      if constexpr (kIsByte) {
        const auto weight = static_cast<int64_t>(entry.weight * (1 << Taps::kByteWeightBits));
        return simd::Tap<Weight>{entry.source * stride, static_cast<Weight>(weight)};
      } else {
        return simd::Tap<Weight>{entry.source * stride, static_cast<Weight>(entry.weight)};
      }
    });
  }

  // out (count, width) gets the outputs from `first` on.
  void weigh(const Item* x, int64_t width, int64_t first, int64_t count, Item* out) const {
    const simd::WeightedRows<Item, Weight> rows{taps_.data(), ends_ + first, count, width, x, out};
    const simd::ResamplingLoops& all = *simd_table().resampling;
    if constexpr (kIsByte) {
      all.weigh_bytes(rows);
    } else if constexpr (std::is_same_v<Item, float>) {
      all.weigh_floats(rows);
    } else {
      all.weigh_doubles(rows);
    }
  }

 private:
  const int64_t* ends_;
  Scratch<simd::Tap<Weight>> taps_;
};

// x (count, sources, width) -> out (count, outputs, width)
template <class Item>
void resample_rows(const Taps& taps, const Item* x, int64_t count, int64_t width, Item* out) {
  const RowWeights<Item> weights(taps, width);
  const int64_t outputs = taps.outputs();
  const int64_t cost = (std::ssize(taps.entries) / outputs + 1) * (width / 4 + 4);
  parallel_ranges(count * outputs, grain_for(cost), [&](int64_t row, int64_t end) {
    while (row < end) {
      const int64_t rows = std::min(end - row, outputs - row % outputs);
      weights.weigh(x + row / outputs * taps.sources * width, width, row % outputs, rows, out + row * width);
      row += rows;
    }
  });
}

// Transposes blocks of at most kRows contiguous rows to (length, kRows), and back.
template <class T>
class BlockTurner {
 public:
  static constexpr int64_t kRows = 16;

  explicit BlockTurner(int64_t) {}
  void turn(const T* x, int64_t rows, int64_t length, T* columns) const {
    if (rows < kRows) std::fill_n(columns, length * kRows, T{0});
    loops<T>().transpose(x, length, columns, kRows, rows, length);
  }
  void turn_back(const T* columns, int64_t rows, int64_t length, T* out) const {
    loops<T>().transpose(columns, kRows, out, length, length, rows);
  }
};

// The bytes of four rows travel together, in the bits of one float.
template <>
class BlockTurner<uint8_t> {
 public:
  static constexpr int64_t kRows = 64;

  explicit BlockTurner(int64_t longest) : words_(kWordRows * longest) {}
  // A short block repeats its last row.
  void turn(const uint8_t* x, int64_t rows, int64_t length, uint8_t* columns) const {
    for (int64_t r = 0; r < kWordRows; ++r) {
      const uint8_t* four[4];
      for (int k = 0; k < 4; ++k) four[k] = x + std::min(4 * r + k, rows - 1) * length;
      simd_table().resampling->interleave_bytes(four, &words_[r * length], length);
    }
    loops<float>().transpose(reinterpret_cast<const float*>(words_.data()), length,
                             reinterpret_cast<float*>(columns), kWordRows, kWordRows, length);
  }
  void turn_back(const uint8_t* columns, int64_t rows, int64_t length, uint8_t* out) const {
    loops<float>().transpose(reinterpret_cast<const float*>(columns), kWordRows,
                             reinterpret_cast<float*>(words_.data()), length, length, kWordRows);
    for (int r = 0; r < rows; ++r)
      simd_table().resampling->extract_bytes(&words_[r / 4 * length], r % 4, out + r * length, length);
  }

 private:
  static constexpr int64_t kWordRows = kRows / 4;
  Scratch<uint32_t> words_;
};

// x (images, rows, sources, channels) -> out (images, channels, rows, outputs)
template <class Item>
void resample_columns(const Taps& taps, const Item* x, int64_t images, int64_t rows, int64_t channels,
                      Item* out) {
  constexpr int64_t kRows = BlockTurner<Item>::kRows;
  const RowWeights<Item> weights(taps, channels * kRows);
  const int64_t length = taps.sources * channels;
  const int64_t outputs = taps.outputs();
  const int64_t blocks = ceil_div(rows, kRows);
  const int64_t cost = (taps.sources + outputs + std::ssize(taps.entries)) * channels * kRows / 4;
  parallel_ranges(images * blocks, grain_for(cost), [&](int64_t begin, int64_t end) {
    const BlockTurner<Item> turner(std::max(length, outputs));
    const Scratch<Item> columns(length * kRows);
    const Scratch<Item> sums(outputs * kRows);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / blocks;
      const int64_t row = task % blocks * kRows;
      const int64_t count = std::min(kRows, rows - row);
      turner.turn(x + (image * rows + row) * length, count, length, columns.data());
      for (int64_t c = 0; c < channels; ++c) {
        weights.weigh(&columns[c * kRows], kRows, 0, outputs, sums.data());
        turner.turn_back(sums.data(), count, outputs, out + ((image * channels + c) * rows + row) * outputs);
      }
    }
  });
}

template <class Item>
void resample_as(DType dtype, const Taps& taps, const Tensor& x, int dim, const Tensor& out) {
  constexpr int64_t kFewestRows = 4;  // that repay a block's memory
  const Staged result(out, dtype);
  const int64_t count = count_elements(x.shape().without_last(-dim));
  const int64_t width = count_elements(x.shape().last(-dim - 1));
  if (dim == -1 && has_interleaved_colours(x) && x.size(-2) >= kFewestRows) {
    const Tensor pixels = contiguous(x.transposed(-3, -2).transposed(), dtype);
    resample_columns(taps, pixels.data<Item>(), count / x.size(-3) / x.size(-2), x.size(-2), x.size(-3),
                     result.data<Item>());
  } else if (const Tensor source = contiguous(x, dtype); width == 1 && count >= kFewestRows) {
    resample_columns(taps, source.data<Item>(), 1, count, 1, result.data<Item>());
  } else {
    resample_rows(taps, source.data<Item>(), count, width, result.data<Item>());
  }
  result.commit();
}

}  // namespace

void resample(const Taps& taps, const Tensor& x, int dim, const Tensor& out) {
  if (out.numel() == 0) return;
  if (has_channels_last(out)) return resample(taps, x.with_dim_last(1), dim - 1, out.with_dim_last(1));
  if (x.dtype() == DType::UInt8) return resample_as<uint8_t>(DType::UInt8, taps, x, dim, out);
  if (dim == -1 && has_turned_planes(x) && x.size(-2) >= 8) {
    // The columns lie as the loop wants them, so only the result is transposed.
    const Tensor columns = Tensor::empty(out.transposed().shape(), out.dtype());
    resample(taps, x.transposed(), -2, columns);
    return copy(columns.transposed(), out);
  }
  const DType dtype = taps.has_long_sum() ? DType::Float64 : at_least_float32(x.dtype());
  with_real_type(dtype, [&]<class T>(T) { resample_as<T>(dtype, taps, x, dim, out); });
}

}  // namespace tg::kernels::cpu
