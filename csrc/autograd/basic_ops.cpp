#include "autograd/basic_ops.h"

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/map.h"
#include "kernels/reduce.h"

namespace tg {
namespace {

class Conjugate final : public Linear {
 public:
  Conjugate() : Linear("conj") {}
  Specs infer(const Operands& in) const override {
    Spec out = Spec::like(in[0], in[0].dtype());
    out.is_number = in[0].is_number();
    return {out};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::map(Fn::Conj, in[0].dtype(), in, out[0]);
  }
  Var adjoint(const Var& seed, const Saved&) const override { return conj(seed); }
};
const Conjugate conjugate_op;

class Copy final : public Linear {
 public:
  // Without strides, it keeps the input's memory order.
  Copy(const char* name, DType dtype, std::optional<Strides> trailing, bool takes_float32_seeds = false)
      : Linear(name),
        dtype_(dtype),
        trailing_(std::move(trailing)),
        takes_float32_seeds_(takes_float32_seeds) {}

  Specs infer(const Operands& in) const override {
    if (!trailing_) return {Spec::like(in[0], dtype_)};
    return {{in[0].shape(), dtype_, strides_ending_in(in[0].shape(), *trailing_)}};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  bool is_copy() const override { return true; }
  Var adjoint(const Var& seed, const Saved&) const override { return seed; }
  bool takes_float32_seeds() const override { return takes_float32_seeds_; }

 private:
  DType dtype_;
  std::optional<Strides> trailing_;
  bool takes_float32_seeds_;
};

// The engine takes a gradient back to its input's device.
class Transfer final : public Linear {
 public:
  explicit Transfer(Device device) : Linear("to"), device_(device) {}

  Specs infer(const Operands& in) const override {
    if (in[0].device() == Device::Meta)
      fail<ErrorKind::NotImplemented>(
          "to: cannot copy out of a meta tensor, which has no data; for a module, use to_empty()");
    Spec out = Spec::like(in[0], in[0].dtype());
    out.device = device_;
    return {out};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  bool is_copy() const override { return true; }
  Var adjoint(const Var& seed, const Saved&) const override { return seed; }

 private:
  Device device_;
};

class Full final : public Linear {
 public:
  Full(Shape shape, DType dtype, Device device)
      : Linear("full"), shape_(std::move(shape)), dtype_(dtype), device_(device) {}

  Specs infer(const Operands& in) const override {
    if (!broadcasts_to(in[0].shape(), shape_))
      fail("full: cannot fill ", shape_, " with a value of shape ", in[0].shape());
    return {{.shape = shape_, .dtype = dtype_, .device = device_}};
  }
  void run(const Operands& in, const Operands& out) const override {
    const bool is_false = in[0].is_number() && in[0].dtype() == DType::Bool &&
                          in[0].device() == Device::Cpu && !kernels::read<bool>(in[0]);
    is_false ? kernels::fill_zero(out[0]) : kernels::copy(in[0], out[0]);
  }
  bool is_copy() const override { return true; }
  Var adjoint(const Var& seed, const Saved&) const override { return seed; }
  Vars batch(const Batch& batch) const override {
    return {full(Shape{batch.size} + shape_, batch.aligned(0, shape_.size()), dtype_, device_)};
  }

 private:
  Shape shape_;
  DType dtype_;
  Device device_;
};

class Reshape final : public View, public Described {
 public:
  Reshape(const char* name, Shape shape) : View(name), shape_(std::move(shape)) {}

  Tensor view(const Tensor& x) const override {
    Tensor viewed = x.viewed(shape_);
    if (!viewed)
      fail("view: shape ", x.shape(), " with strides ", x.strides(), " cannot be viewed as ", shape_,
           "; use reshape");
    return viewed;
  }
  Var of(const Var& x) const override { return reshape(x, shape_); }
  Var adjoint(const Var& seed, const Saved& saved) const override { return reshape(seed, saved.shape(0)); }
  Vars batch(const Batch& batch) const override {
    return {apply<Reshape>(batch.inputs, name(), Shape{batch.size} + shape_)};
  }
  Description describe(const Operands&) const override { return {"reshape"}; }

