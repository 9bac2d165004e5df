#include "ops/nn/convolution.h"

#include <bit>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/precision.h"
#include "kernels/host/precision.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/elementwise/logic.h"
#include "ops/nn/sliding.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Axis;

enum Slot : uint8_t { kImage, kWeight, kResult, kBias };

// (channels) -> (channels, 1, ...), to broadcast over this many spatial axes
Var along_channels(const Var& values, int rank) { return view(values, values.shape() + Shape(rank, 1)); }

// sum(convolve(x, w) y) is linear in each of x, w and y. This op gives its derivative by one of them from the
// other two: by y the convolution, by x the transposed one, and by w the weight's gradient. So each rule is
// this op again. The inputs are (x, w, y, bias), and the slot that it computes is left undefined.
class Convolve final : public Op, public Described {
 public:
  Convolve(const char* name, const kernels::Convolution& kernel, Slot computed, bool is_gradient = false)
      : Op(name), kernel_(kernel), computed_(computed), is_gradient_(is_gradient) {}

  const kernels::Convolution* forward_settings() const { return computed_ == kResult ? &kernel_ : nullptr; }

  Specs infer(const Operands& in) const override {
    const kernels::Sliding& sliding = kernel_.sliding;
    if (computed_ == kWeight) {
      return {{Shape{in[kResult].size(1), in[kImage].size(1) / kernel_.groups} + sliding.sizes(&Axis::kernel),
               at_least_float32(in[kImage].dtype())}};
    }
    if (computed_ == kResult) return {images_from(in[kImage], in[kWeight].size(0), &Axis::output)};
    return {images_from(in[kResult], in[kWeight].size(1) * kernel_.groups, &Axis::input)};
  }

  void run(const Operands& in, const Operands& out) const override {
    const kernels::AllowedRounding rounding(kernel_.is_mixed);
    if (computed_ == kResult) kernels::convolve(kernel_, in[kImage], in[kWeight], in[kBias], out[0]);
    if (computed_ == kImage)
      kernels::convolve_transposed(kernel_, in[kResult], in[kWeight], in[kBias], out[0]);
    if (computed_ == kWeight) kernels::correlate(kernel_, in[kImage], in[kResult], out[0]);
  }

