// Reports a value that lies outside its bounds, or is NaN.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

struct RangeCheck {
  AnyArray x;
  Strided<1> layout;
  int64_t count;
  double low, high;
  int64_t error_kind;
  Fault fault;
};

#ifdef __CUDACC_RTC__
inline void check_bounds(const RangeCheck& a) {
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    const double value = a.x.load<double>(a.layout.offsets(i)[0]);
    if (!(value >= a.low && value <= a.high))
      a.fault.report(a.error_kind, __double_as_longlong(a.low), __double_as_longlong(a.high),
                     __double_as_longlong(value));
  }
}
#endif

}  // namespace tg::gpu
