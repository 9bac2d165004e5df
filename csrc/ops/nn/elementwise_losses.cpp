#include "ops/nn/elementwise_losses.h"

#include <cmath>
#include <numbers>

#include "autograd/families.h"
#include "kernels/reduce.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/backward_pass.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/linalg/distances.h"
#include "ops/nn/losses.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using In = const Var&;
using enum Typing;

constexpr double kTwoPi = 2 * std::numbers::pi;

// (x, target, constants...) -> the sum or mean of an elementwise loss, whose terms never leave the cache.
// x and the target have one shape and dtype, and each partial derivative has that shape whatever its seed.
class TotalLoss final : public Fused {
 public:
  TotalLoss(const Pointwise& each, LossReduction reduction)
      : Fused(each.name()), each_(each), reduction_(reduction) {}

  Specs infer(const Operands& in) const override { return {{Shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::total_of_map(each_.fn(), each_.common_dtype(in), in, reduction_ == LossReduction::Mean, out[0]);
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == 2; }

  Reads reads(uint32_t needs) const override { return each_.reads(needs); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var seed = widened(seeds[0]);
    return each_.vjp({reduction_ == LossReduction::Mean ? seed / count_elements(saved.shape(0)) : seed},
                     saved);
  }
  Vars composite(VarSpan inputs) const override {
    Vars wide;
    for (const Var& input : inputs) wide.push_back(widened(input));
    return {reduce_losses(apply(each_, wide), reduction_, inputs[0].dtype())};
  }

 private:
  const Pointwise& each_;
  LossReduction reduction_;
};

const BinaryBackward mse_backward{"mse_loss_backward", Fn::SquaredErrorBackward,
                                  [](Seed g, In x, In y) { return g * (x - y) * 2; }};
const BinaryBackward l1_backward{"l1_loss_backward", Fn::AbsoluteErrorBackward,
                                 [](Seed g, In x, In y) { return g * sign(x - y); }};
const BinaryBackward huber_backward{"huber_loss_backward", Fn::HuberBackward, [](Seed g, In error, In delta) {
                                      return g * clamp(error, -delta, delta);
                                    }};
const BinaryBackward bce_backward{
    "binary_cross_entropy_backward", Fn::BinaryEntropyBackward,
    [](Seed g, In p, In y) { return g * ((p - y) / clamp_min((1 - p) * p, 1e-12)); }};
const BinaryBackward logits_backward{
    "binary_cross_entropy_with_logits_backward", Fn::LogitEntropyBackward,
    [](Seed g, In x, In y) { return g * ((1 - y) * sigmoid(x) - y * sigmoid(-x)); }};

const Pointwise squared_error{
    "mse_loss", Fn::SquaredError, Same,
    Partial{kX | kY, [](Seed g, At at) { return mse_backward(g, at.x(), at.y()); }},
    Partial{kX | kY, [](Seed g, At at) { return mse_backward(g, at.y(), at.x()); }}};

const Pointwise absolute_error{
    "l1_loss", Fn::AbsoluteError, Same,
    Partial{kX | kY, [](Seed g, At at) { return l1_backward(g, at.x(), at.y()); }},
    Partial{kX | kY, [](Seed g, At at) { return l1_backward(g, at.y(), at.x()); }}};

const Pointwise huber{
    "huber_loss",
    Fn::Huber,
    Same,
    Partial{kX | kY | kZ, [](Seed g, At at) { return huber_backward(g, at.x() - at.y(), at.z()); }},
    Partial{kX | kY | kZ, [](Seed g, At at) { return huber_backward(g, at.y() - at.x(), at.z()); }},
    kNoDerivative};

const Pointwise smooth_l1{
    "smooth_l1_loss",
    Fn::SmoothL1,
    Same,
    Partial{kX | kY | kZ,
            [](Seed g, At at) { return huber_backward(widened(g) / at.z(), at.x() - at.y(), at.z()); }},
    Partial{kX | kY | kZ,
            [](Seed g, At at) { return huber_backward(widened(g) / at.z(), at.y() - at.x(), at.z()); }},
    kNoDerivative};

// log(1 - p) - log(p), with each logarithm stopped at -100.
Var bounded_log_odds_against(const Var& p) {
  const Var against = where(eq(p, 1), -100, log1p(-where(eq(p, 1), 0, p)));
  return against - where(eq(p, 0), -100, clamp_min(log(nonzero_or_one(p)), -100));
}

const Pointwise binary_entropy{
    "binary_cross_entropy", Fn::BinaryEntropy, Same,
    Partial{kX | kY, [](Seed g, At at) { return bce_backward(g, at.x(), at.y()); }},
    Partial{kX, [](Seed g, At at) { return g * bounded_log_odds_against(at.x()); }}};

const Pointwise logit_entropy{
    "binary_cross_entropy_with_logits", Fn::LogitEntropy, Same,
    Partial{kX | kY, [](Seed g, At at) { return logits_backward(g, at.x(), at.y()); }},
    Partial{kX, [](Seed g, At at) { return -g * at.x(); }}};

// p (log p - log q), of (log q, p)
const Pointwise relative_entropy{
    "kl_div", Fn::RelativeEntropy, Same, Partial{kY, [](Seed g, At at) { return -g * at.y(); }},
    Partial{kX | kY, [](Seed g, At at) {
              return g * where(eq(at.y(), 0), 0, log(nonzero_or_one(at.y())) - at.x() + 1);
            }}};

// Shapes such as (n, 1) and (n,) would broadcast into a table of all pairs.
void check_pairing(const char* op, const Shape& prediction, const Shape& target) {
  const Shape pairs = broadcast_shapes(op, prediction, target);
  if (count_elements(pairs) > std::max(count_elements(prediction), count_elements(target))) {
    fail<ErrorKind::Value>(op, ": an input of shape ", prediction, " and a target of shape ", target,
                           " would both be expanded, to ", pairs,
                           "; reshape one to match, or expand() them if that is meant");
  }
}

// One call of a loss: its reduction, and the floating dtype in which its operands meet.
class Loss {
 public:
  enum Takes : uint8_t { kFloats, kIntegersToo };

  Loss(const char* op, std::string_view reduction, VarSpan operands, Takes takes = kFloats)
      : op_(op), reduction_(parse_reduction(op, reduction)) {
    Promotion promotion;
    for (const Var& operand : operands) promotion.add(operand.as_stored());
    dtype_ = takes == kIntegersToo ? inexact_dtype(promotion.result()) : promotion.result();
    if (!is_floating(dtype_))
      fail(op, ": needs real floating inputs, not ", dtype_, "; convert them with float()");
  }

  // In the dtype that formulas run in.
  Var wide(const Var& x) const { return cast(x, at_least_float32(dtype_)); }
  Var of_terms(const Var& terms) const { return reduce_losses(terms, reduction_, dtype_); }

  Var of(const Pointwise& each, const Var& x, const Var& target, const Var& weight = {},
         const Var& constant = {}) const {
    const Shape shape = broadcast_shapes(op_, x.shape(), target.shape());
    if (shape != x.shape()) check_pairing(op_, x.shape(), target.shape());
    const DType dtype = weight ? at_least_float32(dtype_) : dtype_;
    Vars inputs{broadcast_to(cast(x, dtype), shape), broadcast_to(cast(target, dtype), shape)};
    if (constant) inputs.push_back(constant);
    if (weight) return of_terms(weigh(weight, apply(each, inputs)));
    return reduction_ == LossReduction::None ? apply(each, inputs)
                                             : apply<TotalLoss>(inputs, each, reduction_);
  }

  // The mean divides by the sum of the weights.
  Var normalized(const Pointwise& each, const Var& x, const Var& target, const Var& weight) const {
    if (!weight || reduction_ != LossReduction::Mean) return of(each, x, target, weight);
    return of(each, x, target, wide(weight) / mean(wide(weight)));
  }

  Var weigh(const Var& weight, const Var& terms) const {
    if (!weight) return terms;
    if (!broadcasts_to(weight.shape(), terms.shape()))
      fail(op_, ": weights of shape ", weight.shape(), " do not fit losses of shape ", terms.shape());
    return weighted(wide(weight), terms);
  }

 private:
  const char* op_;
  LossReduction reduction_;
  DType dtype_;
};

void check_same_shape(const char* op, const Var& x, const Var& target) {
  if (x.shape() != target.shape())
    fail<ErrorKind::Value>(op, ": the target has shape ", target.shape(), " and the input ", x.shape(),
                           "; reshape one to match");
}

// Different ranks would broadcast into a table of all pairs.
void check_same_rank(const char* op, const Var& a, const Var& b, const Var& c) {
  if (a.rank() != b.rank() || a.rank() != c.rank())
    fail(op, ": the shapes ", a.shape(), ", ", b.shape(), " and ", c.shape(),
         " need the same number of dimensions");
}

}  // namespace

Var mse_loss(const Var& x, const Var& target, std::string_view reduction, const Var& weight) {
  return Loss("mse_loss", reduction, {x, target}).normalized(squared_error, x, target, weight);
}

Var l1_loss(const Var& x, const Var& target, std::string_view reduction, const Var& weight) {
  if (is_complex(x.dtype()) || is_complex(target.dtype())) {
    check_pairing("l1_loss", x.shape(), target.shape());
    return l1_loss(abs(x - target), 0, reduction, weight);
  }
  return Loss("l1_loss", reduction, {x, target}).normalized(absolute_error, x, target, weight);
}

Var huber_loss(const Var& x, const Var& target, std::string_view reduction, double delta, const Var& weight) {
  if (!(delta > 0)) fail("huber_loss: delta must be positive, but is ", delta);
  return Loss("huber_loss", reduction, {x, target}).of(huber, x, target, weight, delta);
}

Var smooth_l1_loss(const Var& x, const Var& target, std::string_view reduction, double beta) {
  if (!(beta >= 0)) fail("smooth_l1_loss: beta must not be negative, but is ", beta);
  const Loss loss("smooth_l1_loss", reduction, {x, target});
  return beta == 0 ? loss.of(absolute_error, x, target) : loss.of(smooth_l1, x, target, {}, beta);
}

Var binary_cross_entropy(const Var& p, const Var& target, const Var& weight, std::string_view reduction) {
  const Loss loss("binary_cross_entropy", reduction, {p, target});
  check_same_shape("binary_cross_entropy", p, target);
  check_range("binary_cross_entropy: the inputs (for logits, use binary_cross_entropy_with_logits)", p, 0, 1);
  check_range("binary_cross_entropy: the targets", target, 0, 1);
  return loss.of(binary_entropy, p, target, weight);
}

Var binary_cross_entropy_with_logits(const Var& logits, const Var& target, const Var& weight,
                                     std::string_view reduction, const Var& positive_weight) {
  const Loss loss("binary_cross_entropy_with_logits", reduction, {logits, target});
  check_same_shape("binary_cross_entropy_with_logits", logits, target);
  if (!positive_weight) return loss.of(logit_entropy, logits, target, weight);
  const Var x = loss.wide(logits);
  const Var y = loss.wide(target);
  return loss.of_terms(loss.weigh(
      weight, weighted(y - 1, logsigmoid(-x)) - weighted(loss.weigh(positive_weight, y), logsigmoid(x))));
}

Var multilabel_soft_margin_loss(const Var& logits, const Var& target, const Var& weight,
                                std::string_view reduction) {
  const Loss loss("multilabel_soft_margin_loss", reduction, {logits, target});
  check_pairing("multilabel_soft_margin_loss", logits.shape(), target.shape());
  return loss.of_terms(mean(loss.weigh(weight, logit_entropy(loss.wide(logits), loss.wide(target))), {-1}));
}

Var kl_div(const Var& log_q, const Var& target, std::string_view reduction, bool is_log_target) {
  if (reduction == "batchmean") {
    const Var total = kl_div(widened(log_q), widened(target), "sum", is_log_target);
    return Loss("kl_div", "none", {log_q, target}).of_terms(total / (log_q.rank() > 0 ? log_q.size(0) : 1));
  }
  const Loss loss("kl_div", reduction, {log_q, target});
  if (!is_log_target) return loss.of(relative_entropy, log_q, target);
  check_pairing("kl_div", log_q.shape(), target.shape());
  const Var p = exp(loss.wide(target));
  return loss.of_terms(p * where(eq(p, 0), 0, loss.wide(target) - loss.wide(log_q)));
}

// (log variance + (x - mean)^2 / variance) / 2
Var gaussian_nll_loss(const Var& mean, const Var& target, const Var& variance, bool is_full, double eps,
                      std::string_view reduction) {
  const Loss loss("gaussian_nll_loss", reduction, {mean, target, variance});
  check_pairing("gaussian_nll_loss", mean.shape(), target.shape());
  Var spread = loss.wide(variance);
  if (mean.rank() > 0 && variance.shape() == mean.shape().without_last(1)) spread = unsqueeze(spread, -1);
  if (variance.rank() > 0 && (spread.rank() != mean.rank() || !broadcasts_to(spread.shape(), mean.shape()))) {
    fail<ErrorKind::Value>("gaussian_nll_loss: var of shape ", variance.shape(),
                           " does not fit an input of shape ", mean.shape());
  }
  const Var is_small = lt(spread, eps);
  check_range("gaussian_nll_loss: the variances", where(is_small, detach(spread), 0), 0, INFINITY,
              ErrorKind::Value);
  spread = where(is_small, spread - detach(spread) + eps, spread);
  const Var error = loss.wide(mean) - loss.wide(target);
  return loss.of_terms(
      mul_add(mul_add(error / spread, error, log(spread)), 0.5, is_full ? std::log(kTwoPi) / 2 : 0));
}

// rate - k log(rate), and in full Stirling's formula for log(k!).
Var poisson_nll_loss(const Var& x, const Var& target, bool is_log_rate, bool is_full, double eps,
                     std::string_view reduction) {
  const Loss loss("poisson_nll_loss", reduction, {x, target}, Loss::kIntegersToo);
  check_pairing("poisson_nll_loss", x.shape(), target.shape());
  const Var given = loss.wide(x);
  const Var k = loss.wide(target);
  const Var terms = is_log_rate ? exp(given) - weighted(k, given) : given - xlogy(k, given + eps);
  if (!is_full) return loss.of_terms(terms);
  const Var large = clamp_min(k, 1);
  return loss.of_terms(terms + where(le(k, 1), 0, (large + 0.5) * log(large) - large + std::log(kTwoPi) / 2));
}

Var soft_margin_loss(const Var& x, const Var& target, std::string_view reduction) {
  const Loss loss("soft_margin_loss", reduction, {x, target});
  if (!broadcasts_to(target.shape(), x.shape()))
    fail("soft_margin_loss: a target of shape ", target.shape(), " does not fit an input of shape ",
         x.shape());
  return loss.of_terms(-logsigmoid(loss.wide(x) * loss.wide(target)));
}

Var hinge_embedding_loss(const Var& x, const Var& target, double margin, std::string_view reduction) {
  const Loss loss("hinge_embedding_loss", reduction, {x});
  check_pairing("hinge_embedding_loss", x.shape(), target.shape());
  return loss.of_terms(where(ne(target, 1), clamp_min(margin - loss.wide(x), 0), 0) +
                       where(ne(target, -1), x, 0));
}

Var margin_ranking_loss(const Var& a, const Var& b, const Var& target, double margin,
                        std::string_view reduction) {
  const Loss loss("margin_ranking_loss", reduction, {a, b, target}, Loss::kIntegersToo);
  check_same_rank("margin_ranking_loss", a, b, target);
  check_pairing("margin_ranking_loss", broadcast_shapes("margin_ranking_loss", a.shape(), b.shape()),
                target.shape());
  return loss.of_terms(clamp_min(mul_add(loss.wide(b) - loss.wide(a), loss.wide(target), margin), 0));
}

Var cosine_embedding_loss(const Var& a, const Var& b, const Var& target, double margin,
                          std::string_view reduction) {
  const Loss loss("cosine_embedding_loss", reduction, {a, b}, Loss::kIntegersToo);
  if (target.rank() > 1 || a.rank() != target.rank() + 1 || b.rank() != a.rank()) {
    fail("cosine_embedding_loss: needs two inputs (batch, size) and a target (batch,), not ", a.shape(), ", ",
         b.shape(), " and ", target.shape());
  }
  const auto unit = [](const Var& x) { return x / hypot(vector_norm(x, 2, {-1}, true), 1e-6); };
  const Var cosine = sum(unit(loss.wide(a)) * unit(loss.wide(b)), {-1});
  return loss.of_terms(
      where(eq(target, 1), 1 - cosine, where(eq(target, -1), clamp_min(cosine - margin, 0), 0)));
}

Var triplet_margin_loss(const Var& anchor, const Var& positive, const Var& negative, double margin,
                        double order, double eps, bool swaps, std::string_view reduction) {
  const Loss loss("triplet_margin_loss", reduction, {real(anchor), real(positive), real(negative)},
                  Loss::kIntegersToo);
  if (!(margin > 0))
    fail<ErrorKind::Value>("triplet_margin_loss: the margin must be positive, but is ", margin);
  check_same_rank("triplet_margin_loss", anchor, positive, negative);
  const auto wide = [&](In x) { return is_complex(x.dtype()) ? x : loss.wide(x); };
  const auto distance = [&](In a, In b) { return pairwise_distance(wide(a), wide(b), order, eps, false); };
  const Var far =
      swaps ? minimum(distance(anchor, negative), distance(positive, negative)) : distance(anchor, negative);
  return loss.of_terms(clamp_min(distance(anchor, positive) - far + margin, 0));
}

}  // namespace tg
