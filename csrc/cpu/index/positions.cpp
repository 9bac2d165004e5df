// Lists the positions of a mask's true elements, and those of a triangle.
#include <algorithm>

#include "core/witness.h"
#include "kernels/copy.h"
#include "kernels/index.h"

namespace tg::kernels::cpu {

int64_t count_true(const Tensor& mask) {
  note_reading(nullptr, mask);
  const Tensor flags = contiguous(mask, DType::Bool);
  return flags.numel() - std::count(flags.data<uint8_t>(), flags.data<uint8_t>() + flags.numel(), 0);
}

void true_positions(const Tensor& mask, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor flags = contiguous(mask, DType::Bool);
  const int rank = mask.rank();
  const int64_t width = mask.size(-1);
  int64_t* next = out.data<int64_t>();
  const int64_t* const end = next + out.numel();
  Shape row(rank, 0);
  for (const uint8_t* at = flags.data<uint8_t>(); at < flags.data<uint8_t>() + flags.numel(); at += width) {
    int64_t* const row_start = next;
    for (int64_t i = 0; i < width && next < end; ++i) {
      next[rank - 1] = i;
      next += static_cast<int64_t>(at[i] != 0) * rank;
    }
    for (int d = 0; d < rank - 1; ++d) {
      for (int64_t* position = row_start; position < next; position += rank) position[d] = row[d];
    }
    for (int d = rank - 2; d >= 0 && ++row[d] == mask.size(d); --d) row[d] = 0;
  }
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
