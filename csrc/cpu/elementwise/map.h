// The loop behind an elementwise function.
#pragma once

#include "cpu/simd/table.h"
#include "kernels/map.h"

namespace tg::kernels::cpu {

simd::MapLoop loop_of(const MapPlan& plan);

}  // namespace tg::kernels::cpu
