#include "kernels/host/maxima.h"

#include <cmath>

#include "core/thread_pool.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "cpu/simd/layers.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// The first of equal maxima, or the last NaN.
template <class T>
int64_t best_place_in_plane(const T* plane, int64_t area) {
  constexpr int64_t kBlock = 256;
  const auto reduce = loops<T>().reduce_rows[static_cast<int>(simd::Reduction::Max)];
  int64_t best = 0;
  double largest = -INFINITY;
  for (int64_t first = 0; first < area; first += kBlock) {
    double found = 0;
    reduce(plane + first, 1, std::min(kBlock, area - first), &found);
    if (!(found > largest) && !std::isnan(found)) continue;
    largest = found;
    best = first;
  }
  const T* const begin = plane + best;
  const T* last = plane + std::min(area, best + kBlock) - 1;
  if (!std::isnan(largest)) return std::find(begin, last, static_cast<T>(largest)) - plane;
  while (last > begin && !std::isnan(*last)) --last;
  return last - plane;
}

}  // namespace

void max_along_rows(const Axis& axis, const Tensor& x, const Tensor& y) {
  const Tensor source = contiguous(x, x.dtype());
  const simd::RowWindows windows{axis.input, axis.kernel, axis.stride, axis.padding, axis.dilation};
  with_real_type(x.dtype(), [&]<class T>(T) {
    parallel_ranges(
        y.numel(), even_grain(y.numel(), grain_for(axis.kernel)), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin / axis.output; row * axis.output < end; ++row) {
            const int64_t start = row * axis.output;
            loops<T>().layers->row_maxima(windows, source.data<T>() + row * axis.input,
                                          std::max<int64_t>(begin - start, 0),
                                          std::min(end - start, axis.output), y.data<T>() + start);
          }
        });
  });
}

void max_of_planes(int64_t area, const Tensor& x, const Tensor& y, const Tensor& places) {
  const Tensor source = contiguous(x, x.dtype());
  const Staged found(places, DType::Int64);
  with_real_type(x.dtype(), [&]<class T>(T) {
    parallel_ranges(y.numel(), even_grain(y.numel(), grain_for(area)), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* plane = source.data<T>() + i * area;
        y.data<T>()[i] = plane[found.data<int64_t>()[i] = best_place_in_plane(plane, area)];
      }
    });
  });
  found.commit();
}

}  // namespace tg::kernels::cpu
