#include "ops/nn/normalization.h"

#include <array>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/normalize.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/temporaries.h"

namespace tg {
namespace {

struct Settings {
  kernels::Normalization kernel;
  Shape shape;  // of the normalized dimensions

  DimSet dims() const { return {"layer_norm", {}, shape.size()}; }
  Standardized standardize(const Var& x) const { return {x, dims(), kernel.epsilon, kernel.is_centred}; }
};

// (seed, x, weight) -> the gradients of x, the weight and the bias that are wanted
class NormBackward final : public FusedBackward {
 public:
  NormBackward(Settings settings, std::array<bool, 3> needs)
      : FusedBackward("layer_norm_backward"), settings_(std::move(settings)), needs_(needs) {}

  Specs infer(const Operands& in) const override {
    const Spec parameter{settings_.shape, at_least_float32(in[1].dtype())};
    return {needs_[0] ? Spec{in[1].shape(), in[1].dtype()} : Spec::unwanted(),
            needs_[1] ? parameter : Spec::unwanted(), needs_[2] ? parameter : Spec::unwanted()};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::normalize_backward(settings_.kernel, in[0], in[1], in[2], out[0], out[1], out[2]);
  }

  Vars composite(VarSpan inputs) const override {
    const Standardized standardized = settings_.standardize(inputs[1]);
    const Var& z = standardized.z;
    const Var seed = cast(inputs[0], z.dtype());
    Vars gradients(3);
    if (needs_[0])
      gradients[0] = cast(standardized.pull_back(inputs[2] ? seed * inputs[2] : seed), inputs[1].dtype());
    if (needs_[1]) gradients[1] = sum_to(seed * z, settings_.shape);
    if (needs_[2]) gradients[2] = sum_to(seed, settings_.shape);
    return gradients;
  }

 private:
  Settings settings_;
  std::array<bool, 3> needs_;
};

// (x, weight, bias) -> y
class Norm final : public Fused, public Described {
 public:
  Norm(const char* name, Settings settings) : Fused(name), settings_(std::move(settings)) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::normalize(settings_.kernel, in[0], in[1], in[2], out[0]);
  }
  Reads reads(uint32_t needs) const override { return {(needs & 1) != 0 ? 3U : 1U, 0}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return apply_all<NormBackward>({seeds[0], saved.input(0), saved.input(1)}, settings_,
                                   std::array{saved.needs(0), saved.needs(1), saved.needs(2)});
  }
  // The Jacobian of standardizing is symmetric, so the backward kernel serves forward mode too.
  bool has_rule(Mode) const override { return true; }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& x = saved.input(0);
    Var total = tangents[2];
    if (tangents[1]) total = add_optional(total, apply(*this, {x, Var(), Var()}) * tangents[1]);
    if (!tangents[0]) return {total};
    const Var slope = apply<NormBackward>({tangents[0], x, Var()}, settings_, std::array{true, false, false});
    return {add_optional(total, saved.input(1) ? slope * saved.input(1) : slope)};
  }
  Vars batch(const Batch& batch) const override {
    return batch.only_batched(0) ? apply_all(*this, batch.inputs) : Vars();
  }
  Vars composite(VarSpan inputs) const override {
    const Var z = settings_.standardize(inputs[0]).z;
    return {cast(add_optional(inputs[1] ? z * inputs[1] : z, inputs[2]), inputs[0].dtype())};
  }
  Description describe(const Operands&) const override {
    return {"layer_norm",
            {{"rank", settings_.shape.size()},
             {"epsilon", settings_.kernel.epsilon},
             {"is_centred", settings_.kernel.is_centred}}};
  }

 private:
  Settings settings_;
};

Var normalize(const char* op, const Var& x, const Shape& shape, const Var& weight, const Var& bias,
              double epsilon, bool is_centred) {
  if (!(is_centred ? is_floating(x.dtype()) : is_inexact(x.dtype())))
    fail(op, ": needs a floating tensor, not ", x.dtype());
  if (shape.empty() || shape.size() > x.rank() || x.shape().last(shape.size()) != shape) {
    fail(op, ": an input of shape ", x.shape(), " does not end in the normalized shape ", shape);
  }
  for (const Var& parameter : {weight, bias}) {
    if (!parameter ||
        (parameter.shape() == shape && at_least_float32(parameter.dtype()) == at_least_float32(x.dtype())))
      continue;
    fail(op, ": expected a weight and a bias of ", x.dtype(), " and shape ", shape, ", not ",
         parameter.dtype(), " and ", parameter.shape());
  }
  if (is_complex(x.dtype())) {  // by the mean of x^2, not of |x|^2, as in PyTorch
    const Var z = x / sqrt(mean_over(square(x), DimSet(op, {}, shape.size()), true) + epsilon);
    return weight ? z * weight : z;
  }
  return apply<Norm>({x, weight, bias}, op, Settings{{count_elements(shape), epsilon, is_centred}, shape});
}

}  // namespace

Standardized::Standardized(const Var& x, DimSet dims, double epsilon, bool is_centred)
    : z(widened(x)), dims_(dims), is_centred_(is_centred) {
  if (is_centred) {
    z = z - mean_of(detach(z));
    z = z - mean_of(z);
  }
  // Huge rows are measured in a larger unit, so that their squares do not overflow.
  const Var unit = clamp_min(mean_of(abs(detach(z))), 1);
  scale = rsqrt(mean_of(square(z / unit)) + epsilon / unit / unit) / unit;
  z = z * scale;
}

Var Standardized::mean_of(const Var& x) const { return mean_over(x, dims_, true); }

Var Standardized::pull_back(const Var& g) const {
  const Var across = g - z * mean_of(g * z);
  return (is_centred_ ? across - mean_of(g) : across) * scale;
}

Vars mean_and_inverse_deviation(const Var& x, DimSet dims, double epsilon, DType dtype) {
  const Var wide = widened(x);
  const Var mean = x.numel() > 0 ? mean_over(wide, dims, true) : sum_over(wide, dims, true);
  const Var gaps = wide - mean;
  return {cast(mean, dtype),
          cast(rsqrt(mean_over(apply_over(gaps, square, gaps), dims, true) + epsilon), dtype)};
}

Var layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias,
               double epsilon) {
  return normalize("layer_norm", x, normalized_shape, weight, bias, epsilon, true);
}

Vars native_layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias,
                       double epsilon) {
  const Var y = layer_norm(x, normalized_shape, weight, bias, epsilon);
  const Vars moments = mean_and_inverse_deviation(x, DimSet("layer_norm", {}, normalized_shape.size()),
                                                  epsilon, (weight ? weight : x).dtype());
  return {y, moments[0], moments[1]};
}

Var rms_norm(const Var& x, const Shape& normalized_shape, const Var& weight, std::optional<double> epsilon) {
  return normalize("rms_norm", x, normalized_shape, weight, {},
                   epsilon.value_or(float_limits(real_dtype(at_least_float32(x.dtype()))).epsilon), false);
}

}  // namespace tg
