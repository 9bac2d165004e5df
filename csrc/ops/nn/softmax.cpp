#include "ops/nn/softmax.h"

#include <limits>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/softmax.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/temporaries.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// softmax: y (seed - sum(seed y));  log_softmax: seed - exp(y) sum(seed)
Var softmax_gradient(const Var& seed, const Var& y, int dim, bool is_log) {
  if (is_log) {
    const Var shares = exp(y);
    return apply_over(shares, mul_add, shares, -sum(seed, {dim}, true), seed);
  }
  const Var expected = sum(seed * y, {dim}, true);
  const Var gaps = seed - expected;
  return apply_over(gaps, mul, gaps, y);
}

// (seed, y) -> gradient, along the last dimension
class SoftmaxBackward final : public FusedBackward {
 public:
  explicit SoftmaxBackward(bool is_log) : FusedBackward("softmax_backward"), is_log_(is_log) {}
  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::softmax_backward(in[0], in[1], is_log_, out[0]);
  }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
  Vars composite(VarSpan inputs) const override {
    return {softmax_gradient(inputs[0], inputs[1], -1, is_log_)};
  }

 private:
  bool is_log_;
};

class Softmax final : public Op, public Described {
 public:
  Softmax(int dim, bool is_log) : Op(is_log ? "log_softmax" : "softmax"), dim_(dim), is_log_(is_log) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::softmax(in[0], dim_, is_log_, out[0]);
  }
  Reads reads(uint32_t) const override { return {.outputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {dim_ == -1 ? apply<SoftmaxBackward>({seeds[0], saved.output()}, is_log_)
                       : softmax_gradient(seeds[0], saved.output(), dim_, is_log_)};
  }
  // The Jacobian of softmax is symmetric.
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return is_log_ ? Vars{tangents[0] - sum(tangents[0] * exp(saved.output()), {dim_}, true)}
                   : vjp(tangents, saved);
  }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
  Description describe(const Operands&) const override { return {name(), {{"dim", dim_}}}; }

 private:
  int dim_;
  bool is_log_;
};

// (..., n) -> (...)
class LogSumExp final : public Op, public Described {
 public:
  LogSumExp() : Op("logsumexp") {}

  Specs infer(const Operands& in) const override { return {{in[0].shape().without_last(1), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::log_sum_exp(in[0], out[0]); }
  Reads reads(uint32_t) const override { return {.inputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var shares = weights(saved.input(0));
    return {apply_over(shares, mul, shares, unsqueeze(seeds[0], -1))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {sum(tangents[0] * weights(saved.input(0)), {-1})};
  }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
  Description describe(const Operands&) const override { return {"logsumexp"}; }

 private:
  // Not exp(x - out), which is wrong once out is too large to hold log(n). A lane of -inf is a tie.
  static Var weights(const Var& x) {
    return softmax(where(all(eq(x, -std::numeric_limits<double>::infinity()), {-1}, true), 0, x), -1);
  }
};
const LogSumExp log_sum_exp_op;

Var softmax_along(const Var& x, int64_t dim, std::optional<DType> dtype, bool is_log) {
  const char* op = is_log ? "log_softmax" : "softmax";
  const int d = from_end(op, dim, x.rank());
  const Var values = dtype ? cast(x, *dtype) : x;
  if (!is_floating(values.dtype())) fail(op, ": needs a floating tensor, not ", values.dtype());
  return x.rank() > 0 ? apply<Softmax>({values}, d, is_log)
                      : view(apply<Softmax>({view(values, {1})}, d, is_log), {});
}

}  // namespace

Var softmax(const Var& x, int64_t dim, std::optional<DType> dtype) {
  return softmax_along(x, dim, dtype, false);
}

Var log_softmax(const Var& x, int64_t dim, std::optional<DType> dtype) {
  return softmax_along(x, dim, dtype, true);
}

Var logsumexp(const Var& x, const Dims& dims, bool keepdim) {
  const DimSet set("logsumexp", dims, x.rank());
  if (is_complex(x.dtype())) {
    const Var shift = nan_to_num(logsumexp(real(detach(x)), dims, true), 0, 0, 0);
    return view(log(sum_over(exp(x - shift), set, true)) + shift, set.reduce(x.shape(), keepdim));
  }
  const Var result = apply(log_sum_exp_op, {flatten_to_last(cast(x, inexact_dtype(x.dtype())), set)});
  return keepdim ? view(result, set.reduce(x.shape(), true)) : result;
}

}  // namespace tg
