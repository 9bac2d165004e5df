#include "kernels/attention.h"

#include "cuda/launch.h"
#include "cuda/nn/attention_tiled.cuh"
#include "kernels/copy.h"
#include "kernels/matmul.h"
#include "kernels/random.h"

namespace tg::kernels::cuda {
namespace {

constexpr int kPlainAttentionThreads = 128;
constexpr int64_t kLargestTiledHead = 128;
constexpr int64_t kMostKeyRuns = 32;

// A tensor (..., heads, rows, columns) with its batch as one dimension, if its strides allow that.
std::optional<gpu::HeadMatrices> head_matrices(const Tensor& x) {
  Shape batch = x.shape().without_last(3);
  Strides strides = x.strides().without_last(3);
  merge_dimensions(batch, {&strides, 1});
  if (batch.size() > 1) return {};
  const auto stride = [&](int dim) { return x.size(dim) == 1 ? 0 : x.stride(dim); };
  return gpu::HeadMatrices{address_of(x), batch.empty() ? 0 : strides[0], stride(-3), stride(-2)};
}

// The kernels' arguments, and the stand-ins for the tensors that they cannot take as they lie.
class AttentionCall {
 public:
  AttentionCall(const Attention& settings, const AttentionInputs& in, const Tensor& statistics)
      : dtype_(in.q.dtype()), random_key_(in.random_key) {
    const int64_t pack = 16 / item_size(dtype_);
    packed_ = in.q.size(-1) % pack == 0 && in.v.size(-1) % pack == 0 ? pack : 1;
    const DropRule drop = drop_rule({}, in.random_key ? settings.dropout : 0);
    heads = {.all_heads = count_elements(in.q.shape().without_last(2)),
             .heads = divider(in.q.size(-3)),
             .group = divider(in.q.size(-3) / in.k.size(-3)),
             .queries = in.q.size(-2),
             .keys = in.k.size(-2),
             .dim = in.q.size(-1),
             .value_dim = in.v.size(-1),
             .q = read(in.q),
             .k = read(in.k),
             .v = read(in.v),
             .is_causal = settings.is_causal,
             .scale = settings.scale,
             .random_key = random_key_.argument(),
             .drop_threshold = drop.threshold,
             .kept_scale = drop.scale,
             .statistics = address_of(statistics)};
    if (in.mask) set_mask(in.mask, in.q.shape().without_last(1) + Shape{heads.keys});
  }

  gpu::HeadMatrices read(const Tensor& x) {
    if (const auto matrices = as_it_lies(x)) return *matrices;
    return keep(copied(x, dtype_), {});
  }
  gpu::HeadMatrices write(const Tensor& x) {
    if (const auto matrices = as_it_lies(x)) return *matrices;
    return keep(empty_on_gpu(x.shape(), dtype_), x);
  }
  // Hands the results to the outputs.
  void commit() const {
    for (const auto& [stand_in, output] : stand_ins_) {
      if (output) copy(stand_in, output);
    }
  }

  DType dtype() const { return dtype_; }
  // How many elements of a row one load can take.
  int64_t packed() const { return packed_; }

  gpu::AttentionHeads heads{};

 private:
  std::optional<gpu::HeadMatrices> as_it_lies(const Tensor& x) const {
    if (x.dtype() != dtype_ || (x.stride(-1) != 1 && x.size(-1) != 1) ||
        !is_aligned(x, packed_ * item_size(dtype_)))
      return {};
    const auto matrices = head_matrices(x);
    if (matrices && (matrices->batch_stride | matrices->head_stride | matrices->row_stride) % packed_ != 0)
      return {};
    return matrices;
  }

  gpu::HeadMatrices keep(const Tensor& stand_in, const Tensor& output) {
    stand_ins_.emplace_back(stand_in, output);
    return head_matrices(stand_in).value_or(gpu::HeadMatrices{});
  }

