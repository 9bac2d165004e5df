// Counting equal rows, and the values in bins.
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/host/statistics.h"

namespace tg::kernels::cpu {

void find_runs(const Tensor& rows, const Tensor& order, const Tensor& firsts, const Tensor& lengths,
               const Tensor& runs, const Tensor& found) {
  const int64_t count = rows.size(0);
  const int64_t width = rows.size(1);
  const Tensor sequence = contiguous(order, DType::Int64);
  const int64_t* numbers = sequence.data_or_null<int64_t>();
  auto* first_of = firsts.data<int64_t>();
  auto* ends = lengths.data<int64_t>();
  auto* run_of = runs.data<int64_t>();
  int64_t run = -1;
  with_compute_type(rows.dtype(), [&]<class T>(T) {
    const Tensor table = contiguous(rows, dtype_of<T>());
    const T* x = table.data<T>();
    for (int64_t i = 0, last = 0; i < count; ++i) {
      const int64_t row = numbers ? numbers[i] : i;
      const bool is_same = width == 1 ? x[row] == x[last]
                                      : std::equal(x + row * width, x + (row + 1) * width, x + last * width);
      first_of[run + 1] = row;
      run += i > 0 && is_same ? 0 : 1;
      ends[run] = i + 1;
      run_of[last = row] = run;
    }
  });
  std::adjacent_difference(ends, ends + run + 1, ends);
  *found.data<int64_t>() = run + 1;
}

// Each value first tries the bin that it would have if all were equally wide.
void count_in_bins(const Tensor& x, const Tensor& edges, const Tensor& counts) {
  const int64_t bins = counts.numel();
  const int64_t grain = std::max({grain_for(4), 8 * bins, ceil_div(x.numel(), int64_t{64})});
  CachedVector<int64_t> tallies(std::max<int64_t>(ceil_div(x.numel(), grain), 1) * bins);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor all = contiguous(x, dtype_of<T>());
    const Tensor checked = copied(edges, dtype_of<T>());
    parallel_ranges(x.numel(), grain, [&](int64_t begin, int64_t end) {
      const T* edge = checked.data<T>();
      const T low = edge[0];
      const T high = edge[bins];
      const int64_t last = bins - 1;
      const double scale = static_cast<double>(bins) / (static_cast<double>(high) - low);
      int64_t* tally = tallies.data() + begin / grain * bins;
      for (const T value : std::span(all.data<T>() + begin, end - begin)) {
        if (!(value >= low && value <= high)) continue;
        const double guess = (static_cast<double>(value) - low) * scale;
        int64_t bin = guess < static_cast<double>(last) ? static_cast<int64_t>(guess) : last;
        if (!(value >= edge[bin] && value < edge[bin + 1]))
          bin = std::upper_bound(edge + 1, edge + bins, value) - edge - 1;
        ++tally[bin];
      }
    });
  });
  for (int64_t i = std::ssize(tallies) - 1; i >= bins; --i) tallies[i - bins] += tallies[i];
  copy(Tensor::from<int64_t>(std::span(tallies).first(bins), {bins}), counts);
}

}  // namespace tg::kernels::cpu
