// The negative log-likelihood of class numbers (rows,) in int64, given log-probabilities (rows, classes).
#pragma once

#include "kernels/softmax.h"

namespace tg::kernels {

// statistics (1, 2) is like the last row of cross_entropy's.
TG_KERNEL(void, nll, CrossEntropy settings, const Tensor& log_p, const Tensor& targets, const Tensor& loss,
          const Tensor& statistics);
// `dlog_p` is contiguous.
TG_KERNEL(void, nll_backward, CrossEntropy settings, const Tensor& dloss, const Tensor& targets,
          const Tensor& statistics, const Tensor& dlog_p);

}  // namespace tg::kernels
