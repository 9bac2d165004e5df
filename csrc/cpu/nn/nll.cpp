#include "kernels/nll.h"

#include <bit>
#include <cmath>

#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/host/class_losses.h"

namespace tg::kernels::cpu {
namespace {

// The entries of a table (rows, classes) that the targets name.
class TargetEntries {
 public:
  TargetEntries(CrossEntropy settings, const Tensor& table, const Tensor& targets, const Tensor& weights)
      : settings_(settings),
        table_(table),
        targets_(targets),
        weights_(contiguous(weights, DType::Float64)) {}

  // What the reduction divides by.
  double divisor() const {
    if (settings_.reduction != LossReduction::Mean) return 1;
    double total_weight = 0;
    sum([](int64_t, const std::byte*, double) { return 0.0; }, total_weight);
    return total_weight;
  }

  // Adds up visit(row, address of its entry, weight) over the rows that are not ignored, and whose weight is
  // not zero, and also their weights. Were the two sums returned as a pair, GCC would keep them in memory.
  template <class Visit>
  [[gnu::noinline]] double sum(Visit visit, double& total_weight) const {
    const int64_t* targets = targets_.data<int64_t>();
    const double* weights = weights_.data_or_null<double>();
    const int64_t rows = table_.size(0);
    const int64_t classes = table_.size(1);
    const int64_t target_step = targets_.stride(0);
    const int64_t row_step = table_.stride(0) * item_size(table_.dtype());
    const int64_t class_step = table_.stride(1) * item_size(table_.dtype());
    std::byte* entries = table_.bytes();
    const int64_t ignored = settings_.ignore_index;
    double terms = 0;
    double counted = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t target = targets[row * target_step];
      if (target == ignored) continue;
      if (target < 0 || target >= classes) refuse(row, target);
      const double weight = weights ? weights[target] : 1;
      if (weight == 0) continue;
      terms += visit(row, entries + row * row_step + target * class_step, weight);
      counted += weight;
    }
    total_weight = counted;
    return terms;
  }

 private:
  [[noreturn, gnu::noinline]] void refuse(int64_t row, int64_t target) const {
    fail<ErrorKind::Index>("nll_loss: target ", target, " at position ", row, " is outside the ",
                           table_.size(1), " classes");
  }

  CrossEntropy settings_;
  const Tensor &table_, &targets_;
  Tensor weights_;
};

// Returns the divisor.
double sum_surprises(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& weights,
                     const Tensor& loss) {
  const TargetEntries entries(settings, log_p, targets, weights);
  const Staged result(loss, DType::Float64);
  double* losses = result.data<double>();
  std::fill_n(losses, loss.numel(), 0);
  const double shrink = shrink_of_terms(settings, targets.numel());
  const bool is_reduced = settings.reduction != LossReduction::None;
  const DType dtype = log_p.dtype();
  double total_weight = 0;
  const auto sum_with = [&](auto read) {
    return entries.sum(
        [=](int64_t row, const std::byte* entry, double weight) {
          if (!is_reduced) losses[row] -= read(entry) * weight;
          return -read(entry) * (weight * shrink);
        },
        total_weight);
  };
  const double total =
      dtype == DType::Float32   ? sum_with([](const void* at) { return *static_cast<const float*>(at); })
      : dtype == DType::Float64 ? sum_with([](const void* at) { return *static_cast<const double*>(at); })
                                : sum_with([dtype](const void* at) {
                                    double value = 0;
                                    convert(at, dtype, &value, DType::Float64, 1);
                                    return value;
                                  });
  const double divisor = settings.reduction == LossReduction::Mean ? total_weight : 1;
  if (is_reduced) *losses = divisor == 0 ? std::nan("") : total / (divisor * shrink);
  result.commit();
  return divisor;
}

}  // namespace

double shrink_of_terms(CrossEntropy settings, int64_t count) {
  return settings.reduction == LossReduction::Mean ? 1 / static_cast<double>(std::bit_ceil<uint64_t>(count))
                                                   : 1;
}

void nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& loss,
         const Tensor& statistics) {
  const double divisor = sum_surprises(settings, log_p, targets, {}, loss);
  with_real_type(statistics.dtype(),
                 [&]<class T>(T) { std::fill_n(statistics.data<T>(), 2, static_cast<T>(divisor)); });
}

void weighted_nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& weights,
                  const Tensor& loss) {
  sum_surprises(settings, log_p, targets, weights, loss);
}

void weighted_nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
                           const Tensor& weights, const Tensor& dlog_p) {
  const TargetEntries entries(settings, dlog_p, targets, weights);
  const Tensor seeds = contiguous(dloss, DType::Float64);
  fill_zero(dlog_p);
  const double divisor = entries.divisor();
  if (divisor == 0) return;
  const double* seed = seeds.data<double>();
  const int64_t step = settings.reduction == LossReduction::None ? 1 : 0;
  double total_weight = 0;
  entries.sum(
      [=, dtype = dlog_p.dtype()](int64_t row, std::byte* entry, double weight) {
        const double slope = -seed[row * step] * (weight / divisor);
        dtype == DType::Float32 ? void(*reinterpret_cast<float*>(entry) = static_cast<float>(slope))
                                : convert(&slope, DType::Float64, entry, dtype, 1);
        return 0.0;
      },
      total_weight);
}

void nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
                  const Tensor& /*statistics*/, const Tensor& dlog_p) {
  weighted_nll_backward(settings, dloss, targets, {}, dlog_p);
}

}  // namespace tg::kernels::cpu
