#include "ops/losses.h"

#include <cmath>

#include "autograd/families.h"
#include "kernels/softmax.h"
#include "ops/arithmetic.h"
#include "ops/creation.h"
#include "ops/indexing.h"
#include "ops/logic.h"
#include "ops/reductions.h"
#include "ops/softmax.h"
#include "ops/views.h"

namespace tg {
namespace {

using kernels::LossReduction;

LossReduction parse_reduction(const char* op, std::string_view name) {
  if (name == "mean") return LossReduction::Mean;
  if (name == "sum") return LossReduction::Sum;
  if (name != "none") fail<ErrorKind::Value>(op, ": reduction is 'mean', 'sum' or 'none', not '", name, "'");
  return LossReduction::None;
}

// Rows whose target is ignored are replaced by zeros, so that nothing in them reaches a result.
Var counted_rows(const Var& logits, const Var& is_counted) {
  return where(unsqueeze(is_counted, 1), cast(logits, at_least_float32(logits.dtype())), 0);
}

// -sum(shares log p) over the classes, in which a share of zero hides a probability of zero.
Var expected_surprise(const Var& log_p, const Var& shares) {
  return -sum(shares * where(logical_and(eq(shares, 0), isinf(log_p)), 0, log_p), {1});
}

// In simple ops, on logits (rows, classes) and class numbers (rows,).
Var labelled_loss(const Var& logits, const Var& target, const Var& weight, kernels::CrossEntropy settings,
                  double smoothing) {
  const Var is_counted = ne(target, settings.ignore_index);
  const Var labels = where(is_counted, target, 0);
  const Var log_p = log_softmax(counted_rows(logits, is_counted), 1);
  Var losses = -select(Places::along("cross_entropy", log_p, 1, unsqueeze(labels, 1)).read(), 1, 0);
  Var row_weights = cast(is_counted, log_p.dtype());
  if (weight) {
    row_weights = where(is_counted, gather(weight, 0, labels), 0);
    losses = row_weights * where(logical_and(eq(row_weights, 0), isinf(losses)), 0, losses);
  }
  if (smoothing > 0) {
    const Var spread = (weight ? expected_surprise(log_p, weight) : -sum(log_p, {1})) *
                       (smoothing / static_cast<double>(logits.size(1)));
    losses = smoothing < 1 ? mul_add(losses, 1 - smoothing, spread) : spread;
  }
  losses = where(is_counted, losses, 0);
  if (settings.reduction == LossReduction::Mean) {
    // With nothing counted the mean is NaN, and the gradient still zero.
    const Var total = sum(row_weights);
    losses = where(eq(total, 0), std::nan(""), sum(losses / nonzero_or_one(total)));
  }
  return cast(settings.reduction == LossReduction::Sum ? sum(losses) : losses, logits.dtype());
}

Var soft_loss(const Var& logits, const Var& target, const Var& weight, LossReduction reduction,
              double smoothing) {
  const Var shares = smoothing > 0
                         ? mul_add(target, 1 - smoothing, smoothing / static_cast<double>(logits.size(1)))
                         : target;
  const Var losses = expected_surprise(log_softmax(logits, 1, at_least_float32(logits.dtype())),
                                       weight ? shares * weight : shares);
  const DType dtype = promote(logits.dtype(), target.dtype());
  return cast(reduction == LossReduction::None  ? losses
              : reduction == LossReduction::Sum ? sum(losses)
                                                : mean(losses),
              dtype);
}

// (seed, logits, target, statistics) -> the logits' gradient
class CrossEntropyBackward final : public FusedBackward {
 public:
  explicit CrossEntropyBackward(kernels::CrossEntropy kernel)
      : FusedBackward("cross_entropy_backward"), kernel_(kernel) {}

  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernel_.backward(in[0], in[1], in[2], in[3], out[0]);
  }
  Vars composite(VarSpan inputs) const override {
    const Var& logits = inputs[1];
    const Var& target = inputs[2];
    const Var is_counted = ne(target, kernel_.ignore_index);
    const Var p = softmax(counted_rows(logits, is_counted), 1);
    Var seed = cast(inputs[0], p.dtype());
    if (kernel_.reduction == LossReduction::Mean) seed = seed / maximum(sum(is_counted), 1);
    const Var one_hot = cast(eq(unsqueeze(target, 1), arange(logits.size(1))), p.dtype());
    return {cast((p - one_hot) * unsqueeze(where(is_counted, seed, 0), 1), logits.dtype())};
  }

