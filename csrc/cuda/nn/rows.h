// The host's side of rows.cuh.
#pragma once

#include "cuda/launch.h"
#include "cuda/nn/rows.cuh"

namespace tg::kernels::cuda {

// x as a matrix (rows, width) of this dtype whose rows are contiguous. It is copied only if it has to be.
Tensor as_rows(const Tensor& x, int64_t rows, int64_t width, DType dtype);
inline gpu::RowsIn rows_in(const Tensor& matrix) { return {address_of(matrix), matrix.stride(0)}; }

// The teams and blocks for a matrix, and the template arguments that go with them.
struct RowPlan {
  // `operands` are all that the kernel reads or writes through its teams: results of as_rows, contiguous
  // tensors, or undefined ones.
  static RowPlan along(int64_t rows, int64_t width, DType dtype, const Operands& operands);
  // For rows whose elements are `inner` apart, with those of the neighbouring rows in between.
  static RowPlan across(int64_t rows, int64_t width, DType dtype, int64_t inner);

  // For a kernel whose template parameters are those of gpu::Team.
  const Function& function(const char* file, const char* name) const {
    return kernel(file, name, threads(), {dtype, access, is_long});
  }
  int threads() const { return std::max(gpu::kRowThreads, 1 << layout.team_shift); }
  int teams() const { return threads() >> layout.team_shift; }
  int64_t blocks() const { return blocks_for(layout.rows, teams()); }

  gpu::RowLayout layout;
  DType dtype;
  gpu::RowAccess access;
  bool is_long;
};

}  // namespace tg::kernels::cuda
