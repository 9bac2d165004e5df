#include "cpu/elementwise/transposition.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {
namespace {

template <class T>
void copy_transposed(const Tensor& from, const Tensor& to) {
  const int64_t rows = to.size(-2);
  const int64_t columns = to.size(-1);
  // A tile that is narrow one way is longer the other way.
  const int64_t tile_rows = 64 * std::max<int64_t>(64 / columns, 1);
  const int64_t tile_columns = 256 * std::max<int64_t>(16 / rows, 1);
  const int64_t down = ceil_div(rows, tile_rows);
  const int64_t across = ceil_div(columns, tile_columns);
  const Tensor sources = from.selected(-1, 0).selected(-1, 0);
  const Tensor targets = to.selected(-1, 0).selected(-1, 0);
  const int64_t tiles = targets.numel() * down * across;
  parallel_ranges(tiles, even_grain(tiles, grain_for(to.numel() / tiles)), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t matrix = tile / (down * across);
      const int64_t row = tile / across % down * tile_rows;
      const int64_t column = tile % across * tile_columns;
      const T* source =
          reinterpret_cast<const T*>(Cursor(sources, matrix).at()) + row + column * from.stride(-1);
      T* target = reinterpret_cast<T*>(Cursor(targets, matrix).at()) + row * to.stride(-2) + column;
      loops<T>().transpose(source, from.stride(-1), target, to.stride(-2),
                           std::min(tile_columns, columns - column), std::min(tile_rows, rows - row));
    }
  });
}

// The same elements, with neighbouring dimensions merged wherever both tensors allow it.
Transposition with_merged_dims(const Tensor& from, const Tensor& to) {
  Shape shape;
  Strides from_strides, to_strides;
  for (int d = 0; d < to.rank(); ++d) {
    const int64_t size = to.size(d);
    if (size == 1) continue;
    if (!shape.empty() && from_strides.back() == size * from.stride(d) &&
        to_strides.back() == size * to.stride(d)) {
      shape.back() *= size;
      from_strides.back() = from.stride(d);
      to_strides.back() = to.stride(d);
    } else {
      shape.push_back(size);
      from_strides.push_back(from.stride(d));
      to_strides.push_back(to.stride(d));
    }
  }
  return {from.restrided(shape, from_strides), to.restrided(shape, to_strides)};
}

// A short side needs its runs laid end to end, and a long side beside it.
bool suits_vectors(const Transposition& matrices) {
  constexpr int64_t kShortestSide = 8, kLongSide = 64;
  const int64_t rows = matrices.to.size(-2), columns = matrices.to.size(-1);
  const int64_t few = std::min(rows, columns);
  if (few >= kShortestSide) return true;
  return few == (rows < columns ? matrices.from.stride(-1) : matrices.to.stride(-2)) &&
         few * item_size(matrices.from.dtype()) <= simd_table().vector_bytes &&
         std::max(rows, columns) >= kLongSide;
}

}  // namespace

std::optional<Transposition> Transposition::between(const Tensor& from, const Tensor& to) {
  const int64_t size = item_size(from.dtype());
  // A complex number may be aligned only like its parts.
  const auto places = reinterpret_cast<uintptr_t>(from.bytes()) | reinterpret_cast<uintptr_t>(to.bytes());
  const auto is_near = [](const Tensor& x) { return x.stride(-1) == 0 || x.stride(-1) == 1; };
  if ((size != 4 && size != 8) || places % size != 0 || to.rank() < 2 || (to.size(-1) > 1 && is_near(from)))
    return std::nullopt;
  const auto [source, target] = with_merged_dims(from, to);
  if (target.rank() < 2 || target.stride(-1) != 1 || is_near(source)) return std::nullopt;
  for (int d = 0; d < target.rank() - 1; ++d) {
    if (source.stride(d) != 1) continue;
    Transposition matrices{source.transposed(d, -2), target.transposed(d, -2)};
    if (suits_vectors(matrices)) return matrices;
  }
  return std::nullopt;
}

// Only bits move, so every dtype can take the floating loops.
void Transposition::run() const {
  (item_size(to.dtype()) == 4 ? copy_transposed<float> : copy_transposed<double>)(from, to);
}

}  // namespace tg::kernels::cpu
