// Rows for the losses of tapegrad.nn.functional.
#include "ops/nn/losses.h"
#include "bindings/module.h"
#include "ops/nn/elementwise_losses.h"

namespace tg::python {
namespace {

// Older scripts choose the reduction with two flags, which then overrule its name.
Text chosen(Flag averages, Flag reduces, Text reduction) {
  if (!averages && !reduces) return reduction;
  return !reduces.value_or(true) ? "none" : averages.value_or(true) ? "mean" : "sum";
}

// Expanding one side is seldom meant. The loss itself refuses to expand both.
Var compared(const char* op, In x, In target) {
  if (x.shape() != target.shape() &&
      (broadcasts_to(x.shape(), target.shape()) || broadcasts_to(target.shape(), x.shape()))) {
    warn(concat(op, ": the target of shape ", target.shape(), " is broadcast against an input of shape ",
                x.shape(), "; give both one shape")
             .c_str());
  }
  return target;
}

void bind_class_losses(Table& table) {
  table.add(kFunction, "_reduction(size_average: bool | None, reduce: bool | None, reduction)",
            [](Flag averages, Flag reduces, Text reduction) {
              return std::string(chosen(averages, reduces, reduction));
            });
  table.add(
      kFunction | kToFloat32,
      "cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean', label_smoothing=0.0)",
      [](In x, In target, In weight, Flag averages, int64_t ignored, Flag reduces, Text reduction,
         double smoothing) {
        return cross_entropy(x, target, weight, ignored, chosen(averages, reduces, reduction), smoothing);
      },
      "The loss of logits (batch, classes, ...) against class numbers or class probabilities.");
  table.add(
      kFunction | kToFloat32,
      "nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean')",
      [](In x, In target, In weight, Flag averages, int64_t ignored, Flag reduces, Text reduction) {
        return nll_loss(x, target, weight, ignored, chosen(averages, reduces, reduction));
      },
      "Minus the log-probability of each target class, from an input (batch, classes, ...).");
  table.add(
      kFunction | kToFloat32,
      "multi_margin_loss(input, target, p=1, margin=1.0, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In x, In target, int64_t p, double margin, In weight, Flag averages, Flag reduces, Text reduction) {
        return multi_margin_loss(x, target, p, margin, weight, chosen(averages, reduces, reduction));
      },
      "relu(margin - the target's score + another's) ** p, summed and divided by the number of classes.");
  table.add(
      kFunction | kToFloat32,
      "multilabel_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, Flag averages, Flag reduces, Text reduction) {
        return multilabel_margin_loss(x, target, chosen(averages, reduces, reduction));
      },
      "`multi_margin_loss` for several classes, which each row of the target lists up to its first -1.");
  table.add(
      kFunction | kToFloat32,
      "binary_cross_entropy(input, target, weight=None, size_average=None, reduce=None, reduction='mean')",
      [](In p, In target, In weight, Flag averages, Flag reduces, Text reduction) {
        return binary_cross_entropy(p, target, weight, chosen(averages, reduces, reduction));
      },
      "-target * log(input) - (1 - target) * log(1 - input), with each logarithm stopped at -100.");
  table.add(
      kFunction | kToFloat32,
      "binary_cross_entropy_with_logits(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean', pos_weight=None)",
      [](In x, In target, In weight, Flag averages, Flag reduces, Text reduction, In positive_weight) {
        return binary_cross_entropy_with_logits(x, target, weight, chosen(averages, reduces, reduction),
                                                positive_weight);
      },
      "`binary_cross_entropy` of sigmoid(input), exact at any logit. `pos_weight` scales the positive term.");
  table.add(
      kFunction | kToFloat32,
      "multilabel_soft_margin_loss(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In x, In target, In weight, Flag averages, Flag reduces, Text reduction) {
        return multilabel_soft_margin_loss(x, target, weight, chosen(averages, reduces, reduction));
      },
      "`binary_cross_entropy_with_logits`, averaged over the last dimension.");
  table.add(
      kFunction | kToFloat32,
      "kl_div(input, target, size_average=None, reduce=None, reduction='mean', log_target=False)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, bool is_log_target) {
        return kl_div(x, target, chosen(averages, reduces, reduction), is_log_target);
      },
      "target * (log(target) - input), for log-probabilities as the input.\n"
      "'batchmean' gives the divergence of an average row; 'mean' also divides by the classes.");
}

