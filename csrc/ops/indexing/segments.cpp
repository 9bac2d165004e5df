#include "ops/indexing/segments.h"

#include <cmath>

#include "kernels/host/segments.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Combine;

kernels::Segments segments_for(std::string_view name, int dim, std::optional<double> initial) {
  const auto by = [&](Combine combine, double identity) {
    return kernels::Segments{dim, combine, name == "mean", initial.value_or(identity), initial.has_value()};
  };
  if (name == "sum" || name == "mean") return by(Combine::Add, 0);
  if (name == "prod") return by(Combine::Multiply, 1);
  if (name == "max" || name == "amax") return by(Combine::Max, -INFINITY);
  if (name == "min" || name == "amin") return by(Combine::Min, INFINITY);
  fail("segment_reduce: reduce is 'sum', 'prod', 'mean', 'max' or 'min', not '", name, "'");
}

// (x, bounds) -> a slice for each run
class SegmentReduce final : public FusedOnCpu {
 public:
  explicit SegmentReduce(const kernels::Segments& segments)
      : FusedOnCpu("segment_reduce"), segments_(segments) {}

  Specs infer(const Operands& in) const override {
    Shape shape = in[0].shape();
    shape.at(segments_.dim) = in[1].size(-1) - 1;
    return {{shape, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::reduce_segments(segments_, in[0], in[1], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::segments_backward(segments_, in[0], in[1], in[2], gradients[0]);
  }

  Vars composite(VarSpan inputs) const override {
    static constexpr const char* kScatters[] = {nullptr, "sum", "prod", "amax", "amin"};  // by Combine
    const Var& x = inputs[0];
    const Var& bounds = inputs[1];
    const int d = x.rank() + segments_.dim;
    const int64_t count = bounds.size(-1) - 1;
    const auto along_axis = [&](const Var& v) { return view(v, v.shape() + Shape(x.rank() - d - 1, 1)); };
    // The slices outside every run go to one more run at either end.
    const Var runs =
        searchsorted(bounds, broadcast_to(arange(x.size(d), x.device()), x.shape().first(d + 1)), true);
    Shape padded = x.shape();
    padded[d] = count + 2;
    const Var table = full(padded, segments_.start, x.dtype(), x.device());
    Var result = narrow(scatter(table, d, broadcast_to(along_axis(runs), x.shape()), x)
                            .reduced(kScatters[static_cast<int>(segments_.combine)], true),
                        d, 1, count);
    if (segments_.is_mean) {
      const Var sizes = along_axis(diff(bounds, 1, d, {}, {}));
      result = result / nonzero_or_one(sizes);
      if (!segments_.has_start) result = where(eq(sizes, 0), std::nan(""), result);
    }
    return {copy_of(result, x.dtype())};
  }

 private:
  kernels::Segments segments_;
};

}  // namespace

Var segment_reduce(const Var& x, std::string_view reduction, const Var& lengths, const Var& offsets,
                   int64_t dim, bool skips_checks, std::optional<double> initial) {
  if (!lengths == !offsets) fail("segment_reduce: give either lengths or offsets");
  const Var& given = lengths ? lengths : offsets;
  const int d = wrap_dim("segment_reduce", dim, x.rank());
  const auto op = Op::make<SegmentReduce>(segments_for(reduction, d - x.rank(), initial));
  if (!is_floating(x.dtype()) || x.rank() == 0 || !is_integer(given.dtype()) || given.rank() != d + 1 ||
      given.shape().first(d) != x.shape().first(d) || (offsets && offsets.size(d) == 0)) {
    fail("segment_reduce: cannot cut axis ", dim, " of ", x.dtype(), " ", x.shape(), " by ", given.dtype(),
         " ", given.shape(), "; it needs floating data, and integers whose last dimension is that axis");
  }
  const Shape before = x.shape().first(d);
  const Var bounds = lengths
                         ? cat({zeros(before + Shape{1}, DType::Int64, x.device()), cumsum(lengths, d)}, d)
                         : cast(offsets, DType::Int64);
  if (!skips_checks) {
    const auto total = static_cast<double>(x.size(d));
    check_range("segment_reduce: the lengths", lengths ? lengths : diff(bounds, 1, d, {}, {}), 0, total);
    check_range("segment_reduce: the offsets", bounds, 0, total);
    if (lengths) check_range("segment_reduce: the sums of the lengths", select(bounds, d, -1), total, total);
  }
  return cast((*op)({widened(x), bounds}), x.dtype());
}

}  // namespace tg
