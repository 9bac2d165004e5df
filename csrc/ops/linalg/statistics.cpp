#include "ops/linalg/statistics.h"

#include <cmath>
#include <limits>

#include "autograd/families.h"
#include "kernels/convert.h"
#include "kernels/host/statistics.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/spacing.h"
#include "ops/elementwise/temporaries.h"
#include "ops/indexing/indexing.h"
#include "ops/linalg/products.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// The lanes to choose from, along the last dimension, and the shape that has one choice for each.
struct Choices {
  Var lanes;
  Shape shape;

  Choices(const char* op, const Var& x, const Dims& dims, bool keepdim) {
    const DimSet set(op, dims, x.rank());
    if (set.count(x.shape()) == 0)
      fail<ErrorKind::Index>(op, ": cannot choose among no elements of shape ", x.shape());
    lanes = x.rank() == 0 ? view(x, {1}) : flatten_to_last(x, set);
    shape = set.reduce(x.shape(), keepdim);
  }
  Selection at(const Var& positions) const {
    return {view(gather(lanes, -1, positions), shape), view(positions, shape)};
  }
};

// The rank of the largest number in each lane. NaN sorts after it.
Var last_rank(const Var& lanes) { return clamp_min(sum(logical_not(isnan(lanes)), {-1}, true) - 1, 0); }

class MiddleNumbers final : public Constant {
 public:
  MiddleNumbers() : Constant("nanmedian") {}
  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1) + Shape{1}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override { cpu::middle_numbers(in[0], out[0]); }
};