void bind_regression_losses(Table& table) {
  table.add(
      kFunction | kToFloat32,
      "mse_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, In weight) {
        return mse_loss(x, compared("mse_loss", x, target), chosen(averages, reduces, reduction), weight);
      },
      "(input - target) ** 2. With weights, the mean divides by their sum.");
  table.add(
      kFunction | kToFloat32,
      "l1_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, In weight) {
        return l1_loss(x, compared("l1_loss", x, target), chosen(averages, reduces, reduction), weight);
      },
      "abs(input - target). With weights, the mean divides by their sum.");
  table.add(
      kFunction | kToFloat32, "huber_loss(input, target, reduction='mean', delta=1.0, weight=None)",
      [](In x, In target, Text reduction, double delta, In weight) {
        return huber_loss(x, compared("huber_loss", x, target), reduction, delta, weight);
      },
      "Half the squared error up to an error of `delta`, and linear from there.");
  table.add(
      kFunction | kToFloat32,
      "smooth_l1_loss(input, target, size_average=None, reduce=None, reduction='mean', beta=1.0)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, double beta) {
        return smooth_l1_loss(x, compared("smooth_l1_loss", x, target), chosen(averages, reduces, reduction),
                              beta);
      },
      "`huber_loss` with a delta of `beta`, divided by `beta`.");
  table.add(
      kFunction | kToFloat32,
      "gaussian_nll_loss(input, target, var: Operand, full=False, eps=1e-06, reduction='mean')",
      gaussian_nll_loss,
      "(log(var) + (input - target) ** 2 / var) / 2, with `var` at least `eps`. `full` adds the constant.");
  table.add(
      kFunction | kToFloat32,
      "poisson_nll_loss(input, target, log_input=True, full=False, size_average=None, eps=1e-08, "
      "reduce=None, reduction='mean')",
      [](In x, In target, bool is_log, bool is_full, Flag averages, double eps, Flag reduces,
         Text reduction) {
        return poisson_nll_loss(x, target, is_log, is_full, eps, chosen(averages, reduces, reduction));
      },
      "rate - target * log(rate). `full` adds Stirling's formula for log(target!).");
}

void bind_margin_losses(Table& table) {
  table.add(
      kFunction | kToFloat32,
      "soft_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, Flag averages, Flag reduces, Text reduction) {
        return soft_margin_loss(x, target, chosen(averages, reduces, reduction));
      },
      "log(1 + exp(-target * input)), for targets of 1 and -1.");
  table.add(
      kFunction | kToFloat32,
      "hinge_embedding_loss(input, target, margin=1.0, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return hinge_embedding_loss(x, target, margin, chosen(averages, reduces, reduction));
      },
      "The input where the target is 1, and max(margin - input, 0) where it is -1.");
  table.add(
      kFunction | kToFloat32,
      "margin_ranking_loss(input1, input2, target, margin=0.0, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In a, In b, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return margin_ranking_loss(a, b, target, margin, chosen(averages, reduces, reduction));
      },
      "max(margin - target * (input1 - input2), 0)");
  table.add(
      kFunction | kToFloat32,
      "cosine_embedding_loss(input1, input2, target, margin=0.0, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In a, In b, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return cosine_embedding_loss(a, b, target, margin, chosen(averages, reduces, reduction));
      },
      "1 - cosine where the target is 1, and max(cosine - margin, 0) where it is -1.");
  table.add(
      kFunction | kToFloat32,
      "triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2.0, eps=1e-06, swap=False, "
      "size_average=None, reduce=None, reduction='mean')",
      [](In anchor, In positive, In negative, double margin, double p, double eps, bool swaps, Flag averages,
         Flag reduces, Text reduction) {
        return triplet_margin_loss(anchor, positive, negative, margin, p, eps, swaps,
                                   chosen(averages, reduces, reduction));
      },
      "max(margin + the distance to the positive - that to the negative, 0).\n"
      "With `swap`, the negative's distance is to the nearer of the other two.");
}

}  // namespace

void bind_losses(Table& table) {
  Table functional = table.with_prefix("_nn_");
  bind_class_losses(functional);
  bind_regression_losses(functional);
  bind_margin_losses(functional);
}

}  // namespace tg::python
