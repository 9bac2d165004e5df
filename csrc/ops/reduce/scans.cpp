#include "ops/reduce/scans.h"

#include <limits>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/scan.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/digits.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

class AlongDim : public Op {
 public:
  AlongDim(const char* name, int dim) : Op(name), dim_(dim) {}
  Vars batch(const Batch& batch) const final { return batch_by_expanding(*this, batch); }

 protected:
  int dim() const { return dim_; }

 private:
  int dim_;
};

// (terms, factors) -> out, with out[i] = factors[i] out[i - 1] + terms[i]. Its derivatives are scans too.
class Recurrence final : public AlongDim, public Described {
 public:
  Recurrence(int dim, bool is_reversed) : AlongDim("cumsum", dim), is_reversed_(is_reversed) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::linear_scan(in[1], in[0], dim(), is_reversed_, out[0]);
  }
  Reads reads(uint32_t needs) const override { return {2, needs >> 1}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var total = pull_back(seeds[0], saved.input(1), dim(), is_reversed_);
    return {total, saved.needs(1) ? total * conj(previous(saved.output())) : Var()};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {
        apply(*this, {add_optional(tangents[0], tangents[1] ? tangents[1] * previous(saved.output()) : Var()),
                      saved.input(1)})};
  }

  // The adjoint in the terms: the same recurrence, run the other way.
  static Var pull_back(const Var& seed, const Var& factors, int dim, bool is_reversed) {
    return apply<Recurrence>({seed, factors ? conj(shifted(factors, dim, is_reversed, 0)) : Var()}, dim,
                             !is_reversed);
  }
  Description describe(const Operands&) const override {
    return {"cumsum", {{"dim", dim()}, {"is_reversed", is_reversed_}}};
  }

 private:
  Var previous(const Var& out) const { return shifted(out, dim(), !is_reversed_, 0); }

  bool is_reversed_;
};

// A scan out[i] = f(out[i - 1], x[i]), whose linearisation is a Recurrence.
class Scan : public AlongDim {
 public:
  using AlongDim::AlongDim;
  struct Slopes {
    Var by_previous, by_input;
  };
  virtual Slopes slopes(const Var& x, const Var& out) const = 0;

