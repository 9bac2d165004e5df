// Rotary position embedding.
#include "autograd/families.h"
#include "kernels/attention.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/nn/attention.h"
#include "ops/nn/attention/layout.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// (x, cos, sin) -> x turned. A rotation's adjoint is its inverse.
class Rope final : public Fused {
 public:
  Rope(bool is_interleaved, bool is_inverse)
      : Fused("rope"), is_interleaved_(is_interleaved), is_inverse_(is_inverse) {}

  Specs infer(const Operands& in) const override { return {rows_like(in[0], in[0].size(-1))}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::rope(in[0], in[1], in[2], is_interleaved_, is_inverse_, out[0]);
  }
  Reads reads(uint32_t) const override { return {.inputs = 6}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return apply_all<Rope>({seeds[0], saved.input(1), saved.input(2)}, is_interleaved_, !is_inverse_);
  }
  Vars batch(const Batch& batch) const override {
    return batch.only_batched(0) ? apply_all(*this, batch.inputs) : Vars();
  }
  Vars composite(VarSpan inputs) const override {
    const Var& x = inputs[0];
    const int pair_dim = is_interleaved_ ? -1 : -2;
    const int64_t pairs = x.size(-1) / 2;
    const Vars halves =
        unbind(unflatten(x, -1, is_interleaved_ ? Shape{pairs, 2} : Shape{2, pairs}), pair_dim);
    const Var& cosine = inputs[1];
    const Var sine = is_inverse_ ? -inputs[2] : inputs[2];
    return {cast(flatten(stack({halves[0] * cosine - halves[1] * sine, halves[1] * cosine + halves[0] * sine},
                               pair_dim),
                         -2),
                 x.dtype())};
  }

 private:
  bool is_interleaved_, is_inverse_;
};

}  // namespace

Var rope(const Var& x, const Var& offset, double base, bool is_interleaved, const Var& frequencies) {
  if (!is_floating(x.dtype()) || x.rank() < 2 || x.size(-1) % 2 != 0) {
    fail("rope: needs a floating tensor (..., length, dim) with an even dim, not ", x.dtype(), " of shape ",
         x.shape());
  }
  const int64_t pairs = x.size(-1) / 2;
  if (offset.rank() > 0 || is_complex(offset.dtype()))
    fail("rope: the offset must be one real number, not ", offset.dtype(), " of shape ", offset.shape());
  if (frequencies && (frequencies.shape() != Shape{pairs} || is_complex(frequencies.dtype()))) {
    fail("rope: expected ", pairs, " real frequencies, not ", frequencies.dtype(), " of shape ",
         frequencies.shape());
  }
  if (!(base > 0)) fail("rope: the base must be positive, but is ", base);
  // In double, since float32 has no digits left for the angle at a distant position.
  const Var rates = frequencies ? cast(frequencies, DType::Float64)
                                : pow(base, cast(arange(pairs, x.device()), DType::Float64) / -pairs);
  const Var angles = outer(cast(arange(x.size(-2), x.device()), DType::Float64) + offset, rates);
  return rotate_pairs(x, cos(angles), sin(angles), is_interleaved);
}

Var rotate_pairs(const Var& x, const Var& cosines, const Var& sines, bool is_interleaved) {
  const auto fits = [&](const Var& table) {
    return is_floating(table.dtype()) && table.shape() == Shape{x.size(-2), x.size(-1) / 2};
  };
  if (!is_floating(x.dtype()) || x.rank() < 2 || x.size(-1) % 2 != 0 || !fits(cosines) || !fits(sines)) {
    fail("rotate_pairs: needs floating tensors (..., length, 2 pairs) and twice (length, pairs), not ",
         x.dtype(), " ", x.shape(), ", ", cosines.dtype(), " ", cosines.shape(), " and ", sines.dtype(), " ",
         sines.shape());
  }
  const DType dtype = compute_dtype(x.dtype());
  const Vars inputs{x, cast(cosines, dtype), cast(sines, dtype)};
  const auto op = Op::make<Rope>(is_interleaved, false);
  return is_tracked(cosines) || is_tracked(sines) ? op->composite(inputs)[0] : apply(*op, inputs);
}

}  // namespace tg
