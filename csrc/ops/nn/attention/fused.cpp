// Attention by the fused kernels, whose memory is linear in the length.
#include <cmath>

#include "autograd/families.h"
#include "autograd/precision.h"
#include "kernels/attention.h"
#include "kernels/copy.h"
#include "kernels/host/precision.h"
#include "ops/indexing/rearrange.h"
#include "ops/nn/attention.h"
#include "ops/nn/attention/layout.h"
#include "ops/nn/attention/unfused.h"
#include "ops/nn/noise.h"
#include "ops/random/random.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

kernels::AttentionInputs kernel_inputs(const Operands& in) {
  return {in[kQuery], in[kKey], in[kValue], in[kMask], in[kRandomKey]};
}

// Applies attention to inputs whose keys and values have not been broadcast over the queries' batch.
//
// Broadcasting alone would give every sample its own gradient of them. So the samples that share keys become
// heads that share them: (shared, own, groups members, L, E) is taken as (own, groups, shared members, L, E).
class KeySharing {
 public:
  explicit KeySharing(VarSpan inputs) : in_(inputs.begin(), inputs.end()), rank_(in_[kQuery].rank()) {
    const Var& q = in_[kQuery];
    for (const AttentionInput i : {kKey, kValue, kMask}) {
      if (in_[i] && in_[i].rank() < rank_)
        in_[i] = view(in_[i], Shape(rank_ - in_[i].rank(), 1) + in_[i].shape());
    }
    for (int d = 0; d < rank_ - 3; ++d) {
      const bool is_shared = q.size(d) > 1 && in_[kKey].size(d) == 1 && in_[kValue].size(d) == 1;
      (is_shared ? shared_ : own_).push_back(d);
    }
  }

  Vars attend(const Op& op) const {
    Vars inputs = in_;
    const bool folds = !shared_.empty() && folding_pays();
    if (folds) {
      for (const AttentionInput i : {kQuery, kKey, kValue, kMask})
        inputs[i] = in_[i] ? folded(in_[i]) : Var();
    }
    for (const AttentionInput i : {kKey, kValue})
      inputs[i] = broadcast_to(inputs[i], inputs[kQuery].shape().without_last(3) + inputs[i].shape().last(3));
    Vars results = apply_all(op, inputs);
    for (int i = 0; folds && i < results.size(); ++i) results[i] = unfolded(results[i]);
    return results;
  }

 private:
  int64_t groups() const { return in_[kKey].size(-3); }

  // (shared..., members) of the queries
  Shape sharers() const {
    Shape sizes;
    for (const int64_t d : shared_) sizes.push_back(in_[kQuery].size(d));
    return sizes + Shape{in_[kQuery].size(-3) / groups()};
  }

  // The CPU's forward pass reads broadcast keys where they lie. Folding may copy the queries and the mask.
  bool folding_pays() const {
    const Var& q = in_[kQuery];
    const auto is_read_in_place = [](const Var& x) {
      return x.device() == Device::Cpu && x.value().stride(-1) == 1;
    };
    if (std::ranges::none_of(in_, is_tracked) && !in_[kRandomKey] && is_read_in_place(in_[kKey]) &&
        is_read_in_place(in_[kValue]))
      return false;
    const auto elements = [](const Var& x) { return x ? static_cast<double>(x.numel()) : 0; };
    const Shape sizes = sharers();
    const auto samples = static_cast<double>(count_elements(sizes.without_last(1)));
    return samples * (elements(in_[kKey]) + elements(in_[kValue])) >
           2 * elements(q) + elements(in_[kMask]) * static_cast<double>(sizes.back() - 1);
  }

  // Of the dimensions, once the heads are split into (groups, members).
  Dims order() const { return own_ + Dims{rank_ - 3} + shared_ + Dims{rank_ - 2, rank_ - 1, rank_}; }

  Var folded(const Var& x) const {
    const int first = own_.size() + 1;
    const Var moved = permute(unflatten(x, -3, {std::min(x.size(-3), groups()), -1}), order());
    const Shape& shape = moved.shape();
    const bool is_same_for_all = count_elements(shape.without_last(2).last(shared_.size() + 1)) == 1;
    return flatten(
        is_same_for_all ? moved : broadcast_to(moved, shape.first(first) + sharers() + shape.last(2)), first,
        -3);
  }

