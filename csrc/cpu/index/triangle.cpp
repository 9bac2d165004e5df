#include "kernels/host/triangle.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {

void keep_triangle(bool is_upper, int64_t diagonal, const Tensor& x, const Tensor& out) {
  constexpr int64_t kShortRow = 8;
  if (out.numel() == 0) return;
  const int64_t height = x.size(-2);
  const int64_t width = x.size(-1);
  const int64_t count = out.numel() / width;
  // Short or scattered rows are first copied whole.
  const bool is_copied = x.stride(-1) != 1 || width <= kShortRow;
  if (is_copied) copy(x, out);
  const Tensor starts = (is_copied ? out : x).selected(-1, 0);
  const int64_t size = item_size(x.dtype());
  parallel_ranges(count, even_grain(count, grain_for(width + 8)), [&](int64_t begin, int64_t end) {
    Cursor from(starts, begin);
    std::byte* to = out.bytes() + begin * width * size;
    for (int64_t row = begin % height; begin < end; ++begin, from.advance(1), to += width * size) {
      const int64_t edge = std::clamp<int64_t>(row + diagonal + (is_upper ? 0 : 1), 0, width) * size;
      const int64_t rest = width * size - edge;
      is_upper ? std::memset(to, 0, edge) : std::memset(to + edge, 0, rest);
      if (!is_copied)
        is_upper ? std::memcpy(to + edge, from.at() + edge, rest) : std::memcpy(to, from.at(), edge);
      row = row + 1 < height ? row + 1 : 0;
    }
  });
}

}  // namespace tg::kernels::cpu