  Specs infer(const Operands& in) const final { return {{in[0].shape(), in[0].dtype()}}; }
  Reads reads(uint32_t) const final { return {kAll, kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const final {
    const Slopes s = slopes(saved.input(0), saved.output());
    return {Recurrence::pull_back(seeds[0], s.by_previous, dim(), false) * conj(s.by_input)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const final {
    const Slopes s = slopes(saved.input(0), saved.output());
    return {apply<Recurrence>({tangents[0] * s.by_input, s.by_previous}, dim(), false)};
  }
};

class RunningProduct final : public Scan {
 public:
  explicit RunningProduct(int dim) : Scan("cumprod", dim) {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::running_product(in[0], dim(), out[0]);
  }
  Slopes slopes(const Var& x, const Var& out) const override { return {x, shifted(out, dim(), true, 1)}; }
};

class RunningLogSumExp final : public Scan {
 public:
  explicit RunningLogSumExp(int dim) : Scan("logcumsumexp", dim) {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::running_log_sum_exp(in[0], dim(), out[0]);
  }
  Slopes slopes(const Var& x, const Var& out) const override {
    const Var previous = shifted(out, dim(), true, -std::numeric_limits<double>::infinity());
    return {share_of_exp_sum(previous, x), share_of_exp_sum(x, previous)};
  }
};

// (..., n) -> (..., 1)
class Product final : public AlongDim {
 public:
  Product() : AlongDim("prod", -1) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1) + Shape{1}, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::running_product(in[0], -1, out[0]);
  }
  Reads reads(uint32_t) const override { return {.inputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {seeds[0] * conj(product_of_others(saved.input(0)))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {sum(tangents[0] * product_of_others(saved.input(0)), {-1}, true)};
  }
};

class ProductOfOthers final : public FusedBackward {
 public:
  ProductOfOthers() : FusedBackward("prod_backward") {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Float64}}; }
  void run(const Operands& in, const Operands& out) const override { cpu::products_of_others(in[0], out[0]); }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  // What comes before each element times what comes after it. Each factor gives up the power of two that
  // keeps the running product near 1, so that no part leaves the range unless the result does.
  Vars composite(VarSpan inputs) const override {
    const Var wide = cast(inputs[0], promote(inputs[0].dtype(), DType::Float64));
    const Var sizes = log2(abs(detach(wide)));
    const Var so_far = cast(cumsum(where(isfinite(sizes), sizes, 0), -1), DType::Int64);
    const Var powers = so_far - shifted(so_far, -1, true, 0);
    const Var tamed = ldexp(wide, -powers);
    const auto before = [](const Var& factors) { return cumprod(shifted(factors, -1, true, 1), -1); };
    return {ldexp(before(tamed) * reversed(before(reversed(tamed, {-1})), {-1}),
                  sum(powers, {-1}, true) - powers)};
  }
};
const ProductOfOthers product_of_others_op;

Var accumulating(const Var& x, std::optional<DType> dtype) {
  // uint64 would wrap, so it stays and is refused.
  const bool fits_int64 = !is_inexact(x.dtype()) && x.dtype() != DType::UInt64;
  return cast(x, dtype.value_or(fits_int64 ? DType::Int64 : x.dtype()));
}

}  // namespace

Var cumsum(const Var& x, int64_t dim, std::optional<DType> dtype) {
  const int d = from_end("cumsum", dim, x.rank());
  const Var terms = accumulating(x, dtype);
  return x.rank() == 0 ? clone(terms) : apply<Recurrence>({terms, Var()}, d, false);
}

Var recurrence(const Var& terms, const Var& factors, int64_t dim) {
  return apply<Recurrence>({terms, factors}, from_end("recurrence", dim, terms.rank()), false);
}

Var cumprod(const Var& x, int64_t dim, std::optional<DType> dtype) {
  const int d = from_end("cumprod", dim, x.rank());
  const Var factors = accumulating(x, dtype);
  return x.rank() == 0 ? clone(factors) : apply<RunningProduct>({factors}, d);
}

Var logcumsumexp(const Var& x, int64_t dim) {
  const int d = from_end("logcumsumexp", dim, x.rank());
  if (!is_inexact(x.dtype())) fail("logcumsumexp: needs a floating or complex tensor, not ", x.dtype());
  if (x.rank() == 0) return clone(x);
  // Only the CPU's kernel takes complex numbers.
  const bool goes_by_host = is_complex(x.dtype()) && x.device() == Device::Cuda;
  return to_device(apply<RunningLogSumExp>({goes_by_host ? to_device(x, Device::Cpu) : x}, d), x.device());
}

Var prod(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const DimSet set("prod", dims, x.rank());
  Var factors = accumulating(x, dtype);
  // In memory order, a dense tensor is one row without a copy.
  if (set.size() == x.rank() && !factors.value().is_contiguous())
    factors = permute(factors, memory_order(x.shape(), factors.value().strides()));
  return view(apply<Product>({flatten_to_last(factors, set)}), set.reduce(x.shape(), keepdim));
}

Var product_of_others(const Var& x) {
  return is_floating(x.dtype()) ? apply(product_of_others_op, {x}) : product_of_others_op.composite({x})[0];
}

Var diff(const Var& x, int64_t order, int64_t dim, const Var& prepend, const Var& append) {
  if (x.rank() == 0 || order < 0)
    fail("diff: cannot take differences of order ", order, " of shape ", x.shape());
  const int d = from_end("diff", dim, x.rank());
  if (order == 0) return clone(x);
  Vars pieces{x};
  if (prepend) pieces.insert(0, prepend);
  if (append) pieces.push_back(append);
  Var result = pieces.size() > 1 || x.size(d) == 0 ? cat(pieces, d) : x;
  for (; order > 0 && result.size(d) > 0; --order) {
    const int64_t length = result.size(d) - 1;
    result = (result.dtype() == DType::Bool ? logical_xor : sub)(narrow(result, d, 1, length),
                                                                 narrow(result, d, 0, length));
  }
  return result;
}

}  // namespace tg
