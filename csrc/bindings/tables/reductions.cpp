// Rows for reductions, scans and sorting.
#include "ops/reduce/reductions.h"
#include "bindings/module.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/distances.h"
#include "ops/linalg/statistics.h"
#include "ops/nn/softmax.h"
#include "ops/reduce/hashing.h"
#include "ops/reduce/scans.h"
#include "ops/reduce/slopes.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

double correction_of(std::optional<bool> unbiased, std::optional<double> correction) {
  if (unbiased && correction) fail<ErrorKind::Type>("give either unbiased or correction");
  return correction.value_or(unbiased.value_or(true) ? 1 : 0);
}

template <Var Spread(In, Ints, double, bool)>
void bind_spread(Table& table, const char* name, const char* doc) {
  table.add(
      kBoth, concat(name, "(input, dim=None, unbiased=None, keepdim=False, *, correction=None)").c_str(),
      [](In x, Ints dims, std::optional<bool> unbiased, bool keepdim, std::optional<double> correction) {
        return Spread(x, dims, correction_of(unbiased, correction), keepdim);
      },
      doc);
  table.add(kBoth, concat(name, "(input, unbiased)").c_str(),
            [](In x, bool unbiased) { return Spread(x, {}, unbiased ? 1 : 0, false); });
}

template <Var Spread(In, Ints, double, bool)>
void bind_spread_with_mean(Table& table, const char* name, const char* doc) {
  table.add(
      kFunction, concat(name, "(input, dim=None, unbiased=None, keepdim=False, *, correction=None)").c_str(),
      [](In x, Ints dims, std::optional<bool> unbiased, bool keepdim, std::optional<double> correction) {
        return Vars{Spread(x, dims, correction_of(unbiased, correction), keepdim), mean(x, dims, keepdim)};
      },
      doc);
  table.add(kFunction, concat(name, "(input, unbiased)").c_str(),
            [](In x, bool unbiased) { return Vars{Spread(x, {}, unbiased ? 1 : 0, false), mean(x)}; });
}

template <bool IsMax>
void bind_extremes(Table& table, const char* name, const char* superlative) {
  const auto row = [&](const char* prefix, const char* parameters) {
    return concat(prefix, name, parameters);
  };
  table.add(kBoth, row("a", "(input, dim=None, keepdim=False)").c_str(), IsMax ? amax : amin,
            concat("The ", superlative, " elements. NaN wins, and ties share the gradient.").c_str());
  table.add(
      kBoth, row("", "(input)").c_str(), [](In x) { return IsMax ? amax(x) : amin(x); },
      concat("The ", superlative, " element; those along `dim` with their first positions; or the ",
             superlative, " of each pair.")
          .c_str());
  table.add(kBoth, row("", "(input, other)").c_str(),
            [](In a, In b) { return IsMax ? maximum(a, b) : minimum(a, b); });
  table.add(kBoth, row("", "(input, dim, keepdim=False)").c_str(),
            [](In x, int64_t dim, bool keepdim) { return extreme_along(IsMax, x, dim, keepdim); });
  table.add(
      kBoth, row("arg", "(input, dim=None, keepdim=False)").c_str(),
      [](In x, std::optional<int64_t> dim, bool keepdim) { return arg_extreme(IsMax, x, dim, keepdim); },
      concat("The first position of the ", superlative, " element along `dim`, or in the flattened input.")
          .c_str());
  table.add(
      kBoth, row("cum", "(input, dim)").c_str(),
      [](In x, int64_t dim) { return running_extreme(IsMax, x, dim); },
      concat("The ", superlative, " element so far, and its position.").c_str());
}

Var search(In sorted, In values, bool is_int32, bool is_right, std::optional<std::string_view> side,
           In sorter) {
  if ((side && side != "left" && side != "right") || (side == "left" && is_right))
    fail("searchsorted: side is 'left' or 'right', and must agree with `right`");
  if (sorter && sorter.shape() != sorted.shape())
    fail("searchsorted: a sorter of shape ", sorter.shape(), " does not fit a sequence of shape ",
         sorted.shape());
  const Var positions =
      searchsorted(sorter ? gather(sorted, -1, sorter) : sorted, values, is_right || side == "right");
  return is_int32 ? cast(positions, DType::Int32) : positions;
}

py::object parts_of(const Unique& found, bool gives_inverse, bool gives_counts) {
  Vars results{found.values};
  if (gives_inverse) results.push_back(found.inverse);
  if (gives_counts) results.push_back(found.counts);
  return results.size() == 1 ? to_python(found.values) : to_python(results);
}

