#include "autograd/window.h"

#include "autograd/basic_ops.h"
#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/copy.h"

namespace tg {
namespace {

class StridedView final : public PartialView {
 public:
  explicit StridedView(Window window) : PartialView("as_strided"), window_(std::move(window)) {}

  Tensor view(const Tensor& x) const override { return window_.in(x); }
  Strides expected_strides(const Shape& shape) const override {
    return strides_ending_in(shape, window_.base_strides);
  }
  Var of(const Var& x) const override {
    return apply(
        *this,
        {x.value().has_strides(window_.base_strides) ? x : copy_of(x, x.dtype(), window_.base_strides)});
  }

 private:
  Window window_;
};

// Overlapping operands act as if the source were copied first.
void copy_safely(const Tensor& source, const Tensor& target) {
  if (source.is_same_view(target)) return;
  kernels::copy(source.may_overlap(target) ? kernels::copied(source, source.dtype()) : source, target);
}

class Assign final : public Constant {
 public:
  Assign() : Constant("copy_") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { copy_safely(in[0], out[0]); }
  bool is_copy() const override { return true; }
};
const Assign assign_op;

// (base, source) -> base
class StridedWrite final : public Op, public Described {
 public:
  StridedWrite(const char* writer, std::optional<Window> window, bool replaces_history)
      : Op(writer, Kind::Write), window_(std::move(window)), replaces_history_(replaces_history) {}

  Specs infer(const Operands& in) const override { return {Spec::like(in[0], in[0].dtype())}; }
  void run(const Operands& in, const Operands& out) const override {
    copy_safely(in[1], window_ ? window_->in(out[0]) : out[0]);
  }

  Reads reads(uint32_t) const override { return {}; }

  // The source gets the seed inside the window, and the old base the seed outside it.
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& seed = seeds[0];
    if (!window_) return {saved.needs(0) && !replaces_history_ ? zeros_like(seed) : Var(), seed};
    // Reusing the seed's buffer keeps a loop of writes to n rows at O(n).
    const bool reuses = is_exclusive(seed) && seed.value().has_strides(window_->base_strides);
    Var inside = saved.needs(1) ? read_window(seed, *window_) : Var();
    if (inside) inside = clone(inside);
    if (!saved.needs(0)) return {Var(), inside};
    return {apply(*this, {reuses ? seed : fresh_base(seed), false}), inside};
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    if (!window_) return {tangents[1] ? tangents[1] : zeros_like(saved.output())};
    return {apply(*this, {fresh_base(tangents[0] ? tangents[0] : zeros_like(saved.output())),
                          tangents[1] ? tangents[1] : false})};
  }

  // A base that had no batch dimension moves to new memory that has one.
  Vars batch(const Batch& batch) const override {
    const int rank =
        window_ ? batch.rank(0) - window_->base_strides.size() + window_->shape.size() : batch.rank(0);
    const Var& base = batch.inputs[0];
    return apply_all(
        *this, {batch.is_batched[0] ? base : copy_of(batch.expanded(0), base.dtype(), base.value().strides()),
                batch.aligned(1, rank)});
  }
  Description describe(const Operands& in) const override {
    return describe_part("write", in[0], window_ ? window_->in(in[0]) : in[0]);
  }

 private:
  Var fresh_base(const Var& values) const { return copy_of(values, values.dtype(), window_->base_strides); }

  std::optional<Window> window_;
  bool replaces_history_;
};

}  // namespace

Window Window::of_view(const VarState& view) {
  return {view.base.state().value.strides(), view.value.shape(), view.value.strides(), view.base_offset,
          view.value.dtype()};
}

Tensor Window::in(const Tensor& base) const {
  Strides leading = base.strides().without_last(base_strides.size());
  for (int64_t& stride : leading) stride = stride * item_size(base.dtype()) / item_size(dtype);
  return {Ref<Storage>::share(base.storage()), base.byte_offset() + byte_offset,
          base.shape().without_last(base_strides.size()) + shape, leading + strides, dtype};
}

Var read_window(const Var& base, const Window& window) { return Op::make<StridedView>(window)->of(base); }

Var write_window(const char* writer, const Var& base, const std::optional<Window>& window, const Var& source,
                 bool replaces_history) {
  return apply<StridedWrite>({base, source}, writer, window, replaces_history);
}

void copy_into(const char* writer, const Var& target, const Var& source) {
  apply_into(writer, assign_op, VarSpan(&source, 1), VarSpan(&target, 1));
}

}  // namespace tg
