// Reading and writing at positions that integer tensors give.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// A table (before..., n1, ..., nk, after...) is indexed by k tensors, which broadcast to the shape of the
// selection (before..., picked..., after...). An index may vary along any of those dimensions, so this one
// form covers gather, index_select, embedding and advanced indexing.
struct Indexing {
  const char* op;
  int picked_rank;
  int after_rank;
  bool wraps_negative;
  // A promise that no two elements of the selection are one element of the table.
  bool are_distinct = false;
};

// A view without the repeats of its broadcast dimensions.
Tensor without_repeats(const Tensor& tensor);

// The error for element `number` of an index of this shape, whose first size does not matter. Its `value` is
// outside the table's dimension `dim`.
[[noreturn]] void fail_on_index(const char* op, int after_rank, const Shape& shape, int64_t number,
                                int64_t value, int64_t size, int dim);

// The CPU checks every index before it writes anything. The GPU skips the bad ones, and raises at the next
// wait.
TG_KERNEL(void, gather, const Indexing& indexing, const Tensor& table, const Operands& indices,
          const Tensor& selection);

// Positions that are hit more than once take their values in row-major order.
enum class Combine : uint8_t { Assign, Add, Multiply, Max, Min };
TG_KERNEL(void, scatter, const Indexing& indexing, Combine combine, const Tensor& table,
          const Operands& indices, const Tensor& selection);

// Copies into a view of zeros. Positions of the view that share an element add up.
TG_KERNEL(void, spread, const Tensor& from, const Tensor& zeroed_view);

TG_KERNEL(int64_t, count_true, const Tensor& mask);
// out (count_true, rank) = the coordinates of the true elements.
TG_KERNEL(void, true_positions, const Tensor& mask, const Tensor& out);

// int64 (2, count): the rows and the columns of a matrix's triangle, in row-major order.
namespace cpu {
Tensor triangle_positions(bool is_upper, int64_t rows, int64_t columns, int64_t offset);
}
using cpu::triangle_positions;

}  // namespace tg::kernels