  // Each operand's gradient reads the other one.
  Reads reads(uint32_t needs) const override {
    const uint32_t operands = 7U & ~(1U << computed_);
    const uint32_t wanted = needs & operands;
    if (wanted == 0) return {};
    return {.inputs = wanted == operands ? operands : operands ^ wanted};
  }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    Vars gradients(4);
    for (const Slot slot : {kImage, kWeight, kResult}) {
      if (!saved.needs(slot)) continue;
      Vars inputs(4);
      const int other = kImage + kWeight + kResult - slot - computed_;
      inputs[other] = saved.input(other);
      inputs[computed_] = seeds[0];
      gradients[slot] = apply<Convolve>(inputs, name(), kernel_, slot, true);
    }
    if (saved.needs(kBias)) {
      const Shape& shape = saved.shape(kBias);
      gradients[kBias] = view(sum_to(seeds[0], shape + Shape(kernel_.sliding.rank, 1)), shape);
    }
    return gradients;
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    Var total = tangents[kBias] ? along_channels(tangents[kBias], kernel_.sliding.rank) : Var();
    for (const Slot slot : {kImage, kWeight, kResult}) {
      if (!tangents[slot]) continue;
      Vars inputs{saved.input(kImage), saved.input(kWeight), saved.input(kResult), Var()};
      inputs[slot] = tangents[slot];
      total = add_optional(total, apply(*this, inputs));
    }
    return {total};
  }

  // Samples that share the weight are more images. Otherwise they are more groups.
  Vars batch(const Batch& batch) const override {
    const Slot image = computed_ == kImage ? kResult : kImage;
    Vars inputs = batch.inputs;
    if (computed_ != kWeight && batch.only_batched(image)) {
      const Shape leading = inputs[image].shape().first(2);
      inputs[image] = flatten(inputs[image], 0, 1);
      return {unflatten(apply(*this, inputs), 0, leading)};
    }
    if (batch.size == 0) return {none_of(batch)};
    for (const Slot slot : {kImage, kResult}) {
      if (inputs[slot]) inputs[slot] = flatten(transpose(batch.expanded(slot), 0, 1), 1, 2);
    }
    for (const Slot slot : {kWeight, kBias}) {
      if (inputs[slot]) inputs[slot] = flatten(batch.expanded(slot), 0, 1);
    }
    const kernels::Convolution grouped{kernel_.sliding, checked_multiply(name(), kernel_.groups, batch.size),
                                       kernel_.is_mixed};
    const Var result = apply<Convolve>(inputs, name(), grouped, computed_);
    const int dim = computed_ == kWeight ? 0 : 1;
    return {transpose(unflatten(result, dim, {batch.size, result.size(dim) / batch.size}), 0, dim)};
  }
  Description describe(const Operands&) const override {
    const char* kind = computed_ == kResult  ? "convolve"
                       : computed_ == kImage ? "convolve_transposed"
                                             : "correlate";
    return {kind, {{"axes", listed_axes(kernel_.sliding)}, {"groups", kernel_.groups}}};
  }

 private:
  // The CPU computes with channels in the lanes, and leaves them so if they fill enough of those.
  Spec images_from(const Tensor& source, int64_t channels, int64_t Axis::* size) const {
    constexpr int64_t kLeastChannels = 8;
    const Shape shape = Shape{source.size(0), channels} + kernel_.sliding.sizes(size);
    Spec like = images_like(source, shape, source.dtype(), is_gradient_);
    if (source.device() != Device::Cpu || (!like.strides.empty() && !like.is_provisional)) return like;
    return channels >= kLeastChannels ? provisional_images(shape, source.dtype())
                                      : Spec{shape, source.dtype()};
  }

  // The result for a batch of no samples: that of the samples' sum, repeated no times.
  Var none_of(const Batch& batch) const {
    Vars inputs = batch.inputs;
    for (int i = 0; i < inputs.size(); ++i) {
      if (batch.is_batched[i]) inputs[i] = sum_to(inputs[i], inputs[i].shape().last(batch.rank(i)));
    }
    const Var result = apply(*this, inputs);
    return expand(result, Shape{0} + result.shape());
  }

  kernels::Convolution kernel_;
  Slot computed_;
  bool is_gradient_;
};

void check_operands(const Var& x, const Var& weight, const Var& bias, const ConvolutionSettings& settings) {
  const char* op = settings.op;
  if (x.dtype() == DType::Bool) fail(op, ": needs numbers, not bool; convert the input with float()");
  for (const Var& parameter : {weight, bias}) {
    if (parameter && parameter.dtype() != x.dtype())
      fail(op, ": the input is ", x.dtype(), ", but the weight or the bias is ", parameter.dtype(),
           "; convert one with to()");
  }
  if (weight.rank() != settings.rank + 2)
    fail(op, ": expected a weight of ", settings.rank + 2, " dimensions, not shape ", weight.shape());
  if (settings.groups < 1 || weight.size(0) % settings.groups != 0)
    fail(op, ": cannot split a weight of shape ", weight.shape(), " into ", settings.groups, " groups");
}

