// The choice of instruction set, made when the library is first used.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"
#include "cpu/simd/table.h"
#include "kernels/kernel.h"

namespace tg::kernels::cpu {

// The sets that this CPU can run, with the default last.
std::vector<std::string> available_isas();

// Overrides the default, which is TAPEGRAD_ISA or else the fastest set.
void select_isa(std::string_view name);

const simd::Table& simd_table();

// Whether products of this dtype run on pairs of bfloat16 values, and not on widened copies.
inline bool multiplies_pairs(DType dtype) {
  return dtype == DType::BFloat16 && simd_table().multiplies_pairs;
}

template <class T>
const simd::Loops<T>& loops() {
  if constexpr (std::is_same_v<T, float>) {
    return simd_table().f32;
  } else {
    return simd_table().f64;
  }
}

// Calls body(T{}) with the type that a floating dtype computes in.
template <class Body>
void with_real_type(DType dtype, const Body& body) {
  dtype == DType::Float64 ? body(double{}) : body(float{});
}

// The same for any dtype.
template <class Body>
void with_compute_type(DType dtype, const Body& body) {
  if (is_floating(dtype)) return with_real_type(dtype, body);
  is_complex(dtype) ? body(Complex{}) : body(int64_t{});
}

}  // namespace tg::kernels::cpu
