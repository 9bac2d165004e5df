#include "ops/nn/noise.h"

#include <cmath>

#include "autograd/families.h"
#include "kernels/random.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/nn/softmax.h"
#include "ops/random/random.h"

namespace tg {
namespace {

// (x, key) -> x with elements dropped. The backward pass draws the mask again, so none is stored.
class Dropout final : public Fused {
 public:
  explicit Dropout(double probability) : Fused("dropout"), probability_(probability) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::dropout(in[1], probability_, in[0], out[0]);
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == 1; }
  bool can_fail(const Operands&) const override { return false; }
  Reads reads(uint32_t) const override { return {.inputs = 2}; }
  bool has_rule(Mode) const override { return true; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return apply_all(*this, {seeds[0], saved.input(1)});
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override { return vjp(tangents, saved); }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const Var factors = dropout_factors(inputs[1], x.shape().last(x.rank() - inputs[1].rank() + 1),
                                        at_least_float32(x.dtype()), probability_, x.device());
    return {cast(where(eq(factors, 0), 0, x * factors), x.dtype())};
  }

 private:
  double probability_;
};

// 0 or 1 / (1 - probability) for each channel.
Var channel_factors(const char* op, const Var& x, int rank, double probability) {
  if (!is_floating(x.dtype())) fail(op, ": needs a floating tensor, not ", x.dtype());
  if (probability == 1) return 0;
  return dropout_factors(Generator::global(x.device()).next_key(),
                         x.shape().without_last(rank) + Shape(rank, 1), x.dtype(), probability, x.device());
}

}  // namespace

void check_probability(const char* op, double probability) {
  if (!(probability >= 0 && probability <= 1))
    fail<ErrorKind::Value>(op, ": the dropout probability must lie in [0, 1], but is ", probability);
}

Var dropout(const Var& x, double probability, bool is_training) {
  check_probability("dropout", probability);
  if (!is_training || probability == 0) return x;
  if (!is_floating(x.dtype())) fail("dropout: needs a floating tensor, not ", x.dtype());
  if (probability == 1) return keep_above(x, 0, 0);
  return apply<Dropout>({x, Generator::global(x.device()).next_key()}, probability);
}

Var channel_dropout(const char* op, const Var& x, int rank, double probability, bool is_training) {
  check_probability(op, probability);
  return is_training && probability > 0 ? x * channel_factors(op, x, rank, probability) : x;
}

// A dropped element takes selu's limit at -inf; an affine map then restores the mean and the variance.
Var alpha_dropout(const char* op, const Var& x, int rank, double probability, bool is_training) {
  check_probability(op, probability);
  if (!is_training || probability == 0) return x;
  if (probability == 1 && is_floating(x.dtype())) return dropout(x, 1, true);
  constexpr double kLimit = -kSeluAlpha * kSeluScale;
  const double scale = 1 / std::sqrt((1 - probability) * (1 + probability * kLimit * kLimit));
  return mul_add(where(eq(channel_factors(op, x, rank, probability), 0), kLimit, x), scale,
                 -scale * probability * kLimit);
}

Var rrelu(const Var& x, double low, double high, bool is_training, bool is_in_place) {
  if (!(low <= high)) fail("rrelu: lower ", low, " is above upper ", high);
  if (!is_training) return leaky_relu(x, (low + high) / 2, is_in_place);
  return leaky_relu(x, uniform(x.shape(), inexact_dtype(x.dtype()), low, high, Generator::global(x.device())),
                    is_in_place);
}

Var gumbel_softmax(const Var& logits, const Var& temperature, bool is_hard, int64_t dim) {
  const Var wide = widened(logits);
  const Var noisy = wide - log(exponential(wide.shape(), wide.dtype(), 1, Generator::global(wide.device())));
  const Var soft = softmax(noisy / temperature, dim);
  if (!is_hard) return cast(soft, logits.dtype());
  const Var one_hot = scatter(zeros_like(soft), dim, arg_extreme(true, soft, dim, true), 1).result();
  return cast(one_hot + (soft - detach(soft)), logits.dtype());
}

}  // namespace tg
