// Softmax and cross-entropy, each forward pass next to its backward pass.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

TG_KERNEL(void, softmax, const Tensor& x, int dim, bool is_log, const Tensor& y);
// Along the last dimension.
TG_KERNEL(void, softmax_backward, const Tensor& dy, const Tensor& y, bool is_log, const Tensor& dx);

// (..., n) -> (...)
TG_KERNEL(void, log_sum_exp, const Tensor& x, const Tensor& out);

enum class LossReduction : uint8_t { None, Mean, Sum };

// Over logits (rows, classes) and class numbers (rows,). An ignored row is never read.
struct CrossEntropy {
  int64_t ignore_index;
  LossReduction reduction;
};

// statistics (rows + 1, 2) keeps what the backward pass needs of each row's softmax. Its last row holds what
// the reduction divided by, which spares the GPU counting the targets again.
TG_KERNEL(void, cross_entropy, const CrossEntropy& settings, const Tensor& logits, const Tensor& targets,
          const Tensor& loss, const Tensor& statistics);
TG_KERNEL(void, cross_entropy_backward, const CrossEntropy& settings, const Tensor& dloss,
          const Tensor& logits, const Tensor& targets, const Tensor& statistics, const Tensor& dlogits);

}  // namespace tg::kernels
