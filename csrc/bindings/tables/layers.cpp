// Rows for the layers of tapegrad.nn.functional: convolutions, pooling, resizing, norms, embeddings and
// attention.
#include "autograd/basic_ops.h"
#include "bindings/module.h"
#include "ops/indexing/patches.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/distances.h"
#include "ops/linalg/products.h"
#include "ops/linalg/quantized.h"
#include "ops/nn/attention.h"
#include "ops/nn/channel_norms.h"
#include "ops/nn/convolution.h"
#include "ops/nn/embeddings.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/recurrent.h"
#include "ops/nn/resampling.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

// The name of a function of each rank. It lasts as long as the process, as an op's name must.
template <int Rank>
const char* ranked(const char* stem) {
  return (new std::string(concat(stem, Rank, "d")))->c_str();
}

template <int Rank>
struct Names {
  static inline const char* const conv = ranked<Rank>("conv");
  static inline const char* const conv_transpose = ranked<Rank>("conv_transpose");
  static inline const char* const max_pool = ranked<Rank>("max_pool");
  static inline const char* const avg_pool = ranked<Rank>("avg_pool");
  static inline const char* const adaptive_max_pool = ranked<Rank>("adaptive_max_pool");
  static inline const char* const adaptive_avg_pool = ranked<Rank>("adaptive_avg_pool");
};

py::object maxima(const Vars& pooled, bool has_indices) {
  return has_indices ? to_python(Vars{pooled[0], cast(pooled[1], DType::Int64)}) : to_python(pooled[0]);
}

// None, in a list of sizes, keeps the input's.
Shape output_size(const char* op, In x, py::handle given) {
  if (Argument<Shape>::kType.accepts(given)) return Argument<Shape>::load(given);
  if (!is_list_or_tuple(given))
    fail<ErrorKind::Type>(op, ": output_size is an int or a tuple, not ", type_name(given));
  const py::tuple sizes(owned(given));
  Shape shape;
  int64_t dim = -static_cast<int64_t>(sizes.size());
  if (-dim > x.rank()) fail(op, ": got ", -dim, " output sizes for an input of shape ", x.shape());
  for (const py::handle size : sizes) {
    shape.push_back(size.is_none() ? x.size(dim) : Argument<int64_t>::load(size));
    ++dim;
  }
  return shape;
}

template <int Rank>
Var averages(In x, Ints kernel, Ints stride, Ints padding, bool rounds_up, bool counts_padding,
             std::optional<int64_t> divisor) {
  const char* op = Names<Rank>::avg_pool;
  return average_pool(op, x, pooling_windows(op, x, Rank, {kernel, stride, padding, {1}}, rounds_up),
                      {divisor, counts_padding});
}

