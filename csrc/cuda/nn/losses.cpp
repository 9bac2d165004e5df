#include "cuda/nn/losses.cuh"

#include "cuda/nn/rows.h"
#include "kernels/copy.h"
#include "kernels/nll.h"

namespace tg::kernels::cuda {
namespace {

// The last block of a forward pass adds up a sum from each.
constexpr int64_t kMostLossBlocks = 2048;

[[noreturn]] void raise_bad_target(const char* op, const int64_t* values) {
  fail<ErrorKind::Index>(op, ": target ", values[0], " at position ", values[1], " is outside the ",
                         values[2], " classes");
}

gpu::ClassTargets class_targets(const CrossEntropy& settings, const Tensor& targets) {
  return {static_cast<const int64_t*>(address_of(targets)), targets.stride(0), settings.ignore_index};
}

// The last row of `statistics`.
void* divisor_in(const Tensor& statistics) {
  return static_cast<std::byte*>(address_of(statistics)) +
         (statistics.numel() - 2) * item_size(statistics.dtype());
}

gpu::LossSeeds loss_seeds(const Tensor& dloss, const Tensor& statistics) {
  return {address_of(dloss), dloss.rank() > 0 ? dloss.stride(0) : 0, divisor_in(statistics)};
}

// The blocks of a forward pass, of which even no rows need one, and the memory in which they meet.
class LossBlocks {
 public:
  LossBlocks(const CrossEntropy& settings, int64_t wanted)
      : count_(std::clamp<int64_t>(wanted, 1, kMostLossBlocks)), reduction_(settings.reduction) {
    if (reduction_ != LossReduction::None && count_ > 1) sums_ = empty_on_gpu({count_, 2}, DType::Float64);
  }

  Grid grid() const { return {count_}; }
  gpu::LossOut out(const char* op, int64_t rows, const Tensor& loss, const Tensor& statistics) const {
    const bool is_mean = reduction_ == LossReduction::Mean;
    return {.loss = address_of(loss),
            .loss_stride = loss.rank() > 0 ? loss.stride(0) : 0,
            .divisor = divisor_in(statistics),
            .is_reduced = reduction_ != LossReduction::None,
            .is_mean = is_mean,
            .unit = is_mean ? 1 / static_cast<double>(power_of_two_for(rows)) : 1,
            .block_sums = static_cast<double*>(address_of(sums_)),
            .counter = counters(1),
            .bad_target = fault(op, raise_bad_target)};
  }

 private:
  int64_t count_;
  LossReduction reduction_;
  Tensor sums_;
};

}  // namespace

void cross_entropy(const CrossEntropy& settings, const Tensor& logits, const Tensor& targets,
                   const Tensor& loss, const Tensor& statistics) {
  const int64_t rows = logits.size(0);
  const Tensor input = as_rows(logits, rows, logits.size(1), logits.dtype());
  const RowPlan plan = RowPlan::along(rows, logits.size(1), logits.dtype(), {&input});
  const LossBlocks blocks(settings, plan.blocks());
  plan.function("cuda/nn/losses.cuh", "cross_entropy_rows")(
      blocks.grid(),
      gpu::CrossEntropyRows{plan.layout, rows_in(input), class_targets(settings, targets),
                            address_of(statistics), blocks.out("cross_entropy", rows, loss, statistics)});
}

void cross_entropy_backward(const CrossEntropy& settings, const Tensor& dloss, const Tensor& logits,
                            const Tensor& targets, const Tensor& statistics, const Tensor& dlogits) {
  if (dlogits.numel() == 0) return;
  const DType dtype = logits.dtype();
  const Tensor input = as_rows(logits, logits.size(0), logits.size(1), dtype);
  const Tensor seeds = dloss.dtype() == dtype ? dloss : copied(dloss, dtype);
  const Staged output(dlogits, dtype);
  const RowPlan plan = RowPlan::along(logits.size(0), logits.size(1), dtype, {&input, &output.tensor()});
  plan.function("cuda/nn/losses.cuh", "cross_entropy_backward_rows")(
      {plan.blocks()},
      gpu::CrossEntropyBackwardRows{plan.layout, rows_in(input), class_targets(settings, targets),
                                    address_of(statistics), loss_seeds(seeds, statistics),
                                    address_of(output.tensor())});
  output.commit();
}

void nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& loss,
         const Tensor& statistics) {
  constexpr int kThreads = 1024;
  const int64_t rows = log_p.size(0);
  const LossBlocks blocks(settings, ceil_div(rows, kThreads));
  kernel("cuda/nn/losses.cuh", "nll_rows", kThreads, {log_p.dtype()})(
      blocks.grid(),
      gpu::NllRows{rows, log_p.size(1), address_of(log_p), log_p.stride(0), log_p.stride(1),
                   class_targets(settings, targets), blocks.out("nll_loss", rows, loss, statistics)});
}

void nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets, const Tensor& statistics,
                  const Tensor& dlog_p) {
  if (dlog_p.numel() == 0) return;
  const RowPlan plan = RowPlan::along(dlog_p.size(0), dlog_p.size(1), dlog_p.dtype(), {&dlog_p});
  plan.function("cuda/nn/losses.cuh", "nll_backward_rows")(
      {plan.blocks()}, gpu::NllBackwardRows{plan.layout, class_targets(settings, targets),
                                            loss_seeds(dloss, statistics), address_of(dlog_p)});
}

}  // namespace tg::kernels::cuda
