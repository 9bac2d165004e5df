#include "ops/random/gamma.h"

#include "autograd/families.h"
#include "kernels/host/gamma.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/special.h"

namespace tg {
namespace {

// (a, key) -> log x
class LogSample final : public Op {
 public:
  LogSample() : Op("log_gamma_sample") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Float64}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::log_gamma_samples(in[1], in[0], out[0]);
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == 1; }
  Reads reads(uint32_t) const override { return {.inputs = 1, .outputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override { return {seeds[0] * slope(saved), Var()}; }
  Vars jvp(VarSpan tangents, const Saved& saved) const override { return {tangents[0] * slope(saved)}; }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }

 private:
  // The implicit gradient of Figurnov, Mohamed and Mnih (2018).
  static Var slope(const Saved& saved) { return gamma_quantile_slope(saved.input(0), saved.output()); }
};
const LogSample log_sample;

// (concentration, key) -> angle
class VonMisesSample final : public Constant {
 public:
  VonMisesSample() : Constant("von_mises_sample") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Float64}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::von_mises_samples(in[1], in[0], out[0]);
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == 1; }
};
const VonMisesSample von_mises_op;

}  // namespace

Var log_gamma_sample(const Var& a, const Generator& generator) {
  return apply(log_sample, {cast(a, DType::Float64), generator.next_key()});
}

Var von_mises_sample(const Var& concentration, const Generator& generator) {
  return apply(von_mises_op, {cast(detach(concentration), DType::Float64), generator.next_key()});
}

}  // namespace tg