 private:
  Shape shape_;
};

class Expand final : public View, public Described {
 public:
  explicit Expand(Shape shape) : View("expand"), shape_(std::move(shape)) {}

  Tensor view(const Tensor& x) const override { return x.expanded(shape_); }
  Var adjoint(const Var& seed, const Saved&) const override { return seed; }
  Vars batch(const Batch& batch) const override {
    return {expand(batch.aligned(0, shape_.size()), Shape{batch.size} + shape_)};
  }
  Description describe(const Operands&) const override { return {"expand"}; }

 private:
  Shape shape_;
};

class Sum final : public Linear, public Described {
 public:
  Sum(DimSet dims, bool keepdim, bool is_mean, bool widens = false)
      : Linear(is_mean ? "mean" : "sum"),
        dims_(dims),
        keepdim_(keepdim),
        is_mean_(is_mean),
        widens_(widens) {}

  Specs infer(const Operands& in) const override {
    const DType dtype = widens_ ? at_least_float32(in[0].dtype()) : in[0].dtype();
    if (is_mean_ && !is_inexact(dtype))
      fail("mean: needs a floating or complex tensor, not ", dtype, "; pass dtype=float32");
    return {{dims_.reduce(in[0].shape(), keepdim_), is_inexact(dtype) ? dtype : DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::reduce(is_mean_ ? kernels::Reduce::Mean : kernels::Reduce::Sum, in[0], dims_, out[0]);
  }
  Var adjoint(const Var& seed, const Saved& saved) const override;
  Description describe(const Operands& in) const override {
    return {is_mean_ ? "mean" : "sum", {{"dims", dims_.list(in[0].rank())}, {"keepdim", keepdim_}}};
  }

 private:
  DimSet dims_;
  bool keepdim_, is_mean_, widens_;
};

// Division by a count, which ops/ has in general and the adjoint of a mean needs here.
extern const Pointwise share_of;
const Pointwise share_of{"div", Fn::Div, Typing::Inexact,
                         Partial{kY, [](const Var& seed, const Point& at) { return share_of(seed, at.y()); }},
                         kNoDerivative};

Var Sum::adjoint(const Var& seed, const Saved& saved) const {
  const Shape& shape = saved.shape(0);
  const Var share = is_mean_ ? share_of(seed, dims_.count(shape)) : seed;
  return broadcast_to(keep_dims(share, dims_, shape), shape);
}

Var undo_broadcast(const Var& x, const Shape& shape, bool widens) {
  if (x.shape() == shape) return widens ? widened(x) : x;
  if (!broadcasts_to(shape, x.shape())) fail("sum_to_size: ", shape, " does not broadcast to ", x.shape());
  const int extra = x.rank() - shape.size();
  DimSet dims;
  for (int d = 0; d < x.rank(); ++d) {
    if (d < extra || shape[d - extra] != x.size(d)) dims.add(d, x.rank());
  }
  if (extra == 0 || dims.size() == extra) return apply<Sum>({x}, dims, extra == 0, false, widens);
  return view(apply<Sum>({x}, dims, true, false, widens), shape);
}

}  // namespace

const Pointwise add{"add", Fn::Add, Typing::Same, kUnit, kUnit};

Var add_optional(const Var& a, const Var& b) {
  if (a && b) return add(a, b);
  return a ? a : b;
}

Var conj(const Var& x) { return is_complex(x.dtype()) ? apply(conjugate_op, {x}) : x; }

Var cast(const Var& x, DType dtype) {
  return x.dtype() == dtype && !x.as_stored().is_number() ? x : apply<Copy>({x}, "to", dtype, std::nullopt);
}

Var to_device(const Var& x, Device device) { return x.device() == device ? x : apply<Transfer>({x}, device); }

Var rounded_operand(const Var& x, DType dtype) {
  return x.dtype() == DType::Float32 ? apply<Copy>({x}, "to", dtype, std::nullopt, true) : cast(x, dtype);
}

Var clone(const Var& x) { return apply<Copy>({x}, "clone", x.dtype(), std::nullopt); }

Var contiguous(const Var& x) { return x.value().is_contiguous() ? x : copy_of(x, x.dtype()); }

Var copy_of(const Var& x, DType dtype, const Strides& trailing) {
  return apply<Copy>({x}, "contiguous", dtype, trailing);
}

Var in_format(const Var& x, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) return x;
  const bool must_copy = x.as_stored().is_provisional() && format != MemoryFormat::Contiguous;
  if (!must_copy && lies_in(x.value(), format)) return x;
  return copy_of(x, x.dtype(), strides_for(format, x.shape()));
}

Strides strides_ending_in(const Shape& shape, const Strides& trailing) {
  if (trailing.empty()) return {};
  Strides strides = contiguous_strides(shape.without_last(trailing.size()));
  // An even step lets pairs of reals be seen as complex numbers in every slice.
  const int64_t step = ceil_div(extent_of(shape.last(trailing.size()), trailing).length(), 2) * 2;
  for (int64_t& stride : strides) stride = checked_multiply("vmap", stride, step);
  return strides + trailing;
}

Shape resolve_shape(const char* op, Shape shape, const Shape& from) {
  const int64_t count = count_elements(from);
  const Shape asked = shape;
  if (std::ranges::any_of(shape, [](int64_t size) { return size < -1; }) ||
      std::ranges::count(shape, -1) > 1) {
    fail(op, ": the shape ", asked, " is invalid; sizes are not negative, but one may be -1");
  }
  if (int64_t* unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    const int64_t known = count_elements(shape);
    if (known == 0) fail(op, ": the -1 in ", asked, " could be any size");
    *unknown = count / known;
  }
  if (count_elements(shape) != count)
    fail(op, ": cannot give the ", count, " elements of ", from, " the shape ", asked);
  return shape;
}

Var view(const Var& x, const Shape& shape) {
  return apply<Reshape>({x}, "view", resolve_shape("view", shape, x.shape()));
}

Var reshape(const Var& x, const Shape& shape) {
  Shape resolved = resolve_shape("reshape", shape, x.shape());
  const bool is_viewable =
      x.value().is_contiguous() || reshaped_strides(x.shape(), x.value().strides(), resolved);
  return apply<Reshape>({is_viewable ? x : contiguous(x)}, "reshape", std::move(resolved));
}

Var expand(const Var& x, const Shape& shape) {
  Shape resolved = shape;
  for (int d = -std::min(x.rank(), shape.size()); d < 0; ++d)
    resolved.at(d) = shape.at(d) == -1 ? x.size(d) : shape.at(d);
  if (!broadcasts_to(x.shape(), resolved) ||
      std::ranges::any_of(resolved, [](int64_t size) { return size < 0; })) {
    fail("expand: cannot expand ", x.shape(), " to ", shape);
  }
  return apply<Expand>({x}, std::move(resolved));
}

Var broadcast_to(const Var& x, const Shape& shape) { return x.shape() == shape ? x : expand(x, shape); }

Var sum_over(const Var& x, DimSet dims, bool keepdim) { return apply<Sum>({x}, dims, keepdim, false); }

Var mean_over(const Var& x, DimSet dims, bool keepdim) { return apply<Sum>({x}, dims, keepdim, true); }

Var sum_to(const Var& x, const Shape& shape) { return undo_broadcast(x, shape, false); }

Var widened_sum_to(const Var& x, const Shape& shape) { return undo_broadcast(x, shape, true); }

Var keep_dims(const Var& reduced, DimSet dims, const Shape& input_shape) {
  const bool broadcasts = reduced.rank() == input_shape.size() || reduced.rank() == 0;
  return broadcasts ? reduced : view(reduced, dims.reduce(input_shape, true));
}

Var full(const Shape& shape, const Var& value, DType dtype, Device device) {
  return apply<Full>({value}, shape, dtype, device);
}

Var zeros(const Shape& shape, DType dtype, Device device) { return full(shape, false, dtype, device); }

}  // namespace tg
