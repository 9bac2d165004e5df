// Losses of scores (rows, classes) against integer targets. The GPU runs these ops' composites.
#pragma once

#include "kernels/softmax.h"

namespace tg::kernels::cpu {

// A power of two that scales the terms of a mean, so that it overflows only if its result does.
double shrink_of_terms(CrossEntropy settings, int64_t count);

// `nll`, with a weight for each class. A weight of zero gives zero, whatever the score.
void weighted_nll(CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& weights,
                  const Tensor& loss);
// `dlog_p` is contiguous.
void weighted_nll_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
                           const Tensor& weights, const Tensor& dlog_p);

// The cross-entropy of logits (batch, classes, positions...) in float32 or float64, against int64 targets
// (batch, positions...) in any shape, with the positions in the lanes. The weights may be undefined. Results
// are contiguous.
void cross_entropy_of_columns(CrossEntropy settings, const Tensor& logits, const Tensor& targets,
                              const Tensor& weights, const Tensor& loss);
void cross_entropy_of_columns_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& logits,
                                       const Tensor& targets, const Tensor& weights, const Tensor& dlogits);

// For each row of float32 or float64, the mean over the classes of relu(1 - x[listed] + x[other]), summed
// over the listed ones. It checks the targets (rows, classes), which list classes up to their first -1.
// Results are contiguous, and the losses are float64.
void listed_hinges(const Tensor& x, const Tensor& targets, const Tensor& losses);
void listed_hinges_backward(const Tensor& dlosses, const Tensor& x, const Tensor& targets, const Tensor& dx);

// For each such row, the mean over the classes of relu(margin - x[label] + x[other]), or of its square. It
// checks the int64 labels (rows,). Results are contiguous.
struct Margin {
  double size;
  bool is_squared;
};
void label_hinges(Margin margin, const Tensor& x, const Tensor& labels, const Tensor& losses);
void label_hinges_backward(Margin margin, const Tensor& dlosses, const Tensor& x, const Tensor& labels,
                           const Tensor& dx);

}  // namespace tg::kernels::cpu
