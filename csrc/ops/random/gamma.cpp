#include "ops/random/gamma.h"

#include "autograd/families.h"
#include "kernels/host/gamma.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"

namespace tg {
namespace {

// An op on two inputs whose result is elementwise in the first, and has its shape.
class Elementwise : public Op {
 public:
  using Op::Op;
  virtual Var partial(int input, const Saved& saved) const = 0;

  Specs infer(const Operands& in) const final { return {{in[0].shape(), DType::Float64}}; }
  Reads reads(uint32_t) const final { return {.inputs = kAll, .outputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const final {
    Vars gradients;
    for (int i = 0; i < 2; ++i) gradients.push_back(saved.needs(i) ? seeds[0] * partial(i, saved) : Var());
    return gradients;
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const final {
    Var total;
    for (int i = 0; i < 2; ++i) {
      if (tangents[i]) total = add_optional(total, tangents[i] * partial(i, saved));
    }
    return {total};
  }
  Vars batch(const Batch& batch) const final { return batch_by_expanding(*this, batch); }
};

// (a, log x) -> d log(x) / da at a fixed P(a, x)
class QuantileSlope final : public Elementwise {
 public:
  QuantileSlope() : Elementwise("gamma_quantile_slope") {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::gamma_quantile_slope(in[0], in[1], out[0]);
  }
  Var partial(int, const Saved&) const override {
    fail<ErrorKind::NotImplemented>(
        "Gamma: rsample and cdf have no second derivative by the concentration; detach() the concentration");
  }
};
const QuantileSlope quantile_slope;

// (a, key) -> log x
class LogSample final : public Elementwise {
 public:
  LogSample() : Elementwise("log_gamma_sample") {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::log_gamma_samples(in[1], in[0], out[0]);
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == 1; }
  Var partial(int, const Saved& saved) const override {
    return apply(quantile_slope, {saved.input(0), saved.output()});
  }
};
const LogSample log_sample;

// (a, x) -> P(a, x)
class Cdf final : public Elementwise {
 public:
  Cdf() : Elementwise("gamma_cdf") {}
  void run(const Operands& in, const Operands& out) const override {
    kernels::gamma_cdf(in[0], in[1], out[0]);
  }
  Var partial(int input, const Saved& saved) const override {
    const Var& a = saved.input(0);
    const Var is_flat =
        input == 0 ? logical_or(isinf(saved.input(1)), eq(saved.input(1), 0)) : isinf(saved.input(1));
    const Var x = where(is_flat, 1, saved.input(1));
    const Var density = exp(xlogy(a - 1, x) - x - lgamma(a));
    return where(is_flat, 0, input == 0 ? -apply(quantile_slope, {a, log(x)}) * x * density : density);
  }
};
const Cdf cdf;

}  // namespace

Var log_gamma_sample(const Var& a, const Generator& generator) {
  return apply(log_sample, {cast(a, DType::Float64), generator.next_key()});
}

Var gamma_cdf(const Var& a, const Var& x) {
  const Shape shape = broadcast_shapes("gamma_cdf", a.shape(), x.shape());
  return apply(cdf,
               {broadcast_to(cast(a, DType::Float64), shape), broadcast_to(cast(x, DType::Float64), shape)});
}

}  // namespace tg
