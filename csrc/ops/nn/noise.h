// Ops that add noise to their input: the dropouts, random slopes and relaxed samples.
#pragma once

#include "autograd/var.h"

namespace tg {

void check_probability(const char* op, double probability);

Var dropout(const Var& x, double probability, bool is_training);
// Drops whole channels: all of the last `rank` dimensions together.
Var channel_dropout(const char* op, const Var& x, int rank, double probability, bool is_training);
// The same, keeping the zero mean and unit variance of selu's outputs.
Var alpha_dropout(const char* op, const Var& x, int rank, double probability, bool is_training);

// leaky_relu with a slope from [low, high) for each element, or their mean outside training.
Var rrelu(const Var& x, double low, double high, bool is_training, bool is_in_place = false);
// A hard sample is one-hot, and has the gradient of the soft one.
Var gumbel_softmax(const Var& logits, const Var& temperature, bool is_hard, int64_t dim);

}  // namespace tg
