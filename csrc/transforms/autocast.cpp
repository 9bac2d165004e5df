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

constexpr std::string_view kProductsOnGpu[] = {"addmv", "mv"};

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

// The GPU's usual dtype is float16, whose range these would soon leave.
constexpr std::string_view kSensitiveOnGpu[] = {
    "acos",       "asin",        "cosh",       "cosine_similarity",
    "cumprod",    "cumsum",      "dist",       "erfinv",
    "exp",        "expm1",       "group_norm", "interpolate",
    "layer_norm", "log",         "log10",      "log1p",
    "log2",       "log_softmax", "logsumexp",  "norm",
    "normalize",  "pdist",       "pow",        "reciprocal",
    "renorm",     "rms_norm",    "rsqrt",      "sinh",
    "softmax",    "softmin",     "softplus",   "square",
    "sum",        "tan",         "vector_norm"};

constexpr std::string_view kPlainLinalg[] = {"cross", "diagonal", "norm", "vector_norm"};

}  // namespace

Autocast autocast_rule(std::string_view function) {
  const bool is_linalg = function.starts_with("_linalg_");
  for (const std::string_view space : {"_linalg_", "_nn_"}) {
    if (function.starts_with(space)) function.remove_prefix(space.size());
  }
  const auto is_in = [&](const auto& names) { return std::ranges::count(names, function) > 0; };
  if (is_in(kProducts)) return Autocast::ToLow;
  if (is_in(kProductsOnGpu)) return Autocast::ToLowOnGpu;
  const bool is_sensitive =
      is_in(kSensitive) || function.ends_with("_loss") || (is_linalg && !is_in(kPlainLinalg));
  if (is_sensitive) return Autocast::ToFloat32;
  return is_in(kSensitiveOnGpu) ? Autocast::ToFloat32OnGpu : Autocast::Unchanged;
}

Var autocast(Autocast rule, const Var& operand) {
  if (!is_in_force(rule) || operand.device() == Device::Meta) return operand;
  const bool on_gpu = operand.device() == Device::Cuda;
  const Precision& precision = thread_precision.of(on_gpu);
  if (!precision.is_mixed || (!on_gpu && !applies_to_cpu(rule))) return operand;
  const DType dtype = operand.dtype();
  if (!is_floating(dtype) || dtype == DType::Float64 || operand.value().is_number()) return operand;
  const bool is_product = rule == Autocast::ToLow || rule == Autocast::ToLowOnGpu;
  return is_product ? rounded_operand(operand, precision.low) : cast(operand, DType::Float32);
}

}  // namespace tg
