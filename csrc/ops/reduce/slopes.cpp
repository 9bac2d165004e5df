#include "ops/reduce/slopes.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/reduce/scans.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {

// The parabola through three neighbours has the slope left + h_left bend at the middle one, where `left` is
// the slope of the chord to its left, and bend = (right - left) / (h_left + h_right).
Var sampled_slope(const Var& y, const Var& spacing, int64_t dim, int64_t edge_order) {
  const int d = from_end("gradient", dim, y.rank());
  if (edge_order != 1 && edge_order != 2) fail("gradient: edge_order is 1 or 2, not ", edge_order);
  if (y.rank() == 0 || y.size(d) <= edge_order || y.dtype() == DType::Bool || y.dtype() == DType::UInt8) {
    fail("gradient: needs more than ", edge_order, " signed numbers along dimension ", dim, ", not ",
         y.dtype(), " of shape ", y.shape());
  }
  const int64_t n = y.size(d);
  const bool is_even = spacing.rank() == 0;
  if (!is_even && spacing.shape() != Shape{n})
    fail("gradient: coordinates of shape ", spacing.shape(), " do not fit ", n, " points");
  const Var gaps = is_even ? spacing : view(diff(spacing, 1, 0, {}, {}), Shape{n - 1} + Shape(-d - 1, 1));
  const Var chords = diff(y, 1, d, {}, {}) / gaps;
  const auto gap = [&](int64_t i, int64_t count) { return is_even ? gaps : narrow(gaps, d, i, count); };
  const auto chord = [&](int64_t i, int64_t count) { return narrow(chords, d, i, count); };
  const auto bend = [&](int64_t i, int64_t count) {
    return (chord(i + 1, count) - chord(i, count)) / (gap(i, count) + gap(i + 1, count));
  };
  // With even steps the middle point drops out, so a NaN there does not count.
  const Var inside = is_even ? (narrow(y, d, 2, n - 2) - narrow(y, d, 0, n - 2)) / (spacing * 2)
                             : chord(0, n - 2) + gap(0, n - 2) * bend(0, n - 2);
  if (edge_order == 1) return cat({chord(0, 1), inside, chord(n - 2, 1)}, d);
  return cat({chord(0, 1) - gap(0, 1) * bend(0, 1), inside, chord(n - 2, 1) + gap(n - 2, 1) * bend(n - 3, 1)},
             d);
}

}  // namespace tg