// (values, edges) -> counts
class CountInBins final : public Constant {
 public:
  CountInBins() : Constant("histogram") {}
  Specs infer(const Operands& in) const override { return {{{in[1].numel() - 1}, in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::count_in_bins(in[0], in[1], out[0]);
  }
};

}  // namespace

Var quantile(const Var& x, const Var& levels, std::optional<int64_t> dim, bool keepdim,
             std::string_view interpolation, bool skips_nan) {
  if (!is_floating(x.dtype()) || x.numel() == 0 || levels.rank() > 1) {
    fail("quantile: needs floating values and a number or vector q, not ", x.dtype(), " of shape ", x.shape(),
         " and q of shape ", levels.shape());
  }
  check_range("quantile: q", levels, 0, 1);
  const Choices choices("quantile", x, dim ? Dims{*dim} : Dims(), keepdim);
  const Var sorted = widened(sort(choices.lanes, -1, false).values);
  const int64_t last = sorted.size(-1) - 1;
  // In float32, 0.3 of 10 is rank 3 exactly, as in PyTorch; longer lanes need the digits of float64.
  const DType dtype = last < (1 << 24) ? sorted.dtype() : DType::Float64;
  const Var fractions = levels.rank() == 0 ? to_device(levels, x.device()) : levels;
  Var rank = cast(flatten(fractions), dtype) * last_rank(sorted);
  if (!skips_nan) rank = where(isnan(narrow(sorted, -1, last, 1)), last, rank);
  const auto at = [&](const Var& whole) { return gather(sorted, -1, cast(whole, DType::Int64)); };
  Var values;
  if (interpolation == "linear" || interpolation == "midpoint") {
    const Var below = floor(detach(rank));
    const Var weight = interpolation == "linear" ? rank - below : (ceil(detach(rank)) - below) / 2;
    values = lerp(at(below), at(ceil(rank)), cast(weight, sorted.dtype()));
    values = where(logical_and(eq(weight, 0), isinf(at(below))), at(below), values);
  } else if (interpolation == "lower" || interpolation == "higher" || interpolation == "nearest") {
    values = at((interpolation == "lower" ? floor : interpolation == "higher" ? ceil : round)(rank));
  } else {
    fail("quantile: interpolation is 'linear', 'lower', 'higher', 'nearest' or 'midpoint', not '",
         interpolation, "'");
  }
  return view(copy_of(movedim(values, {-1}, {0}), x.dtype()), levels.shape() + choices.shape);
}

Selection nanmedian(const Var& x, int64_t dim, bool keepdim) {
  const Choices choices("nanmedian", x, {dim}, keepdim);
  if (is_at_hand(x) && !is_complex(x.dtype())) return choices.at(apply<MiddleNumbers>({choices.lanes}));
  return choices.at(gather(argsort(choices.lanes, -1, false), -1, floor_divide(last_rank(choices.lanes), 2)));
}

Var nanmedian_of_all(const Var& x) {
  if (x.numel() == 0 || !is_floating(x.dtype())) return median_of_all(x);
  const Var middle = nanmedian(flatten(detach(x)), 0, false).values;
  if (!is_tracked(x)) return clone(middle);
  return amax(where(logical_or(eq(x, middle), isnan(middle)), x, -INFINITY));
}

Selection mode(const Var& x, int64_t dim, bool keepdim) {
  const Choices choices("mode", x, {dim}, keepdim);
  const auto [sorted, order] = sort(detach(choices.lanes), -1, false);
  // The first run to reach the greatest length does so at its last element.
  const Var run_so_far = arange(sorted.size(-1), sorted.device()) - searchsorted(sorted, sorted, false);
  return choices.at(gather(order, -1, arg_extreme(true, where(isnan(sorted), 0, run_so_far), -1, true)));
}

Var equal_bins(const Var& x, int64_t count, double low, double high, double margin) {
  if (!is_floating(x.dtype()) || count < 1 || !(low <= high))
    fail("cannot count ", x.dtype(), " in ", count, " bins from ", low, " to ", high,
         "; it needs floating values, a bin and a rising range");
  if (low == high && x.numel() == 0) return equal_bins(x, count, 0, 1, margin);
  const bool follows_values = low == high;
  if (is_at_hand(x)) {
    if (follows_values) {
      low = kernels::read<double>(amin(detach(x)).value());
      high = kernels::read<double>(amax(detach(x)).value());
    }
    // Any other range has its own rule, or its error, below.
    if (low < high && std::isfinite(high - low))
      return cast(linspace(low, high, checked_add("histogram", count, 1), DType::Float64, x.device()),
                  at_least_float32(x.dtype()));
  }
  const Var first =
      follows_values ? cast(amin(detach(x)), DType::Float64) : full({}, low, DType::Float64, x.device());
  const Var last =
      follows_values ? cast(amax(detach(x)), DType::Float64) : full({}, high, DType::Float64, x.device());
  check_range("the range of a histogram", last - first, 0, std::numeric_limits<double>::max());
  const Var room = cast(eq(first, last), DType::Float64) * margin;
  return cast(
      linspace(first - room, last + room, checked_add("histogram", count, 1), DType::Float64, x.device()),
      at_least_float32(x.dtype()));
}

Var histogram(VarSpan coordinates, VarSpan edges, const Var& weights, bool is_density) {
  if (coordinates.empty() || coordinates.size() != edges.size())
    fail("histogram: points of ", coordinates.size(), " coordinates do not fit bins in ", edges.size());
  Shape shape;
  Var cells = 0;
  Var is_inside = true;
  Var volumes = 1;
  for (int d = 0; d < edges.size(); ++d) {
    const Var& x = coordinates[d];
    if (!is_floating(x.dtype()) || edges[d].rank() != 1 || edges[d].numel() < 2 ||
        (weights && weights.shape() != x.shape())) {
      fail("histogram: needs floating values, weights of their shape and a vector of edges, not ", x.dtype(),
           " of shape ", x.shape(), " and edges of shape ", edges[d].shape());
    }
    if (edges.size() == 1 && !weights && !is_density && is_at_hand(x) && is_at_hand(edges[d]) &&
        edges[d].dtype() == at_least_float32(x.dtype()))
      return apply<CountInBins>({x, edges[d]});
    const int64_t count = edges[d].numel() - 1;
    const Var values = flatten(x);
    const Var bins = clamp(searchsorted(edges[d], values, true) - 1, 0, count - 1);
    shape.push_back(count);
    cells = cells * count + bins;
    is_inside = logical_and(is_inside, logical_and(ge(values, narrow(edges[d], 0, 0, 1)),
                                                   le(values, narrow(edges[d], 0, count, 1))));
    if (is_density) volumes = (d == 0 ? volumes : unsqueeze(volumes, -1)) * diff(edges[d], 1, 0, {}, {});
  }
  // Points outside, and NaN, go to one more cell.
  const int64_t spare = count_elements(shape);
  const Var amounts = weights ? cast(flatten(weights), DType::Float64) : 1;
  const Var table = zeros({spare + 1}, DType::Float64, cells.device());
  const Var totals =
      view(narrow(scatter(table, 0, where(is_inside, cells, spare), amounts).adding().result(), 0, 0, spare),
           shape);
  return copy_of(is_density ? totals / sum(totals) / volumes : totals, coordinates[0].dtype());
}

Var covariance(const Var& x, int64_t correction, const Var& frequencies, const Var& weights) {
  if (x.rank() > 2 || x.dtype() == DType::Bool)
    fail("cov: needs a matrix or a vector of numbers, not ", x.dtype(), " of shape ", x.shape());
  if (frequencies && !is_integer(frequencies.dtype()))
    fail("cov: fweights are counts, so integers and not ", frequencies.dtype(),
         "; aweights may be fractions");
  const DType dtype = inexact_dtype(x.dtype());
  const Var rows = cast(x.rank() == 2 ? x : view(x, {1, x.numel()}), at_least_float32(dtype));
  Var shares = full({rows.size(1)}, 1, real_dtype(rows.dtype()), rows.device());
  for (const Var& given : {frequencies, weights}) {
    if (!given) continue;
    if (given.shape() != shares.shape())
      fail("cov: weights of shape ", given.shape(), " do not fit ", rows.size(1), " observations");
    check_range("cov: the weights", given, 0, std::numeric_limits<double>::max());
    shares = shares * cast(given, shares.dtype());
  }
  const Var total = sum(shares);
  const Var freedom =
      total - Var(correction) * (weights ? sum(shares * cast(weights, shares.dtype())) / total : 1);
  const Var centred = rows - sum(rows * shares, {1}, true) / total;
  return cast(squeeze(matmul(centred * shares, adjoint(centred)) / clamp_min(freedom, 0), std::nullopt),
              dtype);
}

Var correlation(const Var& x) {
  const Var spread = covariance(widened(x), 1, {}, {});
  // NOLINTNEXTLINE(misc-redundant-expression): 1, or NaN for a constant variable
  if (spread.rank() == 0) return cast(spread / spread, inexact_dtype(x.dtype()));
  const Var deviations = sqrt(real(diagonal(spread)));
  const Var ratios = spread / deviations / unsqueeze(deviations, 1);
  if (is_complex(x.dtype())) return ratios;
  // Only rounding leaves [-1, 1], so the bound leaves the gradient alone.
  return cast(ratios + detach(clamp(ratios, -1, 1) - ratios), inexact_dtype(x.dtype()));
}

Var trapezoids(const Var& y, const Var& points, const Var& spacing, int64_t dim) {
  const int d = from_end("trapezoid", dim, y.rank());
  if (y.rank() == 0) fail<ErrorKind::Index>("trapezoid: needs a tensor with at least one dimension");
  const int64_t count = std::max<int64_t>(y.size(d) - 1, 0);
  const Var halves = narrow(y, d, 0, count) / 2;
  const Var heights = apply_over(halves, mul_add, narrow(y, d, y.size(d) - count, count), Var(0.5), halves);
  if (!points) return apply_over(heights, mul, heights, spacing);
  const Var placed = points.rank() == 1 ? view(points, points.shape() + Shape(-d - 1, 1)) : points;
  if (placed.rank() < -d || placed.size(d) != y.size(d))
    fail("trapezoid: points of shape ", points.shape(), " do not fit dimension ", dim, " of shape ",
         y.shape());
  return heights * diff(placed, 1, d, {}, {});
}

Var trapezoid(const Var& y, const Var& points, const Var& spacing, int64_t dim) {
  return sum(trapezoids(y, points, spacing, dim), {from_end("trapezoid", dim, y.rank())});
}

Var cumulative_trapezoid(const Var& y, const Var& points, const Var& spacing, int64_t dim) {
  return cumsum(trapezoids(y, points, spacing, dim), from_end("trapezoid", dim, y.rank()));
}

}  // namespace tg
