#include "ops/elementwise/temporaries.h"

#include "autograd/basic_ops.h"
#include "autograd/witness.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Smaller tensors stay in the cache however they are made.
constexpr int64_t kLargeTemporary = 1 << 14;

}  // namespace

Var apply_over(const Var& spare, const Pointwise& op, std::initializer_list<const Var*> operands) {
  const Tensor& target = spare.as_stored();
  const auto fits = [&](const Var* operand) {
    const Tensor& x = operand->as_stored();
    if (is_tracked(*operand) || x.device() != Device::Cpu) return false;
    if (x.is_number()) return !is_complex(x.dtype());
    return x.dtype() == target.dtype() && broadcasts_to(x.shape(), target.shape()) &&
           (x.shape() != target.shape() || x.strides() == target.strides()) && !x.is_provisional();
  };
  const bool is_free = spare.numel() >= kLargeTemporary && is_floating(spare.dtype()) && !witness() &&
                       std::ranges::all_of(operands, fits) && is_exclusive(spare);
  Vars inputs;
  for (const Var* operand : operands) inputs.push_back(*operand);
  if (!is_free) return apply(op, inputs);
  apply_into(op.name(), op, inputs, {spare});
  return spare;
}

Var laid_like(const Var& model, Var (*formula)(const Var&, const Var&), const Var& a, const Var& b) {
  const Tensor& stored = model.as_stored();
  if (model.numel() < kLargeTemporary || stored.is_contiguous() || stored.is_provisional() ||
      !stored.is_dense() || a.rank() + b.rank() == 0 || !broadcasts_to(a.shape(), model.shape()) ||
      !broadcasts_to(b.shape(), model.shape()))
    return formula(a, b);
  const Dims order = memory_order(model.shape(), stored.strides());
  const auto turned = [&](const Var& x) {
    return x.rank() == 0 ? x : permute(view(x, Shape(model.rank() - x.rank(), 1) + x.shape()), order);
  };
  const Var result = formula(turned(a), turned(b));
  Dims back(result.rank());
  for (int d = 0; d < result.rank(); ++d) back[d < order.size() ? order[d] : d] = d;
  // Detached, it is no view, and so may be overwritten.
  return is_tracked(result) ? permute(result, back) : detach(permute(result, back));
}

}  // namespace tg
