// The negative log-likelihood of class numbers (rows,) in int64, given log-probabilities (rows, classes).
#pragma once

#include "kernels/softmax.h"

namespace tg::kernels {

TG_KERNEL(void, nll, CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& loss);
// `dlog_p` is contiguous.
TG_KERNEL(void, nll_backward, CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
          const Tensor& dlog_p);

}  // namespace tg::kernels
