#include "kernels/resample.h"

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

using Entries = std::span<const Taps::Entry>;

Entries entries_of(const Taps& taps, int64_t output) {
  return {taps.entries.data() + taps.ends[output], taps.entries.data() + taps.ends[output + 1]};
}

// x (sources, width) -> out (width,)
template <class T>
void combine_rows(Entries entries, const T* __restrict x, int64_t width, T* __restrict out) {
  std::fill_n(out, width, T{0});
  for (const auto& [source, weight] : entries) {
    const T* row = x + source * width;
    for (int64_t i = 0; i < width; ++i) out[i] += static_cast<T>(weight) * row[i];
  }
}

// x (Rows, sources) -> out (Rows, outputs). Several rows at once share the reading of the taps.
template <int Rows, class T>
void combine_columns(const Taps& taps, const T* __restrict x, T* __restrict out) {
  const int64_t outputs = taps.outputs();
  for (int64_t j = 0; j < outputs; ++j) {
    T totals[Rows] = {};
    for (const auto& [source, weight] : entries_of(taps, j)) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) totals[r] += static_cast<T>(weight) * x[r * taps.sources + source];
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) out[r * outputs + j] = totals[r];
  }
}

// x (count, sources, width) -> out (count, outputs, width)
template <class T>
void resample_blocks(const Taps& taps, const T* x, int64_t count, int64_t width, T* out) {
  constexpr int kRows = 8;
  const int64_t outputs = taps.outputs();
  const int64_t cost = (std::ssize(taps.entries) + outputs) * width;
  if (width > 1) {
    return parallel_ranges(count * outputs, grain_for(cost / outputs), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        combine_rows(entries_of(taps, row % outputs), x + row / outputs * taps.sources * width, width,
                     out + row * width);
    });
  }
  parallel_ranges(count, grain_for(cost * kRows) * kRows, [&](int64_t row, int64_t end) {
    for (; row + kRows <= end; row += kRows)
      combine_columns<kRows>(taps, x + row * taps.sources, out + row * outputs);
    for (; row < end; ++row) combine_columns<1>(taps, x + row * taps.sources, out + row * outputs);
  });
}

}  // namespace

void resample(const Taps& taps, const Tensor& x, int dim, const Tensor& out) {
  if (out.numel() == 0) return;
  constexpr int64_t kLongSum = 512;
  const auto is_long = [](int64_t begin, int64_t end) { return end - begin > kLongSum; };
  const bool has_long_sum = std::ranges::adjacent_find(taps.ends, is_long) != taps.ends.end();
  const DType dtype = has_long_sum ? DType::Float64 : at_least_float32(x.dtype());
  const Tensor source = contiguous(x, dtype);
  const Staged result(out, dtype);
  with_real_type(dtype, [&]<class T>(T) {
    resample_blocks(taps, source.data<T>(), count_elements(x.shape().without_last(-dim)),
                    count_elements(x.shape().last(-dim - 1)), result.data<T>());
  });
  result.commit();
}

}  // namespace tg::kernels::cpu
