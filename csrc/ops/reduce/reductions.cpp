#include "ops/reduce/reductions.h"

#include <cmath>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/index.h"
#include "kernels/map.h"
#include "kernels/reduce.h"
#include "kernels/sort.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/temporaries.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// A reduction whose derivative is a weighted sum, with weights that depend on its input and its output.
class WeightedReduction : public Op, public Described {
 public:
  WeightedReduction(const char* name, DimSet dims, bool keepdim) : Op(name), dims_(dims), keepdim_(keepdim) {}

  // seed times the weights; `out` has the reduced dimensions.
  virtual Var weigh(const Var& seed, const Var& x, const Var& out) const = 0;

  Specs infer(const Operands& in) const final {
    return {{dims_.reduce(in[0].shape(), keepdim_), in[0].dtype()}};
  }
  Reads reads(uint32_t) const final { return {kAll, kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const final {
    return {weigh_at(keep_dims(seeds[0], dims_, saved.shape(0)), saved)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const final {
    return {sum_over(weigh_at(tangents[0], saved), dims_, keepdim_)};
  }
  Vars batch(const Batch& batch) const final { return batch_by_expanding(*this, batch); }
  Description describe(const Operands& in) const override {
    return {name(), {{"dims", dims_.list(in[0].rank())}, {"keepdim", keepdim_}}};
  }

 protected:
  DimSet dims() const { return dims_; }

 private:
  Var weigh_at(const Var& seed, const Saved& saved) const {
    return weigh(seed, saved.input(0), keep_dims(saved.output(), dims_, saved.shape(0)));
  }

  DimSet dims_;
  bool keepdim_;
};

// The result is one of the elements, and all that equal it share the gradient.
class Choice : public WeightedReduction {
 public:
  using WeightedReduction::WeightedReduction;
  Var weigh(const Var& seed, const Var& x, const Var& out) const final {
    const Var is_chosen = logical_or(eq(x, out), isnan(x));
    const Var ties = sum_over(cast(is_chosen, at_least_float32(seed.dtype())), dims(), true);
    return where(is_chosen, seed / ties, 0);
  }
};

class Extreme final : public Choice {
 public:
  Extreme(bool is_max, DimSet dims, bool keepdim)
      : Choice(is_max ? "amax" : "amin", dims, keepdim), is_max_(is_max) {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::reduce(is_max_ ? kernels::Reduce::Max : kernels::Reduce::Min, in[0], dims(), out[0]);
  }

 private:
  bool is_max_;
};

// Along the last dimension.
class Median final : public Choice {
 public:
  Median() : Choice("median", DimSet("median", {-1}, 1), true) {}
  void run(const Operands& in, const Operands& out) const override {
    const Tensor position = Tensor::empty(out[0].shape(), DType::Int64, out[0].device());
    kernels::rank(in[0], -1, {.nan_wins = true}, (in[0].size(-1) - 1) / 2, position);
    kernels::gather({"median", 1, 0, false}, in[0], {&position}, out[0]);
  }
};

class EuclideanNorm final : public WeightedReduction {
 public:
  EuclideanNorm(DimSet dims, bool keepdim) : WeightedReduction("norm", dims, keepdim) {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::reduce(kernels::Reduce::Norm, in[0], dims(), out[0]);
  }
  Var weigh(const Var& seed, const Var& x, const Var& out) const override { return seed * direction(x, out); }
};

class NanSum final : public Fused {
 public:
  NanSum(DimSet dims, bool keepdim) : Fused("nansum"), dims_(dims), keepdim_(keepdim) {}

  Specs infer(const Operands& in) const override {
    return {{dims_.reduce(in[0].shape(), keepdim_), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::reduce(kernels::Reduce::NanSum, in[0], dims_, out[0]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  Reads reads(uint32_t) const override { return {.inputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {keep_within(keep_dims(seeds[0], dims_, saved.shape(0)), saved.input(0), INFINITY)};
  }
  Vars composite(VarSpan inputs) const override {
    return {sum_over(nan_to_num(inputs[0], 0, INFINITY, -INFINITY), dims_, keepdim_)};
  }

 private:
  DimSet dims_;
  bool keepdim_;
};

Var extreme(bool is_max, const Var& x, DimSet dims, bool keepdim) {
  const char* op = is_max ? "amax" : "amin";
  if (is_complex(x.dtype())) fail(op, ": complex numbers have no order");
  if (dims.count(x.shape()) == 0)
    fail<ErrorKind::Index>(op, ": cannot reduce over no elements of shape ", x.shape());
  return apply<Extreme>({x}, is_max, dims, keepdim);
}

Var truth_reduction(bool is_any, const Var& x, const Dims& dims, bool keepdim) {
  const DimSet set(is_any ? "any" : "all", dims, x.rank());
  const Var result = set.count(x.shape()) == 0
                         ? full(set.reduce(x.shape(), keepdim), !is_any, DType::Bool, x.device())
                         : extreme(is_any, cast(x, DType::Bool), set, keepdim);
  return x.dtype() == DType::UInt8 ? cast(result, DType::UInt8) : result;
}

Var euclidean_norm(const Var& x, DimSet dims, bool keepdim) {
  if (!is_complex(x.dtype())) return apply<EuclideanNorm>({x}, dims, keepdim);
  const DimSet with_parts("norm", dims.list(x.rank()) + Dims{-1}, x.rank() + 1);
  return view(apply<EuclideanNorm>({view_as_real(x)}, with_parts, false), dims.reduce(x.shape(), keepdim));
}

// The magnitudes are divided by the one that dominates, so no power overflows. Most steps of the formula only
// keep zeros and infinities out of its derivatives, so a call that needs none runs without them.
class PowerNorm final : public Fused {
 public:
  PowerNorm(double order, DimSet dims, bool keepdim)
      : Fused("norm"), order_(order), dims_(dims), keepdim_(keepdim) {}

  Specs infer(const Operands& in) const override {
    return {{dims_.reduce(in[0].shape(), keepdim_), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor& x = in[0];
    const DType dtype = at_least_float32(x.dtype());
    const Tensor terms = x.is_contiguous()
                             ? Tensor::empty(x.shape(), dtype)
                             : Tensor::empty(x.shape(), dense_strides_like(x.shape(), x.strides()), dtype);
    const Tensor dominant = Tensor::empty(dims_.reduce(x.shape(), true), dtype);
    const Tensor total = Tensor::empty(dominant.shape(), dtype);
    const Tensor highest = Tensor::number(float_limits(dtype).highest);
    const Tensor order = Tensor::number(order_);
    const Tensor root = Tensor::number(1 / order_);
    kernels::map(Fn::Abs, dtype, in, terms);
    kernels::reduce(order_ > 0 ? kernels::Reduce::Max : kernels::Reduce::Min, terms, dims_, dominant);
    kernels::map(Fn::Minimum, dtype, {&dominant, &highest}, dominant);
    kernels::map(Fn::Direction, dtype, {&terms, &dominant}, terms);
    kernels::map(Fn::Pow, dtype, {&terms, &order}, terms);
    kernels::reduce(kernels::Reduce::Sum, terms, dims_, total);
    kernels::map(Fn::Pow, dtype, {&total, &root}, total);
    kernels::map(Fn::Mul, dtype, {&total, &dominant}, out[0].viewed(total.shape()));
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  bool has_rule(Mode) const override { return false; }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan, const Saved&) const override { return {}; }

  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const Var magnitudes = abs(widened(x));
    const Var dominant = extreme(order_ > 0, detach(magnitudes), dims_, true);
    const Var is_regular = logical_and(isfinite(dominant), ne(dominant, 0));
    const Var counts = logical_and(is_regular, ne(magnitudes, 0));
    const Var ratios = where(counts, magnitudes, 1) / where(counts, dominant, 1);
    const Var total = sum_over(where(counts, pow(ratios, order_), 0), dims_, true);
    const Var norm = where(is_regular, pow(where(is_regular, total, 1), 1 / order_), 1) * dominant;
    return {cast(view(norm, dims_.reduce(x.shape(), keepdim_)), real_dtype(x.dtype()))};
  }

 private:
  double order_;
  DimSet dims_;
  bool keepdim_;
};

// x - mean(x). The second pass removes the rounding error of the first mean, which matters far from zero.
Var deviations(const char* op, const Var& x, DimSet dims) {
  if (!is_inexact(x.dtype())) fail(op, ": needs a floating or complex tensor, not ", x.dtype());
  const Var wide = widened(x);
  const Var rough = wide - mean_over(detach(wide), dims, true);
  const Var error = mean_over(rough, dims, true);
  return apply_over(rough, sub, rough, error);
}

double degrees_of_freedom(const Var& x, DimSet dims, double correction) {
  return std::max(static_cast<double>(dims.count(x.shape())) - correction, 0.0);
}

}  // namespace

Var sum(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const Var total = sum_over(dtype ? cast(x, *dtype) : x, DimSet("sum", dims, x.rank()), keepdim);
  return dtype ? cast(total, *dtype) : total;
}

Var mean(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  return mean_over(dtype ? cast(x, *dtype) : x, DimSet("mean", dims, x.rank()), keepdim);
}

Var nansum(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  if (is_floating(x.dtype()) && is_floating(dtype.value_or(x.dtype())))
    return apply<NanSum>({cast(x, dtype.value_or(x.dtype()))}, DimSet("nansum", dims, x.rank()), keepdim);
  return sum(where(isnan(x), false, x), dims, keepdim, dtype);
}

// Dividing first keeps the sum from overflowing.
Var nanmean(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const DType result = dtype.value_or(inexact_dtype(x.dtype()));
  if (!is_inexact(result)) fail("nanmean: needs a floating or complex dtype, not ", result);
  const Var is_present = logical_not(isnan(x));
  const Var counts = sum(is_present, dims, true);
  const Var shares = where(is_present, cast(x, at_least_float32(result)), 0) / nonzero_or_one(counts);
  const Var means = where(eq(counts, 0), std::nan(""), sum(shares, dims, true));
  return view(cast(means, result), DimSet("nanmean", dims, x.rank()).reduce(x.shape(), keepdim));
}

Var amax(const Var& x, const Dims& dims, bool keepdim) {
  return extreme(true, x, DimSet("amax", dims, x.rank()), keepdim);
}

Var amin(const Var& x, const Dims& dims, bool keepdim) {
  return extreme(false, x, DimSet("amin", dims, x.rank()), keepdim);
}

Var median_of_all(const Var& x) {
  if (is_complex(x.dtype())) fail("median: complex numbers have no order");
  if (x.numel() == 0 && !is_floating(x.dtype()))
    fail<ErrorKind::Index>("median: an empty tensor of ", x.dtype(), " has none");
  return x.numel() == 0 ? mean(x) : view(apply<Median>({flatten(x)}), {});
}

Var any(const Var& x, const Dims& dims, bool keepdim) { return truth_reduction(true, x, dims, keepdim); }

Var all(const Var& x, const Dims& dims, bool keepdim) { return truth_reduction(false, x, dims, keepdim); }

Var count_nonzero(const Var& x, const Dims& dims) {
  return sum_over(cast(x, DType::Bool), DimSet("count_nonzero", dims, x.rank()), false);
}

Var variance(const Var& x, const Dims& dims, double correction, bool keepdim) {
  const DimSet set("var", dims, x.rank());
  const double share = static_cast<double>(set.count(x.shape())) / degrees_of_freedom(x, set, correction);
  const Var gaps = deviations("var", x, set);
  const Var squares = is_complex(x.dtype()) ? abs_squared(gaps) : apply_over(gaps, square, gaps);
  return cast(mean_over(squares, set, keepdim) * share, real_dtype(x.dtype()));
}

Var standard_deviation(const Var& x, const Dims& dims, double correction, bool keepdim) {
  const DimSet set("std", dims, x.rank());
  const Var gaps = deviations("std", x, set);
  const Var scaled = apply_over(gaps, div, gaps, Var(std::sqrt(degrees_of_freedom(x, set, correction))));
  return set.count(x.shape()) == 0 ? variance(x, dims, correction, keepdim)
                                   : cast(euclidean_norm(scaled, set, keepdim), real_dtype(x.dtype()));
}

Var vector_norm(const Var& x, double order, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  if (dtype && is_complex(*dtype) != is_complex(x.dtype()))
    fail("norm: cannot compute the norm of ", x.dtype(), " in ", *dtype);
  const Var values = dtype ? cast(x, *dtype) : x;
  if (!is_inexact(values.dtype())) fail("norm: needs a floating or complex tensor, not ", values.dtype());
  if (std::isnan(order)) fail("norm: the order is NaN");
  const DimSet set("norm", dims, x.rank());
  if (order == 2) return euclidean_norm(values, set, keepdim);
  if (order == 0)
    return sum_over(keep_outside(1, is_complex(values.dtype()) ? abs(values) : values, 0), set, keepdim);
  if (order == 1 || (order > 0 && set.count(x.shape()) == 0)) return sum_over(abs(values), set, keepdim);
  if (std::isinf(order)) return extreme(order > 0, abs(values), set, keepdim);
  const auto op = Op::make<PowerNorm>(order, set, keepdim);
  return is_complex(values.dtype()) || values.numel() == 0 ? op->composite({values})[0]
                                                           : apply(*op, {values});
}

}  // namespace tg
