#include "ops/elementwise/complex.h"

#include "autograd/families.h"
#include "kernels/copy.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/temporaries.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

class AsReal final : public View {
 public:
  AsReal() : View("view_as_real") {}
  Tensor view(const Tensor& z) const override { return kernels::as_real_pairs(z); }
  Var adjoint(const Var& seed, const Saved&) const override { return as_complex(seed); }
};
const AsReal as_real_op;

bool holds_pairs(const Tensor& x) {
  for (int d = 0; d < x.rank() - 1; ++d) {
    if (x.size(d) > 1 && x.stride(d) % 2 != 0) return false;
  }
  return x.stride(-1) == 1;
}

class AsComplex final : public View {
 public:
  AsComplex() : View("view_as_complex") {}
  Tensor view(const Tensor& x) const override {
    if (!holds_pairs(x))
      fail("view_as_complex: the strides ", x.strides(), " do not keep pairs together; call contiguous()");
    Strides strides = x.strides().without_last(1);
    for (int64_t& stride : strides) stride /= 2;
    return {Ref<Storage>::share(x.storage()), x.byte_offset(), x.shape().without_last(1), strides,
            x.dtype() == DType::Float16 ? DType::Complex32 : complex_dtype(x.dtype())};
  }
  Var of(const Var& x) const override { return as_complex(x); }
  Var adjoint(const Var& seed, const Saved&) const override { return view_as_real(seed); }
};
const AsComplex as_complex_op;

const Pointwise real_angle{"angle", Fn::RealAngle, Typing::Inexact, kFlat};

void check_part(const char* op, DType dtype) {
  if (dtype != DType::Float16 && dtype != DType::Float32 && dtype != DType::Float64)
    fail(op, ": needs float16, float32 or float64, not ", dtype);
}

}  // namespace

Var view_as_real(const Var& z) {
  if (!is_complex(z.dtype())) fail("view_as_real: needs a complex tensor, not ", z.dtype());
  return apply(as_real_op, {z});
}

Var view_as_complex(const Var& pairs) {
  check_part("view_as_complex", pairs.dtype());
  if (pairs.rank() == 0 || pairs.size(-1) != 2)
    fail("view_as_complex: the last size must be 2, but the shape is ", pairs.shape());
  return apply(as_complex_op, {pairs});
}

// Under vmap the batch's stride has to be even too, and only a copy makes sure of that.
Var as_complex(const Var& pairs) {
  return view_as_complex(
      holds_pairs(pairs.value()) && !pairs.current().level ? pairs : copy_of(pairs, pairs.dtype()));
}

Var real(const Var& z) { return is_complex(z.dtype()) ? select(view_as_real(z), -1, 0) : z; }

Var imag(const Var& z) {
  if (!is_complex(z.dtype())) fail("imag: needs a complex tensor, not ", z.dtype());
  return select(view_as_real(z), -1, 1);
}

Var make_complex(const Var& real_part, const Var& imag_part) {
  check_part("complex", real_part.dtype());
  if (real_part.dtype() != imag_part.dtype())
    fail("complex: the parts differ in dtype: ", real_part.dtype(), " and ", imag_part.dtype());
  const auto pairs = [](const Var& a, const Var& b) { return stack(broadcast_tensors({a, b}), -1); };
  const Var& larger = imag_part.numel() > real_part.numel() ? imag_part : real_part;
  return view_as_complex(laid_like(larger, pairs, real_part, imag_part));
}

Var polar(const Var& radius, const Var& angle) {
  check_part("polar", radius.dtype());
  if (radius.dtype() != angle.dtype())
    fail("polar: abs and angle differ in dtype: ", radius.dtype(), " and ", angle.dtype());
  return make_complex(radius * cos(angle), radius * sin(angle));
}

Var angle(const Var& z) { return is_complex(z.dtype()) ? atan2(imag(z), real(z)) : real_angle(z); }

}  // namespace tg
