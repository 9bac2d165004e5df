#include "ops/nn/losses.h"

#include <cmath>

#include "autograd/families.h"
#include "kernels/host/class_losses.h"
#include "kernels/nll.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/nn/softmax.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Rows whose target is ignored are replaced by zeros, so that nothing in them reaches a result.
Var counted_rows(const Var& logits, const Var& is_counted) {
  return where(unsqueeze(is_counted, 1), widened(logits), 0);
}

// -sum(shares log p) over the classes.
Var expected_surprise(const Var& log_p, const Var& shares) { return -sum(weighted(shares, log_p), {1}); }

// With nothing counted the mean is NaN, and the gradient still zero.
Var reduce_weighted(const Var& losses, const Var& row_weights, LossReduction reduction, DType dtype) {
  if (reduction != LossReduction::Mean) return reduce_losses(losses, reduction, dtype);
  const Var total = sum(row_weights);
  return cast(where(eq(total, 0), std::nan(""), sum(losses / nonzero_or_one(total))), dtype);
}

// In simple ops, on logits or log-probabilities (rows, classes) and class numbers (rows,). Log-probabilities
// may have more dimensions after those.
Var labelled_loss(bool takes_logits, const Var& scores, const Var& target, const Var& weight,
                  kernels::CrossEntropy settings, double smoothing) {
  const Var is_counted = ne(target, settings.ignore_index);
  const Var labels = where(is_counted, target, 0);
  const Var log_p = takes_logits ? log_softmax(counted_rows(scores, is_counted), 1) : scores;
  const Places places =
      Places::along(takes_logits ? "cross_entropy" : "nll_loss", log_p, 1, unsqueeze(labels, 1));
  Var losses = where(is_counted, -widened(select(places.read(), 1, 0)), 0);
  Var row_weights = cast(is_counted, losses.dtype());
  if (weight) {
    row_weights = where(is_counted, widened(take(weight, labels)), 0);
    losses = weighted(row_weights, losses);
  }
  if (smoothing > 0) {
    const Var spread = (weight ? expected_surprise(log_p, weight) : -sum(log_p, {1})) *
                       (smoothing / static_cast<double>(scores.size(1)));
    losses = where(is_counted, smoothing < 1 ? mul_add(losses, 1 - smoothing, spread) : spread, 0);
  }
  return reduce_weighted(losses, row_weights, settings.reduction, scores.dtype());
}

Var soft_loss(const Var& logits, const Var& target, const Var& weight, LossReduction reduction,
              double smoothing) {
  const Var shares = smoothing > 0
                         ? mul_add(target, 1 - smoothing, smoothing / static_cast<double>(logits.size(1)))
                         : target;
  const Var losses = expected_surprise(log_softmax(logits, 1, at_least_float32(logits.dtype())),
                                       weight ? shares * weight : shares);
  return reduce_losses(losses, reduction, promote(logits.dtype(), target.dtype()));
}

// Each row's share of the seed, as a column.
Var row_seeds(const Var& seed, const Var& is_counted, LossReduction reduction) {
  const Var share =
      reduction == LossReduction::Mean ? widened(seed) / maximum(sum(is_counted), 1) : widened(seed);
  return unsqueeze(where(is_counted, share, 0), 1);
}

Var is_class(const Var& target, int64_t classes) {
  return eq(unsqueeze(target, -1), arange(classes, target.device()));
}

