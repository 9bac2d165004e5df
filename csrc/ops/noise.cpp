#include "ops/noise.h"

#include <cmath>

#include "autograd/families.h"
#include "kernels/poisson.h"
#include "ops/activations.h"
#include "ops/arithmetic.h"
#include "ops/backward_pass.h"
#include "ops/checks.h"
#include "ops/functions.h"
#include "ops/indexing.h"
#include "ops/logic.h"
#include "ops/softmax.h"
#include "ops/sorting.h"

namespace tg {
namespace {

// (rates, uniform samples, normal samples) -> counts
class Poisson final : public Constant {
 public:
  Poisson() : Constant("poisson") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::poisson(in[0], in[1], in[2], out[0]);
  }
};
const Poisson poisson_op;

// 0 or 1 / (1 - probability) for each channel.
Var channel_factors(const char* op, const Var& x, int rank, double probability) {
  if (!is_floating(x.dtype())) fail(op, ": needs a floating tensor, not ", x.dtype());
  return dropout_factors(Generator::global().next_key(), x.shape().without_last(rank) + Shape(rank, 1),
                         x.dtype(), probability);
}

}  // namespace

Var channel_dropout(const char* op, const Var& x, int rank, double probability, bool is_training) {
  check_probability(op, probability);
  return is_training && probability > 0 ? x * channel_factors(op, x, rank, probability) : x;
}

// A dropped element takes selu's limit at -inf; an affine map then restores the mean and the variance.
Var alpha_dropout(const char* op, const Var& x, int rank, double probability, bool is_training) {
  check_probability(op, probability);
  if (!is_training || probability == 0) return x;
  constexpr double kLimit = -kSeluAlpha * kSeluScale;
  const double scale =
      probability == 1 ? 0 : 1 / std::sqrt((1 - probability) * (1 + probability * kLimit * kLimit));
  return mul_add(where(eq(channel_factors(op, x, rank, probability), 0), kLimit, x), scale,
                 -scale * probability * kLimit);
}

Var rrelu(const Var& x, double low, double high, bool is_training) {
  if (!(low <= high)) fail("rrelu: lower ", low, " is above upper ", high);
  if (!is_training) return leaky_relu(x, (low + high) / 2);
  return leaky_relu(x, uniform(x.shape(), inexact_dtype(x.dtype()), low, high, Generator::global()));
}

Var gumbel_softmax(const Var& logits, const Var& temperature, bool is_hard, int64_t dim) {
  const Var wide = widened(logits);
  const Var noisy = wide - log(exponential(wide.shape(), wide.dtype(), 1, Generator::global()));
  const Var soft = softmax(noisy / temperature, dim);
  if (!is_hard) return cast(soft, logits.dtype());
  const Var one_hot = scatter(zeros_like(soft), dim, arg_extreme(true, soft, dim, true), 1).result();
  return cast(one_hot + (soft - detach(soft)), logits.dtype());
}

Var poisson(const Var& rates, const Generator& generator) {
  if (!is_floating(rates.dtype())) fail("poisson: needs floating rates, not ", rates.dtype());
  check_range("poisson: the rates", rates, 0, INFINITY);
  return apply(poisson_op, {rates, uniform(rates.shape(), DType::Float64, 0, 1, generator),
                            randn(rates.shape(), DType::Float64, generator)});
}

}  // namespace tg
