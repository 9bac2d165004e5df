#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/blocks.h"
#include "cpu/cursor.h"
#include "cpu/isa.h"
#include "cpu/nn/few_queries.h"
#include "cpu/products/rounded_product.h"
#include "kernels/copy.h"
#include "kernels/map.h"
#include "kernels/random.h"

namespace tg::kernels::cpu {
namespace {

// The matrices of a tensor (..., rows, columns), by number. Unless any strides will do, rows are contiguous.
class Matrices {
 public:
  enum Use : uint8_t { kRead, kWrite, kAnyStrides };

  Matrices(const Tensor& tensor, Use use) : tensor_(tensor) {
    if (!tensor) return;
    if (use != kAnyStrides && tensor.stride(-1) != 1 && tensor.size(-1) != 1) {
      tensor_ =
          use == kWrite ? Tensor::empty(tensor.shape(), tensor.dtype()) : copied(tensor, tensor.dtype());
      if (use == kWrite) target_ = tensor;
    }
    corners_ = corners_of(tensor_);
  }

  const Tensor& tensor() const { return tensor_; }
  Runs runs(int64_t number) const {
    return {(Cursor(corners_, number).at() - tensor_.bytes()) / item_size(tensor_.dtype()), tensor_.size(-2),
            tensor_.size(-1), tensor_.stride(-2)};
  }
  void commit() const {
    if (target_) copy(tensor_, target_);
  }

 private:
  Tensor tensor_, corners_, target_;
};

// One thread's view of one of those matrices at a time, in T.
template <class T>
class MatrixView {
 public:
  explicit MatrixView(const Matrices& all)
      : all_(all), blocks_(all.tensor(), all.tensor().size(-2) * all.tensor().size(-1)) {}

  simd::Matrix<const T> read(int64_t number) {
    if (number != std::exchange(last_read_, number)) matrix_ = blocks_.read(all_.runs(number));
    return matrix_;
  }
  simd::Matrix<T> place(int64_t number) const { return blocks_.place(all_.runs(number)); }
  simd::Matrix<T> cleared(int64_t number) const {
    const Runs runs = all_.runs(number);
    const simd::Matrix<T> matrix = blocks_.place(runs);
    for (int64_t r = 0; r < runs.rows; ++r)
      std::fill_n(matrix.data + r * matrix.row_stride, runs.width, T{0});
    return matrix;
  }
  void commit(int64_t number) const { blocks_.commit(all_.runs(number)); }

 private:
  const Matrices& all_;
  Blocks<T> blocks_;
  int64_t last_read_ = -1;
  simd::Matrix<const T> matrix_{};
};

Tensor additive_mask(const AttentionInputs& in, DType dtype) {
  if (!in.mask) return {};
  Tensor bias;
  if (in.mask.dtype() == DType::Bool) {
    bias = Tensor::empty(in.mask.shape(), dtype);
    const Tensor kept = Tensor::number(0.0);
    const Tensor masked = Tensor::number(-std::numeric_limits<double>::infinity());
    map(Fn::Where, dtype, {&in.mask, &kept, &masked}, bias);
  } else {
    bias = in.mask.dtype() == dtype ? in.mask : copied(in.mask, dtype);
  }
  return bias.expanded(in.q.shape().without_last(1) + Shape{in.k.size(-2)});
}

// The loops for a head's products in 16 bits, if its tiles are large enough to gain.
const simd::RoundedLoops* rounded_loops_for(const AttentionInputs& in) {
  const bool gains =
      gains_from_rounding(std::min(in.q.size(-2), simd::kQueryBlock),
                          std::min(in.k.size(-2), simd::kKeyBlock), std::min(in.q.size(-1), in.v.size(-1)));
  return gains ? rounded_loops(in.q.dtype(), in.k.dtype()) : nullptr;
}

// What both passes read.
struct HeadInputs {
  const Attention& attention;
  Matrices q, k, v, bias;
  const Tensor& statistics;
  int64_t group;  // the heads that share a key and a value
  const simd::RoundedLoops* rounded;
  DropRule drop{};

  HeadInputs(const Attention& settings, const AttentionInputs& in, const Tensor& all_statistics)
      : attention(settings),
        q(in.q, Matrices::kRead),
        k(in.k, Matrices::kRead),
        v(in.v, Matrices::kRead),
        bias(additive_mask(in, all_statistics.dtype()), Matrices::kAnyStrides),
        statistics(all_statistics),
        group(in.q.size(-3) / in.k.size(-3)),
        rounded(rounded_loops_for(in)) {
    if (in.random_key) drop = drop_rule(key_at(contiguous(in.random_key, DType::Int64), 0), settings.dropout);
  }

