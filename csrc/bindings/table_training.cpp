// Rows for tapegrad.nn.functional.
#include "autograd/write.h"
#include "bindings/function.h"
#include "ops/activations.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/distances.h"
#include "ops/elementwise_losses.h"
#include "ops/embeddings.h"
#include "ops/losses.h"
#include "ops/noise.h"
#include "ops/normalization.h"
#include "ops/patches.h"
#include "ops/products.h"
#include "ops/resampling.h"
#include "ops/views.h"

namespace tg::python {
namespace {

using In = const Var&;
using Text = std::string_view;
using Flag = std::optional<bool>;
using Sizes = const Shape&;

template <const Pointwise& Op>
Var activate(In x, bool is_in_place) {
  static const std::string writer = concat(Op.name(), "_");
  if (!is_in_place) return Op(x);
  Op.in_place(writer.c_str(), x, {x});
  return x;
}

// A row whose last parameter is `inplace`.
template <auto Function, class... Parameters>
void bind_with_inplace(Table& table, const char* name, const char* parameters, const char* doc) {
  static const std::string writer = concat(name, "_");
  table.add(
      kFunction, concat(name, "(input, ", parameters, "inplace=False)").c_str(),
      [](In x, Parameters... rest, bool is_in_place) {
        if (!is_in_place) return Function(x, rest...);
        const Var source = is_tracked(x) ? protect_from_write(x, x) : x;
        if (const Var result = Function(source, rest...); !result.is(source))
          write_result(writer.c_str(), x, result);
        return x;
      },
      doc);
}

Var relu6(In x) { return hardtanh(x, 0, 6); }

void bind_activations(Table& table) {
  table.add(kFunction, "relu(input, inplace=False)", activate<relu>, "max(input, 0)");
  table.add(kFunction, "silu(input, inplace=False)", activate<silu>, "input * sigmoid(input)");
  table.add(kFunction, "gelu(input, approximate='none')", gelu,
            "The input times its standard normal probability, exactly or by the 'tanh' formula.");
  table.add(kFunction, "mish(input, inplace=False)", activate<mish>, "input * tanh(softplus(input))");
  table.add(kFunction, "hardsigmoid(input, inplace=False)", activate<hardsigmoid>, "relu6(input + 3) / 6");
  table.add(kFunction, "hardswish(input, inplace=False)", activate<hardswish>, "input * hardsigmoid(input)");
  table.add_pointwise(kFunction, "logsigmoid(input)", logsigmoid,
                      "log(sigmoid(input)), without overflow or cancellation.");
  bind_with_inplace<leaky_relu, double>(table, "leaky_relu", "negative_slope=0.01, ",
                                        "The input, times `negative_slope` where it is negative.");
  bind_with_inplace<rrelu, double, double, bool>(
      table, "rrelu", "lower=0.125, upper=0.3333333333333333, training=False, ",
      "`leaky_relu` with random slopes from [lower, upper) in training, and their mean otherwise.");
  bind_with_inplace<elu, double>(table, "elu", "alpha=1.0, ",
                                 "The input where it is positive, and alpha * expm1(input) elsewhere.");
  bind_with_inplace<celu, double>(
      table, "celu", "alpha=1.0, ",
      "The input where it is positive, and alpha * expm1(input / alpha) elsewhere.");
  bind_with_inplace<selu>(table, "selu", "",
                          "`elu`, scaled so that it keeps a mean of 0 and a variance of 1.");
  bind_with_inplace<hardtanh, double, double>(
      table, "hardtanh", "min_val=-1.0, max_val=1.0, ",
      "Limits the elements to [min_val, max_val]. At a bound the gradient is zero.");
  bind_with_inplace<relu6>(table, "relu6", "", "hardtanh(input, 0, 6)");
  bind_with_inplace<threshold, double, double>(
      table, "threshold", "threshold, value, ",
      "The input where it is above the threshold, and `value` elsewhere.");
  table.add(kFunction, "softplus(input, beta=1.0, threshold=20.0)", softplus,
            "log(1 + exp(beta * input)) / beta, and the input itself where beta * input > threshold.");
  table.add(kFunction, "softsign(input)", softsign, "input / (1 + abs(input))");
  table.add(kFunction, "tanhshrink(input)", [](In x) { return x - tanh(x); }, "input - tanh(input)");
  table.add(kFunction, "hardshrink(input, lambd=0.5)", hardshrink,
            "Zeroes the elements within `lambd` of zero.");
  table.add(kFunction, "softshrink(input, lambd=0.5)", softshrink,
            "Moves each element up to `lambd` towards zero.");
  table.add(kFunction, "glu(input, dim=-1)", glu,
            "The first half along `dim`, times the sigmoid of the second.");
  table.add(
      kFunction, "gumbel_softmax(logits, tau: Operand=1, hard=False, eps=1e-10, dim=-1)",
      [](In logits, In tau, bool is_hard, double, int64_t dim) {
        return gumbel_softmax(logits, tau, is_hard, dim);
      },
      "A relaxed one-hot sample at temperature `tau`; with `hard`, a one-hot one with the relaxed gradient.\n"
      "`eps` changes nothing, as in PyTorch.");
}

// Dropout's rule reads no input, so the in-place form needs no copy.
Var dropped(In x, In result, bool is_in_place) {
  if (!is_in_place || result.is(x)) return result;
  write_result("dropout_", x, result);
  return x;
}

// The dimensions after (batch, channels).
int rank_of_channel(const char* op, In x) {
  if (x.rank() < 2) fail(op, ": needs the shape (batch, channels, ...), not ", x.shape());
  return x.rank() - 2;
}

void bind_dropouts(Table& table) {
  table.add(
      kFunction, "dropout(input, p=0.5, training=True, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        return dropped(x, dropout(x, p, is_training), is_in_place);
      },
      "In training, zeroes each element with probability `p` and divides the rest by 1 - p.");
  table.add(
      kFunction, "dropout1d(input, p=0.5, training=True, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        if (x.rank() != 2 && x.rank() != 3)
          fail("dropout1d: needs 2 or 3 dimensions, but the shape is ", x.shape());
        return dropped(x, channel_dropout("dropout1d", x, 1, p, is_training), is_in_place);
      },
      "`dropout` of whole channels of (batch, channels, length) or (channels, length).");
  table.add(
      kFunction, "dropout2d(input, p=0.5, training=True, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        return dropped(x, channel_dropout("dropout2d", x, rank_of_channel("dropout2d", x), p, is_training),
                       is_in_place);
      },
      "`dropout` of whole channels of (batch, channels, ...).");
  table.add(
      kFunction, "dropout3d(input, p=0.5, training=True, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        const int rank = x.rank() == 5 ? 3 : std::max(x.rank() - 1, 0);
        return dropped(x, channel_dropout("dropout3d", x, rank, p, is_training), is_in_place);
      },
      "`dropout` of whole channels of (batch, channels, depth, height, width), or of (channels, ...).");
  table.add(
      kFunction, "alpha_dropout(input, p=0.5, training=False, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        return dropped(x, alpha_dropout("alpha_dropout", x, 0, p, is_training), is_in_place);
      },
      "Dropout that keeps the mean of 0 and the variance of 1 that `selu` gives.");
  table.add(
      kFunction, "feature_alpha_dropout(input, p=0.5, training=False, inplace=False)",
      [](In x, double p, bool is_training, bool is_in_place) {
        const char* op = "feature_alpha_dropout";
        return dropped(x, alpha_dropout(op, x, rank_of_channel(op, x), p, is_training), is_in_place);
      },
      "`alpha_dropout` of whole channels of (batch, channels, ...).");
}

