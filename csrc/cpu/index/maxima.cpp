#include "kernels/host/maxima.h"

#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// Takes the maximum of a window at every position, by a pass for each tap, and then keeps one in each stride.
template <class T>
void pool_stretch(const Axis& axis, const T* row, int64_t first, int64_t count, T* padded, T* largest,
                  T* out) {
  const int64_t start = first * axis.stride - axis.padding;
  const int64_t windows = (count - 1) * axis.stride + 1;
  const int64_t length = windows + (axis.kernel - 1) * axis.dilation;
  const int64_t before = std::clamp<int64_t>(-start, 0, length);
  const int64_t inside = std::clamp(axis.input - start, before, length) - before;
  std::fill_n(padded, before, -INFINITY);
  if (inside > 0) std::copy_n(row + start + before, inside, padded + before);
  std::fill(padded + before + inside, padded + length, -INFINITY);
  const simd::MapLoop maximum = loops<T>().map[static_cast<int>(Fn::Maximum)];
  const T* so_far = padded;
  for (int64_t tap = 1; tap < axis.kernel; ++tap, so_far = largest) {
    const void* operands[] = {so_far, padded + tap * axis.dilation};
    maximum(operands, largest, windows);
  }
  if (axis.stride == 2) {
    for (int64_t i = 0; i < count; ++i) out[i] = so_far[2 * i];
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = so_far[i * axis.stride];
  }
}

// The first of equal maxima, or the last NaN.
template <class T>
int64_t place_of_maximum(const T* plane, int64_t area) {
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
  constexpr int64_t kStretch = 512;  // outputs, whose inputs stay in the first cache
  if (y.numel() == 0) return;
  const Tensor source = contiguous(x, x.dtype());
  const int64_t most = std::min(kStretch, axis.output);
  const int64_t across = ceil_div(axis.output, kStretch);
  const int64_t tasks = y.numel() / axis.output * across;
  with_real_type(x.dtype(), [&]<class T>(T) {
    parallel_ranges(tasks, even_grain(tasks, grain_for(most * (axis.stride + 2))),
                    [&](int64_t begin, int64_t end) {
                      const Scratch<T> padded(most * axis.stride + (axis.kernel - 1) * axis.dilation);
                      const Scratch<T> largest(most * axis.stride);
                      for (int64_t task = begin; task < end; ++task) {
                        const int64_t first = task % across * kStretch;
                        pool_stretch(axis, source.data<T>() + task / across * axis.input, first,
                                     std::min(kStretch, axis.output - first), padded.data(), largest.data(),
                                     y.data<T>() + task / across * axis.output + first);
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
        y.data<T>()[i] = plane[found.data<int64_t>()[i] = place_of_maximum(plane, area)];
      }
    });
  });
  found.commit();
}

}  // namespace tg::kernels::cpu
