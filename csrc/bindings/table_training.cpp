// Rows for tapegrad.nn.functional.
#include "autograd/write.h"
#include "bindings/function.h"
#include "ops/activations.h"
#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/losses.h"
#include "ops/normalization.h"
#include "ops/products.h"

namespace tg::python {
namespace {

using In = const Var&;

template <const Pointwise& Op>
Var activate(In x, bool is_in_place) {
  static const std::string writer = concat(Op.name(), "_");
  if (!is_in_place) return Op(x);
  Op.in_place(writer.c_str(), x, {x});
  return x;
}

Var drop(In x, double probability, bool is_training, bool is_in_place) {
  Var dropped = dropout(x, probability, is_training);
  if (!is_in_place || dropped.is(x)) return dropped;
  write_result("dropout_", x, dropped);
  return x;
}

void bind_functional(Table table) {
  table.add(kFunction, "relu(input, inplace=False)", activate<relu>, "max(input, 0)");
  table.add(kFunction, "silu(input, inplace=False)", activate<silu>, "input * sigmoid(input)");
  table.add(kFunction, "gelu(input, approximate='none')", gelu,
            "The input times its standard normal probability, exactly or by the 'tanh' formula.");
  table.add(kFunction, "linear(input, weight, bias=None)", linear, "input @ weight.T + bias");
  table.add(kFunction, "mixed_linear(input, weight, bias=None)", mixed_linear,
            "`linear`, which also takes a 16-bit weight and bias for a float32 input, and gives float32.");
  table.add(kFunction, "embedding(input, weight, padding_idx=None)", embedding,
            "The weight's rows at these positions. The row at `padding_idx` gets no gradient.");
  table.add(kFunction, "dropout(input, p=0.5, training=True, inplace=False)", drop,
            "In training, zeroes each element with probability `p` and divides the rest by 1 - p.");
  table.add(kFunction, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", layer_norm,
            "(input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions.");
  table.add(kFunction, "rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm,
            "input / sqrt(mean(input^2) + eps) * weight, over the last dimensions.");
  table.add(kFunction,
            "cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', "
            "label_smoothing=0.0)",
            cross_entropy,
            "The loss of logits (batch, classes, ...) against class numbers or class probabilities.");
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

}  // namespace

void bind_training(Table& table) {
  bind_functional(table.with_prefix("_nn_"));
}

}  // namespace tg::python
