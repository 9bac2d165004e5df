// The elementwise loops without vector code: rare real functions, integers and complex numbers.
#pragma once

#include "cpu/simd/table.h"

namespace tg::kernels::cpu {

// Over double, int64 and complex128. A function that does not exist for a type is null.
struct ScalarLoops {
  simd::MapLoop real[kFnCount], integer[kFnCount], complex[kFnCount];
};

const ScalarLoops& scalar_loops();

}  // namespace tg::kernels::cpu
