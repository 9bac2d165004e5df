#include "ops/nn/channel_norms.h"

#include "autograd/families.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "kernels/batch_norm.h"
#include "kernels/copy.h"
#include "kernels/map.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/temporaries.h"
#include "ops/indexing/rearrange.h"
#include "ops/nn/normalization.h"
#include "ops/shape/creation.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

DimSet all_but_channels(const Var& x) {
  DimSet dims;
  for (int d = 0; d < x.rank(); ++d) {
    if (d != 1) dims.add(d, x.rank());
  }
  return dims;
}

// (..., channels) -> (..., channels, 1, ...), to broadcast against x
Var per_channel(const Var& values, const Var& x) {
  return values ? view(values, values.shape() + Shape(x.rank() - 2, 1)) : values;
}

Var scale_and_shift(const Var& z, const Var& weight, const Var& bias) {
  if (weight && bias) return mul_add(z, per_channel(weight, z), per_channel(bias, z));
  return weight ? z * per_channel(weight, z) : add_optional(z, per_channel(bias, z));
}

// With a weight for each row, the kernel works channel by channel, and x already lies that way.
Spec result_like(const Tensor& x, const Tensor& weight) {
  return weight && weight.rank() == 2 ? Spec::like(x, x.dtype()) : images_like(x, x.shape(), x.dtype());
}

// The gradients of x, the weight and the bias, by a Backward op that is made from `settings` and whether x
// needs one. A large seed that nothing else can see takes the first, which spares fetching another buffer
// from memory.
template <class Backward, class... Settings>
Vars pull_back_norm(const Var& seed, const Saved& saved, Settings... settings) {
  const Var &x = saved.input(0), &weight = saved.input(1);
  const auto op = Op::make<Backward>(settings..., saved.needs(0));
  const bool reuses_seed = saved.needs(0) && seed.numel() >= (1 << 14) && is_exclusive(seed) &&
                           !thread_modes.level && !open_tracer() && !is_tracked(seed) && !is_tracked(x) &&
                           (!weight || (weight.rank() == 1 && !is_tracked(weight))) &&
                           cpu::suits_pixel_norm(x.as_stored()) && seed.dtype() == x.dtype() &&
                           seed.as_stored().strides() == x.as_stored().strides();
  const Vars inputs{seed, x, weight, saved.output(1)};
  if (!reuses_seed) return apply_all(*op, inputs);
  const auto parameter = [&] { return empty({x.size(1)}, DType::Float32, Device::Cpu); };
  const Vars gradients{seed, parameter(), parameter()};
  apply_into("backward", *op, inputs, gradients);
  return gradients;
}

// (seed, x, weight, moments) -> the gradients of x, the weight and the bias
class BatchNormBackward final : public FusedBackward {
 public:
  BatchNormBackward(double epsilon, bool needs_x)
      : FusedBackward("batch_norm_backward"), epsilon_(epsilon), needs_x_(needs_x) {}

  Specs infer(const Operands& in) const override {
    const Spec parameter{in[2] ? in[2].shape() : Shape{in[1].size(1)}, at_least_float32(in[1].dtype())};
    return {needs_x_ ? result_like(in[1], in[2]) : Spec::unwanted(), parameter, parameter};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::batch_norm_backward(in[0], in[1], in[2], in[3], out[0], out[1], out[2]);
  }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[1];
    const DimSet dims = all_but_channels(x);
    const Standardized standardized(x, dims, epsilon_, true);
    const Var seed = cast(inputs[0], standardized.z.dtype());
    const Shape shape = inputs[2] ? inputs[2].shape() : Shape{x.size(1)};
    const auto for_parameters = [&](const Var& terms) {
      return reshape(sum_to(terms, shape + Shape(x.rank() - 2, 1)), shape);
    };
    return {needs_x_ ? cast(standardized.pull_back(scale_and_shift(seed, inputs[2], {})), x.dtype()) : Var(),
            for_parameters(seed * standardized.z), for_parameters(seed)};
  }

 private:
  double epsilon_;
  bool needs_x_;
};

// (x, weight, bias) -> (y, moments)
class BatchNorm final : public Fused {
 public:
  BatchNorm(const char* name, double epsilon) : Fused(name), epsilon_(epsilon) {}

