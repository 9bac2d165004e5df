#include "kernels/nll.h"

#include <cmath>

#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// What the reduction divides by.
double divisor_of(CrossEntropy settings, const Tensor& targets) {
  if (settings.reduction != LossReduction::Mean) return 1;
  int64_t counted = 0;
  for (int64_t row = 0; row < targets.size(0); ++row)
    counted += targets.data<int64_t>()[row * targets.stride(0)] != settings.ignore_index ? 1 : 0;
  return static_cast<double>(counted);
}

// Calls visit(position of the row's loss, address of its target's entry) for each row that is not ignored.
template <class Visit>
void for_counted_rows(CrossEntropy settings, const Tensor& table, const Tensor& targets, const Visit& visit) {
  for (int64_t row = 0; row < table.size(0); ++row) {
    const int64_t target = targets.data<int64_t>()[row * targets.stride(0)];
    if (target == settings.ignore_index) continue;
    if (target < 0 || target >= table.size(1))
      fail<ErrorKind::Index>("nll_loss: target ", target, " at position ", row, " is outside the ",
                             table.size(1), " classes");
    visit(settings.reduction == LossReduction::None ? row : 0,
          table.bytes() + (row * table.stride(0) + target * table.stride(1)) * item_size(table.dtype()));
  }
}

}  // namespace

void nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& loss,
         const Tensor& statistics) {
  const Staged result(loss, DType::Float64);
  fill_zero(result.tensor());
  const double divisor = divisor_of(settings, targets);
  for_counted_rows(settings, log_p, targets, [&](int64_t position, const std::byte* entry) {
    double value = 0;
    convert(entry, log_p.dtype(), &value, DType::Float64, 1);
    result.data<double>()[position] -= value / divisor;
  });
  with_real_type(statistics.dtype(),
                 [&]<class T>(T) { std::fill_n(statistics.data<T>(), 2, static_cast<T>(divisor)); });
  if (divisor == 0) *result.data<double>() = std::nan("");
  result.commit();
}

void nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
                  const Tensor& /*statistics*/, const Tensor& dlog_p) {
  const Tensor seeds = contiguous(dloss, DType::Float64);
  fill_zero(dlog_p);
  const double divisor = divisor_of(settings, targets);
  for_counted_rows(settings, dlog_p, targets, [&](int64_t position, std::byte* entry) {
    const double slope = -seeds.data<double>()[position] / divisor;
    convert(&slope, DType::Float64, entry, dlog_p.dtype(), 1);
  });
}

}  // namespace tg::kernels::cpu
