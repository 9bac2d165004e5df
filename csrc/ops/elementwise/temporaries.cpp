#include "ops/elementwise/temporaries.h"

#include <array>

#include "autograd/witness.h"
#include "ops/elementwise/arithmetic.h"

namespace tg {

Var mul_add_over(const Var& spare, const Var& a, const Var& b, const Var& c) {
  constexpr int64_t kLarge = 1 << 14;
  const Tensor& target = spare.as_stored();
  const auto fits = [&](const Var* operand) {
    const Tensor& x = operand->as_stored();
    if (is_tracked(*operand) || x.device() != Device::Cpu) return false;
    if (x.is_number()) return !is_complex(x.dtype());
    return x.dtype() == target.dtype() && broadcasts_to(x.shape(), target.shape()) &&
           (x.shape() != target.shape() || x.strides() == target.strides()) && !x.is_provisional();
  };
  if (spare.numel() < kLarge || !is_floating(spare.dtype()) || witness() || !is_exclusive(spare) ||
      !std::ranges::all_of(std::array{&a, &b, &c}, fits))
    return mul_add(a, b, c);
  apply_into("mul_add", mul_add, {a, b, c}, {spare});
  return spare;
}

}  // namespace tg
