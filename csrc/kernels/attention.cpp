#include "kernels/attention.h"

#include <limits>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/cursor.h"
#include "kernels/isa.h"
#include "kernels/map.h"
#include "kernels/random.h"

namespace tg::kernels {
namespace {

// The matrices of a tensor (..., rows, columns), by number.
template <class T>
class Matrices {
 public:
  enum Use : uint8_t { kRead, kWrite, kAnyStrides };

  Matrices(const Tensor& tensor, Use use) : tensor_(tensor) {
    if (!tensor) return;
    const bool has_rows = use == kAnyStrides || tensor.stride(-1) == 1 || tensor.size(-1) == 1;
    if (tensor.dtype() != dtype_of<T>() || !has_rows) {
      tensor_ = use == kWrite ? Tensor::empty(tensor.shape(), dtype_of<T>()) : copied(tensor, dtype_of<T>());
      if (use == kWrite) target_ = tensor;
    }
    corners_ = tensor_.restrided(tensor_.shape().without_last(2), tensor_.strides().without_last(2));
  }

  template <class Element = const T>
  simd::Matrix<Element> at(int64_t number) const {
    if (!tensor_) return {};
    return {reinterpret_cast<T*>(Cursor(corners_, number).at()), tensor_.stride(-2),
            tensor_.size(-1) == 1 ? 1 : tensor_.stride(-1)};
  }
  simd::Matrix<T> cleared(int64_t number) const {
    const simd::Matrix<T> matrix = at<T>(number);
    for (int64_t r = 0; r < tensor_.size(-2); ++r)
      std::fill_n(matrix.data + r * matrix.row_stride, tensor_.size(-1), T{0});
    return matrix;
  }
  void commit() const {
    if (target_) copy(tensor_, target_);
  }

 private:
  Tensor tensor_, corners_, target_;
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

// Everything that both passes need to describe one head to the vector loops.
template <class T>
class Heads {
 public:
  using M = Matrices<T>;

  Heads(const Attention& attention, const AttentionInputs& in, const M& out, const Tensor& statistics)
      : q_(in.q, M::kRead),
        k_(in.k, M::kRead),
        v_(in.v, M::kRead),
        bias_(additive_mask(in, dtype_of<T>()), M::kAnyStrides),
        out_(out),
        group_(in.q.size(-3) / in.k.size(-3)) {
    common_.queries = in.q.size(-2);
    common_.keys = in.k.size(-2);
    common_.dim = in.q.size(-1);
    common_.value_dim = in.v.size(-1);
    common_.scale = static_cast<T>(attention.scale);
    common_.is_causal = attention.is_causal;
    common_.statistics = statistics.data<T>();
    if (in.random_key)
      common_.drop = drop_rule(key_at(contiguous(in.random_key, DType::Int64), 0), attention.dropout);
  }

  int64_t group() const { return group_; }
  int64_t scratch_size() const {
    return (common_.dim + common_.value_dim + 3 * simd::kKeyBlock) * simd::kQueryBlock;
  }
  int64_t cost_of(int64_t queries) const {
    return queries * common_.keys * (common_.dim + common_.value_dim + 64) / 16;
  }

  simd::Head<T> at(int64_t number, T* scratch) const {
    simd::Head<T> head = common_;
    head.q = q_.at(number);
    head.k = k_.at(number / group_);
    head.v = v_.at(number / group_);
    head.bias = bias_.at(number);
    head.out = out_.template at<T>(number);
    head.first_word = number * head.queries * head.keys;
    head.statistics += 2 * number * head.queries;
    head.scratch = scratch;
    return head;
  }

 private:
  M q_, k_, v_, bias_;
  const M& out_;
  int64_t group_;
  simd::Head<T> common_{};
};

}  // namespace

void Attention::forward(const AttentionInputs& in, const Tensor& out, const Tensor& statistics) const {
  const int64_t queries = in.q.size(-2);
  const int64_t blocks = ceil_div(queries, simd::kQueryBlock);
  with_real_type(out.dtype(), [&]<class T>(T) {
    const Matrices<T> outputs(out, Matrices<T>::kWrite);
    const Heads<T> heads(*this, in, outputs, statistics);
    const int64_t count = in.q.numel() / (queries * in.q.size(-1));
    parallel_ranges(count * blocks, grain_for(heads.cost_of(std::min(queries, simd::kQueryBlock))),
                    [&](int64_t begin, int64_t end) {
                      const Scratch<T> scratch(heads.scratch_size());
                      for (int64_t task = begin; task < end; ++task) {
                        const int64_t first = task % blocks * simd::kQueryBlock;
                        loops<T>().attention(heads.at(task / blocks, scratch.data()), first,
                                             std::min(queries, first + simd::kQueryBlock));
                      }
                    });
    outputs.commit();
  });
}

// The heads that share a key and a value go to one thread, which adds their gradients in order.
void Attention::backward(const AttentionInputs& in, const Tensor& out, const Tensor& statistics,
                         const Tensor& dout, const Tensor& dq, const Tensor& dk, const Tensor& dv) const {
  with_real_type(out.dtype(), [&]<class T>(T) {
    using M = Matrices<T>;
    const M outputs(out, M::kRead);
    const M seeds(dout, M::kRead);
    const M q_gradients(dq, M::kWrite);
    const M k_gradients(dk, M::kWrite);
    const M v_gradients(dv, M::kWrite);
    const Heads<T> heads(*this, in, outputs, statistics);
    const int64_t groups = in.k.numel() / (in.k.size(-2) * in.k.size(-1));
    parallel_ranges(
        groups, grain_for(2 * heads.group() * heads.cost_of(in.q.size(-2))), [&](int64_t begin, int64_t end) {
          const Scratch<T> scratch(heads.scratch_size());
          for (int64_t group = begin; group < end; ++group) {
            const simd::Matrix<T> k_gradient = k_gradients.cleared(group);
            const simd::Matrix<T> v_gradient = v_gradients.cleared(group);
            for (int64_t head = group * heads.group(); head < (group + 1) * heads.group(); ++head) {
              loops<T>().attention_backward(
                  heads.at(head, scratch.data()),
                  {seeds.at(head), q_gradients.template at<T>(head), k_gradient, v_gradient});
            }
          }
        });
    q_gradients.commit();
    k_gradients.commit();
    v_gradients.commit();
  });
}

void rope(const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_interleaved, bool is_inverse,
          const Tensor& y) {
  if (y.numel() == 0) return;
  const int64_t length = x.size(-2);
  const int64_t pairs = x.size(-1) / 2;
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Matrices<T> inputs(x, Matrices<T>::kRead);
    const Matrices<T> outputs(y, Matrices<T>::kWrite);
    const Tensor cosines = contiguous(cos, dtype_of<T>());
    const Tensor sines = contiguous(sin, dtype_of<T>());
    const auto turn = loops<T>().rope;
    parallel_ranges(x.numel() / (2 * pairs * length), grain_for(4 * pairs * length),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t number = begin; number < end; ++number) {
                        const auto from = inputs.at(number);
                        const auto to = outputs.template at<T>(number);
                        for (int64_t r = 0; r < length; ++r) {
                          turn(from.data + r * from.row_stride, cosines.data<T>() + r * pairs,
                               sines.data<T>() + r * pairs, to.data + r * to.row_stride, pairs,
                               is_interleaved, is_inverse ? -1 : 1);
                        }
                      }
                    });
    outputs.commit();
  });
}

}  // namespace tg::kernels
