// Losses over classes, and the reductions that all losses share.
#pragma once

#include <string_view>

#include "autograd/var.h"
#include "kernels/softmax.h"

namespace tg {

using kernels::LossReduction;

// "mean", "sum" or "none"
LossReduction parse_reduction(const char* op, std::string_view name);
// Losses of 16-bit inputs are computed and summed in float32, and only then take the result's dtype.
Var reduce_losses(const Var& losses, LossReduction reduction, DType dtype);
// Logits (classes,) or (batch, classes, ...), against class numbers or class probabilities. Whatever an
// ignored position holds, it adds nothing to the loss and gets a gradient of zero.
Var cross_entropy(const Var& logits, const Var& target, const Var& weight = {}, int64_t ignore_index = -100,
                  std::string_view reduction = "mean", double label_smoothing = 0);

// The same for log-probabilities, against class numbers.
Var nll_loss(const Var& log_p, const Var& target, const Var& weight, int64_t ignore_index,
             std::string_view reduction);

// Hinge losses on scores (classes,) or (batch, classes). A row of `targets` lists classes up to its first -1.
Var multi_margin_loss(const Var& scores, const Var& target, int64_t power, double margin, const Var& weight,
                      std::string_view reduction);
Var multilabel_margin_loss(const Var& scores, const Var& targets, std::string_view reduction);

}  // namespace tg
