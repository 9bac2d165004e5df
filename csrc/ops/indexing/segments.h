// Reductions over runs of consecutive slices, whose lengths a tensor gives.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// Give either the runs' `lengths`, or the `offsets` of their starts and of the last one's end. Their last
// dimension stands for `dim`, and the others are those of x before it. The reduction is "sum", "prod",
// "mean", "max" or "min", and starts from `initial` if there is one.
Var segment_reduce(const Var& x, std::string_view reduction, const Var& lengths, const Var& offsets,
                   int64_t dim, bool skips_checks, std::optional<double> initial);

}  // namespace tg
