#include "transforms/autocast.h"

#include "autograd/basic_ops.h"

namespace tg {
namespace {

constexpr std::string_view kProducts[] = {"addbmm",
                                          "addmm",
                                          "baddbmm",
                                          "bilinear",
                                          "bmm",
                                          "conv1d",
                                          "conv2d",
                                          "conv3d",
                                          "conv_transpose1d",
                                          "conv_transpose2d",
                                          "conv_transpose3d",
                                          "einsum",
                                          "inner",
                                          "linear",
                                          "matmul",
                                          "mixed_linear",
                                          "mm",
                                          "multi_dot",
                                          "prelu",
                                          "scaled_dot_product_attention",
                                          "tensordot",
                                          "vecdot"};

// Besides these: every loss, and the rest of linalg.
constexpr std::string_view kSensitive[] = {"_recur",
                                           "binary_cross_entropy",
                                           "binary_cross_entropy_with_logits",
                                           "cdist",
                                           "cholesky_solve",
                                           "cross_entropy",
                                           "det",
                                           "grid_sample",
                                           "inverse",
                                           "kl_div",
                                           "logdet",
                                           "nanquantile",
                                           "polar",
                                           "prod",
                                           "quantile",
                                           "slogdet",
                                           "trace",
                                           "view_as_complex"};

constexpr std::string_view kPlainLinalg[] = {"cross", "diagonal", "norm", "vector_norm"};

}  // namespace

Autocast autocast_rule(std::string_view function) {
  const bool is_linalg = function.starts_with("_linalg_");
  for (const std::string_view space : {"_linalg_", "_nn_"}) {
    if (function.starts_with(space)) function.remove_prefix(space.size());
  }
  const auto is_in = [&](const auto& names) { return std::ranges::count(names, function) > 0; };
  if (is_in(kProducts)) return Autocast::ToLow;
  const bool is_sensitive =
      is_in(kSensitive) || function.ends_with("_loss") || (is_linalg && !is_in(kPlainLinalg));
  return is_sensitive ? Autocast::ToFloat32 : Autocast::Unchanged;
}

Var autocast(Autocast rule, const Var& operand) {
  if (!thread_precision.is_mixed || rule == Autocast::Unchanged) return operand;
  const DType dtype = operand.dtype();
  if (!is_floating(dtype) || dtype == DType::Float64 || operand.value().is_number()) return operand;
  return rule == Autocast::ToLow ? rounded_operand(operand, thread_precision.low)
                                 : cast(operand, DType::Float32);
}

}  // namespace tg