 private:
  kernels::CrossEntropy kernel_;
};

// (logits, target) -> (loss, statistics)
class CrossEntropy final : public Fused {
 public:
  explicit CrossEntropy(kernels::CrossEntropy kernel) : Fused("cross_entropy"), kernel_(kernel) {}

  Specs infer(const Operands& in) const override {
    const int64_t rows = in[0].size(0);
    return {{kernel_.reduction == LossReduction::None ? Shape{rows} : Shape(), in[0].dtype()},
            {{rows, 2}, compute_dtype(in[0].dtype())}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernel_.forward(in[0], in[1], out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {kAll, 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const auto backward = Op::make<CrossEntropyBackward>(kernel_);
    if (saved.output_count() == 1) return backward->composite({seeds[0], saved.input(0), saved.input(1)});
    return apply_all(*backward, {seeds[0], saved.input(0), saved.input(1), saved.output(1)});
  }
  Vars composite(VarSpan inputs) const override {
    return {labelled_loss(inputs[0], inputs[1], {}, kernel_, 0)};
  }

 private:
  kernels::CrossEntropy kernel_;
};

// (batch, classes, ...) or (classes,) -> (rows, classes)
Var as_class_rows(const Var& x) {
  if (x.rank() <= 2) return x.rank() == 2 ? x : unsqueeze(x, 0);
  return flatten(movedim(x, {1}, {-1}), 0, -2);
}

}  // namespace

Var cross_entropy(const Var& logits, const Var& target, const Var& weight, int64_t ignore_index,
                  std::string_view reduction, double label_smoothing) {
  const kernels::CrossEntropy settings{ignore_index, parse_reduction("cross_entropy", reduction)};
  if (!is_floating(logits.dtype()) || logits.rank() == 0)
    fail("cross_entropy: needs floating logits with a class dimension, not ", logits.dtype(), " of shape ",
         logits.shape());
  if (!(label_smoothing >= 0 && label_smoothing <= 1))
    fail("cross_entropy: label_smoothing must lie in [0, 1], but is ", label_smoothing);
  Shape positions = logits.shape();
  positions.erase(logits.rank() > 1 ? 1 : 0);
  const Var rows = as_class_rows(logits);
  if (weight && (weight.shape() != Shape{rows.size(1)} || !is_floating(weight.dtype()))) {
    fail("cross_entropy: expected floating weights for ", rows.size(1), " classes, not ", weight.dtype(),
         " of shape ", weight.shape());
  }
  Var loss;
  if (is_floating(target.dtype()) && target.shape() == logits.shape()) {
    if (ignore_index >= 0) fail("cross_entropy: ignore_index applies to class numbers, not to probabilities");
    loss = soft_loss(rows, as_class_rows(target), weight, settings.reduction, label_smoothing);
  } else if (!is_integer(target.dtype())) {
    fail("cross_entropy: expected integer class numbers, or probabilities of shape ", logits.shape(),
         ", not ", target.dtype(), " of shape ", target.shape());
  } else if (target.shape() != positions && !(logits.rank() == 1 && target.numel() == 1)) {
    fail<ErrorKind::Value>("cross_entropy: logits of shape ", logits.shape(), " need a target of shape ",
                           positions, ", not ", target.shape());
  } else if (const Var labels = cast(flatten(target), DType::Int64); weight || label_smoothing > 0) {
    loss = labelled_loss(rows, labels, weight, settings, label_smoothing);
  } else {
    loss = apply<CrossEntropy>({rows, labels}, settings);
  }
  return settings.reduction == LossReduction::None && logits.rank() != 2 ? view(loss, positions) : loss;
}

}  // namespace tg
