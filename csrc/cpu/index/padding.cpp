#include "kernels/host/padding.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// The position inside [0, size) that stands for i.
int64_t padded_from(Padding mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return i;
  if (mode == Padding::Replicate) return i < 0 ? 0 : size - 1;
  if (mode == Padding::Circular) return i < 0 ? i + size : i - size;
  return i < 0 ? -i : 2 * (size - 1) - i;
}

}  // namespace

void pad(Padding mode, const Shape& amounts, const Tensor& x, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor source = contiguous(x, x.dtype());
  const int64_t size = x.size(-1);
  const int64_t width = out.size(-1);
  const int64_t before = amounts[0];
  const int64_t height = amounts.size() > 2 ? out.size(-2) : 1;
  // Of the plane of x from which a plane of `out` comes.
  const auto first_row_of = [&](int64_t plane) {
    int64_t row = 0;
    int64_t step = height > 1 ? x.size(-2) : 1;
    for (int d = -3; -2 * d <= amounts.size(); plane /= out.size(d), step *= x.size(d--))
      row += padded_from(mode, plane % out.size(d) - amounts[-2 * d - 2], x.size(d)) * step;
    return row + plane * step;
  };
  with_item_of_size(item_size(x.dtype()), [&]<class T>(T) {
    parallel_ranges(out.numel() / width, grain_for(width + 16), [&](int64_t row, int64_t end) {
      for (int64_t plane = row / height; row < end; ++plane) {
        const T* first = source.data<T>() + first_row_of(plane) * size;
        for (int64_t y = row - plane * height; y < height && row < end; ++y, ++row) {
          const T* from = height > 1 ? first + padded_from(mode, y - amounts[2], x.size(-2)) * size : first;
          T* to = out.data<T>() + row * width + before;
          for (int64_t i = -before; i < 0; ++i) to[i] = from[padded_from(mode, i, size)];
          std::copy_n(from, size, to);
          for (int64_t i = size; i < width - before; ++i) to[i] = from[padded_from(mode, i, size)];
        }
      }
    });
  });
}

}  // namespace tg::kernels::cpu