  Var unfolded(const Var& y) const {
    Dims inverse = order();
    for (int64_t place = 0; const int64_t d : order()) inverse[d] = place++;
    const Var heads = flatten(permute(unflatten(y, -3, sharers()), inverse), -4, -3);
    return in_[kQuery].value().is_contiguous() ? contiguous(heads) : heads;
  }

  Vars in_;
  int rank_;
  Dims own_, shared_;  // dimensions of the batch
};

// The kernel numbers its random words across the whole batch, so with dropout vmap takes the composite.
Vars batch_heads(const Op& op, const Batch& batch) {
  if (batch.inputs[kRandomKey] || batch.size == 0) return {};
  Vars inputs;
  for (int i = 0; i < batch.inputs.size(); ++i)
    inputs.push_back(i == kMask ? batch.aligned(i, batch.rank(kQuery)) : batch.expanded(i));
  return apply_all(op, inputs);
}

// (inputs..., seed, out, statistics) -> the gradients of the query, the key and the value
class AttentionBackward final : public FusedBackward {
 public:
  explicit AttentionBackward(kernels::Attention kernel)
      : FusedBackward("attention_backward"), kernel_(kernel) {}

  Specs infer(const Operands& in) const override {
    return {rows_like(in[kQuery], in[kQuery].size(-1)), rows_like(in[kKey], in[kKey].size(-1)),
            rows_like(in[kValue], in[kValue].size(-1))};
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == kRandomKey; }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor& statistics = in[kInputCount + 2];
    const kernels::AllowedRounding rounding(kernel_.is_mixed);
    kernels::attention_backward(kernel_, kernel_inputs(in), in[kInputCount + 1],
                                kernels::contiguous(statistics, statistics.dtype()), in[kInputCount], out[0],
                                out[1], out[2]);
  }
  Vars batch(const Batch& batch) const override { return batch_heads(*this, batch); }
  Vars composite(VarSpan inputs) const override {
    return UnfusedAttention(inputs, kernel_).gradients(inputs[kInputCount]).first(3);
  }

 private:
  kernels::Attention kernel_;
};

// inputs... -> (out, statistics)
class Attention final : public Fused {
 public:
  explicit Attention(kernels::Attention kernel) : Fused("scaled_dot_product_attention"), kernel_(kernel) {}

  Specs infer(const Operands& in) const override {
    const Tensor& q = in[kQuery];
    return {rows_like(q, in[kValue].size(-1)),
            {q.shape().without_last(1) + Shape{2}, compute_dtype(q.dtype())}};
  }
  bool reads_on_host(int i, const Tensor&) const override { return i == kRandomKey; }
  void run(const Operands& in, const Operands& out) const override {
    const kernels::AllowedRounding rounding(kernel_.is_mixed);
    kernels::attention(kernel_, kernel_inputs(in), out[0], out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {kAll, kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    // A mask's gradient is as large as the scores, so tiling would save nothing.
    if (saved.needs(kMask) || saved.output_count() == 1)
      return UnfusedAttention(saved.inputs(), kernel_).gradients(seeds[0]);
    Vars inputs(saved.inputs().begin(), saved.inputs().end());
    inputs.append({seeds[0], saved.output(0), saved.output(1)});
    return apply_all<AttentionBackward>(inputs, kernel_);
  }
  Vars batch(const Batch& batch) const override {
    if (batch.is_batched[kKey] || batch.is_batched[kValue] || batch.inputs[kRandomKey] || batch.size == 0)
      return batch_heads(*this, batch);
    const Vars inputs{batch.expanded(kQuery), batch.inputs[kKey], batch.inputs[kValue],
                      batch.aligned(kMask, batch.rank(kQuery)), Var()};
    return KeySharing(inputs).attend(*this);
  }
  Vars composite(VarSpan inputs) const override { return {UnfusedAttention(inputs, kernel_).output()}; }

 private:
  kernels::Attention kernel_;
};

double default_scale(const Var& q) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(q.size(-1), 1)));
}

Var random_key(const Var& q, double dropout) {
  return dropout > 0 ? Generator::global(q.device()).next_key() : Var();
}

