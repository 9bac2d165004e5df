#include "cpu/products/rounded_product.h"

#include "cpu/isa.h"

namespace tg::kernels::cpu {

const simd::RoundedLoops* rounded_loops(DType a, DType b, ProductPrecision precision) {
  const auto fits_float32 = [](DType dtype) { return dtype == DType::Float32 || is_half(dtype); };
  if (precision == ProductPrecision::Highest || !fits_float32(a) || !fits_float32(b)) return nullptr;
  if (a == b && multiplies_pairs(a)) return nullptr;  // which is as fast, and exact
  const simd::RoundedWays& ways = simd_table().rounded;
  const bool allows_bfloat16 = precision == ProductPrecision::Medium
                                   ? a != DType::Float16 && b != DType::Float16
                                   : a == b && a == DType::BFloat16;
  if (allows_bfloat16 && ways.by_bfloat16) return ways.by_bfloat16;
  return ways.by_vnni ? ways.by_vnni : ways.by_multiply_add;
}

// Each element of an operand or of the result costs about as much as 10 multiplications, of which half are
// saved.
bool gains_from_rounding(int64_t m, int64_t n, int64_t k) {
  const auto share = [](int64_t side) { return 1.0 / static_cast<double>(side); };
  return share(m) + share(n) + share(k) <= 1.0 / 20;
}

}  // namespace tg::kernels::cpu
