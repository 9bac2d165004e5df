#include "ops/elementwise/chain.h"

#include "autograd/witness.h"
#include "autograd/write.h"
#include "kernels/expression.h"

namespace tg {

bool Chain::suits(VarSpan operands) {
  constexpr int64_t kLarge = 1 << 15;
  const Tensor& x = operands[3].as_stored();
  if (x.numel() < kLarge || !is_floating(x.dtype()) || at_least_float32(x.dtype()) != x.dtype() ||
      is_storage_only(x.dtype()) || !x.is_dense() || operands[0].rank() == 0 || witness())
    return false;
  return std::ranges::all_of(operands, [&](const Var& operand) {
    const Tensor& other = operand.as_stored();
    if (is_tracked(operand) || other.device() != Device::Cpu || other.is_provisional()) return false;
    if (other.rank() == 0) return !is_complex(other.dtype()) && !is_storage_only(other.dtype());
    return other.dtype() == x.dtype() && other.shape() == x.shape() && other.has_strides(x.strides());
  });
}

bool Chain::suits_in_place(VarSpan operands) {
  const Tensor& x = operands[3].as_stored();
  const auto is_safe = [&](const Var& operand) {
    return operand.as_stored().is_same_view(x) || !operand.as_stored().may_overlap(x);
  };
  return suits(operands) && !is_write_tracked(operands[3]) && std::ranges::all_of(operands, is_safe);
}

void Chain::run(const Operands& in, const Operands& out) const {
  const DType dtype = out[0].dtype();
  const int64_t count = out[0].numel();
  const auto flat = [&](const Tensor& x) { return x.restrided({count}, {x.rank() > 0 ? 1 : 0}); };
  const Tensor a = flat(in[0]), b = flat(in[1]), c = flat(in[2]), x = flat(in[3]), result = flat(out[0]);
  // The operands are values 0 to 3, and the steps give 4 and 5.
  kernels::Expression expression{.input_count = 4, .outputs = {5}};
  expression.steps.push_back({kernels::plan_map(first_, dtype, {&a, &b}), dtype, {0, 1}});
  expression.steps.push_back({kernels::plan_map(Fn::MulAdd, dtype, {&a, &c, &x}), dtype, {4, 2, 3}});
  constexpr bool kAreConstant[4] = {};
  kernels::cpu::ConstantBlocks constants;
  kernels::cpu::bind(expression, count, {&a, &b, &c, &x}, kAreConstant, {&result}, constants)->run();
}

}  // namespace tg
