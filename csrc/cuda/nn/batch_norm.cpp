#include "kernels/batch_norm.h"

#include "cuda/launch.h"
#include "cuda/nn/batch_norm.cuh"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

constexpr const char* kBatchNormFile = "cuda/nn/batch_norm.cuh";
constexpr int64_t kMostChannelParts = 128;

// Parameters or statistics in a dtype that the kernel reads.
class PerChannel {
 public:
  PerChannel(const Tensor& values, DType dtype)
      : values_(!values || values.dtype() == dtype || values.dtype() == at_least_float32(dtype)
                    ? values
                    : copied(values, at_least_float32(dtype))) {}

  gpu::ChannelValues argument() const {
    if (!values_) return {};
    return {address_of(values_), is_half(values_.dtype()), values_.stride(-1),
            values_.rank() == 2 ? values_.stride(0) : 0};
  }

 private:
  Tensor values_;
};

// How the operands lie, and how blocks share them. With a weight for each row, a channel is one stretch.
class ChannelPlan {
 public:
  ChannelPlan(const Tensor& x, const Tensor& weight)
      : has_row_weights(weight && weight.rank() == 2), dtype_(x.dtype()) {
    const int64_t channels = x.size(1);
    const int64_t count = x.numel() / channels;
    width_ = count / x.size(0);
    layout = {.channels = channels,
              .rows = x.size(0),
              .channel_stride = has_row_weights ? count : width_,
              .row_stride = has_row_weights ? width_ : channels * width_,
              .count = static_cast<double>(count)};
  }

  Tensor input(const Tensor& tensor) const { return contiguous(arranged(tensor), dtype_); }
  Staged output(const Tensor& tensor) const { return {arranged(tensor), dtype_}; }

  void share_out(std::initializer_list<const Tensor*> operands, bool may_cut) {
    const auto is_whole = [](const Tensor* operand) { return is_aligned(*operand); };
    pack_ = width_ % 4 == 0 && dtype_ != DType::Float64 && std::ranges::all_of(operands, is_whole) ? 4 : 1;
    // The passes over a float64 channel depend on its values, so it has a block to itself.
    across_ = pack_ == 1 && width_ < 8 && !has_row_weights && dtype_ != DType::Float64 ? 8 : 1;
    layout.row_packs = divider(width_ / pack_);
    blocks_ = ceil_div(layout.channels, across_);
    const int64_t packs = layout.rows * width_ / pack_;
    const int64_t filling = ceil_div(int64_t{4} * start().multiprocessors, blocks_);
    if (may_cut && filling > 2 && packs * across_ > 4096)
      pieces = std::min({filling, ceil_div(packs * across_, 2048), kMostChannelParts});
    layout.piece_packs = ceil_div(packs, pieces);
  }

  // Into how many parts each row is cut, for its warps to fill the GPU.
  int64_t row_parts() const {
    const int64_t filling = ceil_div(int64_t{32} * start().multiprocessors, layout.channels * layout.rows);
    return std::min({filling, ceil_div(layout.row_packs.divisor, 256), kMostChannelParts});
  }

  gpu::NormStages stages_for(int64_t sums, int64_t parts) {
    partial_ = empty_on_gpu({sums, parts, 2}, DType::Float64);
    return {gpu::NormStage::Finish, partial_.data<gpu::ChannelSums>(), static_cast<int>(parts)};
  }

  template <class Arguments>
  void launch(const char* name, const Arguments& arguments) const {
    const int threads = layout.piece_packs * across_ > 512 ? gpu::kMostChannelThreads : 128;
    kernel(kBatchNormFile, name, threads, {dtype_, pack_, across_})({blocks_, pieces}, arguments);
  }

  template <class Arguments>
  void launch_stages(const char* name, Arguments arguments) {
    if (pieces > 1) {
      arguments.stages = stages_for(layout.channels, pieces);
      arguments.stages.stage = gpu::NormStage::Sum;
      launch(name, arguments);
      arguments.stages.stage = gpu::NormStage::Finish;
    }
    launch(name, arguments);
  }

  void sum_rows(gpu::BatchNormGradients& arguments) {
    constexpr int kWarps = 4;
    const int64_t rows = layout.channels * layout.rows;
    arguments.stages = stages_for(rows, row_parts());
    kernel(kBatchNormFile, "batch_norm_row_sums", 32 * kWarps, {dtype_, pack_})(
        {blocks_for(rows * row_parts(), kWarps)}, arguments);
  }

  const bool has_row_weights;
  gpu::ChannelLayout layout{};
  int64_t pieces = 1;

 private:
  Tensor arranged(const Tensor& tensor) const {
    return tensor && has_row_weights ? tensor.transposed(0, 1) : tensor;
  }

  DType dtype_;
  int64_t width_ = 0, pack_ = 1, across_ = 1, blocks_ = 0;
  Tensor partial_;
};

// By x's own moments, or else by the given mean and variance.
void standardize_channels(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                          const Tensor& bias, double epsilon, const Tensor& y, const Tensor& moments) {
  const DType dtype = x.dtype();
  ChannelPlan plan(x, weight);
  const Tensor input = plan.input(x);
  const Staged output = plan.output(y);
  plan.share_out({&input, &output.tensor()}, !moments || dtype != DType::Float64);
  const PerChannel gains(weight, dtype);
  const PerChannel shifts(bias, dtype);
  const PerChannel means(mean, dtype);
  const PerChannel variances(variance, dtype);
  const gpu::BatchNormForward arguments{.layout = plan.layout,
                                        .x = address_of(input),
                                        .weight = gains.argument(),
                                        .bias = shifts.argument(),
                                        .mean = means.argument(),
                                        .variance = variances.argument(),
                                        .epsilon = epsilon,
                                        .y = address_of(output.tensor()),
                                        .moments = address_of(moments)};
  const char* name = "batch_norm_channels";
  moments ? plan.launch_stages(name, arguments) : plan.launch(name, arguments);
  output.commit();
}

}  // namespace

void batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, const Tensor& y,
                const Tensor& moments) {
  standardize_channels(x, {}, {}, weight, bias, epsilon, y, moments);
}

void batch_norm_by(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                   const Tensor& bias, double epsilon, const Tensor& y) {
  if (x.numel() > 0) standardize_channels(x, mean, variance, weight, bias, epsilon, y, {});
}

void batch_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& weight, const Tensor& moments,
                         const Tensor& dx, const Tensor& dweight, const Tensor& dbias) {
  ChannelPlan plan(x, weight);
  const Tensor seed = plan.input(dy);
  const Tensor input = plan.input(x);
  const Staged output = plan.output(dx);
  plan.share_out({&seed, &input, &output.tensor()}, true);
  const PerChannel gains(weight, x.dtype());
  const Tensor rows = contiguous(moments, at_least_float32(x.dtype()));
  gpu::BatchNormGradients arguments{.layout = plan.layout,
                                    .dy = address_of(seed),
                                    .x = address_of(input),
                                    .weight = gains.argument(),
                                    .has_row_weights = plan.has_row_weights,
                                    .moments = address_of(rows),
                                    .dx = address_of(output.tensor()),
                                    .dweight = address_of(dweight),
                                    .dbias = address_of(dbias)};
  const char* name = "batch_norm_gradients";
  if (plan.has_row_weights) {
    plan.sum_rows(arguments);
    plan.launch(name, arguments);
  } else {
    plan.launch_stages(name, arguments);
  }
  output.commit();
}

}  // namespace tg::kernels::cuda
