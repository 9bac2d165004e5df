// Order statistics, histograms and covariances.
#pragma once

#include <string_view>

#include "ops/indexing/sorting.h"

namespace tg {

// One result for each of `levels`, in a new first dimension if they are a vector. The interpolation is
// "linear", "lower", "higher", "nearest" or "midpoint".
Var quantile(const Var& x, const Var& levels, std::optional<int64_t> dim, bool keepdim,
             std::string_view interpolation, bool skips_nan);
Selection nanmedian(const Var& x, int64_t dim, bool keepdim);
// Ties share the gradient.
Var nanmedian_of_all(const Var& x);
// The smallest of the most frequent values, and its last position.
Selection mode(const Var& x, int64_t dim, bool keepdim);

// The edges of equal bins. Equal bounds stand for the range of x; if that is one point, it is widened by
// `margin`, and if x is empty it is from 0 to 1.
Var equal_bins(const Var& x, int64_t count, double low, double high, double margin);
// Each bin holds its lower edge, and the last one its upper edge too.
// There is one tensor of coordinates and one vector of edges for each dimension of the result.
Var histogram(VarSpan coordinates, VarSpan edges, const Var& weights, bool is_density);

// Each row is a variable, and each column an observation.
Var covariance(const Var& x, int64_t correction, const Var& frequencies, const Var& weights);
Var correlation(const Var& x);

// The area of each trapezoid along `dim`; `points` may be undefined, and then they are `spacing` apart.
Var trapezoids(const Var& y, const Var& points, const Var& spacing, int64_t dim);

// Their sum, and their running sum.
Var trapezoid(const Var& y, const Var& points, const Var& spacing, int64_t dim);
Var cumulative_trapezoid(const Var& y, const Var& points, const Var& spacing, int64_t dim);

}  // namespace tg
