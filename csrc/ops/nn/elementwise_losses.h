// Losses that compare each prediction with its own target. A reduction is "mean", "sum" or "none".
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// With weights, the means of the first two divide by the sum of the weights, and huber_loss's by the count.
Var mse_loss(const Var& x, const Var& target, std::string_view reduction, const Var& weight);
Var l1_loss(const Var& x, const Var& target, std::string_view reduction, const Var& weight);
Var huber_loss(const Var& x, const Var& target, std::string_view reduction, double delta, const Var& weight);
Var smooth_l1_loss(const Var& x, const Var& target, std::string_view reduction, double beta);

// Each logarithm stops at -100.
Var binary_cross_entropy(const Var& p, const Var& target, const Var& weight, std::string_view reduction);
Var binary_cross_entropy_with_logits(const Var& logits, const Var& target, const Var& weight,
                                     std::string_view reduction, const Var& positive_weight);
Var multilabel_soft_margin_loss(const Var& logits, const Var& target, const Var& weight,
                                std::string_view reduction);
// The reduction may also be "batchmean". A target of zero adds nothing, and gets a gradient of zero.
Var kl_div(const Var& log_q, const Var& target, std::string_view reduction, bool is_log_target);

// A variance below `eps` counts as eps, and still gets the gradient there.
Var gaussian_nll_loss(const Var& mean, const Var& target, const Var& variance, bool is_full, double eps,
                      std::string_view reduction);
Var poisson_nll_loss(const Var& x, const Var& target, bool is_log_rate, bool is_full, double eps,
                     std::string_view reduction);

// The targets are 1 or -1. At the margin itself, the loss has the gradient of its sloping side.
Var soft_margin_loss(const Var& x, const Var& target, std::string_view reduction);
Var hinge_embedding_loss(const Var& x, const Var& target, double margin, std::string_view reduction);
Var margin_ranking_loss(const Var& a, const Var& b, const Var& target, double margin,
                        std::string_view reduction);

// These compare vectors along the last dimension.
Var cosine_embedding_loss(const Var& a, const Var& b, const Var& target, double margin,
                          std::string_view reduction);
Var triplet_margin_loss(const Var& anchor, const Var& positive, const Var& negative, double margin,
                        double order, double eps, bool swaps, std::string_view reduction);

}  // namespace tg
