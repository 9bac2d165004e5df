#include "ops/nn/attention/unfused.h"

#include <limits>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/host/precision.h"
#include "kernels/matmul.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/rearrange.h"
#include "ops/nn/noise.h"
#include "ops/nn/softmax.h"
#include "ops/random/random.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// The two products of attention, each of which is the other's derivative:
//
//   pairing   a (..., L, E), b (..., S, E)       -> a b^T (..., L, S), a number for each pair of rows
//   weighing  pairs (..., L, S), b (..., S, E)   -> pairs b (..., L, E)
//
// Unlike in matmul, a zero among the pairs hides a NaN or an infinity in b.
class PairProduct final : public Op, public Described {
 public:
  enum Kind : uint8_t { kPairing, kWeighing };

  PairProduct(Kind kind, bool is_mixed) : Op("attention_product"), kind_(kind), is_mixed_(is_mixed) {}

  Specs infer(const Operands& in) const override {
    const Shape batch =
        broadcast_shapes(name(), in[0].shape().without_last(2), in[1].shape().without_last(2));
    return {{batch + Shape{in[0].size(-2), in[1].size(kind_ == kPairing ? -2 : -1)}, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    const kernels::AllowedRounding rounding(is_mixed_);
    kernels::matmul(in[0], kind_ == kPairing ? in[1].transposed() : in[1], Tensor(), out[0]);
    if (kind_ == kPairing || out[0].numel() == 0) return;
    const Shape batch = out[0].shape().without_last(2);
    kernels::resum_skipping_zeros(in[0].expanded(batch + in[0].shape().last(2)),
                                  in[1].expanded(batch + in[1].shape().last(2)), out[0]);
  }
  Reads reads(uint32_t needs) const override { return {(needs & 1) << 1 | (needs >> 1 & 1), 0}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& seed = seeds[0];
    Vars gradients(2);
    if (saved.needs(0))
      gradients[0] = product(kind_ == kPairing ? kWeighing : kPairing, seed, saved.input(1));
    if (saved.needs(1)) {
      gradients[1] = kind_ == kPairing ? product(kWeighing, transpose(seed), saved.input(0))
                                       : product(kWeighing, transpose(saved.input(0)), seed);
    }
    return gradients;
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var by_first = tangents[0] ? apply(*this, {tangents[0], saved.input(1)}) : Var();
    return {add_optional(by_first, tangents[1] ? apply(*this, {saved.input(0), tangents[1]}) : Var())};
  }
  Vars batch(const Batch& batch) const override {
    const int rank = std::max(batch.rank(0), batch.rank(1));
    return {apply(*this, {batch.aligned(0, rank), batch.aligned(1, rank)})};
  }
  Description describe(const Operands&) const override {
    return {kind_ == kPairing ? "matmul" : "matmul_skipping_zeros",
            {{"transposes_a", false}, {"transposes_b", kind_ == kPairing}}};
  }

 private:
  Var product(Kind kind, const Var& a, const Var& b) const {
    return apply<PairProduct>({a, b}, kind, is_mixed_);
  }

  Kind kind_;
  bool is_mixed_;
};

Var pair_rows(const Var& a, const Var& b, bool is_mixed) {
  return apply<PairProduct>({a, b}, PairProduct::kPairing, is_mixed);
}

Var weigh_rows(const Var& pairs, const Var& b, bool is_mixed) {
  return apply<PairProduct>({pairs, b}, PairProduct::kWeighing, is_mixed);
}

}  // namespace

UnfusedAttention::UnfusedAttention(VarSpan in, const kernels::Attention& settings)
    : dtype_(in[kQuery].dtype()),
      group_(in[kQuery].size(-3) / std::max<int64_t>(in[kKey].size(-3), 1)),
      scale_(settings.scale),
      is_mixed_(settings.is_mixed) {
  const DType wide = at_least_float32(dtype_);
  const Var& mask = in[kMask];
  q_ = cast(in[kQuery], wide);
  k_ = cast(in[kKey], wide);
  v_ = cast(in[kValue], wide);
  if (mask) is_seen_ = mask.dtype() == DType::Bool ? mask : ne(mask, kMasked);
  if (settings.is_causal) {
    const Var open = mask ? is_seen_ : to_device(true, q_.device());
    is_seen_ =
        tril(broadcast_to(open, broadcast_shapes("attention", open.shape(), {q_.size(-2), k_.size(-2)})));
  }
  Var scores = by_head(pair_rows(by_group(q_ * scale_), k_, is_mixed_));
  if (mask && mask.dtype() != DType::Bool) scores = scores + cast(mask, wide);
  if (is_seen_) {
    // A query that sees no key gets scores of zero, since the softmax of -inf alone is NaN.
    const Var sees_any = is_seen_.rank() > 0 ? any(is_seen_, {-1}, true) : is_seen_;
    scores = where(is_seen_, scores, where(sees_any, kMasked, zeros({}, wide, scores.device())));
  }
  weights_ = hidden(softmax(scores, -1));
  if (in[kRandomKey])
    kept_ = dropout_factors(in[kRandomKey], scores.shape(), wide, settings.dropout, scores.device());
}

Var UnfusedAttention::output() const {
  return cast(by_head(weigh_rows(by_group(dropped(weights_)), v_, is_mixed_)), dtype_);
}

Var UnfusedAttention::weights() const { return cast(dropped(weights_), dtype_); }

Vars UnfusedAttention::gradients(const Var& output_seed) const {
  const Var seed = by_group(cast(output_seed, q_.dtype()));
  const Var by_weight = hidden(dropped(by_head(pair_rows(seed, v_, is_mixed_))));
  const Var by_score = hidden(weights_ * (by_weight - sum(weights_ * by_weight, {-1}, true)));
  const Var grouped = by_group(by_score);
  return {cast(by_head(weigh_rows(grouped, k_, is_mixed_) * scale_), dtype_),
          cast(weigh_rows(transpose(grouped), by_group(q_), is_mixed_) * scale_, dtype_),
          cast(weigh_rows(transpose(by_group(dropped(weights_))), seed, is_mixed_), dtype_), by_score};
}

Var UnfusedAttention::by_group(const Var& x) const {
  return group_ > 1
             ? reshape(x, x.shape().without_last(3) + Shape{k_.size(-3), group_ * x.size(-2), x.size(-1)})
             : x;
}

Var UnfusedAttention::by_head(const Var& x) const {
  return group_ > 1 ? reshape(x, x.shape().without_last(3) + Shape{q_.size(-3), q_.size(-2), x.size(-1)}) : x;
}

Var UnfusedAttention::dropped(const Var& pairs) const { return kept_ ? pairs * kept_ : pairs; }

Var UnfusedAttention::hidden(const Var& pairs) const { return is_seen_ ? where(is_seen_, pairs, 0) : pairs; }

}  // namespace tg