template <int Rank>
void bind_sliding(Table& table) {
  using N = Names<Rank>;
  const auto add = [&](const char* name, const char* parameters, auto function, const char* doc = "",
                       unsigned rule = 0) {
    table.add(kFunction | rule, concat(name, parameters).c_str(), function, doc);
  };
  add(
      N::conv, "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
      [](In x, In weight, In bias, Ints stride, Ints padding, Ints dilation, int64_t groups) {
        return convolution(x, weight, bias, {N::conv, Rank, stride, padding, dilation, groups});
      },
      "Slides a weight (outputs, inputs / groups, kernel...) over ([batch,] inputs, spatial...).\n"
      "The padding is numbers, 'valid' or 'same'.",
      kToLow);
  add(N::conv, "(input, weight, bias=None, stride=1, padding='valid', dilation=1, groups=1)",
      [](In x, In weight, In bias, Ints stride, std::string_view padding, Ints dilation, int64_t groups) {
        return convolution(x, weight, bias, {N::conv, Rank, stride, {0}, dilation, groups}, padding);
      });
  add(
      N::conv_transpose,
      "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
      [](In x, In weight, In bias, Ints stride, Ints padding, Ints extra, int64_t groups, Ints dilation) {
        return transposed_convolution(x, weight, bias,
                                      {N::conv_transpose, Rank, stride, padding, dilation, groups}, extra);
      },
      "The adjoint of a convolution. The weight is (inputs, outputs / groups, kernel...).", kToLow);
  add(
      N::max_pool,
      "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False)",
      [](In x, Ints kernel, Ints stride, Ints padding, Ints dilation, bool rounds_up, bool has_indices) {
        const auto windows =
            pooling_windows(N::max_pool, x, Rank, {kernel, stride, padding, dilation}, rounds_up);
        return maxima(max_pool(N::max_pool, x, windows, has_indices), has_indices);
      },
      "The largest value of each window and, if asked for, its position in the flattened plane.");
  if constexpr (Rank == 1) {
    add(
        N::avg_pool, "(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)",
        [](In x, Ints kernel, Ints stride, Ints padding, bool rounds_up, bool counts_padding) {
          return averages<1>(x, kernel, stride, padding, rounds_up, counts_padding, std::nullopt);
        },
        "The mean of each window.");
  } else {
    add(N::avg_pool,
        "(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
        "divisor_override=None)",
        averages<Rank>, "The mean of each window.");
  }
  add(
      N::adaptive_max_pool, "(input, output_size, return_indices=False)",
      [](In x, py::handle size, bool has_indices) {
        const char* op = N::adaptive_max_pool;
        return maxima(max_pool(op, x, adaptive_windows(op, x, Rank, output_size(op, x, size))), has_indices);
      },
      "The largest value of windows chosen to give an output of this size. None keeps a size.");
  add(
      N::adaptive_avg_pool, "(input, output_size)",
      [](In x, py::handle size) {
        const char* op = N::adaptive_avg_pool;
        return average_pool(op, x, adaptive_windows(op, x, Rank, output_size(op, x, size)));
      },
      "The mean of windows chosen to give an output of this size. None keeps a size.");
}

template <auto Normalize>
Var with_running_moments(In x, In mean, In variance, In weight, In bias, bool uses_input, In momentum,
                         double epsilon) {
  return Normalize(x, {mean, variance, momentum}, weight, bias, uses_input, epsilon);
}