  void set_mask(const Tensor& given, const Shape& scores) {
    const bool is_read = given.dtype() == DType::Bool || given.dtype() == dtype_;
    const DType dtype = is_read ? given.dtype() : compute_dtype(dtype_);
    heads.mask_kind = dtype == DType::Bool ? gpu::MaskKind::Bool
                      : dtype == dtype_    ? gpu::MaskKind::Same
                                           : gpu::MaskKind::Wide;
    Tensor mask = given.expanded(scores);
    if (dtype != given.dtype() || !head_matrices(mask)) {
      // What was broadcast stays so, but for a batch of several dimensions.
      for (int d = scores.size() == 4 ? -4 : -3; d < 0; ++d) {
        if (mask.stride(d) == 0) mask = mask.narrowed(d, 0, 1);
      }
      mask = copied(mask, dtype).expanded(scores);
    }
    heads.mask = keep(mask, {});
    heads.mask_key_stride = mask.stride(-1);
  }

  DType dtype_;
  int64_t packed_;
  RandomKeys random_key_;
  std::vector<std::pair<Tensor, Tensor>> stand_ins_;
};

// How the tiled kernels cut up a call.
class TilePlan {
 public:
  TilePlan(const AttentionCall& call, bool is_backward)
      : call_(call),
        a_(call.heads),
        is_backward_(is_backward),
        dim_(
            static_cast<int>(32 * ceil_div(std::min(std::max(a_.dim, a_.value_dim), kLargestTiledHead), 32))),
        item_size_(static_cast<int>(item_size(call.dtype()))) {
    const Properties& card = start();
    const int64_t longest = std::max(a_.queries, a_.keys);
    // The kernels count rows and heads in 32 bits.
    if (card.major < 8 || call.dtype() == DType::Float64 || call.packed() == 1 ||
        std::max(a_.dim, a_.value_dim) > dim_ || std::max(longest, a_.all_heads) > 1 << 29)
      return;
    const int room = card.shared_bytes - 1024;  // the kernels have a few variables there too
    if (shared_bytes(shape_with(1)) > room) warps_ = 2;
    shape_ = shape_with(1);
    is_possible_ = shared_bytes(shape_) <= room;
    // More parts keep more warps busy, as long as two blocks still fit on a multiprocessor.
    while (shape_.parts < warps_ && shape_.stage_rows < (is_backward ? longest : a_.keys) &&
           shared_bytes(shape_with(2 * shape_.parts)) <= room / 2 &&
           (blocks() < 2 * int64_t{card.multiprocessors} ||
            2 * (is_backward ? longest : a_.queries) <= shape_.own_rows))
      shape_ = shape_with(2 * shape_.parts);
  }

  explicit operator bool() const { return is_possible_; }

  void launch() const {
    const int64_t run_keys = keys_in_a_run();
    const int64_t runs = ceil_div(a_.keys, run_keys);
    const Tensor run_sums =
        runs > 1 ? empty_on_gpu({blocks(), runs, shape_.own_rows, gpu::sum_pitch(dim_)}, DType::Float32)
                 : Tensor();
    const bool is_exact = call_.dtype() == DType::Float32 && !allows_tf32_products;
    kernel("cuda/nn/attention_tiled.cuh", is_backward_ ? "attention_tiled_backward" : "attention_tiled",
           32 * warps_, {call_.dtype(), dim_, is_exact, a_.mask_kind, a_.drop_threshold > 0})(
        {blocks(), runs, 1, shared_bytes(shape_)},
        gpu::AttentionTiles{a_, shape_, blocks_along(a_.queries), blocks_along(a_.keys),
                            static_cast<int>(run_keys), static_cast<float*>(address_of(run_sums)),
                            runs > 1 ? counters(blocks()) : nullptr});
  }

