#include "ops/elementwise/spacing.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/creation.h"

namespace tg {
namespace {

// In float64 or complex128.
Var evenly_spaced(const char* op, const Var& start, const Var& end, int64_t steps, Device device) {
  check_single(op, start);
  check_single(op, end);
  if (steps < 0) fail(op, ": cannot take ", steps, " steps");
  const DType wide = promote(DType::Float64, promote(start.dtype(), end.dtype()));
  const Var first = to_device(cast(start, wide), device);
  const Var last = to_device(cast(end, wide), device);
  const Var positions = cast(arange(steps, device), DType::Float64);
  const int64_t gaps = std::max<int64_t>(steps - 1, 1);
  // Multiplying before dividing keeps whole numbers whole; lerp makes the ends exact and cannot overflow.
  const Var inside = first + positions * (last - first) / gaps;
  const Var interpolated = lerp(first, last, positions / gaps);
  return where(logical_and(isfinite(inside), lt(positions, gaps)), inside, interpolated);
}

DType spaced_dtype(const Var& values, std::optional<DType> dtype) {
  return dtype.value_or(default_dtype_like(values.dtype()));
}

}  // namespace

Var linspace(const Var& start, const Var& end, int64_t steps, std::optional<DType> dtype, Device device) {
  const Var values = evenly_spaced("linspace", start, end, steps, device);
  return cast(values, spaced_dtype(values, dtype));
}

Var logspace(const Var& start, const Var& end, int64_t steps, double base, std::optional<DType> dtype,
             Device device) {
  const Var values = pow(base, evenly_spaced("logspace", start, end, steps, device));
  return cast(values, spaced_dtype(values, dtype));
}

}  // namespace tg
