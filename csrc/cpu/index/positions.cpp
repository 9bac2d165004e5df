// Lists the positions of a mask's true elements, and those of a triangle.
#include <algorithm>

#include "core/thread_pool.h"
#include "core/witness.h"
#include "cpu/even_split.h"
#include "kernels/copy.h"
#include "kernels/index.h"

namespace tg::kernels::cpu {
namespace {

int64_t count_flags(const uint8_t* flags, int64_t count) {
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += 240) {
    uint8_t some = 0;  // so that a vector's lanes are bytes
    for (int64_t i = first; i < std::min(count, first + 240); ++i) some += flags[i] != 0 ? 1 : 0;
    total += some;
  }
  return total;
}

// Fills [next, last) with the coordinates of the true flags among the positions [begin, end) of this shape.
void list_flags(const Shape& shape, const uint8_t* flags, int64_t begin, int64_t end, int64_t* next,
                const int64_t* last) {
  const int rank = shape.size();
  const int64_t width = shape.back();
  Shape at(rank, 0);
  for (int64_t d = rank - 1, rest = begin; d >= 0; rest /= shape[d--]) at[d] = rest % shape[d];
  for (int64_t row = begin - at.back(); row < end; row += width) {
    int64_t* const row_start = next;
    const int64_t row_end = std::min(width, end - row);
#pragma GCC unroll 4
    for (int64_t i = std::max<int64_t>(begin - row, 0); i < row_end; ++i) {
      if (next >= last) break;
      next[rank - 1] = i;
      next += rank & -static_cast<int64_t>(flags[row + i] != 0);
    }
    for (int d = 0; d < rank - 1; ++d) {
      const int64_t coordinate = at[d];
      for (int64_t* position = row_start; position < next; position += rank) position[d] = coordinate;
    }
    for (int d = rank - 2; d >= 0 && ++at[d] == shape[d]; --d) at[d] = 0;
  }
}

}  // namespace

int64_t count_true(const Tensor& mask) {
  note_reading(nullptr, mask);
  const Tensor flags = contiguous(mask, DType::Bool);
  return count_flags(flags.data<uint8_t>(), flags.numel());
}

void true_positions(const Tensor& mask, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor all = contiguous(mask, DType::Bool);
  const uint8_t* flags = all.data<uint8_t>();
  const int64_t count = all.numel();
  const int64_t grain = even_grain(count, std::max(grain_for(2), count / 64));
  // Where each block's coordinates start. They stay inside `out` even if another thread changes the mask.
  SmallVector<int64_t, 8> starts{0};
  for (int64_t first = 0; first + grain < count; first += grain)
    starts.push_back(std::min(starts.back() + count_flags(flags + first, grain) * mask.rank(), out.numel()));
  starts.push_back(out.numel());
  parallel_ranges(count, grain, [&](int64_t begin, int64_t end) {
    const int64_t* start = starts.begin() + begin / grain;
    list_flags(mask.shape(), flags, begin, end, out.data<int64_t>() + start[0],
               out.data<int64_t>() + start[1]);
  });
}

Tensor triangle_positions(bool is_upper, int64_t rows, int64_t columns, int64_t offset) {
  if (count_elements({rows, columns}) == 0) return Tensor::empty({2, 0}, DType::Int64);
  offset = std::clamp(offset, -rows, columns);
  const auto columns_of = [&](int64_t row) {
    const int64_t edge = std::clamp<int64_t>(row + offset + (is_upper ? 0 : 1), 0, columns);
    return is_upper ? std::pair{edge, columns} : std::pair{int64_t{0}, edge};
  };
  const int64_t first_row = is_upper ? 0 : std::max<int64_t>(-offset, 0);
  const int64_t end_row = is_upper ? std::min(rows, columns - offset) : rows;
  // Each of these rows has an element, so a size that cannot be had is refused before the rows are counted.
  Tensor::empty({end_row - first_row}, DType::Int64);
  int64_t count = 0;
  for (int64_t row = first_row; row < end_row; ++row) count += columns_of(row).second - columns_of(row).first;
  Tensor positions = Tensor::empty({2, count}, DType::Int64);
  auto* next = positions.data<int64_t>();
  for (int64_t row = first_row; row < end_row; ++row) {
    for (auto [column, end] = columns_of(row); column < end; ++column, ++next) {
      next[0] = row;
      next[count] = column;
    }
  }
  return positions;
}

}  // namespace tg::kernels::cpu
