// The elementwise loops without vector code: rare real functions, integers and complex numbers.
#pragma once

#include "cpu/simd/table.h"

namespace tg::kernels::cpu {

// Over double, int64, complex128 and bool. A function that does not exist for a type is null.
struct ScalarLoops {
  simd::MapLoop real[kFnCount], integer[kFnCount], complex[kFnCount], truth[kFnCount];
  // As `real`, by way of the quick form in cpu/simd/quick/ if the instruction set has one.
  simd::MapLoop quick_real[kFnCount];
};

const ScalarLoops& scalar_loops();

}  // namespace tg::kernels::cpu