 private:
  gpu::TileShape shape_with(int parts) const {
    const int own_rows = warps_ / parts * gpu::kWarpRows;
    const int stage_rows = parts * gpu::tile_rows(item_size_, dim_, is_backward_);
    const int queries = is_backward_ ? std::max(own_rows, stage_rows) : own_rows;
    const int row_bytes = dim_ * item_size_ + 16;
    const int terms_offset = 2 * stage_rows * row_bytes;
    const int bits_offset = terms_offset + (is_backward_ ? queries * int{sizeof(gpu::QueryTerms<float>)} : 0);
    return {.parts = parts,
            .own_rows = own_rows,
            .stage_rows = stage_rows,
            .own_bytes = (is_backward_ ? 2 : 1) * own_rows * row_bytes,
            .stage_bytes = bits_offset + (a_.drop_threshold > 0 ? queries * gpu::kDropBytesForQuery : 0),
            .terms_offset = terms_offset,
            .bits_offset = bits_offset};
  }

  int shared_bytes(const gpu::TileShape& shape) const {
    const int sums =
        (is_backward_ ? 2 : 1) * warps_ * gpu::kWarpRows * gpu::sum_pitch(dim_) * int{sizeof(float)};
    return std::max(shape.own_bytes + 2 * shape.stage_bytes, sums);
  }

  int blocks_along(int64_t rows) const { return static_cast<int>(ceil_div(rows, shape_.own_rows)); }
  int64_t blocks() const {
    return a_.all_heads * blocks_along(a_.queries) +
           (is_backward_ ? a_.all_heads / a_.group.divisor * blocks_along(a_.keys) : 0);
  }

  // A few queries over a long cache would leave most of the GPU idle, unless blocks share out the keys.
  int64_t keys_in_a_run() const {
    const int64_t stages = ceil_div(a_.keys, shape_.stage_rows);
    const int64_t wanted =
        std::min({2 * int64_t{start().multiprocessors} / blocks(), stages / 2, kMostKeyRuns});
    if (is_backward_ || a_.is_causal || wanted < 2) return a_.keys;
    return ceil_div(stages, wanted) * shape_.stage_rows;
  }

  const AttentionCall& call_;
  const gpu::AttentionHeads& a_;
  bool is_backward_, is_possible_ = false;
  int dim_, item_size_;  // the head's size is padded with zeros
  int warps_ = 4;
  gpu::TileShape shape_{};
};

void launch_plain_attention(const char* name, const AttentionCall& call, int64_t rows) {
  kernel("cuda/nn/attention_plain.cuh", name, kPlainAttentionThreads,
         {call.dtype(), call.packed(), call.heads.mask_kind, call.heads.drop_threshold > 0})(
      {blocks_for(rows, kPlainAttentionThreads / 32)}, call.heads);
}

}  // namespace

void attention(const Attention& settings, const AttentionInputs& in, const Tensor& out,
               const Tensor& statistics) {
  AttentionCall call(settings, in, statistics);
  call.heads.out = call.write(out);
  if (const TilePlan plan(call, false); plan)
    plan.launch();
  else
    launch_plain_attention("attention_plain", call, call.heads.all_heads * call.heads.queries);
  call.commit();
}

void attention_backward(const Attention& settings, const AttentionInputs& in, const Tensor& out,
                        const Tensor& statistics, const Tensor& dout, const Tensor& dq, const Tensor& dk,
                        const Tensor& dv) {
  AttentionCall call(settings, in, statistics);
  gpu::AttentionHeads& a = call.heads;
  const int64_t queries = a.all_heads * a.queries;
  const Tensor terms = empty_on_gpu({queries, 4}, statistics.dtype());
  a.out = call.read(out);
  a.dout = call.read(dout);
  a.dq = call.write(dq);
  a.dk = call.write(dk);
  a.dv = call.write(dv);
  a.terms = address_of(terms);
  kernel("cuda/nn/attention_plain.cuh", "attention_terms", kPlainAttentionThreads,
         {call.dtype(), call.packed()})({blocks_for(queries, kPlainAttentionThreads / gpu::kLanesForTerms)},
                                        a);
  if (const TilePlan plan(call, true); plan)
    plan.launch();
  else
    launch_plain_attention("attention_plain_backward", call, queries + in.k.numel() / a.dim);
  call.commit();
}

}  // namespace tg::kernels::cuda