// Older scripts choose the reduction with two flags, which then overrule its name.
Text chosen(Flag averages, Flag reduces, Text reduction) {
  if (!averages && !reduces) return reduction;
  return !reduces.value_or(true) ? "none" : averages.value_or(true) ? "mean" : "sum";
}

// Predictions (n, 1) and targets (n,) broadcast into all pairs, which is seldom meant.
Var compared(const char* op, In x, In target) {
  if (x.shape() != target.shape()) {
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
      kFunction,
      "cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean', label_smoothing=0.0)",
      [](In x, In target, In weight, Flag averages, int64_t ignored, Flag reduces, Text reduction,
         double smoothing) {
        return cross_entropy(x, target, weight, ignored, chosen(averages, reduces, reduction), smoothing);
      },
      "The loss of logits (batch, classes, ...) against class numbers or class probabilities.");
  table.add(
      kFunction,
      "nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, "
      "reduction='mean')",
      [](In x, In target, In weight, Flag averages, int64_t ignored, Flag reduces, Text reduction) {
        return nll_loss(x, target, weight, ignored, chosen(averages, reduces, reduction));
      },
      "Minus the log-probability of each target class, from an input (batch, classes, ...).");
  table.add(
      kFunction,
      "multi_margin_loss(input, target, p=1, margin=1.0, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In x, In target, int64_t p, double margin, In weight, Flag averages, Flag reduces, Text reduction) {
        return multi_margin_loss(x, target, p, margin, weight, chosen(averages, reduces, reduction));
      },
      "relu(margin - the target's score + another's) ** p, summed and divided by the number of classes.");
  table.add(
      kFunction, "multilabel_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, Flag averages, Flag reduces, Text reduction) {
        return multilabel_margin_loss(x, target, chosen(averages, reduces, reduction));
      },
      "`multi_margin_loss` for several classes, which each row of the target lists up to its first -1.");
  table.add(
      kFunction,
      "binary_cross_entropy(input, target, weight=None, size_average=None, reduce=None, reduction='mean')",
      [](In p, In target, In weight, Flag averages, Flag reduces, Text reduction) {
        return binary_cross_entropy(p, target, weight, chosen(averages, reduces, reduction));
      },
      "-target * log(input) - (1 - target) * log(1 - input), with each logarithm stopped at -100.");
  table.add(
      kFunction,
      "binary_cross_entropy_with_logits(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean', pos_weight=None)",
      [](In x, In target, In weight, Flag averages, Flag reduces, Text reduction, In positive_weight) {
        return binary_cross_entropy_with_logits(x, target, weight, chosen(averages, reduces, reduction),
                                                positive_weight);
      },
      "`binary_cross_entropy` of sigmoid(input), exact at any logit. `pos_weight` scales the positive term.");
  table.add(
      kFunction,
      "multilabel_soft_margin_loss(input, target, weight=None, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In x, In target, In weight, Flag averages, Flag reduces, Text reduction) {
        return multilabel_soft_margin_loss(x, target, weight, chosen(averages, reduces, reduction));
      },
      "`binary_cross_entropy_with_logits`, averaged over the last dimension.");
  table.add(
      kFunction, "kl_div(input, target, size_average=None, reduce=None, reduction='mean', log_target=False)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, bool is_log_target) {
        return kl_div(x, target, chosen(averages, reduces, reduction), is_log_target);
      },
      "target * (log(target) - input), for log-probabilities as the input.\n"
      "'batchmean' gives the divergence of an average row; 'mean' also divides by the classes.");
}

