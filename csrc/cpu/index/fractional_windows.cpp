// Fractional max pooling (Graham, 2014): the windows of each plane start at places of their own.
#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/host/grids.h"

namespace tg::kernels::cpu {
namespace {

// In T, as in PyTorch: its rounding decides where a window starts.
template <class T>
void find_window_starts(const Axis& axis, T shift, int64_t* starts) {
  const int64_t last = axis.input - axis.kernel;
  const auto step =
      static_cast<T>(static_cast<double>(last) / static_cast<double>(std::max<int64_t>(axis.output - 1, 1)));
  const auto whole = [](T x) { return std::abs(x) < T{0x1p60} ? static_cast<int64_t>(x) : 0; };
  for (int64_t i = 0; i < axis.output - 1; ++i)
    starts[i] = std::clamp<int64_t>(whole((static_cast<T>(i) + shift) * step) - whole(shift * step), 0, last);
  starts[axis.output - 1] = last;
}

// The first maximum among the elements at these offsets from `corner`, or the last NaN.
template <class T>
int64_t place_of_maximum(const T* plane, int64_t corner, std::span<const int64_t> offsets) {
  int64_t best = 0;
  T largest = plane[corner];
  for (const int64_t offset : offsets.subspan(1)) {
    const T value = plane[corner + offset];
    best += (offset - best) & -static_cast<int64_t>(value > largest);
    largest = std::max(largest, value);
    if (std::isnan(value)) [[unlikely]] {
      best = offset;
      largest = value;
    }
  }
  return corner + best;
}

}  // namespace

void fractional_maxima(const Sliding& sliding, const Tensor& planes, const Tensor& shifts,
                       const Tensor& places) {
  const std::array<Axis, 3>& axes = sliding.axes;
  const auto position = [&](int64_t z, int64_t y, int64_t x) {
    return (z * axes[1].input + y) * axes[2].input + x;
  };
  CachedVector<int64_t> offsets;
  for (int64_t z = 0; z < axes[0].kernel; ++z) {
    for (int64_t y = 0; y < axes[1].kernel; ++y) {
      for (int64_t x = 0; x < axes[2].kernel; ++x) offsets.push_back(position(z, y, x));
    }
  }
  with_real_type(planes.dtype(), [&]<class T>(T) {
    const Tensor values = contiguous(planes, dtype_of<T>());
    const Tensor moves = contiguous(shifts, dtype_of<T>());
    const int64_t cost = 4 * sliding.outputs() * sliding.taps();
    parallel_ranges(planes.numel() / sliding.inputs(), grain_for(cost), [&](int64_t begin, int64_t end) {
      CachedVector<int64_t> starts[3];
      for (int d = 0; d < 3; ++d) starts[d].resize(axes[d].output);
      for (int64_t number = begin; number < end; ++number) {
        for (int d = 3 - sliding.rank; d < 3; ++d)
          find_window_starts(axes[d], moves.data<T>()[(number + 1) * sliding.rank + d - 3], starts[d].data());
        const T* plane = values.data<T>() + number * sliding.inputs();
        int64_t* next = places.data<int64_t>() + number * sliding.outputs();
        for (const int64_t z : starts[0]) {
          for (const int64_t y : starts[1]) {
            for (const int64_t x : starts[2])
              *next++ = place_of_maximum<T>(plane, position(z, y, x), offsets);
          }
        }
      }
    });
  });
}

}  // namespace tg::kernels::cpu