  Specs infer(const Operands& in) const override {
    return {result_like(in[0], in[1]),
            {{in[0].size(1), kernels::kMomentColumns}, at_least_float32(in[0].dtype())}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::batch_norm(in[0], in[1], in[2], epsilon_, out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {3, 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return pull_back_norm<BatchNormBackward>(seeds[0], saved, epsilon_);
  }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const Standardized standardized(x, all_but_channels(x), epsilon_, true);
    const Var values = cast(detach(x), standardized.z.dtype());
    const Var mean = standardized.mean_of(values);
    const Var error = standardized.mean_of(values - mean);
    const Var variance = standardized.mean_of(square(values - mean - error));
    const int64_t count = x.numel() / x.size(1);
    const Var moments = stack(
        {full(mean.shape(), 1, mean.dtype(), mean.device()), mean, error, detach(standardized.scale),
         variance, mean + error, variance * (static_cast<double>(count) / static_cast<double>(count - 1))},
        -1);
    return {cast(scale_and_shift(standardized.z, inputs[1], inputs[2]), x.dtype()),
            view(moments, {x.size(1), kernels::kMomentColumns})};
  }

 private:
  double epsilon_;
};

// (x, the kernel's moments) -> each channel's mean and inverse deviation, as functions of x
class ChannelMoments final : public Fused {
 public:
  explicit ChannelMoments(double epsilon) : Fused("native_batch_norm"), epsilon_(epsilon) {}

  Specs infer(const Operands& in) const override {
    const Spec moment{{in[1].size(0)}, in[1].dtype()};
    return {moment, moment};
  }
  void run(const Operands& in, const Operands& out) const override {
    const auto column = [&](int64_t number) { return in[1].narrowed(1, number, 1).viewed(out[0].shape()); };
    const Tensor shrink = column(kernels::kShrinkColumn);
    const Tensor scale = column(kernels::kScaleColumn);
    kernels::copy(column(kernels::kMeanColumn), out[0]);
    kernels::map(Fn::Mul, out[1].dtype(), {&shrink, &scale}, out[1]);
  }
  Reads reads(uint32_t) const override { return {1, kAll}; }
  // The mean has the slope 1 / n, and the inverse deviation s has -s^3 (x - mean) / n.
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& x = saved.input(0);
    const int64_t count = x.numel() / x.size(1);
    const Var level = seeds[0] ? per_channel(seeds[0] / count, x) : Var(0);
    if (!seeds[1]) return {broadcast_to(level, x.shape())};
    const Var gaps = widened(x) - per_channel(saved.output(0), x);
    const Var slope = per_channel(seeds[1] * pow(saved.output(1), 3) / -count, x);
    return {apply_over(gaps, mul_add, gaps, slope, level)};
  }
  Vars composite(VarSpan inputs) const override {
    const Vars moments =
        mean_and_inverse_deviation(inputs[0], all_but_channels(inputs[0]), epsilon_, inputs[1].dtype());
    return {flatten(moments[0]), flatten(moments[1])};
  }

 private:
  double epsilon_;
};

// (batch, channels, ...) -> (batch, groups, the rest)
Var in_groups(const Var& x, int64_t groups) { return reshape(x, {x.size(0), groups, -1}); }

Standardized standardized_groups(const Var& x, int64_t groups, double epsilon) {
  return {in_groups(x, groups), DimSet("group_norm", {}, 1), epsilon, true};
}

// (seed, x, weight, moments) -> the gradients of x, the weight and the bias
class PixelGroupNormBackward final : public FusedBackward {
 public:
  PixelGroupNormBackward(int64_t groups, double epsilon, bool needs_x)
      : FusedBackward("group_norm_backward"), groups_(groups), epsilon_(epsilon), needs_x_(needs_x) {}

  Specs infer(const Operands& in) const override {
    const Spec parameter{{in[1].size(1)}, DType::Float32};
    return {needs_x_ ? result_like(in[1], {}) : Spec::unwanted(), parameter, parameter};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::pixel_norm_backward(in[0], in[1], groups_, in[2], in[3], out[0], out[1], out[2]);
  }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[1];
    const Standardized standardized = standardized_groups(x, groups_, epsilon_);
    const Var seed = cast(inputs[0], standardized.z.dtype());
    const auto for_parameters = [&](const Var& terms) { return sum_over(terms, all_but_channels(x), false); };
    const Var dx =
        needs_x_ ? standardized.pull_back(in_groups(scale_and_shift(seed, inputs[2], {}), groups_)) : Var();
    return {dx ? cast(reshape(dx, x.shape()), x.dtype()) : dx,
            for_parameters(seed * reshape(standardized.z, x.shape())), for_parameters(seed)};
  }

 private:
  int64_t groups_;
  double epsilon_;
  bool needs_x_;
};

// (x, weight, bias) -> (y, moments), on the CPU with the channels last
class PixelGroupNorm final : public Fused {
 public:
  PixelGroupNorm(int64_t groups, double epsilon) : Fused("group_norm"), groups_(groups), epsilon_(epsilon) {}

