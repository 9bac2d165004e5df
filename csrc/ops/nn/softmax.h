// Softmax and its relatives.
#pragma once

#include "autograd/var.h"

namespace tg {

// Entries at +inf share all the weight. A lane that is all -inf has no answer, and gives NaN.
Var softmax(const Var& x, int64_t dim, std::optional<DType> dtype = {});
Var log_softmax(const Var& x, int64_t dim, std::optional<DType> dtype = {});

// An empty list of dimensions means all of them.
Var logsumexp(const Var& x, const Dims& dims, bool keepdim);

}  // namespace tg
