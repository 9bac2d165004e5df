#include "ops/elementwise/spacing.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/creation.h"

namespace tg {
namespace {

void check_spacing(const char* op, const Var& start, const Var& end, int64_t steps) {
  check_single(op, start);
  check_single(op, end);
  if (steps < 0) fail(op, ": cannot take ", steps, " steps");
}

// (start (gaps - i) + end i) / gaps, cut towards zero, with all 64 bits. The ends are first split into
// multiples of `gaps` and remainders, so that only products overflow whose sum wraps back to the right value.
Var spaced_integers(const Var& start, const Var& end, int64_t steps, Device device) {
  const int64_t gaps = std::max<int64_t>(steps - 1, 1);
  const Var first = to_device(cast(start, DType::Int64), device),
            last = to_device(cast(end, DType::Int64), device);
  const Var done = arange(steps, device), left = gaps - done;
  const Var rest = remainder(first, gaps) * left + remainder(last, gaps) * done;
  const Var floors =
      floor_divide(first, gaps) * left + floor_divide(last, gaps) * done + floor_divide(rest, gaps);
  return floors + logical_and(lt(floors, 0), remainder(rest, gaps));
}

// In float64 or complex128.
Var evenly_spaced(const Var& start, const Var& end, int64_t steps, Device device) {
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
  check_spacing("linspace", start, end, steps);
  const bool squares_fit = steps <= int64_t{1} << 31;
  if (dtype == DType::Int64 && is_integer(start.dtype()) && is_integer(end.dtype()) && squares_fit)
    return spaced_integers(start, end, steps, device);
  const Var values = evenly_spaced(start, end, steps, device);
  return cast(values, spaced_dtype(values, dtype));
}

Var logspace(const Var& start, const Var& end, int64_t steps, double base, std::optional<DType> dtype,
             Device device) {
  check_spacing("logspace", start, end, steps);
  const Var values = pow(base, evenly_spaced(start, end, steps, device));
  return cast(values, spaced_dtype(values, dtype));
}

}  // namespace tg
