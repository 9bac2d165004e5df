#include "ops/nn/pooling.h"

#include "autograd/basic_ops.h"
#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "core/memory_format.h"
#include "kernels/convert.h"
#include "kernels/host/maxima.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/nn/sliding.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/image_layout.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Axis;
using kernels::Sliding;

bool is_whole(const Sliding& sliding) {
  return std::ranges::all_of(sliding.axes, [](const Axis& axis) {
    return axis.output == 1 && (axis.is_adaptive || axis.kernel == axis.input) && axis.padding == 0 &&
           axis.dilation == 1;
  });
}

// Whether the kernels of host/maxima.h can read it.
bool has_plain_planes(const Tensor& x) {
  return x.device() == Device::Cpu && !is_half(x.dtype()) && !has_channels_last(x);
}

// Like x, with planes of the inputs' size or of the outputs'.
Spec resized(const Tensor& x, const Sliding& sliding, bool is_input, DType dtype) {
  const Shape shape =
      x.shape().without_last(sliding.rank) + sliding.sizes(is_input ? &Axis::input : &Axis::output);
  return x.rank() == sliding.rank + 2 ? images_like(x, shape, dtype, is_input) : Spec{shape, dtype};
}

// (x, places) -> x at the places, or the adjoint of that
class TakePlaces final : public Linear, public Described {
 public:
  TakePlaces(const Sliding& sliding, bool is_adjoint)
      : Linear(is_adjoint ? "max_pool_backward" : "max_pool_tangent"),
        sliding_(sliding),
        is_adjoint_(is_adjoint) {}

  Specs infer(const Operands& in) const override {
    return {resized(in[1], sliding_, is_adjoint_, in[0].dtype())};
  }
  void run(const Operands& in, const Operands& out) const override {
    is_adjoint_ ? kernels::add_at_places(sliding_, in[0], in[1], out[0])
                : kernels::take_places(sliding_, in[0], in[1], out[0]);
  }
  Var adjoint(const Var& seed, const Saved& saved) const override {
    return apply<TakePlaces>({seed, saved.input(1)}, sliding_, !is_adjoint_);
  }
  Description describe(const Operands&) const override {
    return {is_adjoint_ ? "add_at_places" : "take_places", {{"rank", sliding_.rank}}};
  }

 private:
  Sliding sliding_;
  bool is_adjoint_;
};

// x -> (maxima, places)
class MaxPool final : public Op, public Described {
 public:
  MaxPool(const char* name, const Sliding& sliding) : Op(name), sliding_(sliding) {}

  Specs infer(const Operands& in) const override {
    return {resized(in[0], sliding_, false, in[0].dtype()),
            resized(in[0], sliding_, false, kernels::place_dtype(sliding_, in[0].dtype()))};
  }
  void run(const Operands& in, const Operands& out) const override {
    constexpr int64_t kLargePlane = 512;
    if (sliding_.inputs() >= kLargePlane && is_whole(sliding_) && has_plain_planes(in[0]))
      return cpu::max_of_planes(sliding_.inputs(), in[0], out[0], out[1]);
    kernels::max_of_windows(sliding_, in[0], out[0], out[1]);
  }
  Reads reads(uint32_t) const override { return {.outputs = 2}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {apply<TakePlaces>({seeds[0], saved.output(1)}, sliding_, true)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {apply<TakePlaces>({tangents[0], saved.output(1)}, sliding_, false), Var()};
  }
  Vars batch(const Batch& batch) const override { return apply_all(*this, batch.inputs); }
  Description describe(const Operands&) const override {
    return {"max_pool", {{"axes", listed_axes(sliding_)}}};
  }

 private:
  Sliding sliding_;
};

// The maxima alone, of small windows along long rows.
class RowMaxima final : public FusedBackward {
 public:
  RowMaxima(const char* name, const Sliding& sliding) : FusedBackward(name), sliding_(sliding) {}

  static bool takes(const Var& x, const Sliding& sliding) {
    const Axis& axis = sliding.axes.back();
    return sliding.rank == 1 && !axis.is_adaptive && axis.output >= 32 + 4 * axis.padding &&
           axis.stride <= 4 && axis.kernel <= 16 && !is_tracked(x) && has_plain_planes(x.as_stored());
  }

  Specs infer(const Operands& in) const override { return {resized(in[0], sliding_, false, in[0].dtype())}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::max_along_rows(sliding_.axes.back(), in[0], out[0]);
  }
  Vars composite(VarSpan inputs) const override { return {apply<MaxPool>(inputs, name(), sliding_)}; }

 private:
  Sliding sliding_;
};

class AveragePool final : public Linear, public Described {
 public:
  AveragePool(const char* name, const Sliding& sliding, kernels::Divisor divisor, bool is_adjoint)
      : Linear(name), sliding_(sliding), divisor_(divisor), is_adjoint_(is_adjoint) {}