// Unlike the other reductions, these take an empty list to mean no dimension.
template <auto Reduce>
Var reduce_truths(In x, const std::optional<Dims>& dims, bool keepdim) {
  return dims && dims->empty() ? Reduce(unsqueeze(x, -1), {-1}, false)
                               : Reduce(x, dims.value_or(Dims()), keepdim);
}

void bind_sums(Table& table) {
  table.add(kBoth | kToFloat32OnGpu, "sum(input, dim=None, keepdim=False, *, dtype=None)", sum,
            "The sum over `dim`, or of everything. Integers give int64.");
  table.add(kBoth, "mean(input, dim=None, keepdim=False, *, dtype=None)", mean,
            "The mean over `dim`, or of everything.");
  table.add(kBoth | kToFloat32, "prod(input, dim=None, keepdim=False, *, dtype=None)", prod,
            "The product over `dim`, or of everything.");
  table.add(kBoth, "nansum(input, dim=None, keepdim=False, *, dtype=None)", nansum,
            "The sum, with NaN counted as zero.");
  table.add(kBoth, "nanmean(input, dim=None, keepdim=False, *, dtype=None)", nanmean,
            "The mean of the elements that are not NaN.");
  table.add(
      kBoth, "hash_tensor(input, dim=None, *, keepdim=False, mode=0)",
      [](In x, Ints dims, bool keepdim, int64_t mode) {
        if (mode != 0) fail("hash_tensor: the only mode is 0, not ", mode);
        return xor_of_bits(x, dims, keepdim);
      },
      "The exclusive or of the elements' bits, widened to 64, as uint64.");
  table.add(
      kMethod, "sum_to_size(self, *size)",
      [](In x, Ints size) { return size.empty() ? sum(x) : sum_to(x, size); },
      "Sums over the dimensions along which `size` would be broadcast.");
  table.add(kBoth, "any(input, dim=None, keepdim=False)", reduce_truths<any>,
            "Whether any element is nonzero.");
  table.add(kBoth, "all(input, dim=None, keepdim=False)", reduce_truths<all>,
            "Whether every element is nonzero.");
  table.add(kBoth, "count_nonzero(input, dim=None)", count_nonzero, "The number of nonzero elements.");
  bind_spread<variance>(
      table, "var",
      "The sum of squared deviations, divided by the count less `correction`, which is 1 by default.");
  bind_spread<standard_deviation>(table, "std", "The square root of `var`.");
  table.add(kBoth | kToFloat32OnGpu, "logsumexp(input, dim, keepdim=False)", logsumexp,
            "log(sum(exp(input))), without overflow.");
  table.add(kBoth | kToFloat32OnGpu, "softmax(input, dim, dtype=None)", softmax,
            "exp(input), scaled to sum to 1 along `dim`.");
  table.add(kBoth | kToFloat32OnGpu, "log_softmax(input, dim, dtype=None)", log_softmax,
            "The logarithm of `softmax`, without overflow or cancellation.");
  table.add(kAllForms | kToFloat32OnGpu, "cumsum(input, dim, *, dtype=None)", cumsum,
            "The running sum along `dim`.");
  table.add(kAllForms | kToFloat32OnGpu, "cumprod(input, dim, *, dtype=None)", cumprod,
            "The running product along `dim`.");
  table.add(kBoth, "logcumsumexp(input, dim)", logcumsumexp, "The running `logsumexp` along `dim`.");
  table.add(kBoth, "diff(input, n=1, dim=-1, prepend=None, append=None)", diff,
            "Differences between neighbours, taken `n` times.");
}