void bind_regression_losses(Table& table) {
  table.add(
      kFunction, "mse_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, In weight) {
        return mse_loss(x, compared("mse_loss", x, target), chosen(averages, reduces, reduction), weight);
      },
      "(input - target) ** 2. With weights, the mean divides by their sum.");
  table.add(
      kFunction, "l1_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, In weight) {
        return l1_loss(x, compared("l1_loss", x, target), chosen(averages, reduces, reduction), weight);
      },
      "abs(input - target). With weights, the mean divides by their sum.");
  table.add(
      kFunction, "huber_loss(input, target, reduction='mean', delta=1.0, weight=None)",
      [](In x, In target, Text reduction, double delta, In weight) {
        return huber_loss(x, compared("huber_loss", x, target), reduction, delta, weight);
      },
      "Half the squared error up to an error of `delta`, and linear from there.");
  table.add(
      kFunction, "smooth_l1_loss(input, target, size_average=None, reduce=None, reduction='mean', beta=1.0)",
      [](In x, In target, Flag averages, Flag reduces, Text reduction, double beta) {
        return smooth_l1_loss(x, compared("smooth_l1_loss", x, target), chosen(averages, reduces, reduction),
                              beta);
      },
      "`huber_loss` with a delta of `beta`, divided by `beta`.");
  table.add(
      kFunction, "gaussian_nll_loss(input, target, var: Operand, full=False, eps=1e-06, reduction='mean')",
      gaussian_nll_loss,
      "(log(var) + (input - target) ** 2 / var) / 2, with `var` at least `eps`. `full` adds the constant.");
  table.add(
      kFunction,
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
      kFunction, "soft_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, Flag averages, Flag reduces, Text reduction) {
        return soft_margin_loss(x, target, chosen(averages, reduces, reduction));
      },
      "log(1 + exp(-target * input)), for targets of 1 and -1.");
  table.add(
      kFunction,
      "hinge_embedding_loss(input, target, margin=1.0, size_average=None, reduce=None, reduction='mean')",
      [](In x, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return hinge_embedding_loss(x, target, margin, chosen(averages, reduces, reduction));
      },
      "The input where the target is 1, and max(margin - input, 0) where it is -1.");
  table.add(
      kFunction,
      "margin_ranking_loss(input1, input2, target, margin=0.0, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In a, In b, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return margin_ranking_loss(a, b, target, margin, chosen(averages, reduces, reduction));
      },
      "max(margin - target * (input1 - input2), 0)");
  table.add(
      kFunction,
      "cosine_embedding_loss(input1, input2, target, margin=0.0, size_average=None, reduce=None, "
      "reduction='mean')",
      [](In a, In b, In target, double margin, Flag averages, Flag reduces, Text reduction) {
        return cosine_embedding_loss(a, b, target, margin, chosen(averages, reduces, reduction));
      },
      "1 - cosine where the target is 1, and max(cosine - margin, 0) where it is -1.");
  table.add(
      kFunction,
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

std::vector<double> scale_factors(py::handle given) {
  const bool is_sequence = PyTuple_Check(given.ptr()) || PyList_Check(given.ptr());
  std::vector<double> factors;
  for (const py::handle item : is_sequence ? py::tuple(py::reinterpret_borrow<py::object>(given))
                                           : py::tuple(py::make_tuple(given))) {
    if (!Argument<double>::kType.accepts(item))
      fail<ErrorKind::Type>("interpolate: a scale factor must be a number, not ",
                            Py_TYPE(item.ptr())->tp_name);
    factors.push_back(Argument<double>::load(item));
  }
  return factors;
}

Var resized(In x, const std::optional<Shape>& size, py::handle scale, Text mode, Flag aligns_corners,
            Flag recomputes, bool antialiases) {
  const int rank = x.rank() - 2;
  if (rank < 1 || rank > 3)
    fail<ErrorKind::NotImplemented>(
        "interpolate: needs (batch, channels) and 1 to 3 more dimensions, not shape ", x.shape());
  if (size.has_value() != scale.is_none() || (size && recomputes.value_or(false)))
    fail<ErrorKind::Value>(
        "interpolate: give either size, or scale_factor and perhaps recompute_scale_factor");
  std::vector<double> factors = size ? std::vector<double>() : scale_factors(scale);
  Shape sizes = size.value_or(Shape(static_cast<int>(factors.size()), 0));
  if (sizes.size() != 1 && sizes.size() != rank)
    fail<ErrorKind::Value>("interpolate: shape ", x.shape(), " has ", rank, " dimensions to resize, not ",
                           sizes.size());
  if (sizes.size() == 1) sizes = Shape(rank, sizes[0]);
  if (!size) factors.resize(rank, double{factors[0]});
  for (int d = 0; d < std::ssize(factors); ++d) {
    const double scaled = static_cast<double>(x.size(d + 2)) * factors[d];
    if (!(scaled >= 1 && scaled < 0x1p58))
      fail("interpolate: cannot scale a size of ", x.size(d + 2), " by ", factors[d]);
    sizes[d] = static_cast<int64_t>(scaled);
  }
  if (recomputes.value_or(false)) factors.clear();
  return interpolate(x, sizes, factors, mode, aligns_corners, antialiases);
}

void bind_images(Table& table) {
  table.add(
      kFunction, "pad(input, pad, mode='constant', value: Operand=None)", pad,
      "Adds (before, after) elements to each dimension, from the last one backwards; negative amounts crop.\n"
      "The mode is 'constant', 'reflect', 'replicate' or 'circular'.");
  table.add(
      kFunction,
      "interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
      "recompute_scale_factor=None, antialias=False)",
      resized,
      "Resizes the dimensions after (batch, channels).\n"
      "The mode is 'nearest', 'nearest-exact', 'linear', 'bilinear', 'bicubic', 'trilinear' or 'area'.");
  table.add(
      kFunction, "grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)",
      [](In x, In grid, Text mode, Text padding, Flag aligns) {
        return grid_sample(x, grid, mode, padding, aligns.value_or(false));
      },
      "Reads (batch, channels, ...) at the grid's points (x, y, ...), whose coordinates span [-1, 1].");
  table.add(
      kFunction, "affine_grid(theta, size, align_corners=None)",
      [](In theta, Sizes size, Flag aligns) { return affine_grid(theta, size, aligns.value_or(false)); },
      "The grid with which `grid_sample` applies a batch of affine maps, for an output of this size.");
  table.add(
      kFunction, "unfold(input, kernel_size, dilation=1, padding=0, stride=1)",
      [](In x, Sizes size, Sizes dilation, Sizes padding, Sizes stride) {
        return unfold_patches(x, {size, dilation, padding, stride});
      },
      "The sliding patches of images, as (batch, channels * patch elements, patches).");
  table.add(
      kFunction, "fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)",
      [](In x, Sizes image, Sizes size, Sizes dilation, Sizes padding, Sizes stride) {
        return fold_patches(x, image, {size, dilation, padding, stride});
      },
      "Adds the patches that `unfold` takes back into images.");
}

// out[..., o] = a[..., i] weight[o, i, j] b[..., j] + bias[o]
Var bilinear(In a, In b, In weight, In bias) {
  if (weight.rank() != 3 || b.rank() == 0 || a.shape() != b.shape().without_last(1) + Shape{weight.size(1)} ||
      b.size(-1) != weight.size(2) || (bias && bias.shape() != Shape{weight.size(0)}))
    fail("bilinear: inputs of shapes ", a.shape(), " and ", b.shape(), " do not fit a weight of shape ",
         weight.shape(), " and its bias");
  const Var halfway = unflatten(linear(b, flatten(weight, 0, 1)), -1, weight.shape().first(2));
  return add_optional(select(matmul(halfway, unsqueeze(a, -1)), -1, 0), bias);
}

void bind_maps(Table& table) {
  using Limit = std::optional<double>;
  using Row = std::optional<int64_t>;
  table.add(kFunction, "linear(input, weight, bias=None)", linear, "input @ weight.T + bias");
  table.add(kFunction, "mixed_linear(input, weight, bias=None)", mixed_linear,
            "`linear`, which also takes a 16-bit weight and bias for a float32 input, and gives float32.");
  table.add(kFunction, "bilinear(input1, input2, weight, bias=None)", bilinear,
            "input1 @ weight[i] @ input2 + bias[i], for each output i.");
  table.add(kFunction, "one_hot(tensor, num_classes=-1)", one_hot,
            "int64 rows with a single 1. By default the largest class number sets their length.");
  table.add(
      kFunction,
      "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, "
      "sparse=False)",
      [](In ids, In weight, Row padding, Limit max_norm, double order, bool scales, bool) {
        return look_up(ids, weight, {padding, max_norm, order, scales});
      },
      "The weight's rows at these positions. The row at `padding_idx` gets no gradient.\n"
      "`max_norm` first shortens those rows in place. The gradient is dense whatever `sparse` says.");
  table.add(
      kFunction,
      "embedding_bag(input, weight, offsets=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, "
      "mode='mean', sparse=False, per_sample_weights=None, include_last_offset=False, padding_idx=None)",
      [](In ids, In weight, In offsets, Limit max_norm, double order, bool scales, Text mode, bool,
         In id_weights, bool has_last, Row padding) {
        return embedding_bag(ids, weight, offsets, has_last, mode, id_weights,
                             {padding, max_norm, order, scales});
      },
      "The 'sum', 'mean' or 'max' of the embeddings in each row of ids, or from one offset to the next.\n"
      "The gradient is dense whatever `sparse` says.");
  table.add(kFunction, "normalize(input, p=2.0, dim=1, eps=1e-12)", normalize,
            "input / max(its p-norm along `dim`, eps)");
  table.add(kFunction, "local_response_norm(input, size, alpha=0.0001, beta=0.75, k=1.0)",
            local_response_norm,
            "input / (k + alpha * mean(input^2)) ** beta, over `size` neighbouring channels.");
  table.add(kFunction, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", layer_norm,
            "(input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions.");
  table.add(kFunction, "rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm,
            "input / sqrt(mean(input^2) + eps) * weight, over the last dimensions.");
  table.add(kFunction,
            "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, "
            "scale=None, enable_gqa=False)",
            scaled_dot_product_attention,
            "softmax(query @ key.mT * scale + mask) @ value, in memory linear in the length.\n"
            "A bool mask keeps what is true. A query that sees no key gives zeros.");
  table.add(kFunction, "rope(input, offset: Operand=0, *, base=10000.0, interleaved=False, frequencies=None)",
            rope,
            "Rotary position embedding of (..., length, dim), whose first position is `offset`.\n"
            "Pair i turns by base^(-2i / dim), or frequencies[i], for each position. The pairs are (i, i + "
            "dim / 2), or neighbours when interleaved.");
}

// PyTorch has these at the top level too.
void bind_shared(Table& table) {
  table.add(kFunction, "prelu(input, weight)", prelu,
            "`leaky_relu` with one learned slope, or one for each channel.");
  table.add(kFunction, "cosine_similarity(x1, x2, dim=1, eps=1e-08)", cosine_similarity,
            "The cosine of the angle between vectors along `dim`, whose norms count as at least `eps`.");
  table.add(kFunction, "pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)", pairwise_distance,
            "The p-norm of x1 - x2 + eps, along the last dimension.");
  table.add(kFunction, "pdist(input, p=2.0)", pdist, "The distances between all the pairs of rows i < j.");
  table.add(kFunction, "pixel_shuffle(input, upscale_factor)", pixel_shuffle,
            "Spreads each factor^2 channels over a square of pixels.");
  table.add(kFunction, "pixel_unshuffle(input, downscale_factor)", pixel_unshuffle,
            "The inverse of `pixel_shuffle`.");
}

}  // namespace

void bind_training(Table& table) {
  Table functional = table.with_prefix("_nn_");
  for (const auto bind : {bind_activations, bind_dropouts, bind_class_losses, bind_regression_losses,
                          bind_margin_losses, bind_images, bind_maps})
    bind(functional);
  bind_shared(table);
}

}  // namespace tg::python
