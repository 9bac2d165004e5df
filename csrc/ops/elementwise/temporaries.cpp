#include "ops/elementwise/temporaries.h"

#include "autograd/witness.h"

namespace tg {

Var apply_over(const Var& spare, const Pointwise& op, std::initializer_list<const Var*> operands) {
  constexpr int64_t kLarge = 1 << 14;
  const Tensor& target = spare.as_stored();
  const auto fits = [&](const Var* operand) {
    const Tensor& x = operand->as_stored();
    if (is_tracked(*operand) || x.device() != Device::Cpu) return false;
    if (x.is_number()) return !is_complex(x.dtype());
    return x.dtype() == target.dtype() && broadcasts_to(x.shape(), target.shape()) &&
           (x.shape() != target.shape() || x.strides() == target.strides()) && !x.is_provisional();
  };
  const bool is_free = spare.numel() >= kLarge && is_floating(spare.dtype()) && !witness() &&
                       std::ranges::all_of(operands, fits) && is_exclusive(spare);
  Vars inputs;
  for (const Var* operand : operands) inputs.push_back(*operand);
  if (!is_free) return apply(op, inputs);
  apply_into(op.name(), op, inputs, {spare});
  return spare;
}

}  // namespace tg
