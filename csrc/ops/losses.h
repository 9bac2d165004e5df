// Losses.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// Logits (classes,) or (batch, classes, ...), against class numbers or class probabilities. Whatever an
// ignored position holds, it adds nothing to the loss and gets a gradient of zero.
Var cross_entropy(const Var& logits, const Var& target, const Var& weight = {}, int64_t ignore_index = -100,
                  std::string_view reduction = "mean", double label_smoothing = 0);

}  // namespace tg