  int64_t widths() const { return q.tensor().size(-1) + v.tensor().size(-1); }
  // Of a block of queries or keys as a rounded operand, either way round.
  int64_t packed_size() const {
    static_assert(simd::kQueryBlock == simd::kKeyBlock);
    const int64_t width = std::max(q.tensor().size(-1), v.tensor().size(-1));
    return rounded ? std::max(rounded->packed_size(width, simd::kKeyBlock),
                              rounded->packed_size(simd::kKeyBlock, width))
                   : 0;
  }
  int64_t cost_of(int64_t queries) const { return queries * k.tensor().size(-2) * (widths() + 64) / 16; }
};

// Describes heads to one thread's vector loops.
template <class T>
class Heads {
 public:
  explicit Heads(const HeadInputs& in)
      : in_(in),
        q_(in.q),
        k_(in.k),
        v_(in.v),
        scratch_((in.widths() + in.q.tensor().size(-1) + 3 * simd::kKeyBlock) * simd::kQueryBlock),
        packed_(simd::kPackedOperands * in.packed_size()) {}

  simd::Head<T> at(int64_t number, simd::Matrix<T> out) {
    const int64_t queries = in_.q.tensor().size(-2);
    const int64_t keys = in_.k.tensor().size(-2);
    simd::Matrix<const T> bias{};
    if (const Tensor& all = in_.bias.tensor())
      bias = {all.data<T>() + in_.bias.runs(number).first, all.stride(-2), keys == 1 ? 1 : all.stride(-1)};
    return {.queries = queries,
            .keys = keys,
            .dim = in_.q.tensor().size(-1),
            .value_dim = in_.v.tensor().size(-1),
            .q = q_.read(number),
            .k = k_.read(number / in_.group),
            .v = v_.read(number / in_.group),
            .bias = bias,
            .scale = static_cast<T>(in_.attention.scale),
            .is_causal = in_.attention.is_causal,
            .rounds = multiplies_pairs(in_.q.tensor().dtype()),
            .drop = in_.drop,
            .first_word = number * queries * keys,
            .out = out,
            .statistics = in_.statistics.data<T>() + 2 * number * queries,
            .scratch = scratch_.data(),
            .rounded = in_.rounded,
            .packed = packed_.data(),
            .packed_size = in_.packed_size()};
  }

 private:
  const HeadInputs& in_;
  MatrixView<T> q_, k_, v_;
  Scratch<T> scratch_;
  Scratch<float> packed_;
};

// The gradient of the keys or values of a group, which is a sum over all of its queries. After many of them
// it moves to float64, so that its roundings do not add up.
template <class T>
class GroupGradient {
 public:
  GroupGradient(const Matrices& all, const MatrixView<T>& view, int64_t group)
      : view_(view), group_(group), runs_(all.runs(group)), recent_(view.cleared(group)) {}

  simd::Matrix<T> recent() const { return recent_; }
  void carry() {
    bulk_.resize(runs_.rows * runs_.width);
    for_each([](double& bulk, T& recent) { bulk += std::exchange(recent, T{0}); });
  }
  void commit() {
    if (!bulk_.empty()) for_each([](double bulk, T& recent) { recent = static_cast<T>(bulk + recent); });
    view_.commit(group_);
  }

 private:
  void for_each(const auto& body) {
    for (int64_t r = 0; r < runs_.rows; ++r) {
      for (int64_t c = 0; c < runs_.width; ++c)
        body(bulk_[r * runs_.width + c], recent_.data[r * recent_.row_stride + c]);
    }
  }

  const MatrixView<T>& view_;
  int64_t group_;
  Runs runs_;
  simd::Matrix<T> recent_;
  std::vector<double> bulk_;
};

}  // namespace

// A task is a block of queries, or in 16 bits a whole head, so that its keys and values are converted once.
void attention(const Attention& settings, const AttentionInputs& in, const Tensor& out,
               const Tensor& statistics) {
  if (attend_few_queries(settings, in, out, statistics)) return;
  const int64_t queries = in.q.size(-2);
  const int64_t block = is_half(out.dtype()) ? queries : simd::kQueryBlock;
  const int64_t blocks = ceil_div(queries, block);
  const int64_t count = in.q.numel() / (queries * in.q.size(-1));
  const HeadInputs inputs(settings, in, statistics);
  const Matrices outputs(out, Matrices::kWrite);
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(
        count * blocks, grain_for(inputs.cost_of(std::min(queries, block))), [&](int64_t begin, int64_t end) {
          Heads<T> heads(inputs);
          const MatrixView<T> output(outputs);
          for (int64_t task = begin; task < end; ++task) {
            const int64_t head = task / blocks;
            const int64_t first = task % blocks * block;
            loops<T>().attention(heads.at(head, output.place(head)), first, std::min(queries, first + block));
            output.commit(head);
          }
        });
  });
  outputs.commit();
}

