#include "kernels/normalize.h"

#include "cuda/nn/normalize.cuh"
#include "cuda/nn/rows.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cuda {
namespace {

// Each block adds a share to the parameters' gradients, so there are no more than a large GPU runs at once.
constexpr int64_t kMostNormBlocks = 384;
constexpr int64_t kMostWideNormBlocks = 128;

// The one dtype in which a kernel reads both parameters.
DType norm_parameter_dtype(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight && bias && weight.dtype() != bias.dtype()) return compute_dtype(x.dtype());
  return (weight ? weight : bias ? bias : x).dtype();
}

gpu::NormInputs norm_inputs(const Normalization& settings, const RowPlan& plan, const Tensor& x,
                            const Tensor& weight) {
  return {plan.layout, rows_in(x), address_of(weight), settings.epsilon, settings.is_centred};
}

const Function& norm_function(const char* name, const RowPlan& plan, DType parameters) {
  return kernel("cuda/nn/normalize.cuh", name, plan.threads(),
                {plan.dtype, plan.access, plan.is_long, parameters});
}

}  // namespace

void normalize(const Normalization& settings, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const Tensor& y) {
  if (y.numel() == 0) return;
  const int64_t rows = x.numel() / settings.width;
  const DType parameters = norm_parameter_dtype(x, weight, bias);
  const Tensor input = as_rows(x, rows, settings.width, y.dtype());
  const Tensor gain = contiguous(weight, parameters);
  const Tensor shift = contiguous(bias, parameters);
  const Staged output(y, y.dtype());
  const RowPlan plan =
      RowPlan::along(rows, settings.width, y.dtype(), {&input, &gain, &shift, &output.tensor()});
  norm_function("norm_rows", plan, parameters)(
      {plan.blocks()}, gpu::NormRows{norm_inputs(settings, plan, input, gain), address_of(shift),
                                     address_of(output.tensor())});
  output.commit();
}

// Each block sums its own rows' share of the weight's and the bias's gradients.
void normalize_backward(const Normalization& settings, const Tensor& dy, const Tensor& x,
                        const Tensor& weight, const Tensor& dx, const Tensor& dweight, const Tensor& dbias) {
  if (x.numel() == 0) {
    if (dweight) fill_zero(dweight);
    if (dbias) fill_zero(dbias);
    return;
  }
  const int64_t width = settings.width;
  const int64_t rows = x.numel() / width;
  const DType wide = compute_dtype(x.dtype());
  const DType parameters = norm_parameter_dtype(x, weight, {});
  const Tensor input = as_rows(x, rows, width, x.dtype());
  const Tensor seeds = as_rows(dy, rows, width, x.dtype());
  const Tensor gain = contiguous(weight, parameters);
  const Staged gradients[] = {{dx, x.dtype()}, {dweight, wide}, {dbias, wide}};
  const RowPlan plan =
      RowPlan::along(rows, width, x.dtype(), {&input, &seeds, &gain, &gradients[0].tensor()});

  Grid grid{plan.blocks()};
  Tensor shares;
  if (dweight || dbias) {
    grid.x =
        std::min<int64_t>(grid.x, plan.threads() == gpu::kRowThreads ? kMostNormBlocks : kMostWideNormBlocks);
    if (plan.teams() > 1)
      grid.shared_bytes = 2 * item_size(wide) * gpu::held_elements(item_size(wide), false) * plan.threads();
    shares = empty_on_gpu({grid.x, 2, width}, wide);
  }
  norm_function("norm_backward_rows", plan, parameters)(
      grid, gpu::NormBackwardRows{norm_inputs(settings, plan, input, gain), rows_in(seeds),
                                  address_of(gradients[0].tensor()), address_of(shares),
                                  address_of(gradients[1].tensor()), address_of(gradients[2].tensor()),
                                  shares ? counters(grid.x / (gpu::kNormFanIn - 1) + 4) : nullptr});
  for (int i = 0; i < 2 && width > gpu::kWidestSummedNorm; ++i) {
    if (const Tensor& gradient = gradients[1 + i].tensor())
      reduce(Reduce::Sum, shares.selected(1, i), DimSet("layer_norm", {0}, 2), gradient.viewed({width}));
  }
  for (const Staged& gradient : gradients) gradient.commit();
}

}  // namespace tg::kernels::cuda
