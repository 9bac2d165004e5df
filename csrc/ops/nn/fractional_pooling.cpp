#include "ops/nn/fractional_pooling.h"

#include "autograd/families.h"
#include "kernels/host/grids.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"
#include "ops/nn/pooling.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// (planes..., 1) -> (planes..., outputs), at near-even steps from 0 to the last start.
Var window_starts(const kernels::Axis& axis, const Var& shifts) {
  const int64_t last = axis.input - axis.kernel;
  const double step = static_cast<double>(last) / static_cast<double>(std::max<int64_t>(axis.output - 1, 1));
  const Var numbers = cast(arange(axis.output - 1, shifts.device()), shifts.dtype());
  const Var starts = cast((numbers + shifts) * step, DType::Int64) - cast(shifts * step, DType::Int64);
  return pad(clamp(starts, 0, last), {0, 1}, "constant", last);
}

// (flattened planes, shifts) -> the positions of the maxima
class FractionalMaxima final : public Fused {
 public:
  FractionalMaxima(const char* name, const kernels::Sliding& sliding) : Fused(name), sliding_(sliding) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1) + Shape{sliding_.outputs()}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    cpu::fractional_maxima(sliding_, in[0], in[1], out[0]);
  }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  int differentiable_outputs() const override { return 0; }
  Reads reads(uint32_t) const override { return {}; }
  Vars vjp(VarSpan, const Saved&) const override { return {}; }

  // It chooses among all the windows of stride 1.
  Vars composite(VarSpan inputs) const override {
    kernels::Sliding dense = sliding_;
    Var chosen = zeros(inputs[0].shape().without_last(1) + Shape{1}, DType::Int64, inputs[0].device());
    for (int64_t d = 0; kernels::Axis& axis : axes_in_use(dense)) {
      const Var starts = window_starts(axis, narrow(inputs[1], -1, d++, 1));
      axis.output = axis.input - axis.kernel + 1;
      chosen = flatten(unsqueeze(chosen, -1) * axis.output + unsqueeze(starts, -2), -2);
    }
    const Var places =
        max_pool(name(), unflatten(inputs[0], -1, dense.sizes(&kernels::Axis::input)), dense)[1];
    return {cast(gather(flatten(places, -dense.rank), -1, chosen), DType::Int64)};
  }

 private:
  kernels::Sliding sliding_;
};

}  // namespace

Vars fractional_max_pool(const Var& x, int64_t rank, const Shape& kernel, const Shape& size,
                         const Var& samples) {
  if (rank != 2 && rank != 3) fail("fractional_max_pool: pools 2 or 3 dimensions, not ", rank);
  const char* op = rank == 2 ? "fractional_max_pool2d" : "fractional_max_pool3d";
  const int axes = static_cast<int>(rank);
  kernels::Sliding sliding = pooling_windows(op, x, axes, {kernel, {1}, {0}, {1}}, false);
  const Shape counts = for_each_axis(op, "output_size", size, axes, INT32_MIN);
  for (int d = 0; kernels::Axis& axis : axes_in_use(sliding)) {
    if (counts[d] < 1 || counts[d] > axis.output)
      fail(op, ": ", counts, " different windows of size ", sliding.sizes(&kernels::Axis::kernel),
           " do not fit in ", x.shape().last(axes));
    axis.output = counts[d++];
  }
  const Shape planes = x.shape().without_last(axes);
  const Shape wanted{count_elements(planes.without_last(1)), planes.back(), rank};
  if (planes.back() == 0) fail(op, ": an input of shape ", x.shape(), " has no channels");
  if (samples.rank() != 3 || samples.size(0) < wanted[0] || samples.shape().last(2) != wanted.last(2))
    fail(op, ": expected _random_samples of shape ", wanted, ", not ", samples.shape());
  Var shifts = cast(narrow(detach(samples), 0, 0, wanted[0]), promote(x.dtype(), DType::Float32));
  if (rank == 2) shifts = reversed(shifts, {-1});
  const Var flat = flatten(x, -rank);
  const Vars inputs{detach(flat), reshape(shifts, planes + Shape{rank})};
  const auto maxima = Op::make<FractionalMaxima>(op, sliding);
  const Var places = is_floating(x.dtype()) ? apply(*maxima, inputs) : maxima->composite(inputs)[0];
  return {view(gather(flat, -1, places), planes + counts), view(places, planes + counts)};
}

}  // namespace tg
