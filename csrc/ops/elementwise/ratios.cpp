#include "ops/elementwise/ratios.h"

#include "kernels/host/ratios.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/recomputed.h"

namespace tg {
namespace {

class OverArgument final : public FusedOnCpu {
 public:
  OverArgument(const char* name, const Pointwise& function) : FusedOnCpu(name), function_(function) {}

  Specs infer(const Operands& in) const override { return {Spec::like(in[0], in[0].dtype())}; }
  void run(const Operands& in, const Operands& out) const override {
    cpu::over_argument(function_.fn(), in[0], out[0]);
  }
  void run_backward(const Operands& in, const Operands& gradients) const override {
    cpu::over_argument_backward(function_.fn(), in[0], in[1], gradients[0]);
  }
  // Each form is given only values on its own side.
  Vars composite(VarSpan inputs) const override {
    const Var x = cast(inputs[0], DType::Float64);
    const Var is_near = lt(abs(x), cpu::kRatioSeriesReach);
    const Var near = where(is_near, x, 0);
    const Var far = where(is_near, cpu::kRatioSeriesReach, x);
    const cpu::RatioSeries series = cpu::ratio_series(function_.fn());
    Var total = series.back();
    for (size_t n = series.size() - 1; n-- > 0;) total = mul_add(total, near, series[n]);
    return {cast(where(is_near, total, function_(far) / far), inputs[0].dtype())};
  }

 private:
  const Pointwise& function_;
};

Var over_argument(const char* op, const Pointwise& function, const Var& x) {
  if (is_complex(x.dtype())) fail(op, ": needs a real tensor, not ", x.dtype());
  return (*Op::make<OverArgument>(op, function))({cast(x, inexact_dtype(x.dtype()))});
}

}  // namespace

Var expm1_ratio(const Var& x) { return over_argument("expm1_ratio", expm1, x); }

Var log1p_ratio(const Var& x) { return over_argument("log1p_ratio", log1p, x); }

}  // namespace tg
