#include "autograd/op.h"

#include "autograd/basic_ops.h"
#include "autograd/node.h"

namespace tg {

Spec Spec::like(const Tensor& tensor, DType dtype) {
  return {
      .shape = tensor.shape(),
      .dtype = dtype,
      .strides = tensor.is_contiguous() ? Strides() : dense_strides_like(tensor.shape(), tensor.strides()),
      .is_provisional = tensor.is_provisional()};
}

bool Saved::widens_gradient(int i) const {
  return is_half(dtype(i)) && ports_ && ports_[i].edge && slot_of(ports_[i].edge).dtype == DType::Float32;
}

bool Batch::only_batched(int i) const { return is_batched[i] && std::ranges::count(is_batched, true) == 1; }

Var Batch::expanded(int i) const {
  return is_batched[i] || !inputs[i] ? inputs[i] : expand(inputs[i], Shape{size} + inputs[i].shape());
}

Var Batch::aligned(int i, int sample_rank) const {
  if (!is_batched[i] || rank(i) >= sample_rank) return inputs[i];
  return view(inputs[i], Shape{size} + Shape(sample_rank - rank(i), 1) + inputs[i].shape().last(rank(i)));
}

Vars Op::composite(VarSpan) const { fail<ErrorKind::NotImplemented>(name_, ": has no composite"); }

void Op::add_vjp(const Var&, VarSpan, const Saved&) const {
  fail<ErrorKind::NotImplemented>(name_, ": cannot add into a gradient");
}

bool Op::can_fail(const Operands& in) const {
  if (is_copy()) return false;
  if (differentiable_outputs() == 0) return true;
  for (int i = 0; i < in.size(); ++i) {
    if (in[i] && !is_inexact(in[i].dtype())) return true;
  }
  return false;
}

void Op::release() const noexcept {
  if (references_.load(std::memory_order_relaxed) != 0 &&
      references_.fetch_sub(1, std::memory_order_acq_rel) == 1)
    destroy_(this);
}

}  // namespace tg