// (seed, logits, target, statistics) -> the logits' gradient
class CrossEntropyBackward final : public FusedBackward {
 public:
  explicit CrossEntropyBackward(kernels::CrossEntropy kernel)
      : FusedBackward("cross_entropy_backward"), kernel_(kernel) {}

  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::cross_entropy_backward(kernel_, in[0], in[1], in[2], in[3], out[0]);
  }
  Vars composite(VarSpan inputs) const override {
    const Var& logits = inputs[1];
    const Var& target = inputs[2];
    const Var is_counted = ne(target, kernel_.ignore_index);
    const Var p = softmax(counted_rows(logits, is_counted), 1);
    const Var one_hot = cast(is_class(target, logits.size(1)), p.dtype());
    return {cast((p - one_hot) * row_seeds(inputs[0], is_counted, kernel_.reduction), logits.dtype())};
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
            {{rows + 1, 2}, compute_dtype(in[0].dtype())}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::cross_entropy(kernel_, in[0], in[1], out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {kAll, 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const auto backward = Op::make<CrossEntropyBackward>(kernel_);
    if (saved.output_count() == 1) return backward->composite({seeds[0], saved.input(0), saved.input(1)});
    return apply_all(*backward, {seeds[0], saved.input(0), saved.input(1), saved.output(1)});
  }
  Vars composite(VarSpan inputs) const override {
    return {labelled_loss(true, inputs[0], inputs[1], {}, kernel_, 0)};
  }

 private:
  kernels::CrossEntropy kernel_;
};

// (seed, target, statistics) -> the gradient of the log-probabilities
class NllBackward final : public FusedBackward {
 public:
  NllBackward(kernels::CrossEntropy settings, int64_t classes)
      : FusedBackward("nll_loss_backward"), settings_(settings), classes_(classes) {}

  Specs infer(const Operands& in) const override { return {{{in[1].size(0), classes_}, in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::nll_backward(settings_, in[0], in[1], in[2], out[0]);
  }
  Vars composite(VarSpan inputs) const override {
    const Var seeds = row_seeds(inputs[0], ne(inputs[1], settings_.ignore_index), settings_.reduction);
    return {cast(where(is_class(inputs[1], classes_), -seeds, 0), inputs[0].dtype())};
  }

 private:
  kernels::CrossEntropy settings_;
  int64_t classes_;
};

// (log-probabilities, target) -> (loss, statistics)
class Nll final : public Fused {
 public:
  explicit Nll(kernels::CrossEntropy settings) : Fused("nll_loss"), settings_(settings) {}

  Specs infer(const Operands& in) const override {
    return {{settings_.reduction == LossReduction::None ? in[1].shape() : Shape(), in[0].dtype()},
            {{1, 2}, compute_dtype(in[0].dtype())}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::nll(settings_, in[0], in[1], out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {2, 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const auto backward = Op::make<NllBackward>(settings_, saved.shape(0)[1]);
    if (saved.output_count() == 1) return backward->composite({seeds[0], saved.input(1)});
    return apply_all(*backward, {seeds[0], saved.input(1), saved.output(1)});
  }
  Vars composite(VarSpan inputs) const override {
    return {labelled_loss(false, inputs[0], inputs[1], {}, settings_, 0)};
  }

 private:
  kernels::CrossEntropy settings_;
};

// (log-probabilities, target, weights that have no derivative) -> loss
class WeightedNll final : public FusedOnCpu {
 public:
  explicit WeightedNll(kernels::CrossEntropy settings) : FusedOnCpu("nll_loss"), settings_(settings) {}

  Specs infer(const Operands& in) const override {
    return {{settings_.reduction == LossReduction::None ? in[1].shape() : Shape(), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::weighted_nll(settings_, in[0], in[1], in[2], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::weighted_nll_backward(settings_, in[0], in[2], in[3], gradients[0]);
  }
  Vars composite(VarSpan in) const override {
    return {labelled_loss(false, in[0], in[1], in[2], settings_, 0)};
  }

 private:
  kernels::CrossEntropy settings_;
};

// (batch, classes, ...) or (classes,) -> (rows, classes)
Var as_class_rows(const Var& x) {
  if (x.rank() <= 2) return x.rank() == 2 ? x : unsqueeze(x, 0);
  return flatten(movedim(x, {1}, {-1}), 0, -2);
}

Var cross_entropy_of_rows(const Var& logits, const Var& labels, const Var& weight,
                          kernels::CrossEntropy settings) {
  if (!weight) return apply<CrossEntropy>({logits, labels}, settings);
  const Var losses = apply<CrossEntropy>({widened(logits), labels},
                                         kernels::CrossEntropy{settings.ignore_index, LossReduction::None});
  const Var is_counted = ne(labels, settings.ignore_index);
  const Var shares = where(is_counted, widened(take(weight, where(is_counted, labels, 0))), 0);
  return reduce_weighted(weighted(shares, losses), shares, settings.reduction, logits.dtype());
}

// (logits (batch, classes, positions...), flat labels, and perhaps weights that have no derivative) -> loss
class ColumnCrossEntropy final : public FusedOnCpu {
 public:
  explicit ColumnCrossEntropy(kernels::CrossEntropy settings)
      : FusedOnCpu("cross_entropy"), settings_(settings) {}

  // Enough positions to fill a vector, and no long rows of classes that could be read as they lie.
  static bool suits(const Var& logits) {
    if (logits.rank() < 3 || logits.numel() == 0 || logits.device() != Device::Cpu) return false;
    return count_elements(logits.shape().last(logits.rank() - 2)) >= 16 &&
           (logits.size(1) <= 64 || logits.as_stored().stride(1) != 1);
  }

  Specs infer(const Operands& in) const override {
    return {{settings_.reduction == LossReduction::None ? in[1].shape() : Shape(), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::cross_entropy_of_columns(settings_, in[0], in[1], in.size() > 2 ? in[2] : Tensor(), out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::cross_entropy_of_columns_backward(settings_, in[0], in[1], in[2], in.size() > 3 ? in[3] : Tensor(),
                                           gradients[0]);
  }
  Vars composite(VarSpan in) const override {
    return {cross_entropy_of_rows(as_class_rows(in[0]), in[1], in.size() > 2 ? in[2] : Var(), settings_)};
  }

 private:
  kernels::CrossEntropy settings_;
};

// A loss's input, with the checks that everything else fits it.
class Scores {
 public:
  Scores(const char* op, const Var& x, const Var& weight)
      : op_(op), x_(x), shape_(x.shape()), positions_(x.shape()) {
    if (!is_floating(x.dtype()) || x.rank() == 0)
      fail(op, ": needs a floating input with a class dimension, not ", x.dtype(), " of shape ", x.shape());
    positions_.erase(x.rank() > 1 ? 1 : 0);
    if (weight && (weight.shape() != Shape{classes()} || !is_floating(weight.dtype()))) {
      fail(op, ": expected floating weights for ", classes(), " classes, not ", weight.dtype(), " of shape ",
           weight.shape());
    }
  }

  Var rows() const { return as_class_rows(x_); }
  int64_t classes() const { return shape_[shape_.size() > 1 ? 1 : 0]; }
  // int64 (rows,)
  Var labels(const Var& target) const {
    if (!is_integer(target.dtype()))
      fail(op_, ": expected integer class numbers, not ", target.dtype(), "; convert them with long()");
    if (target.shape() != positions_ && !(shape_.size() == 1 && target.numel() == 1)) {
      fail<ErrorKind::Value>(op_, ": scores of shape ", shape_, " need a target of shape ", positions_,
                             ", not ", target.shape());
    }
    return cast(flatten(target), DType::Int64);
  }
  // Gives unreduced losses the shape of the target.
  Var shaped(const Var& loss) const {
    return loss.rank() > 0 && shape_.size() != 2 ? view(loss, positions_) : loss;
  }

 private:
  const char* op_;
  Var x_;
  Shape shape_, positions_;
};

// (scores, labels) -> each row's multi-class margin loss
class LabelHinges final : public FusedOnCpu {
 public:
  explicit LabelHinges(cpu::Margin margin) : FusedOnCpu("multi_margin_loss"), margin_(margin) {}

  Specs infer(const Operands& in) const override { return {{{in[0].size(0)}, in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::label_hinges(margin_, in[0], in[1], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::label_hinges_backward(margin_, in[0], in[1], in[2], gradients[0]);
  }
  Vars composite(VarSpan in) const override {
    const Var& rows = in[0];
    const Var lead = Places::along(name(), rows, 1, unsqueeze(in[1], 1)).read() - rows;
    const Var hinges = where(is_class(in[1], rows.size(1)), 0, relu(margin_.size - lead));
    return {mean(margin_.is_squared ? square(hinges) : hinges, {1})};
  }

 private:
  cpu::Margin margin_;
};

// For each row, the sum of relu(1 - x[listed] + x[other]) over all pairs. It is linear in the scores once
// sorting has told how many of the pairs that each is in are active, so the pairs need no room.
Var sum_of_hinges(const Var& scores, const Var& labels, const Var& is_listed, const Var& is_other) {
  const Var x = cast(scores, DType::Float64);
  const Var bars = gather(x, 1, labels) - 1;
  const Var others = where(is_other, detach(x), -INFINITY);
  const Var listed = where(is_listed, detach(bars), INFINITY);
  const Var above_bar = x.size(1) - searchsorted(sort(others, 1, false).values, listed, true);
  const Var bars_below = searchsorted(sort(listed, 1, false).values, others, false);
  // Both sums have as many terms, so any one score can be taken from them all, and then they cancel less.
  const Var centre = nan_to_num(narrow(listed, 1, 0, std::min<int64_t>(x.size(1), 1)), 0, 0, 0);
  const auto total = [&](const Var& values, const Var& is_present, const Var& pairs) {
    return sum(
        where(logical_and(is_present, logical_or(gt(pairs, 0), isnan(values))), values - centre, 0) * pairs,
        {1});
  };
  return total(x, is_other, bars_below) - total(bars, is_listed, above_bar);
}

// (scores, targets) -> each row's multilabel margin loss, in float64
class ListedHinges final : public FusedOnCpu {
 public:
  ListedHinges() : FusedOnCpu("multilabel_margin_loss") {}

  Specs infer(const Operands& in) const override { return {{{in[0].size(0)}, DType::Float64}}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::listed_hinges(in[0], in[1], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::listed_hinges_backward(in[0], in[1], in[2], gradients[0]);
  }
  Vars composite(VarSpan in) const override {
    const Var& targets = in[1];
    const int64_t classes = targets.size(1);
    check_range("multilabel_margin_loss: the targets", targets, -1, static_cast<double>(classes - 1));
    const Var is_listed = eq(cumsum(lt(targets, 0), 1), 0);
    const Var labels = where(is_listed, targets, 0);
    const Var blank = zeros(labels.shape(), DType::Int64, labels.device());
    const Var is_other = eq(scatter(blank, 1, labels, cast(is_listed, DType::Int64)).adding().result(), 0);
    return {sum_of_hinges(in[0], labels, is_listed, is_other) / classes};
  }
};

}  // namespace

LossReduction parse_reduction(const char* op, std::string_view name) {
  if (name == "mean") return LossReduction::Mean;
  if (name == "sum") return LossReduction::Sum;
  if (name != "none") fail<ErrorKind::Value>(op, ": reduction is 'mean', 'sum' or 'none', not '", name, "'");
  return LossReduction::None;
}

Var reduce_losses(const Var& losses, LossReduction reduction, DType dtype) {
  if (reduction == LossReduction::None) return cast(losses, dtype);
  return cast(reduction == LossReduction::Sum ? sum(losses) : mean(losses), dtype);
}

Var cross_entropy(const Var& logits, const Var& target, const Var& weight, int64_t ignore_index,
                  std::string_view reduction, double label_smoothing) {
  const kernels::CrossEntropy settings{ignore_index, parse_reduction("cross_entropy", reduction)};
  if (!(label_smoothing >= 0 && label_smoothing <= 1))
    fail("cross_entropy: label_smoothing must lie in [0, 1], but is ", label_smoothing);
  const Scores scores("cross_entropy", logits, weight);
  if (is_floating(target.dtype())) {
    if (target.shape() != logits.shape()) {
      fail("cross_entropy: expected integer class numbers, or probabilities of shape ", logits.shape(),
           ", not ", target.dtype(), " of shape ", target.shape());
    }
    if (ignore_index >= 0) fail("cross_entropy: ignore_index applies to class numbers, not to probabilities");
    return scores.shaped(
        soft_loss(scores.rows(), as_class_rows(target), weight, settings.reduction, label_smoothing));
  }
  const Var labels = scores.labels(target);
  if (label_smoothing == 0 && !is_tracked(weight) && ColumnCrossEntropy::suits(logits)) {
    Vars inputs{widened(logits), labels};
    if (weight) inputs.push_back(weight);
    return scores.shaped(cast((*Op::make<ColumnCrossEntropy>(settings))(inputs), logits.dtype()));
  }
  return scores.shaped(label_smoothing > 0
                           ? labelled_loss(true, scores.rows(), labels, weight, settings, label_smoothing)
                           : cross_entropy_of_rows(scores.rows(), labels, weight, settings));
}

Var nll_loss(const Var& log_p, const Var& target, const Var& weight, int64_t ignore_index,
             std::string_view reduction) {
  const kernels::CrossEntropy settings{ignore_index, parse_reduction("nll_loss", reduction)};
  const Scores scores("nll_loss", log_p, weight);
  const Var labels = scores.labels(target);
  // Rows of classes would be a copy of the whole input, of which little is read.
  constexpr int64_t kCostlyCopy = 1 << 13;
  if (log_p.rank() > 2 && log_p.numel() > kCostlyCopy)
    return labelled_loss(false, log_p, reshape(labels, target.shape()), weight, settings, 0);
  if (!weight) return scores.shaped(apply<Nll>({scores.rows(), labels}, settings));
  const auto op = Op::make<WeightedNll>(settings);
  const Vars inputs{scores.rows(), labels, weight};
  return scores.shaped(is_tracked(weight) ? op->composite(inputs)[0] : (*op)(inputs));
}

Var multi_margin_loss(const Var& x, const Var& target, int64_t power, double margin, const Var& weight,
                      std::string_view reduction) {
  const char* op = "multi_margin_loss";
  if (power != 1 && power != 2) fail<ErrorKind::Value>(op, ": p is 1 or 2, not ", power);
  if (x.rank() == 0) return multi_margin_loss(unsqueeze(x, 0), target, power, margin, weight, reduction);
  const Scores scores(op, x, weight);
  const Var labels = scores.labels(target);
  const Var losses =
      (*Op::make<LabelHinges>(cpu::Margin{margin, power == 2}))({widened(scores.rows()), labels});
  const Var loss = reduce_losses(weight ? losses * gather(weight, 0, labels) : losses,
                                 parse_reduction(op, reduction), x.dtype());
  return loss.rank() > 0 && loss.shape() != target.shape() ? view(loss, target.shape()) : loss;
}

Var multilabel_margin_loss(const Var& x, const Var& targets, std::string_view reduction) {
  const char* op = "multilabel_margin_loss";
  if (x.rank() == 0 && targets.numel() == 1)
    return multilabel_margin_loss(unsqueeze(x, 0), flatten(targets), reduction);
  const Scores scores(op, x, {});
  if (targets.shape() != x.shape() || !is_integer(targets.dtype()))
    fail(op, ": expected integer targets of shape ", x.shape(), ", not ", targets.dtype(), " of shape ",
         targets.shape());
  const Var losses = (*Op::make<ListedHinges>())({widened(scores.rows()), as_class_rows(targets)});
  return scores.shaped(reduce_losses(losses, parse_reduction(op, reduction), x.dtype()));
}

}  // namespace tg
