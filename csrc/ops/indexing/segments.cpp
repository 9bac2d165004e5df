#include "ops/indexing/segments.h"

#include <cmath>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

struct RunReduction {
  const char* scattered;  // its name in `Placement::reduced`
  double identity;
};

RunReduction run_reduction(std::string_view name) {
  if (name == "sum" || name == "mean") return {"sum", 0};
  if (name == "prod") return {"prod", 1};
  if (name == "max" || name == "amax") return {"amax", -INFINITY};
  if (name == "min" || name == "amin") return {"amin", INFINITY};
  fail("segment_reduce: reduce is 'sum', 'prod', 'mean', 'max' or 'min', not '", name, "'");
}

}  // namespace

Var segment_reduce(const Var& x, std::string_view reduction, const Var& lengths, const Var& offsets,
                   int64_t dim, bool skips_checks, std::optional<double> initial) {
  const auto [scattered, identity] = run_reduction(reduction);
  if (!lengths == !offsets) fail("segment_reduce: give either lengths or offsets");
  const Var& given = lengths ? lengths : offsets;
  const int d = wrap_dim("segment_reduce", dim, x.rank());
  if (!is_floating(x.dtype()) || x.rank() == 0 || !is_integer(given.dtype()) || given.rank() != d + 1 ||
      given.shape().first(d) != x.shape().first(d) || (offsets && offsets.size(d) == 0)) {
    fail("segment_reduce: cannot cut axis ", dim, " of ", x.dtype(), " ", x.shape(), " by ", given.dtype(),
         " ", given.shape(), "; it needs floating data, and integers whose last dimension is that axis");
  }
  const Shape before = x.shape().first(d);
  const Var bounds = lengths
                         ? cat({zeros(before + Shape{1}, DType::Int64, x.device()), cumsum(lengths, d)}, d)
                         : cast(offsets, DType::Int64);
  const Var sizes = diff(bounds, 1, d, {}, {});
  const int64_t count = sizes.size(d);
  if (!skips_checks) {
    const auto total = static_cast<double>(x.size(d));
    check_range("segment_reduce: the lengths", sizes, 0, total);
    check_range("segment_reduce: the offsets", bounds, 0, total);
    if (lengths) check_range("segment_reduce: the sums of the lengths", select(bounds, d, -1), total, total);
  }
  const auto along_axis = [&](const Var& v) { return view(v, v.shape() + Shape(x.rank() - d - 1, 1)); };
  // The slices outside every run go to one more run at either end.
  const Var runs =
      searchsorted(bounds, broadcast_to(arange(x.size(d), x.device()), x.shape().first(d + 1)), true);
  Shape padded = x.shape();
  padded[d] = count + 2;
  const Var wide = widened(x);
  const Var table = full(padded, initial.value_or(identity), wide.dtype(), x.device());
  Var result =
      narrow(scatter(table, d, broadcast_to(along_axis(runs), x.shape()), wide).reduced(scattered, true), d,
             1, count);
  if (reduction == "mean") {
    result = result / along_axis(nonzero_or_one(sizes));
    if (!initial) result = where(along_axis(eq(sizes, 0)), std::nan(""), result);
  }
  return copy_of(result, x.dtype());
}

}  // namespace tg
