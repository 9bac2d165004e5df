#include "cuda/nn/rows.h"

#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

constexpr int64_t kLargestTeam = 512;

}  // namespace

Tensor as_rows(const Tensor& x, int64_t rows, int64_t width, DType dtype) {
  if (x.dtype() == dtype && !x.is_contiguous()) {
    if (Tensor view = x.viewed({rows, width}); view && view.stride(1) == 1) return view;
  }
  return contiguous(x, dtype).restrided({rows, width}, {width, 1});
}

RowPlan RowPlan::along(int64_t rows, int64_t width, DType dtype, const Operands& operands) {
  const int64_t size = item_size(dtype);
  bool is_packed = width * size % 16 == 0;
  for (int i = 0; i < operands.size(); ++i) {
    const Tensor& x = operands[i];
    is_packed = is_packed && (!x || (is_aligned(x) && (x.is_contiguous() || x.stride(0) * size % 16 == 0)));
  }
  const int64_t threads = ceil_div(width, gpu::held_elements(size, false));
  return {{rows, width, shift_for(std::min(threads, kLargestTeam))},
          dtype,
          is_packed ? gpu::RowAccess::Packs : gpu::RowAccess::Singles,
          threads > kLargestTeam};
}

// A block takes enough neighbouring rows to use whole lines of memory, or just whole sectors if rows are
// scarce.
RowPlan RowPlan::across(int64_t rows, int64_t width, DType dtype, int64_t inner) {
  const int64_t neighbours = rows >= int64_t{32} * start().multiprocessors ? 32 : 8;
  const int64_t threads = ceil_div(width, gpu::held_elements(item_size(dtype), true));
  const int64_t largest_team = gpu::kRowThreads >> shift_for(std::min(inner, neighbours));
  return {{rows, width, shift_for(std::min(threads, largest_team))}, dtype, gpu::RowAccess::Across, true};
}

}  // namespace tg::kernels::cuda
