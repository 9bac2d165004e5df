#include "kernels/softmax.h"

#include "cuda/nn/rows.h"
#include "cuda/nn/softmax.cuh"
#include "kernels/copy.h"

namespace tg::kernels::cuda {

void softmax(const Tensor& x, int dim, bool is_log, const Tensor& y) {
  if (y.numel() == 0) return;
  const DType dtype = y.dtype();
  const int64_t width = x.size(dim);
  const int64_t rows = x.numel() / width;
  const int64_t inner = count_elements(x.shape().last(-dim - 1));
  const Tensor input = as_rows(inner == 1 ? x : contiguous(x, dtype), rows, width, dtype);
  const Staged output(y, dtype);
  const RowPlan plan = inner == 1 ? RowPlan::along(rows, width, dtype, {&input, &output.tensor()})
                                  : RowPlan::across(rows, width, dtype, inner);
  plan.function("cuda/nn/softmax.cuh", "softmax_rows")(
      {plan.blocks()},
      gpu::SoftmaxRows{plan.layout, rows_in(input), address_of(output.tensor()), divider(inner), is_log});
  output.commit();
}

void softmax_backward(const Tensor& dy, const Tensor& y, bool is_log, const Tensor& dx) {
  if (dx.numel() == 0) return;
  const DType dtype = dx.dtype();
  const int64_t width = y.size(-1);
  const int64_t rows = y.numel() / width;
  const Tensor seeds = as_rows(dy, rows, width, dtype);
  const Tensor values = as_rows(y, rows, width, dtype);
  const Staged output(dx, dtype);
  const RowPlan plan = RowPlan::along(rows, width, dtype, {&seeds, &values, &output.tensor()});
  plan.function("cuda/nn/softmax.cuh", "softmax_backward_rows")(
      {plan.blocks()}, gpu::SoftmaxBackwardRows{plan.layout, rows_in(seeds), rows_in(values),
                                                address_of(output.tensor()), is_log});
  output.commit();
}

void log_sum_exp(const Tensor& x, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor input = as_rows(x, out.numel(), x.size(-1), out.dtype());
  const Staged output(out, out.dtype());
  const RowPlan plan = RowPlan::along(out.numel(), x.size(-1), out.dtype(), {&input});
  plan.function("cuda/nn/softmax.cuh", "log_sum_exp_rows")(
      {plan.blocks()}, gpu::LogSumExpRows{plan.layout, rows_in(input), address_of(output.tensor())});
  output.commit();
}

}  // namespace tg::kernels::cuda
