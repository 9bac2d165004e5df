// Softmax and cross-entropy, each forward pass next to its backward pass.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

void softmax(const Tensor& x, int dim, bool is_log, const Tensor& y);
// Along the last dimension.
void softmax_backward(const Tensor& dy, const Tensor& y, bool is_log, const Tensor& dx);

// (..., n) -> (...)
void log_sum_exp(const Tensor& x, const Tensor& out);

enum class LossReduction : uint8_t { None, Mean, Sum };

// Over logits (rows, classes) and class numbers (rows,). An ignored row is never read.
struct CrossEntropy {
  int64_t ignore_index;
  LossReduction reduction;

  // statistics (rows, 2) keeps what the backward pass needs of each row's softmax.
  void forward(const Tensor& logits, const Tensor& targets, const Tensor& loss,
               const Tensor& statistics) const;
  void backward(const Tensor& dloss, const Tensor& logits, const Tensor& targets, const Tensor& statistics,
                const Tensor& dlogits) const;
};

}  // namespace tg::kernels
