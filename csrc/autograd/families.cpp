#include "autograd/families.h"

#include "autograd/basic_ops.h"
#include "autograd/exporting/described.h"
#include "kernels/copy.h"
#include "kernels/index.h"

namespace tg {
namespace {

// The adjoint of a PartialView: zeros of the input's shape, with the seed where the view looks.
class Spread final : public Linear, public Described {
 public:
  Spread(const PartialView& view, Shape shape, DType dtype)
      : Linear("spread"),
        view_(Ref<const PartialView>::share(view)),
        shape_(std::move(shape)),
        dtype_(dtype) {}

  Specs infer(const Operands&) const override { return {{shape_, dtype_, view_->expected_strides(shape_)}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::fill_zero(out[0]);
    kernels::spread(in[0], view_->view(out[0]));
  }
  Var adjoint(const Var& seed, const Saved&) const override { return view_->of(seed); }
  Vars batch(const Batch& batch) const override {
    return {apply<Spread>(batch.inputs, *view_, Shape{batch.size} + shape_, dtype_)};
  }
  Description describe(const Operands&) const override {
    const Strides strides = view_->expected_strides(shape_);
    const Tensor whole =
        Tensor::empty(shape_, strides.empty() ? contiguous_strides(shape_) : strides, dtype_, Device::Meta);
    return describe_part("spread", whole, view_->view(whole));
  }

 private:
  Ref<const PartialView> view_;
  Shape shape_;
  DType dtype_;
};

}  // namespace

Vars batch_by_expanding(const Op& op, const Batch& batch) {
  Vars inputs;
  for (int i = 0; i < batch.inputs.size(); ++i) inputs.push_back(batch.expanded(i));
  return apply_all(op, inputs);
}

Vars Linear::jvp(VarSpan tangents, const Saved& saved) const {
  Vars inputs(saved.inputs().begin(), saved.inputs().end());
  inputs[0] = tangents[0];
  return apply_all(*this, inputs);
}

Var PartialView::adjoint(const Var& seed, const Saved& saved) const {
  return apply<Spread>({seed}, *this, saved.shape(0), saved.dtype(0));
}

void PartialView::add_vjp(const Var& gradient, VarSpan seeds, const Saved&) const {
  const Var part = of(gradient);
  add.in_place("backward", part, {part, seeds[0]});
}

}  // namespace tg
