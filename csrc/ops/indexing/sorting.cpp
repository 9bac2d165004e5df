#include "ops/indexing/sorting.h"

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/convert.h"
#include "kernels/host/statistics.h"
#include "kernels/sort.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/rearrange.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// The positions of `count` consecutive ranks.
class Rank final : public Constant, public Described {
 public:
  Rank(const char* name, int dim, kernels::Order order, int64_t first, int64_t count)
      : Constant(name), dim_(dim), order_(order), first_(first), count_(count) {}

  Specs infer(const Operands& in) const override {
    Shape shape = in[0].shape();
    shape.at(dim_) = count_;
    return {{shape, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::rank(in[0], dim_, order_, first_, out[0]);
  }
  Description describe(const Operands&) const override {
    return {"rank", {{"dim", dim_}, {"is_descending", order_.is_descending}, {"first", first_}}};
  }

 private:
  int dim_;
  kernels::Order order_;
  int64_t first_, count_;
};

class RunningExtreme final : public Constant {
 public:
  RunningExtreme(int dim, bool is_max) : Constant(is_max ? "cummax" : "cummin"), dim_(dim), is_max_(is_max) {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Int64}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::running_extreme(in[0], dim_, is_max_, out[0]);
  }

 private:
  int dim_;
  bool is_max_;
};

// (seed, the positions of the running extremes) -> gradient
class RecordsBackward final : public FusedBackward {
 public:
  explicit RecordsBackward(int dim) : FusedBackward("cummax_backward"), dim_(dim) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::hold_records_backward(in[0], in[1], dim_, out[0]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  Vars composite(VarSpan in) const override {
    return {
        scatter(zeros(in[0].shape(), in[0].dtype(), in[0].device()), dim_, in[1], in[0]).adding().result()};
  }

 private:
  int dim_;
};

// x -> (running extremes, their positions)
class Records final : public Fused {
 public:
  Records(const char* name, int dim, bool is_max) : Fused(name), dim_(dim), is_max_(is_max) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape(), in[0].dtype()}, {in[0].shape(), DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::hold_records(in[0], dim_, is_max_, out[0], out[1]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {.outputs = 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {apply<RecordsBackward>({seeds[0], saved.output(1)}, dim_)};
  }
  Vars composite(VarSpan in) const override {
    const Var positions = apply<RunningExtreme>(in, dim_, is_max_);
    return {Places::along("gather", in[0], dim_, positions).read(), positions};
  }

 private:
  int dim_;
  bool is_max_;
};

class Search final : public Constant {
 public:
  Search(DType common, bool is_after) : Constant("searchsorted"), common_(common), is_after_(is_after) {}
  Specs infer(const Operands& in) const override { return {{in[1].shape(), DType::Int64}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::search_sorted(in[0], in[1], common_, is_after_, out[0]);
  }
  Vars batch(const Batch& batch) const override {
    if (batch.rank(0) > 1) return batch_by_expanding(*this, batch);
    if (!batch.is_batched[0]) return apply_all(*this, batch.inputs);
    const Var values = batch.expanded(1);
    return {view(
        apply(*this, {batch.inputs[0],
                      reshape(values, {batch.size, count_elements(values.shape().last(batch.rank(1)))})}),
        values.shape())};
  }

 private:
  DType common_;
  bool is_after_;
};

// A tensor and one of its dimensions. A 0-d tensor counts as one element.
class Lanes {
 public:
  Lanes(const char* op, const Var& x, int64_t dim)
      : op_(op),
        is_single_(x.rank() == 0),
        dim_(from_end(op, dim, x.rank())),
        x_(is_single_ ? view(x, {1}) : x) {
    if (is_complex(x.dtype())) fail(op, ": complex numbers have no order");
  }

  int64_t length() const { return x_.size(dim_); }
  Var positions(kernels::Order order, int64_t first, int64_t count) const {
    return apply<Rank>({x_}, op_, dim_, order, first, count);
  }
  Var position(kernels::Order order, int64_t rank) const {
    if (length() == 0) fail<ErrorKind::Index>(op_, ": cannot choose among no elements of shape ", x_.shape());
    return positions(order, rank, 1);
  }
  Selection running_extremes(bool is_max) const {
    const auto op = Op::make<Records>(op_, dim_, is_max);
    const bool has_kernel = x_.dtype() == DType::Float32 || x_.dtype() == DType::Float64;
    const Vars found = has_kernel ? apply_all(*op, {x_}) : op->composite({x_});
    return {finish(found[0], true), finish(found[1], true)};
  }

  Var finish(const Var& result, bool keepdim) const {
    return keepdim && !(is_single_ && result.numel() == 1) ? result : squeeze(result, Dims{dim_});
  }
  Selection select(const Var& indices, bool keepdim) const {
    Places places = Places::along("gather", x_, dim_, indices);
    places.indexing.are_distinct = true;
    return {finish(places.read(), keepdim), finish(indices, keepdim)};
  }

 private:
  const char* op_;
  bool is_single_;
  int dim_;
  Var x_;
};

class RowOrder final : public Constant {
 public:
  RowOrder() : Constant("unique") {}
  Specs infer(const Operands& in) const override { return {{{in[0].size(0)}, DType::Int64}}; }
  void run(const Operands& in, const Operands& out) const override { cpu::order_rows(in[0], out[0]); }
};

// (rows, order) -> the kernel's four results
class FindRuns final : public Constant {
 public:
  FindRuns() : Constant("unique") {}
  Specs infer(const Operands& in) const override {
    const Spec list{{in[0].size(0)}, DType::Int64};
    return {list, list, list, {Shape(), DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::find_runs(in[0], in[1], out[0], out[1], out[2], out[3]);
  }
};

// The order of the rows of a matrix, compared from the first column on.
Var lexical_order(const Var& rows) {
  if (rows.size(1) == 1) return argsort(select(rows, 1, 0), 0, false);
  constexpr int64_t kMostSorts = 4;  // of one column each, that cost less than comparing rows
  if (rows.size(1) > kMostSorts && is_at_hand(rows) && !is_complex(rows.dtype()))
    return apply<RowOrder>({rows});
  Var order = arange(rows.size(0), rows.device());
  for (int64_t column = rows.size(1) - 1; column >= 0; --column) {
    order = gather(order, 0, argsort(gather(select(rows, 1, column), 0, order), 0, false));
  }
  return order;
}

Unique distinct(const char* op, bool sorts, const Var& x, std::optional<int64_t> dim) {
  x.readable(op);
  const Var items = dim && x.rank() > 0 ? x : flatten(x);
  const int d = wrap_dim(op, dim.value_or(0), items.rank());
  const int64_t count = items.size(d);
  const Var moved = movedim(detach(items), {d}, {0});
  const Var rows = reshape(moved, {count, count_elements(moved.shape().last(items.rank() - 1))});
  if (is_at_hand(rows)) {
    const Vars runs = apply_all<FindRuns>({rows, sorts ? lexical_order(rows) : Var()});
    const auto found = kernels::read<int64_t>(runs[3].value());
    return {index_select(items, d, narrow(runs[0], 0, 0, found)), dim ? runs[2] : view(runs[2], x.shape()),
            clone(narrow(runs[1], 0, 0, found))};
  }
  const Var order = sorts ? lexical_order(rows) : arange(count, rows.device());
  const Var sorted = index_select(rows, 0, order);
  const Var differs = cast(any(ne(sorted, shifted(sorted, -2, true, false)), {1}), DType::Bool);
  const Var is_first = logical_or(differs, eq(arange(count, rows.device()), 0));
  const Var starts = select(nonzero(is_first), 1, 0);
  const Var inverse =
      scatter(zeros({count}, DType::Int64, rows.device()), 0, order, cumsum(is_first, 0) - 1).result();
  return {index_select(items, d, gather(order, 0, starts)), dim ? inverse : view(inverse, x.shape()),
          shifted(starts, -1, false, count) - starts};
}

}  // namespace

Var argsort(const Var& x, int64_t dim, bool is_descending) {
  const Lanes lanes("argsort", x, dim);
  return lanes.finish(lanes.positions({is_descending}, 0, lanes.length()), true);
}

Selection sort(const Var& x, int64_t dim, bool is_descending) {
  const Lanes lanes("sort", x, dim);
  return lanes.select(lanes.positions({is_descending}, 0, lanes.length()), true);
}

Selection topk(const Var& x, int64_t count, int64_t dim, bool is_largest) {
  const Lanes lanes("topk", x, dim);
  if (count < 0 || count > lanes.length())
    fail("topk: cannot take ", count, " of ", lanes.length(), " elements");
  return lanes.select(lanes.positions({is_largest}, 0, count), true);
}

Selection kthvalue(const Var& x, int64_t k, int64_t dim, bool keepdim) {
  const Lanes lanes("kthvalue", x, dim);
  if (k < 1 || k > lanes.length()) fail("kthvalue: k must be 1 to ", lanes.length(), ", not ", k);
  return lanes.select(lanes.position({}, k - 1), keepdim);
}

Var arg_extreme(bool is_max, const Var& x, std::optional<int64_t> dim, bool keepdim) {
  const Lanes lanes(is_max ? "argmax" : "argmin", dim ? x : flatten(x), dim.value_or(0));
  const Var position = lanes.position({is_max, true}, 0);
  return dim ? lanes.finish(position, keepdim) : view(position, Shape(keepdim ? x.rank() : 0, 1));
}

Selection extreme_along(bool is_max, const Var& x, int64_t dim, bool keepdim) {
  const Lanes lanes(is_max ? "max" : "min", x, dim);
  return lanes.select(lanes.position({is_max, true}, 0), keepdim);
}

Selection median_along(const Var& x, int64_t dim, bool keepdim) {
  const Lanes lanes("median", x, dim);
  return lanes.select(lanes.position({.nan_wins = true}, (lanes.length() - 1) / 2), keepdim);
}

Selection running_extreme(bool is_max, const Var& x, int64_t dim) {
  return Lanes(is_max ? "cummax" : "cummin", x, dim).running_extremes(is_max);
}

Var searchsorted(const Var& sorted, const Var& values, bool is_after) {
  const bool is_batched = sorted.rank() > 1;
  if (sorted.rank() == 0 ||
      (is_batched && (values.rank() != sorted.rank() ||
                      values.shape().without_last(1) != sorted.shape().without_last(1)))) {
    fail("searchsorted: cannot look for values of shape ", values.shape(), " in a sequence of shape ",
         sorted.shape());
  }
  const DType dtype = result_dtype(sorted.value(), values.value());
  if (is_complex(dtype)) fail("searchsorted: complex numbers have no order");
  // Rounded first, as in comparisons, so that a 16-bit 0.1 equals the number 0.1.
  if (is_half(dtype)) return apply<Search>({cast(sorted, dtype), cast(values, dtype)}, dtype, is_after);
  return apply<Search>({sorted, values}, dtype, is_after);
}

Var isin(const Var& x, const Var& candidates) {
  if (candidates.rank() == 0) return eq(x, candidates);
  if (candidates.numel() == 0) return zeros(x.shape(), DType::Bool, x.device());
  constexpr int64_t kFewPairs = 1024;
  if (x.rank() > 0 && x.numel() <= kFewPairs / candidates.numel() && !is_complex(x.dtype()) &&
      !is_complex(candidates.dtype()))
    return any(eq(unsqueeze(x, -1), flatten(candidates)), {-1});
  const Var sorted = sort(flatten(detach(candidates)), 0, false).values;
  return eq(take(sorted, clamp_max(searchsorted(sorted, x, false), sorted.numel() - 1)), x);
}

Unique unique(const Var& x, std::optional<int64_t> dim) { return distinct("unique", true, x, dim); }

Unique unique_consecutive(const Var& x, std::optional<int64_t> dim) {
  return distinct("unique_consecutive", false, x, dim);
}

Var bincount(const Var& x, const Var& weights, int64_t min_length) {
  if (x.rank() != 1 || !is_integer(x.dtype()))
    fail("bincount: needs a vector of integers, not ", x.dtype(), " of shape ", x.shape());
  if (weights && weights.shape() != x.shape())
    fail("bincount: weights of shape ", weights.shape(), " do not fit ", x.shape());
  if (min_length < 0) fail("bincount: minlength must not be negative, but is ", min_length);
  const auto read = [](const Var& value) { return kernels::read<int64_t>(value.readable("bincount")); };
  if (x.numel() > 0 && read(amin(x)) < 0) fail("bincount: the value ", read(amin(x)), " is negative");
  const int64_t length = std::max(min_length, x.numel() > 0 ? checked_add("bincount", read(amax(x)), 1) : 0);
  const DType dtype = !weights                            ? DType::Int64
                      : weights.dtype() == DType::Float32 ? DType::Float32
                                                          : promote(weights.dtype(), DType::Float64);
  return scatter(zeros({length}, dtype, x.device()), 0, x, weights ? cast(weights, dtype) : 1)
      .adding()
      .result();
}

}  // namespace tg
