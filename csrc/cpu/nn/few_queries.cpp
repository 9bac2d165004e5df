#include "cpu/nn/few_queries.h"

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/isa.h"
#include "cpu/simd/products/row_products.h"

namespace tg::kernels::cpu {
namespace {

constexpr int64_t kMostQueries = 4;
constexpr int64_t kMostQueryRows = 8;
constexpr int64_t kLeastDim = 32;
// Each run of this many keys is attended to alone, by any thread, and the runs are merged in order.
constexpr int64_t kRunKeys = 128;
constexpr int64_t kKeysAtOnce = 4;
constexpr int64_t kFloatsInALine = 16;
// The backward pass sums the scores in another order. Below this size, that cannot move their weights.
constexpr float kLargestScore = 64;

// A row of one matrix of a tensor (..., rows, columns).
float* row_of(const Tensor& matrices, int64_t matrix, int64_t row) {
  return reinterpret_cast<float*>(Cursor(corners_of(matrices), matrix).at()) + row * matrices.stride(-2);
}

// The queries of all the heads that share keys are the rows of one product.
class FewQueries {
 public:
  FewQueries(const AttentionInputs& in, double scale)
      : in_(in),
        queries_(in.q.size(-2)),
        heads_(in.q.size(-3) / in.k.size(-3)),
        rows_(heads_ * queries_),
        keys_(in.k.size(-2)),
        dim_(in.k.size(-1)),
        value_dim_(in.v.size(-1)),
        groups_(in.k.numel() / (keys_ * dim_)),
        runs_(ceil_div(keys_, kRunKeys)),
        scaled_(groups_ * rows_ * dim_),
        means_(groups_ * runs_ * padded_rows() * value_dim_),
        statistics_(groups_ * runs_ * rows_ * 2),
        sums_(value_dim_) {
    for (int64_t head = 0; head < groups_ * heads_; ++head) {
      const float* first = row_of(in.q, head, 0);
      for (int64_t i = 0; i < queries_; ++i) {
        const float* query = first + i * in.q.stride(-2);
        std::transform(query, query + dim_, &scaled_[(head * queries_ + i) * dim_],
                       [&](float x) { return x * static_cast<float>(scale); });
      }
    }
  }

  void attend() const {
    parallel_ranges(groups_ * runs_, grain_for(4 * std::min(keys_, kRunKeys) * (dim_ + value_dim_)),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t task = begin; task < end; ++task) attend_run(task);
                    });
  }

  // Whether every score and result was ordinary.
  bool merge(const Tensor& out, float* statistics) const {
    bool is_ordinary = true;
    for (int64_t head = 0; head < groups_ * heads_; ++head) {
      float* first = row_of(out, head, 0);
      for (int64_t i = 0; i < queries_; ++i) {
        is_ordinary &= merge_row(head / heads_, head % heads_ * queries_ + i, first + i * out.stride(-2),
                                 statistics + 2 * (head * queries_ + i));
      }
    }
    return is_ordinary;
  }

 private:
  // The register tiles are fastest on whole fours.
  int64_t padded_rows() const { return rows_ <= 2 ? rows_ : 4 * ceil_div(rows_, 4); }

  // Leaves each row's weighted mean of the run's values, and {largest score, log(sum(exp(score - largest)))}.
  void attend_run(int64_t task) const {
    const int64_t group = task / runs_;
    const int64_t first = task % runs_ * kRunKeys;
    const int64_t count = std::min(kRunKeys, keys_ - first);
    const float* keys = row_of(in_.k, group, first);
    const float* values = row_of(in_.v, group, first);
    float scores[kMostQueryRows * kRunKeys];
    float weights[kMostQueryRows * kRunKeys];
    // The values arrive from memory while the scores are being summed.
    for (int64_t key = 0; key < count; key += kKeysAtOnce) {
      const int64_t end = std::min(count, key + kKeysAtOnce);
      for (int64_t i = key; i < end; ++i) {
        for (int64_t j = 0; j < value_dim_; j += kFloatsInALine)
          __builtin_prefetch(values + i * in_.v.stride(-2) + j);
      }
      simd_table().multiply_rows({.rows = rows_,
                                  .outputs = end - key,
                                  .depth = dim_,
                                  .x = &scaled_[group * rows_ * dim_],
                                  .weight = keys + key * in_.k.stride(-2),
                                  .weight_stride = in_.k.stride(-2),
                                  .format = simd::WeightFormat::Float32,
                                  .bias = nullptr,
                                  .y = scores + key,
                                  .y_stride = count});
    }
    for (int64_t row = 0; row < rows_; ++row) {
      float* statistics = &statistics_[2 * (task * rows_ + row)];
      loops<float>().log_sum_exp(scores + row * count, count, statistics);
      loops<float>().scaled_softmax(scores + row * count, statistics, 1, weights + row * count, count);
    }
    std::fill(weights + rows_ * count, weights + padded_rows() * count, 0.0F);
    loops<float>().multiply({padded_rows(),
                             value_dim_,
                             count,
                             {weights, count, 1},
                             {values, in_.v.stride(-2), 1},
                             &means_[task * padded_rows() * value_dim_],
                             value_dim_,
                             false,
                             nullptr});
  }

  bool merge_row(int64_t group, int64_t row, float* out, float* statistics) const {
    const auto of_run = [&](int64_t run) { return &statistics_[2 * ((group * runs_ + run) * rows_ + row)]; };
    float largest = of_run(0)[0];
    for (int64_t run = 1; run < runs_; ++run) largest = std::max(largest, of_run(run)[0]);
    double total = 0;
    std::fill_n(sums_.data(), value_dim_, 0.0);
    for (int64_t run = 0; run < runs_; ++run) {
      const double sum = std::exp(of_run(run)[0] - largest + of_run(run)[1]);
      const float* mean = &means_[((group * runs_ + run) * padded_rows() + row) * value_dim_];
      for (int64_t j = 0; j < value_dim_; ++j) sums_[j] += sum * mean[j];
      total += sum;
    }
    const double share = 1 / total;
    int64_t finite = 0;
    for (int64_t j = 0; j < value_dim_; ++j) {
      out[j] = static_cast<float>(sums_[j] * share);
      finite += static_cast<int64_t>(std::isfinite(out[j]));
    }
    statistics[0] = largest;
    statistics[1] = static_cast<float>(share);
    return finite == value_dim_ && std::abs(largest) < kLargestScore;
  }

  const AttentionInputs& in_;
  const int64_t queries_, heads_, rows_, keys_, dim_, value_dim_, groups_, runs_;  // heads in one group
  const Scratch<float> scaled_, means_, statistics_;
  const Scratch<double> sums_;  // of one row over all the runs, which may be thousands
};

}  // namespace

bool attend_few_queries(const Attention& attention, const AttentionInputs& in, const Tensor& out,
                        const Tensor& statistics) {
  const auto has_float_rows = [](const Tensor& x) {
    return x.dtype() == DType::Float32 && x.stride(-1) == 1;
  };
  const bool is_few =
      in.q.size(-2) <= kMostQueries && in.q.size(-2) * in.q.size(-3) <= kMostQueryRows * in.k.size(-3);
  if (!is_few || in.q.size(-1) < kLeastDim || attention.is_causal || in.mask || in.random_key ||
      !has_float_rows(in.q) || !has_float_rows(in.k) || !has_float_rows(in.v) || !has_float_rows(out)) {
    return false;
  }
  const FewQueries few(in, attention.scale);
  few.attend();
  return few.merge(out, statistics.data<float>());
}

}  // namespace tg::kernels::cpu