std::vector<double> scale_factors(py::handle given) {
  const bool is_sequence = is_list_or_tuple(given);
  std::vector<double> factors;
  for (const py::handle item : is_sequence ? py::tuple(owned(given)) : py::tuple(py::make_tuple(given))) {
    if (!Argument<double>::kType.accepts(item))
      fail<ErrorKind::Type>("interpolate: a scale factor must be a number, not ", type_name(item));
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
  table.add(kFunction | kToFloat32OnGpu,
            "interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
            "recompute_scale_factor=None, antialias=False)",
            resized,
            "Resizes the dimensions after (batch, channels).\n"
            "The mode is 'nearest', 'nearest-exact', 'linear', 'bilinear', 'bicubic', 'lanczos', 'trilinear' "
            "or 'area'.");
  table.add(
      kFunction | kToFloat32,
      "grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)",
      [](In x, In grid, Text mode, Text padding, Flag aligns) {
        return grid_sample(x, grid, mode, padding, aligns.value_or(false));
      },
      "Reads (batch, channels, ...) at the grid's points (x, y, ...), whose coordinates span [-1, 1].");
  table.add(
      kFunction, "affine_grid(theta, size, align_corners=None)",
      [](In theta, Ints size, Flag aligns) { return affine_grid(theta, size, aligns.value_or(false)); },
      "The grid with which `grid_sample` applies a batch of affine maps, for an output of this size.");
  table.add(
      kFunction, "unfold(input, kernel_size, dilation=1, padding=0, stride=1)",
      [](In x, Ints size, Ints dilation, Ints padding, Ints stride) {
        return unfold_patches(x, {size, dilation, padding, stride});
      },
      "The sliding patches of images, as (batch, channels * patch elements, patches).");
  table.add(
      kFunction, "fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)",
      [](In x, Ints image, Ints size, Ints dilation, Ints padding, Ints stride) {
        return fold_patches(x, image, {size, dilation, padding, stride});
      },
      "Adds the patches that `unfold` takes back into images.");
}

void bind_maps(Table& table) {
  using Limit = std::optional<double>;
  using Row = std::optional<int64_t>;
  table.add(kFunction | kToLow, "linear(input, weight, bias=None)", linear, "input @ weight.T + bias");
  table.add(kFunction | kToLow, "mixed_linear(input, weight, bias=None)", mixed_linear,
            "`linear`, which also takes a 16-bit weight and bias for a float32 input, and gives float32.");
  table.add(kFunction, "quantize_weight(weight, bits=8)", quantize_weight,
            "A matrix in 8 or 4 bits, with a scale for every 32 values of a row, packed as uint8.");
  table.add(kFunction, "quantized_linear(input, packed, out_features, bias=None)", quantized_linear,
            "`linear` with what `quantize_weight` made, on integer instructions.\n"
            "Unless it is float64, the input is rounded to 8 bits in blocks of 32. Derivatives ignore that.");
  table.add(kFunction, "quantized_embedding(input, packed, num_embeddings, embedding_dim)",
            quantized_embedding, "The rows at these positions of what `quantize_weight` made, in float32.");
  table.add(kFunction | kToLow, "bilinear(input1, input2, weight, bias=None)", bilinear,
            "input1 @ weight[i] @ input2 + bias[i], for each output i.");
  table.add(kFunction, "one_hot(input, num_classes=-1)", one_hot,
            "int64 rows with a single 1. By default the largest class number sets their length.");
  table.add(
      kFunction,
      "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, "
      "sparse=False)",
      [](In ids, In weight, Row padding, Limit max_norm, double order, bool scales, bool sparse) {
        return look_up(ids, weight, {padding, max_norm, order, scales, sparse});
      },
      "The weight's rows at these positions. The row at `padding_idx` gets no gradient.\n"
      "`max_norm` first shortens those rows in place. With `sparse`, the weight gets a sparse gradient.");
  table.add(
      kFunction,
      "embedding_bag(input, weight, offsets=None, max_norm=None, norm_type=2.0, scale_grad_by_freq=False, "
      "mode='mean', sparse=False, per_sample_weights=None, include_last_offset=False, padding_idx=None)",
      [](In ids, In weight, In offsets, Limit max_norm, double order, bool scales, Text mode, bool sparse,
         In id_weights, bool has_last, Row padding) {
        return embedding_bag(ids, weight, offsets, has_last, mode, id_weights,
                             {padding, max_norm, order, scales, sparse});
      },
      "The 'sum', 'mean' or 'max' of the embeddings in each row of ids, or from one offset to the next.\n"
      "With `sparse`, the weight gets a sparse gradient.");
  table.add(kFunction | kToFloat32OnGpu, "normalize(input, p=2.0, dim=1, eps=1e-12)", normalize,
            "input / max(its p-norm along `dim`, eps)");
  table.add(kFunction, "local_response_norm(input, size, alpha=0.0001, beta=0.75, k=1.0)",
            local_response_norm,
            "input / (k + alpha * mean(input^2)) ** beta, over `size` neighbouring channels.");
  table.add(kFunction | kToFloat32OnGpu,
            "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", layer_norm,
            "(input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions.");
  table.add(kFunction | kToFloat32OnGpu, "rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm,
            "input / sqrt(mean(input^2) + eps) * weight, over the last dimensions.");
  table.add(kFunction | kToLow,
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
  table.add(
      kFunction, "rotate_pairs(input, cos, sin, *, interleaved=False)", rotate_pairs,
      "`rope` by angles whose cosines and sines (length, dim / 2) are given, so that layers can share them.");
}

// PyTorch has these at the top level too.
void bind_shared(Table& table) {
  table.add(kFunction | kToFloat32OnGpu, "cosine_similarity(x1, x2, dim=1, eps=1e-08)", cosine_similarity,
            "The cosine of the angle between vectors along `dim`, whose norms count as at least `eps`.");
  table.add(kFunction, "pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)", pairwise_distance,
            "The p-norm of x1 - x2 + eps, along the last dimension.");
  table.add(kFunction | kToFloat32OnGpu, "pdist(input, p=2.0)", pdist,
            "The distances between all the pairs of rows i < j.");
  table.add(kFunction, "pixel_shuffle(input, upscale_factor)", pixel_shuffle,
            "Spreads each factor^2 channels over a square of pixels.");
  table.add(kFunction, "pixel_unshuffle(input, downscale_factor)", pixel_unshuffle,
            "The inverse of `pixel_shuffle`.");
  table.add(
      kFunction, "channel_shuffle(input, groups)", channel_shuffle,
      "Splits the channels of (batch, channels, ...) into groups, and takes one from each group in turn.");
}

}  // namespace

void bind_layers(Table& table) {
  Table functional = table.with_prefix("_nn_");
  bind_sliding<1>(functional);
  bind_sliding<2>(functional);
  bind_sliding<3>(functional);
  bind_images(functional);
  bind_maps(functional);
  bind_shared(table);
  functional.add(
      kFunction,
      "batch_norm(input, running_mean=None, running_var=None, weight=None, bias=None, training=False, "
      "momentum: Operand=0.1, eps=1e-05)",
      with_running_moments<batch_norm>,
      "Standardizes each channel of (batch, channels, ...): in training by its own statistics, which the "
      "running ones then move towards, and otherwise by the running ones.");
  functional.add(kFunction,
                 "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
                 "use_input_stats=True, momentum: Operand=0.1, eps=1e-05)",
                 with_running_moments<instance_norm>, "`batch_norm`, with each sample's own statistics.");
  functional.add(kFunction | kToFloat32OnGpu,
                 "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", group_norm,
                 "Standardizes each group of channels in each sample of (batch, channels, ...).");
  table.add(
      kFunction,
      "native_batch_norm(input, weight: Var | None, bias: Var | None, running_mean: Var | None, running_var: "
      "Var | None, training, momentum: Operand, eps) -> tuple[Var, Var, Var]",
      [](In x, In weight, In bias, In mean, In variance, bool training, In momentum, double epsilon) {
        return native_batch_norm(x, {mean, variance, momentum}, weight, bias, training, epsilon);
      },
      "`batch_norm`, and each channel's mean and 1 / sqrt(variance + eps). Outside training those two are "
      "empty.");
  table.add(kFunction | kToFloat32OnGpu,
            "native_layer_norm(input, normalized_shape, weight: Var | None, bias: Var | None, eps) -> "
            "tuple[Var, Var, Var]",
            native_layer_norm,
            "`nn.functional.layer_norm`, and each row's mean and 1 / sqrt(variance + eps).");
  table.add(
      kFunction | kToFloat32OnGpu,
      "native_group_norm(input, weight: Var | None, bias: Var | None, N, C, HxW, group, eps) -> tuple[Var, "
      "Var, Var]",
      [](In x, In weight, In bias, int64_t batch, int64_t channels, int64_t area, int64_t groups,
         double epsilon) {
        Vars results = native_group_norm(reshape(x, {batch, channels, area}), groups, weight, bias, epsilon);
        results[0] = reshape(results[0], x.shape());
        return results;
      },
      "`nn.functional.group_norm` of (N, C, HxW), and each group's mean and 1 / sqrt(variance + eps).");
  table.add(kFunction | kOverridable | kToLow,
            "_attention_with_weights(query, key, value, attn_mask=None, dropout_p=0.0)",
            [](In query, In key, In value, In mask, double dropout) {
              const auto [out, weights] = attention_with_weights(query, key, value, mask, dropout);
              return Vars{out, weights};
            });
  table.add(kFunction | kOverridable | kToFloat32,
            "_recur(mode, input, h, c=None, weight_ih=None, weight_hh=None, bias_ih=None, bias_hh=None, "
            "weight_hr=None)",
            [](std::string_view mode, In x, In h, In c, In input, In hidden, In input_bias, In hidden_bias,
               In projection) {
              return recur(mode, x, h, c, {input, hidden, input_bias, hidden_bias, projection});
            });
}

}  // namespace tg::python