Var convolve(const Var& x, const Var& weight, const Var& bias, const ConvolutionSettings& settings,
             const kernels::Sliding& sliding, Slot computed) {
  const char* op = settings.op;
  const int64_t grouped = checked_multiply(op, weight.size(1), settings.groups);
  const int64_t inputs = computed == kResult ? grouped : weight.size(0);
  const int64_t outputs = computed == kResult ? weight.size(0) : grouped;
  if (const int64_t channels = x.size(-settings.rank - 1); channels != inputs) {
    fail(op, ": a weight of shape ", weight.shape(), " with groups=", settings.groups, " expects ", inputs,
         " channels, but the input of shape ", x.shape(), " has ", channels);
  }
  if (bias && bias.shape() != Shape{outputs})
    fail(op, ": expected a bias for ", outputs, " channels, not shape ", bias.shape());

  const auto of_reals = [&](const Var& image, const Var& kernel, const Var& shift) {
    const bool is_batched = image.rank() == settings.rank + 2;
    Vars operands{Var(), kernel, Var(), shift};
    operands[computed == kResult ? kImage : kResult] = is_batched ? image : unsqueeze(image, 0);
    const Var result = apply<Convolve>(
        operands, op, kernels::Convolution{sliding, settings.groups, is_mixed_product(kernel.dtype())},
        computed);
    return is_batched ? result : view(result, result.shape().last(settings.rank + 1));
  };
  if (is_floating(x.dtype())) return of_reals(x, weight, bias);
  if (is_storage_only(x.dtype()))
    fail<ErrorKind::NotImplemented>(op, ": is not defined for ", x.dtype(), ", which is for storage only");
  // Long multiplication, in digits so short that no sum leaves float64's 53 bits. It wraps as integers do.
  const auto of_integers = [&] {
    const auto width = static_cast<int>(8 * item_size(x.dtype()));
    const int bits =
        std::max((53 - static_cast<int>(std::bit_width(static_cast<uint64_t>(weight.numel())))) / 2, 1);
    Var total;
    for (int i = 0; i < width; i += bits) {
      const Var digit = digit_of(x, i, bits);
      for (int j = 0; i + j < width; j += bits) {
        const Var product = cast(of_reals(digit, digit_of(weight, j, bits), {}), DType::Int64);
        total = add_optional(total, bitwise_left_shift(product, i + j));
      }
    }
    return cast(total, x.dtype());
  };
  const Var result =
      !is_complex(x.dtype())
          ? of_integers()
          : make_complex(of_reals(real(x), real(weight), {}) - of_reals(imag(x), imag(weight), {}),
                         of_reals(real(x), imag(weight), {}) + of_reals(imag(x), real(weight), {}));
  return bias ? result + along_channels(bias, settings.rank) : result;
}

kernels::Sliding sliding_of(const Var& x, const Var& weight, const ConvolutionSettings& settings) {
  return sliding_over(
      settings.op, x, settings.rank,
      {weight.shape().last(settings.rank), settings.stride, settings.padding, settings.dilation});
}

}  // namespace

const kernels::Convolution* settings_if_convolution(const Op& op) {
  const auto* convolve = dynamic_cast<const Convolve*>(&op);
  return convolve ? convolve->forward_settings() : nullptr;
}

Var convolution(const Var& x, const Var& weight, const Var& bias, const ConvolutionSettings& settings,
                std::optional<std::string_view> named_padding) {
  const char* op = settings.op;
  check_operands(x, weight, bias, settings);
  if (named_padding && named_padding != "valid" && named_padding != "same")
    fail(op, ": padding is numbers, 'valid' or 'same', not '", *named_padding, "'");
  kernels::Sliding sliding = sliding_of(x, weight, settings);
  for (Axis& axis : axes_in_use(sliding)) {
    if (named_padding == "same" && axis.stride != 1)
      fail(op, ": padding='same' needs a stride of 1, not ", settings.stride);
    // An odd amount of padding has its larger part at the end.
    const int64_t padding = named_padding == "same" ? reach_of(op, axis) - 1 : 2 * axis.padding;
    axis.padding = padding / 2;
    axis.output = count_windows(op, sliding, axis, padding, false);
  }
  return convolve(x, weight, bias, settings, sliding, kResult);
}

Var transposed_convolution(const Var& x, const Var& weight, const Var& bias,
                           const ConvolutionSettings& settings, const Shape& output_padding) {
  const char* op = settings.op;
  check_operands(x, weight, bias, settings);
  kernels::Sliding sliding = sliding_of(x, weight, settings);
  const Shape extra = for_each_axis(op, "output_padding", output_padding, settings.rank, 0);
  for (int i = 0; i < settings.rank; ++i) {
    Axis& axis = axes_in_use(sliding)[i];
    if (extra[i] >= std::max(axis.stride, axis.dilation)) {
      fail(op, ": output_padding ", output_padding, " must be below the stride ", settings.stride,
           " or the dilation ", settings.dilation);
    }
    axis.output = axis.input;
    axis.input =
        checked_add(op, checked_multiply(op, axis.output - 1, axis.stride), reach_of(op, axis) + extra[i]) -
        2 * axis.padding;
    if (axis.input < 1)
      fail(op, ": padding ", settings.padding, " leaves no output for an input of shape ", x.shape());
  }
  return convolve(x, weight, bias, settings, sliding, kImage);
}

}  // namespace tg
