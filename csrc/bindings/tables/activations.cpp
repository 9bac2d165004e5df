// Rows for the activations and dropouts of tapegrad.nn.functional.
#include "ops/elementwise/activations.h"
#include "autograd/write.h"
#include "bindings/module.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/elementwise_formulas.h"
#include "ops/nn/noise.h"

namespace tg::python {
namespace {

template <const Pointwise& Op>
Var activate(In x, bool is_in_place) {
  static const char* const writer = lasting(concat(Op.name(), "_"));
  if (!is_in_place) return Op(x);
  Op.in_place(writer, x, {x});
  return x;
}

Var activate_silu(In x, bool is_in_place) {
  if (!is_complex(x.dtype())) return activate<silu>(x, is_in_place);
  if (!is_in_place) return x * sigmoid(x);
  const Var source = clone(x);
  write_result("silu_", x, source * sigmoid(source));
  return x;
}

void bind_activation_functions(Table& table) {
  table.add(kFunction, "relu(input, inplace=False)", activate<relu>, "max(input, 0)");
  table.add(kFunction, "silu(input, inplace=False)", activate_silu, "input * sigmoid(input)");
  table.add(kFunction, "gelu(input, approximate='none')", gelu,
            "The input times its standard normal probability, exactly or by the 'tanh' formula.");
  table.add(kFunction, "mish(input, inplace=False)", activate<mish>, "input * tanh(softplus(input))");
  table.add(kFunction, "hardsigmoid(input, inplace=False)", activate<hardsigmoid>, "relu6(input + 3) / 6");
  table.add(kFunction, "hardswish(input, inplace=False)", activate<hardswish>, "input * hardsigmoid(input)");
  table.add_pointwise(kFunction, "logsigmoid(input)", logsigmoid,
                      "log(sigmoid(input)), without overflow or cancellation.");
  table.add(
      kFunction, "leaky_relu(input, negative_slope=0.01, inplace=False)",
      [](In x, double slope, bool is_in_place) { return leaky_relu(x, slope, is_in_place); },
      "The input, times `negative_slope` where it is negative.");
  table.add(kFunction, "rrelu(input, lower=0.125, upper=0.3333333333333333, training=False, inplace=False)",
            rrelu,
            "`leaky_relu` with random slopes from [lower, upper) in training, and their mean otherwise.");
  table.add(kFunction, "elu(input, alpha=1.0, inplace=False)", elu,
            "The input where it is positive, and alpha * expm1(input) elsewhere.");
  table.add(kFunction, "celu(input, alpha=1.0, inplace=False)", celu,
            "The input where it is positive, and alpha * expm1(input / alpha) elsewhere.");
  table.add(kFunction, "selu(input, inplace=False)", selu,
            "`elu`, scaled so that it keeps a mean of 0 and a variance of 1.");
  table.add(kFunction, "hardtanh(input, min_val: Operand=-1.0, max_val: Operand=1.0, inplace=False)",
            hardtanh, "Limits the elements to [min_val, max_val]. At a bound the gradient is zero.");
  table.add(
      kFunction, "relu6(input, inplace=False)",
      [](In x, bool is_in_place) { return hardtanh(x, 0, 6, is_in_place); }, "hardtanh(input, 0, 6)");
  table.add(kFunction, "threshold(input, threshold: Operand, value: Operand, inplace=False)", threshold,
            "The input where it is above the threshold, and `value` elsewhere.");
  table.add(kFunction | kToFloat32OnGpu, "softplus(input, beta=1.0, threshold=20.0)", softplus,
            "log(1 + exp(beta * input)) / beta, and the input itself where beta * input > threshold.");
  table.add(kFunction, "softsign(input)", softsign, "input / (1 + abs(input))");
  table.add(kFunction, "tanhshrink(input)", tanhshrink, "input - tanh(input)");
  table.add(kBoth, "hardshrink(input, lambd=0.5)", hardshrink, "Zeroes the elements within `lambd` of zero.");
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
        return dropped(
            x, alpha_dropout(op, x, is_training && p > 0 ? rank_of_channel(op, x) : 0, p, is_training),
            is_in_place);
      },
      "`alpha_dropout` of whole channels of (batch, channels, ...).");
}

}  // namespace

void bind_activations(Table& table) {
  Table functional = table.with_prefix("_nn_");
  bind_activation_functions(functional);
  bind_dropouts(functional);
  table.add(kBoth | kToLow, "prelu(input, weight)", prelu,
            "`leaky_relu` with one learned slope, or one for each channel.");
}

}  // namespace tg::python