void bind_ordering(Table& table) {
  bind_extremes<true>(table, "max", "largest");
  bind_extremes<false>(table, "min", "smallest");
  table.add(kBoth, "median(input)", median_of_all,
            "The lower median of everything, or those along `dim` with their positions. NaN wins.");
  table.add(kBoth, "median(input, dim, keepdim=False)", median_along);
  table.add(kBoth, "kthvalue(input, k, dim=-1, keepdim=False)", kthvalue,
            "The k-th smallest element along `dim`, counted from 1, and its position.");
  table.add(
      kBoth, "sort(input, dim=-1, descending=False, stable=False)",
      [](In x, int64_t dim, bool descending, bool) { return sort(x, dim, descending); },
      "The elements in order, with NaN as the largest, and their positions. It is stable whatever `stable` "
      "says.");
  table.add(
      kBoth, "msort(input)", [](In x) { return sort(x, 0, false).values; },
      "The elements in order along the first dimension.");
  table.add(
      kBoth, "argsort(input, dim=-1, descending=False, stable=False)",
      [](In x, int64_t dim, bool descending, bool) { return argsort(x, dim, descending); },
      "The positions that `sort` gives. It is stable whatever `stable` says.");
  table.add(
      kBoth, "topk(input, k, dim=-1, largest=True, sorted=True)",
      [](In x, int64_t k, int64_t dim, bool largest, bool) { return topk(x, k, dim, largest); },
      "The `k` largest or smallest elements and their positions. They are in order whatever `sorted` says.");
  table.add(kFunction,
            "searchsorted(sorted_sequence, input: Operand, *, out_int32=False, right=False, side=None, "
            "sorter=None)",
            search,
            "Where each value would go in the sorted last dimension: before its equals, or after them with "
            "`right`.\n`sorter` holds the positions that put an unsorted sequence in order.");
  table.add(
      kFunction, "bucketize(input: Operand, boundaries, *, out_int32=False, right=False)",
      [](In x, In boundaries, bool is_int32, bool is_right) {
        return search(boundaries, x, is_int32, is_right, {}, {});
      },
      "The number of each value's bucket.");
  table.add(
      kBoth, "unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None)",
      [](In x, bool, bool gives_inverse, bool gives_counts, std::optional<int64_t> dim) {
        return parts_of(unique(x, dim), gives_inverse, gives_counts);
      },
      "The distinct elements, or slices along `dim`. They are in order whatever `sorted` says.");
  table.add(
      kFunction, "isin(elements: Operand, test_elements: Operand, *, assume_unique=False, invert=False)",
      [](In x, In candidates, bool, bool inverts) {
        return inverts ? logical_not(isin(x, candidates)) : isin(x, candidates);
      },
      "Which elements equal one of `test_elements`. `assume_unique` changes nothing.");
  table.add(kBoth, "bincount(input, weights=None, minlength=0)", bincount,
            "How often each non-negative integer occurs, or the sum of its weights.");
}

template <bool SkipsNan>
Var quantile_of(In x, In levels, std::optional<int64_t> dim, bool keepdim, std::string_view interpolation) {
  return quantile(x, levels, dim, keepdim, interpolation, SkipsNan);
}

// `range` is None, or has the low and the high end for each of the coordinates.
Vars edges_in_range(VarSpan coordinates, const Shape& counts, py::handle range) {
  const py::tuple ends = range.is_none() ? py::tuple() : py::tuple(owned(range));
  if (counts.size() != coordinates.size() ||
      (!range.is_none() && std::cmp_not_equal(ends.size(), 2 * counts.size()))) {
    fail("histogram: each of ", coordinates.size(),
         " coordinates needs a count of bins, and a range two ends;", " there are ", counts.size(),
         " counts and ", ends.size(), " ends");
  }
  Vars edges;
  for (int d = 0; d < counts.size(); ++d) {
    const auto end = [&](int i) { return range.is_none() ? 0 : Argument<double>::load(ends[2 * d + i]); };
    const double margin = end(0) == end(1) && !range.is_none() ? 0.5 : 0;
    edges.push_back(equal_bins(coordinates[d], counts[d], end(0) - margin, end(1) + margin, 0.5));
  }
  return edges;
}

Vars histogram_in_range(In x, int64_t bins, py::handle range, In weights, bool is_density) {
  const Vars edges = edges_in_range({x}, {bins}, range);
  return {histogram({x}, edges, weights, is_density), cast(edges[0], x.dtype())};
}

py::object histogram_of_points(In x, py::handle bins, py::handle range, In weights, bool is_density) {
  if (x.rank() < 2 || x.size(-1) > kMaxRank)
    fail("histogramdd: needs points of shape (..., count, at most ", kMaxRank, " coordinates), not ",
         x.shape());
  const Vars coordinates = unbind(x, -1);
  Vars edges;
  if (Argument<Shape>::kType.accepts(bins)) {
    const Shape counts = Argument<Shape>::load(bins);
    const bool is_shared = Argument<int64_t>::kType.accepts(bins);
    edges = edges_in_range(coordinates, is_shared ? Shape(coordinates.size(), counts[0]) : counts, range);
  } else {
    if (!range.is_none()) fail("histogramdd: give either the edges or a range");
    edges = Argument<VarSpan>::load(bins);
  }
  const Var counts = histogram(coordinates, edges, weights, is_density);
  for (Var& edge : edges) edge = copy_of(edge, x.dtype());
  return py::make_tuple(to_python(counts), to_python(edges));
}

// `spacing` is None, one step, or a list with a step or the coordinates for each dimension.
Vars sampled_gradient(In y, py::handle spacing, const std::optional<Dims>& given, int64_t edge_order) {
  const DimSet distinct("gradient", given.value_or(Dims()), y.rank());
  const Dims dims = given.value_or(distinct.list(y.rank()));
  const bool is_list = is_list_or_tuple(spacing);
  const py::tuple steps = is_list ? py::tuple(owned(spacing)) : py::make_tuple(spacing);
  if (is_list && std::cmp_not_equal(steps.size(), dims.size()))
    fail("gradient: ", steps.size(), " spacings do not fit the dimensions ", dims);
  Vars slopes;
  for (int i = 0; i < dims.size(); ++i) {
    const py::object step = steps[is_list ? i : 0];
    if (!spacing.is_none() && !kOperandType.accepts(step))
      fail<ErrorKind::Type>("gradient: a spacing is a number or a tensor, not ", type_name(step));
    slopes.push_back(
        sampled_slope(y, spacing.is_none() ? 1 : Argument<Var>::load(step), dims[i], edge_order));
  }
  return slopes;
}

