#include "kernels/host/triangle.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// to (rows, columns), whose rows are `width` apart, = a block whose columns are contiguous and `stride`
// apart. Only bits move, so integers can take the floating loops.
template <class T>
void turn_block(const std::byte* from, int64_t stride, std::byte* to, int64_t width, int64_t rows,
                int64_t columns) {
  loops<T>().transpose(reinterpret_cast<const T*>(from), stride, reinterpret_cast<T*>(to), width, columns,
                       rows);
}

}  // namespace

void keep_triangle(bool is_upper, int64_t diagonal, const Tensor& x, const Tensor& out) {
  constexpr int64_t kShortSide = 8;
  constexpr int64_t kBand = 16;
  if (out.numel() == 0) return;
  const int64_t height = x.size(-2);
  const int64_t width = x.size(-1);
  const int64_t size = item_size(x.dtype());
  const bool has_rows = x.stride(-1) == 1 && width > kShortSide;
  const bool has_columns = !has_rows && x.stride(-2) == 1 && std::min(height, width) > kShortSide &&
                           size >= 4 && !is_complex(x.dtype());
  if (!has_rows && !has_columns) copy(x, out);
  // The column before which an upper triangle's row starts, or a lower one's ends.
  const auto edge_of = [=](int64_t row) {
    return std::clamp<int64_t>(row + diagonal + (is_upper ? 0 : 1), 0, width);
  };
  const auto keep_band = [&](const std::byte* from, std::byte* to, int64_t first, int64_t end) {
    if (has_columns) {
      const int64_t left = is_upper ? edge_of(first) : 0;
      const int64_t columns = (is_upper ? width : edge_of(end - 1)) - left;
      if (columns > 0) {
        (size == 4 ? turn_block<float> : turn_block<double>)(from + left * x.stride(-1) * size, x.stride(-1),
                                                             to + left * size, width, end - first, columns);
      }
    }
    for (int64_t row = first; row < end; ++row, from += x.stride(-2) * size, to += width * size) {
      const int64_t edge = edge_of(row) * size;
      const int64_t rest = width * size - edge;
      is_upper ? std::memset(to, 0, edge) : std::memset(to + edge, 0, rest);
      if (has_rows) is_upper ? std::memcpy(to + edge, from + edge, rest) : std::memcpy(to, from, edge);
    }
  };
  const Tensor corners = corners_of(x);
  const int64_t down = ceil_div(height, kBand);
  const int64_t bands = corners.numel() * down;
  parallel_ranges(bands, even_grain(bands, grain_for(std::min(height, kBand) * (width + 8))),
                  [&](int64_t begin, int64_t end) {
                    Cursor corner(corners, begin / down);
                    for (int64_t matrix = begin / down, row = begin % down * kBand; begin < end; ++begin) {
                      keep_band(corner.at() + row * x.stride(-2) * size,
                                out.bytes() + (matrix * height + row) * width * size, row,
                                std::min(height, row + kBand));
                      row += kBand;
                      if (row < height) continue;
                      row = 0;
                      ++matrix;
                      corner.advance(1);
                    }
                  });
}

}  // namespace tg::kernels::cpu