  Specs infer(const Operands& in) const override {
    return {resized(in[0], sliding_, is_adjoint_, in[0].dtype())};
  }
  void run(const Operands& in, const Operands& out) const override {
    is_adjoint_ ? kernels::spread_averages(sliding_, divisor_, in[0], out[0])
                : kernels::average_windows(sliding_, divisor_, in[0], out[0]);
  }
  Var adjoint(const Var& seed, const Saved&) const override {
    return apply<AveragePool>({seed}, name(), sliding_, divisor_, !is_adjoint_);
  }
  Description describe(const Operands&) const override {
    return {"average_pool",
            {{"axes", listed_axes(sliding_)},
             {"divisor", divisor_.fixed.value_or(0)},
             {"counts_padding", divisor_.counts_padding},
             {"is_adjoint", is_adjoint_}}};
  }

 private:
  Sliding sliding_;
  kernels::Divisor divisor_;
  bool is_adjoint_;
};

// float64 cannot hold every int64, but it can hold their ranks in their plane.
Vars max_pool_of_int64(const char* op, const Var& x, const Sliding& sliding) {
  const Var planes = flatten(x, -sliding.rank);
  const Var ranks = searchsorted(sort(planes, -1, false).values, planes, false);
  const Var places = apply_all<MaxPool>({reshape(cast(ranks, DType::Float64), x.shape())}, op, sliding)[1];
  const Var maxima = gather(planes, -1, flatten(clamp_min(cast(places, DType::Int64), 0), -sliding.rank));
  return {where(lt(places, 0), INT64_MIN, reshape(maxima, places.shape())), places};
}

// The exact sums, divided and rounded towards zero.
Var average_of_int64(const char* op, const Var& x, const Sliding& sliding, kernels::Divisor divisor) {
  constexpr int kBits = 22;
  if (is_at_hand(x) && x.numel() > 0) {
    // While no sum passes 2^52, a rounded quotient has the exact one's whole part.
    const Var wide = cast(x, DType::Float64);
    if (kernels::read<double>(amax(abs(wide)).value()) * static_cast<double>(sliding.inputs()) < 0x1p52)
      return cast(apply<AveragePool>({wide}, op, sliding, divisor, false), DType::Int64);
  }
  const auto sums_of = [&](const Var& terms) {
    return apply<AveragePool>({terms}, op, sliding, kernels::Divisor{1}, false);
  };
  Var total;
  for (int first = 0; first < 64; first += kBits)
    total = add_optional(total,
                         bitwise_left_shift(cast(sums_of(digit_of(x, first, kBits)), DType::Int64), first));
  if (divisor.fixed) return trunc_divide(total, *divisor.fixed);
  const Var ones = full(x.shape().last(sliding.rank), 1, DType::Float64, x.device());
  const Var counts = sums_of(ones) / apply<AveragePool>({ones}, op, sliding, divisor, false);
  return trunc_divide(total, cast(round(counts), DType::Int64));
}

}  // namespace

Sliding pooling_windows(const char* op, const Var& x, int rank, WindowSettings settings, bool rounds_up) {
  if (settings.stride.empty()) settings.stride = settings.kernel;
  Sliding sliding = sliding_over(op, x, rank, settings);
  for (Axis& axis : axes_in_use(sliding)) {
    if (axis.padding > axis.kernel / 2)
      fail(op, ": padding ", settings.padding, " is more than half of the kernel size ", settings.kernel);
    axis.output = count_windows(op, sliding, axis, 2 * axis.padding, rounds_up);
  }
  return sliding;
}

Sliding adaptive_windows(const char* op, const Var& x, int rank, const Shape& size) {
  Sliding sliding = sliding_over(op, x, rank, {{1}, {1}, {0}, {1}});
  const Shape outputs = for_each_axis(op, "output_size", size, rank, 0);
  for (int i = 0; i < rank; ++i) {
    axes_in_use(sliding)[i].output = outputs[i];
    axes_in_use(sliding)[i].is_adaptive = true;
  }
  return sliding;
}

Vars max_pool(const char* op, const Var& x, const Sliding& sliding, bool wants_places) {
  if (x.size(-sliding.rank - 1) == 0) fail(op, ": an input of shape ", x.shape(), " has no channels");
  if (is_floating(x.dtype())) {
    return !wants_places && RowMaxima::takes(x, sliding) ? apply_all<RowMaxima>({x}, op, sliding)
                                                         : apply_all<MaxPool>({x}, op, sliding);
  }
  if (!is_integer(x.dtype())) fail(op, ": is not defined for ", x.dtype(), "; convert it with to()");
  if (x.dtype() == DType::Int64) return max_pool_of_int64(op, x, sliding);
  // float64 holds the narrower integers exactly.
  const Vars pooled = apply_all<MaxPool>({cast(x, DType::Float64)}, op, sliding);
  return {cast(pooled[0], x.dtype()), pooled[1]};
}

Var average_pool(const char* op, const Var& x, const Sliding& sliding, kernels::Divisor divisor) {
  if (divisor.fixed == 0) fail(op, ": divisor_override must not be 0");
  if (x.dtype() == DType::Int64 && !sliding.axes.back().is_adaptive)
    return average_of_int64(op, x, sliding, divisor);
  if (!is_floating(x.dtype())) fail(op, ": needs a floating tensor, not ", x.dtype());
  if (!divisor.fixed && is_whole(sliding)) return mean_over(x, DimSet(op, {}, sliding.rank), true);
  return apply<AveragePool>({x}, op, sliding, divisor, false);
}

}  // namespace tg