void check_mask(const char* op, const Var& mask, const Var& q, const Var& key) {
  if (!mask) return;
  const Shape scores = q.shape().without_last(1) + Shape{key.size(-2)};
  if (mask.dtype() != DType::Bool && !is_floating(mask.dtype()))
    fail(op, ": the mask must be bool or floating, not ", mask.dtype());
  if (!broadcasts_to(mask.shape(), scores))
    fail(op, ": a mask of shape ", mask.shape(), " does not fit scores of shape ", scores);
}

void check_attention(const char* op, const Var& q, const Var& k, const Var& v) {
  if (!is_floating(q.dtype()) || k.dtype() != q.dtype() || v.dtype() != q.dtype()) {
    fail(op, ": query, key and value need one floating dtype, not ", q.dtype(), ", ", k.dtype(), " and ",
         v.dtype());
  }
  if (std::min({q.rank(), k.rank(), v.rank()}) < 2 || q.size(-1) != k.size(-1) || k.size(-2) != v.size(-2)) {
    fail(op, ": query ", q.shape(), ", key ", k.shape(), " and value ", v.shape(),
         " are not (..., L, E), (..., S, E) and (..., S, Ev)");
  }
}

}  // namespace

Var scaled_dot_product_attention(const Var& query, const Var& key, const Var& value, const Var& mask,
                                 double dropout, bool is_causal, std::optional<double> scale,
                                 bool has_grouped_heads) {
  const char* op = "scaled_dot_product_attention";
  check_attention(op, query, key, value);
  check_probability(op, dropout);
  // The batch dimensions broadcast. The last holds the heads, of which keys and values may have fewer.
  Shape shared = broadcast_shapes(
      op, broadcast_shapes(op, key.shape().without_last(2), value.shape().without_last(2)), {1});
  const int64_t groups = std::exchange(shared.back(), 1);
  const int64_t heads =
      query.rank() > 2 && (query.size(-3) != 1 || has_grouped_heads) ? query.size(-3) : groups;
  if (groups != heads && groups != 1 && (!has_grouped_heads || groups == 0 || heads % groups != 0)) {
    fail(op, ": ", heads, " query heads do not fit ", groups, " key and value heads",
         has_grouped_heads ? "" : "; pass enable_gqa=True to share them");
  }
  const Shape batch = broadcast_shapes(op, query.shape().without_last(2), shared).without_last(1);
  const Var q = broadcast_to(query, batch + Shape{heads} + query.shape().last(2));
  check_mask(op, mask, q, key);
  const bool is_empty = q.numel() == 0 || value.numel() == 0;
  const bool shares_keys = !is_empty && count_elements(shared) < count_elements(batch);
  const auto with_heads = [&](const Var& x) {
    const Shape own = shares_keys ? shared.without_last(1) : batch;
    return broadcast_to(x, own + Shape{std::min(groups, heads)} + x.shape().last(2));
  };
  const Vars inputs{q, with_heads(key), with_heads(value), mask, random_key(q, dropout)};
  const auto attention = Op::make<Attention>(
      kernels::Attention{scale.value_or(default_scale(q)), dropout, is_causal, is_mixed_product(q.dtype())});
  const Var out = is_empty      ? attention->composite(inputs)[0]
                  : shares_keys ? KeySharing(inputs).attend(*attention)[0]
                                : apply(*attention, inputs);
  return std::max({query.rank(), key.rank(), value.rank()}) == 2 ? view(out, out.shape().last(2)) : out;
}

std::pair<Var, Var> attention_with_weights(const Var& query, const Var& key, const Var& value,
                                           const Var& mask, double dropout) {
  const char* op = "attention_with_weights";
  check_attention(op, query, key, value);
  check_probability(op, dropout);
  if (query.rank() < 3 || key.shape().without_last(2) != query.shape().without_last(2) ||
      value.shape().without_last(2) != query.shape().without_last(2)) {
    fail(op, ": query ", query.shape(), ", key ", key.shape(), " and value ", value.shape(),
         " need one batch of heads");
  }
  check_mask(op, mask, query, key);
  const Vars inputs{query, key, value, mask, random_key(query, dropout)};
  const UnfusedAttention attention(inputs,
                                   {default_scale(query), dropout, false, is_mixed_product(query.dtype())});
  return {attention.output(), attention.weights()};
}

}  // namespace tg