  Specs infer(const Operands& in) const override {
    return {result_like(in[0], {}), {{in[0].size(0) * groups_, kernels::kMomentColumns}, DType::Float32}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::pixel_norm(in[0], groups_, in[1], in[2], epsilon_, out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {3, 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return pull_back_norm<PixelGroupNormBackward>(seeds[0], saved, groups_, epsilon_);
  }
  // It is used only outside transforms, so nothing reads the moments of its composite.
  Vars composite(VarSpan inputs) const override {
    const Var z = reshape(standardized_groups(inputs[0], groups_, epsilon_).z, inputs[0].shape());
    return {cast(scale_and_shift(z, inputs[1], inputs[2]), inputs[0].dtype())};
  }

 private:
  int64_t groups_;
  double epsilon_;
};

bool takes_pixel_group_norm(const Var& x) {
  return cpu::suits_pixel_norm(x.as_stored()) && !thread_modes.level && !open_tracer();
}

// (x, mean, variance, weight, bias) -> y in one launch, for inference on a GPU
class BatchNormByStatistics final : public Constant {
 public:
  BatchNormByStatistics(const char* name, double epsilon) : Constant(name), epsilon_(epsilon) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    cuda::batch_norm_by(in[0], in[1], in[2], in[3], in[4], epsilon_, out[0]);
  }
  bool can_fail(const Operands&) const override { return false; }

 private:
  double epsilon_;
};

void check_channels(const char* op, const Var& x, VarSpan parameters) {
  if (!is_floating(x.dtype())) fail(op, ": needs a floating tensor, not ", x.dtype());
  if (x.rank() < 2) fail(op, ": expected an input of shape (batch, channels, ...), not ", x.shape());
  for (const Var& parameter : parameters) {
    if (!parameter) continue;
    if (parameter.shape() != Shape{x.size(1)}) {
      fail(op, ": an input of shape ", x.shape(), " has ", x.size(1),
           " channels, but a weight, bias or running statistic has shape ", parameter.shape());
    }
    if (at_least_float32(parameter.dtype()) != at_least_float32(x.dtype()))
      fail(op, ": the input is ", x.dtype(), ", but a weight, bias or running statistic is ",
           parameter.dtype());
  }
}

Var by_running_moments(const char* op, const Var& x, const RunningMoments& running, const Var& weight,
                       const Var& bias, double epsilon) {
  if (!running.mean || !running.variance)
    fail(op, ": needs running_mean and running_var, or the input's own statistics");
  if (x.device() == Device::Cuda && x.value().is_contiguous()) {
    const Vars inputs{x, running.mean, running.variance, weight, bias};
    if (std::ranges::none_of(inputs, is_tracked)) return apply<BatchNormByStatistics>(inputs, op, epsilon);
  }
  const DType dtype = at_least_float32(x.dtype());
  const Var inverse_deviation = rsqrt(cast(running.variance, dtype) + epsilon);
  const Var scale = weight ? inverse_deviation * weight : inverse_deviation;
  // One pass, unless the scale has a gradient: that would be a difference of two large sums.
  if (is_tracked(scale))
    return cast(scale_and_shift(cast(x, dtype) - per_channel(running.mean, x), scale, bias), x.dtype());
  return cast(scale_and_shift(x, scale, add_optional(-running.mean * scale, bias)), x.dtype());
}

// Each of `copies` equal groups of x's channels shares the running statistics. Gives y and the kernel's
// moments.
Vars by_input_moments(const char* op, const Var& x, const RunningMoments& running, const Var& weight,
                      const Var& bias, double epsilon, int64_t copies) {
  const Vars results = apply_all<BatchNorm>({x, weight, bias}, op, epsilon);
  const auto follow = [&](const Var& statistic, int64_t column) {
    if (!statistic) return;
    Var seen = select(detach(results[1]), 1, column);
    if (copies > 1)
      seen = mean_over(unflatten(seen, 0, {copies, statistic.numel()}), DimSet(op, {0}, 2), false);
    lerp.in_place(op, statistic, {statistic, seen, running.momentum});
  };
  follow(running.mean, kernels::kMeanColumn);
  follow(running.variance, kernels::kUnbiasedVarianceColumn);
  return results;
}

// Gives y, and after it the moments of batch norm's kernel if that found them.
Vars normalize_channels(const char* op, const Var& x, const RunningMoments& running, const Var& weight,
                        const Var& bias, bool uses_input_moments, double epsilon, bool is_per_image) {
  check_channels(op, x, {running.mean, running.variance, weight, bias});
  if (!(epsilon >= 0)) fail<ErrorKind::Value>(op, ": eps must not be negative, but is ", epsilon);
  if (!uses_input_moments) return {by_running_moments(op, x, running, weight, bias, epsilon)};
  if (x.numel() == 0) return {cast(scale_and_shift(clone(x), weight, bias), x.dtype())};
  const int64_t copies = is_per_image ? x.size(0) : 1;
  if (x.numel() == copies * x.size(1)) {
    fail<ErrorKind::Value>(
        op, ": Expected more than 1 value per channel when training, but the input has shape ", x.shape());
  }
  if (running.momentum.rank() != 0)
    fail(op, ": momentum is one number, not a tensor of shape ", running.momentum.shape());
  if (!is_per_image) return by_input_moments(op, x, running, weight, bias, epsilon, 1);
  if (!running.mean && !running.variance && x.as_stored().is_provisional() && takes_pixel_group_norm(x))
    return {apply<PixelGroupNorm>({x, weight, bias}, x.size(1), epsilon)};
  const auto for_all = [&](const Var& parameter) {
    return parameter ? repeat(parameter, {copies}) : parameter;
  };
  return {view(by_input_moments(op, reshape(x, {1, copies * x.size(1), -1}), running, for_all(weight),
                                for_all(bias), epsilon, copies)[0],
               x.shape())};
}

}  // namespace

Var batch_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
               bool uses_input_moments, double epsilon) {
  if (x.shape() == Shape{0} && is_floating(x.dtype())) return clone(x);  // an empty batch that lost its shape
  return normalize_channels("batch_norm", x, running, weight, bias, uses_input_moments, epsilon, false)[0];
}

