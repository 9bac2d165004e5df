// A quick form is a vector formula for the usual arguments of a function that otherwise has a scalar loop. It
// gives NaN for any others, and the scalar loop then does those elements. So that loop alone knows the edges.
// docs/numerics.md states the errors.
#pragma once

#include "cpu/simd/elementwise/rarer.h"

#define TG_QUICK_FORMULA(name, ...) \
  template <class V>                \
  TG_INLINE V quick_formula(Named<Fn::name>, __VA_ARGS__)

namespace tg::simd::TG_ISA {

using Doubles = Vec<double>;

TG_INLINE Doubles only_if(Bits<Doubles> is_covered, Doubles result) {
  return is_covered ? result : splat<Doubles>(kNan<double>);
}

// Positive, and neither subnormal nor infinite.
TG_INLINE Bits<Doubles> is_ordinary(Doubles x) { return x >= 0x1p-1022 && x < kInfinity<double>; }

// Whether adding `part` can still change a sum.
TG_INLINE Bits<Doubles> counts_beside(Doubles part, Doubles sum) { return abs(part) > abs(sum) * 0x1p-58; }

}  // namespace tg::simd::TG_ISA