void bind_statistics(Table& table) {
  bind_spread_with_mean<variance>(table, "var_mean", "`var` and `mean`.");
  bind_spread_with_mean<standard_deviation>(table, "std_mean", "`std` and `mean`.");
  table.add(
      kBoth, "aminmax(input, *, dim=None, keepdim=False) -> MinMax",
      [](In x, Ints dims, bool keepdim) { return Vars{amin(x, dims, keepdim), amax(x, dims, keepdim)}; },
      "`amin` and `amax`.");
  table.add(kBoth | kToFloat32,
            "quantile(input, q: Operand, dim=None, keepdim=False, *, interpolation='linear')",
            quantile_of<false>,
            "The values below which the fractions `q` lie, along `dim` or of everything. NaN wins.");
  table.add(kBoth | kToFloat32,
            "nanquantile(input, q: Operand, dim=None, keepdim=False, *, interpolation='linear')",
            quantile_of<true>, "`quantile` of the elements that are not NaN.");
  table.add(kBoth, "nanmedian(input)", nanmedian_of_all, "`median` of the elements that are not NaN.");
  table.add(kBoth, "nanmedian(input, dim, keepdim=False)", nanmedian);
  table.add(kBoth, "mode(input, dim=-1, keepdim=False)", mode,
            "The smallest of the most frequent values along `dim`, and its last position.");
  table.add(
      kBoth, "unique_consecutive(input, return_inverse=False, return_counts=False, dim=None)",
      [](In x, bool gives_inverse, bool gives_counts, std::optional<int64_t> dim) {
        return parts_of(unique_consecutive(x, dim), gives_inverse, gives_counts);
      },
      "Like `unique`, but merges only equal neighbours.");
  table.add(
      kBoth, "histc(input, bins=100, min=0.0, max=0.0)",
      [](In x, int64_t bins, double low, double high) {
        return histogram({x}, {equal_bins(x, bins, low, high, 1)}, {}, false);
      },
      "The counts in equal bins from `min` to `max`; if those are equal, over the input's range.");
  table.add(kBoth, "histogram(input, bins=100, *, range=None, weight=None, density=False) -> Histogram",
            histogram_in_range,
            "The counts or summed weights in equal bins, or between the edges given; and the edges.");
  table.add(kBoth, "histogram(input, bins, *, weight=None, density=False) -> Histogram",
            [](In x, In edges, In weights, bool is_density) {
              return Vars{histogram({x}, {edges}, weights, is_density), clone(edges)};
            });
  table.add(
      kFunction,
      "histogramdd(input, bins: Ints | Sequence[Var], range=None, weight=None, density=False) -> "
      "HistogramDD",
      histogram_of_points,
      "`histogram` of the points whose coordinates are the last dimension. `bins` has the counts or the "
      "edges for each coordinate, and `range` their ends, two by two.");
  table.add(kFunction, "gradient(input, *, spacing=None, dim=None, edge_order=1)", sampled_gradient,
            "The slopes of a sampled function along each of `dim`, by central differences.\n"
            "`spacing` is a step, or a list with a step or a vector of coordinates for each dimension.");
  table.add(kBoth, "cov(input, *, correction=1, fweights=None, aweights=None)", covariance,
            "The covariances of the rows, whose columns are observations.");
  table.add(kBoth, "corrcoef(input)", correlation, "The correlations of the rows.");
  table.add(kAllForms | kToFloat32OnGpu, "renorm(input, p, dim, maxnorm)", renorm,
            "Scales down each slice along `dim` whose p-norm is above `maxnorm`.");
  table.add(kFunction, "trapezoid(y, x=None, *, dx: Operand=1, dim=-1)", trapezoid,
            "The integral along `dim` by the trapezoid rule, over the points `x` or steps of `dx`.");
  table.alias("trapz", "trapezoid");
  table.add(kFunction, "cumulative_trapezoid(y, x=None, *, dx: Operand=1, dim=-1)", cumulative_trapezoid,
            "The running `trapezoid`.");
}

}  // namespace

void bind_reductions(Table& table) {
  bind_sums(table);
  bind_ordering(table);
  bind_statistics(table);
}

}  // namespace tg::python