Vars native_batch_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
                       bool uses_input_moments, double epsilon) {
  if (!uses_input_moments) {
    const auto nothing = [&] { return empty({0}, x.dtype(), x.device()); };
    return {batch_norm(x, running, weight, bias, false, epsilon), nothing(), nothing()};
  }
  const Vars found = normalize_channels("batch_norm", x, running, weight, bias, true, epsilon, false);
  const DType dtype = (weight ? weight : x).dtype();
  const Vars moments = found.size() > 1 ? apply_all<ChannelMoments>({x, detach(found[1])}, epsilon)
                                        : mean_and_inverse_deviation(x, all_but_channels(x), epsilon, dtype);
  return {found[0], cast(flatten(moments[0]), dtype), cast(flatten(moments[1]), dtype)};
}

Var instance_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
                  bool uses_input_moments, double epsilon) {
  return normalize_channels("instance_norm", x, running, weight, bias, uses_input_moments, epsilon, true)[0];
}

Var group_norm(const Var& x, int64_t groups, const Var& weight, const Var& bias, double epsilon) {
  check_channels("group_norm", x, {weight, bias});
  if (groups < 1 || x.size(1) % groups != 0)
    fail("group_norm: cannot split the channels of shape ", x.shape(), " into ", groups, " groups");
  if (x.numel() == 0) return cast(scale_and_shift(clone(x), weight, bias), x.dtype());
  // Without positions a channel's row is one element, which would leave the vectors empty.
  if (x.numel() == x.size(0) * x.size(1)) {
    const Var rows = reshape(widened(x), {x.size(0), groups, -1});
    const Var z = layer_norm(rows, {rows.size(2)}, {}, {}, epsilon);
    return cast(scale_and_shift(reshape(z, x.shape()), weight, bias), x.dtype());
  }
  if (takes_pixel_group_norm(x)) return apply<PixelGroupNorm>({x, weight, bias}, groups, epsilon);
  // This is batch norm, with each group of each sample as a channel, and the group's channels as the batch.
  const int64_t all_groups = x.size(0) * groups;
  const int64_t members = x.size(1) / groups;
  const auto by_group = [&](const Var& parameter) {
    return parameter ? transpose(view(repeat(parameter, {x.size(0)}), {all_groups, members})) : parameter;
  };
  const Var gain = weight ? by_group(weight) : full({members, all_groups}, 1, x.dtype(), x.device());
  const Var rows = transpose(view(contiguous(x), {all_groups, members, -1}), 0, 1);
  const Var y = apply<BatchNorm>({rows, gain, by_group(bias)}, "group_norm", epsilon);
  return reshape(transpose(y, 0, 1), x.shape());
}

Vars native_group_norm(const Var& x, int64_t groups, const Var& weight, const Var& bias, double epsilon) {
  const Var y = group_norm(x, groups, weight, bias, epsilon);
  const Var rows = reshape(x, {x.size(0), groups, count_elements(x.shape().last(x.rank() - 1)) / groups});
  const Vars moments =
      mean_and_inverse_deviation(rows, DimSet("group_norm", {}, 1), epsilon, (weight ? weight : x).dtype());
  return {y, view(moments[0], {x.size(0), groups}), view(moments[1], {x.size(0), groups})};
}

}  // namespace tg