// The heads that share a key and a value go to one thread, which adds their gradients in order.
void attention_backward(const Attention& settings, const AttentionInputs& in, const Tensor& out,
                        const Tensor& statistics, const Tensor& dout, const Tensor& dq, const Tensor& dk,
                        const Tensor& dv) {
  const HeadInputs inputs(settings, in, statistics);
  const Matrices outputs(out, Matrices::kRead);
  const Matrices seeds(dout, Matrices::kRead);
  const Matrices gradients[] = {{dq, Matrices::kWrite}, {dk, Matrices::kWrite}, {dv, Matrices::kWrite}};
  const int64_t groups = in.k.numel() / (in.k.size(-2) * in.k.size(-1));
  const int64_t queries = in.q.size(-2);
  constexpr int64_t kBlocksBetweenCarries = 128;  // of queries
  constexpr int64_t kMostQueries = kBlocksBetweenCarries * simd::kQueryBlock;
  with_real_type(out.dtype(), [&]<class T>(T) {
    const auto run_groups = [&](int64_t begin, int64_t end) {
      Heads<T> heads(inputs);
      MatrixView<T> output(outputs);
      MatrixView<T> seed(seeds);
      const MatrixView<T> q(gradients[0]);
      const MatrixView<T> k(gradients[1]);
      const MatrixView<T> v(gradients[2]);
      for (int64_t group = begin; group < end; ++group) {
        GroupGradient<T> of_keys(gradients[1], k, group);
        GroupGradient<T> of_values(gradients[2], v, group);
        int64_t blocks = 0;  // since the last carry
        for (int64_t head = group * inputs.group; head < (group + 1) * inputs.group; ++head) {
          const simd::Matrix<const T> result = output.read(head);
          for (int64_t first = 0; first < queries; first += kMostQueries) {
            if (blocks >= kBlocksBetweenCarries) {
              of_keys.carry();
              of_values.carry();
              blocks = 0;
            }
            const int64_t last = std::min(queries, first + kMostQueries);
            loops<T>().attention_backward(
                heads.at(head, {const_cast<T*>(result.data), result.row_stride, 1}),
                {seed.read(head), q.place(head), of_keys.recent(), of_values.recent()}, first, last);
            blocks += ceil_div(last - first, simd::kQueryBlock);
          }
          q.commit(head);
        }
        of_keys.commit();
        of_values.commit();
      }
    };
    parallel_ranges(groups, grain_for(2 * inputs.group * inputs.cost_of(queries)), run_groups);
  });
  for (const Matrices& gradient : gradients) gradient.commit();
}

void resum_skipping_zeros(const Tensor& weights, const Tensor& rows, const Tensor& out) {
  const int64_t height = out.size(-2);
  const int64_t width = out.size(-1);
  const Tensor corners[] = {corners_of(weights), corners_of(rows)};
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel() / width, grain_for(width), [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        T* const sums = out.data<T>() + line * width;
        if (std::all_of(sums, sums + width, [](T sum) { return std::isfinite(sum); })) continue;
        const auto matrix = [&](int i) {
          return reinterpret_cast<const T*>(Cursor(corners[i], line / height).at());
        };
        const T* const factors = matrix(0) + line % height * weights.stride(-2);
        const T* const terms = matrix(1);
        for (int64_t column = 0; column < width; ++column) {
          if (std::isfinite(sums[column])) continue;
          double sum = 0;
          for (int64_t i = 0; i < rows.size(-2) && !std::isnan(sum); ++i) {
            const double factor = factors[i * weights.stride(-1)];
            if (factor != 0) sum += factor * terms[i * rows.stride(-2) + column * rows.stride(-1)];
          }
          sums[column] = static_cast<T>(sum);
        }
      }
    });
  });
}

void rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_interleaved, bool is_inverse,
          const Tensor& y) {
  if (y.numel() == 0) return;
  const int64_t length = x.size(-2);
  const int64_t pairs = x.size(-1) / 2;
  const Matrices inputs(x, Matrices::kRead);
  const Matrices outputs(y, Matrices::kWrite);
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor cosines = contiguous(cos, dtype_of<T>());
    const Tensor sines = contiguous(sin, dtype_of<T>());
    const auto turn = loops<T>().rope;
    parallel_ranges(x.numel() / (2 * pairs * length), grain_for(4 * pairs * length),
                    [&](int64_t begin, int64_t end) {
                      MatrixView<T> input(inputs);
                      const MatrixView<T> output(outputs);
                      for (int64_t number = begin; number < end; ++number) {
                        const auto from = input.read(number);
                        const auto to = output.place(number);
                        for (int64_t r = 0; r < length; ++r) {
                          turn(from.data + r * from.row_stride, cosines.data<T>() + r * pairs,
                               sines.data<T>() + r * pairs, to.data + r * to.row_stride, pairs,
                               is_interleaved, is_inverse ? -1 : 1);
                        }
                        output.commit(number);
                      }
                    });
  });
  outputs.commit();
}

}  // namespace tg::kernels::cpu
