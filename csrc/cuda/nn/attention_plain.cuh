// Attention without tensor cores: a warp takes one row of a result, and each lane one score at a time.
//
// It takes any dtype and size. A weight of zero here hides an infinity or NaN, as a masked position must, so
// the tiled kernels also come here for the rows that they could not make finite.
#pragma once

#include "cuda/nn/heads.cuh"

#ifdef __CUDACC_RTC__
#include "cuda/random/stream.cuh"

namespace tg::gpu {

// Rows are read `Packed` elements at a time.
template <int Packed, class T>
TG_INLINE Compute<T> dot_of_rows(const T* a, const T* b, int64_t first, int64_t end, int step) {
  Compute<T> sum = 0;
  TG_NO_UNROLL for (int64_t i = first * Packed; i < end; i += step * Packed) {
    const Pack<T, Packed> x = load_pack<Packed>(a + i);
    const Pack<T, Packed> y = load_pack<Packed>(b + i);
    TG_UNROLL for (int j = 0; j < Packed; ++j) sum =
        fma(convert<Compute<T>>(x[j]), convert<Compute<T>>(y[j]), sum);
  }
  return sum;
}

// All 32 lanes must call its functions.
template <class T, int Packed, MaskKind Mask, bool Drops>
class PlainAttention {
  using C = Compute<T>;
  // A pass over the scores makes this many columns of the result in each lane.
  static constexpr int kColumns = 4;
  using Sums = Array<C, kColumns>;

 public:
  // out = softmax(scores) v, rescaling the running sums whenever a larger score turns up.
  static TG_INLINE void forward(const AttentionHeads& a, const Head& head, int64_t query) {
    const int64_t end = a.is_causal ? smaller(a.keys, query + 1) : a.keys;
    TG_NO_UNROLL for (int64_t column = 0; column < a.value_dim; column += kColumns * kWarp) {
      C largest = -kHighest<C>;  // finite, which leaves a fully masked query with weights of zero
      C total = 0;
      Sums sums{};
      TG_NO_UNROLL for (int64_t first = 0; first < end; first += kWarp) {
        const int64_t key = first + lane();
        const C score = key < end ? score_of(a, head, query, key) : -kInfinity<C>;
        const C now = fmax(largest, warp_reduce(score, [](C x, C y) { return fmax(x, y); }));
        const C factor = exp(largest - now);
        const C weight = exp(score - now);
        largest = now;
        total = fma(total, factor, weight);
        TG_UNROLL for (int i = 0; i < kColumns; ++i) sums[i] *= factor;
        add_rows(sums, weight * kept(a, head, query, key),
                 a.v.row<T>(head.batch, head.shared, first) + column, a.v.row_stride, a.value_dim - column);
      }
      total = warp_reduce(total, Plus{});
      const C inverse = total == 0 ? 0 : 1 / total;
      store(sums, inverse, a.out.row<T>(head.batch, head.own, query) + column, a.value_dim - column);
      if (lane() == 0)
        store_pack(static_cast<C*>(a.statistics) + 2 * (head.number * a.queries + query),
                   Pack<C, 2>{{largest, inverse}});
    }
  }

  // With p the weights and dp = dout v^T:
  //   dv = p^T dout,  ds = p (dp - sum(dout out)) scale,  dq = ds k,  dk = ds^T q.
  // It makes a row of dq, or one of dk and of dv; then `first_head` is the first of those that share the key.
  static TG_INLINE void backward(const AttentionHeads& a, const Head& first_head, bool is_key, int64_t row) {
    const int64_t begin = is_key && a.is_causal ? row : 0;
    const int64_t end = is_key ? a.queries : a.is_causal ? smaller(a.keys, row + 1) : a.keys;
    const HeadMatrices& others = is_key ? a.q : a.k;
    TG_NO_UNROLL for (int64_t column = 0; column < larger(a.dim, a.value_dim); column += kColumns * kWarp) {
      Sums sums{};
      Sums value_sums{};
      Head head = first_head;
      TG_NO_UNROLL for (int64_t left = is_key ? a.group.divisor : 1; left > 0; --left, head.advance()) {
        TG_NO_UNROLL for (int64_t first = begin; first < end; first += kWarp) {
          const int64_t other = first + lane();
          const Slopes slopes =
              other < end ? slopes_of(a, head, is_key ? other : row, is_key ? row : other) : Slopes{};
          add_rows(sums, slopes.by_score,
                   others.row<T>(head.batch, is_key ? head.own : head.shared, first) + column,
                   others.row_stride, a.dim - column);
          if (!is_key) continue;
          add_rows(value_sums, slopes.weight, a.dout.row<T>(head.batch, head.own, first) + column,
                   a.dout.row_stride, a.value_dim - column);
        }
      }
      T* gradient = (is_key ? a.dk : a.dq).row<T>(head.batch, is_key ? head.shared : first_head.own, row);
      store(sums, static_cast<C>(a.scale), gradient + column, a.dim - column);
      if (is_key)
        store(value_sums, 1, a.dv.row<T>(head.batch, head.shared, row) + column, a.value_dim - column);
    }
  }

 private:
  struct Slopes {
    C weight, by_score;
  };

  static TG_INLINE int lane() { return threadIdx.x % kWarp; }

  static TG_INLINE C score_of(const AttentionHeads& a, const Head& head, int64_t query, int64_t key) {
    const C score =
        static_cast<C>(a.scale) * dot_of_rows<Packed>(a.q.row<T>(head.batch, head.own, query),
                                                      a.k.row<T>(head.batch, head.shared, key), 0, a.dim, 1);
    if constexpr (Mask == MaskKind::None)
      return score;
    else
      return masked(score,
                    a.mask.row<MaskElement<T, Mask>>(head.batch, head.own, query)[key * a.mask_key_stride]);
  }

  static TG_INLINE C kept(const AttentionHeads& a, const Head& head, int64_t query, int64_t key) {
    if constexpr (Drops) {
      const uint32_t word = random_word(a.random_key[0], word_of_weight(a, head, query, key));
      return is_kept(word, a.drop_threshold) ? static_cast<C>(a.kept_scale) : 0;
    } else {
      return 1;
    }
  }

  static TG_INLINE Slopes slopes_of(const AttentionHeads& a, const Head& head, int64_t query, int64_t key) {
    const C score = score_of(a, head, query, key);
    if (score == -kInfinity<C>) return {};
    const QueryTerms<C> terms = static_cast<const QueryTerms<C>*>(a.terms)[head.number * a.queries + query];
    // The forward pass may have summed this score in another order.
    const C weight = exp(smaller(score - terms.largest, C{0})) * terms.inverse_total;
    const C factor = kept(a, head, query, key);
    const C by_weight = dot_of_rows<Packed>(a.dout.row<T>(head.batch, head.own, query),
                                            a.v.row<T>(head.batch, head.shared, key), 0, a.value_dim, 1);
    // For a key that has all the weight, the difference is only the rounding of its two terms.
    return {weight * factor, (weight >= 1 ? 0 : weight) * (by_weight * factor - terms.expected)};
  }

  // Adds row i times the weight of lane i, for the weights that are not zero.
  static TG_INLINE void add_rows(Sums& sums, C weight, const T* rows, int64_t stride, int64_t width) {
    TG_NO_UNROLL for (unsigned left = __ballot_sync(kWholeWarp, weight != 0); left != 0; left &= left - 1) {
      const int row = __ffs(left) - 1;
      const C factor = shuffle_from(weight, row);
      TG_UNROLL for (int i = 0; i < kColumns; ++i) {
        const int column = i * kWarp + lane();
        if (column < width) sums[i] = fma(factor, convert<C>(rows[row * stride + column]), sums[i]);
      }
    }
  }

  static TG_INLINE void store(const Sums& sums, C factor, T* row, int64_t width) {
    TG_UNROLL for (int i = 0; i < kColumns; ++i) {
      if (i * kWarp + lane() < width) row[i * kWarp + lane()] = convert<T>(sums[i] * factor);
    }
  }
};

template <class T, int Packed, MaskKind Mask, bool Drops>
void attention_plain(const AttentionHeads& a) {
  TG_NO_UNROLL for (int64_t row = first_item() / kWarp; row < a.all_heads * a.queries;
                    row += item_step() / kWarp)
      PlainAttention<T, Packed, Mask, Drops>::forward(a, Head(a, row / a.queries), row % a.queries);
}

// The rows of the keys come first, and then those of the queries.
template <class T, int Packed, MaskKind Mask, bool Drops>
void attention_plain_backward(const AttentionHeads& a) {
  const int64_t all_keys = a.group.quotient(a.all_heads) * a.keys;
  TG_NO_UNROLL for (int64_t i = first_item() / kWarp; i < all_keys + a.all_heads * a.queries;
                    i += item_step() / kWarp) {
    const bool is_key = i < all_keys;
    const int64_t row = is_key ? i : i - all_keys;
    const int64_t length = is_key ? a.keys : a.queries;
    const Head head(a, row / length * (is_key ? a.group.divisor : 1));
    PlainAttention<T, Packed, Mask, Drops>::backward(a, head, is_key, row % length);
  }
}

// Fills in the QueryTerms, before either backward kernel.
template <class T, int Packed>
void attention_terms(const AttentionHeads& a) {
  using C = Compute<T>;
  const int64_t count = a.all_heads * a.queries;
  const int lane = threadIdx.x % kWarp;
  TG_NO_UNROLL for (int64_t first = first_item() / kWarp * (kWarp / kLanesForTerms); first < count;
                    first += item_step() / kLanesForTerms) {
    const int64_t row = smaller(first + lane / kLanesForTerms, count - 1);
    const Head head(a, row / a.queries);
    const int64_t query = row - head.number * a.queries;
    const Pack<C, 2> statistics = load_pack<2>(static_cast<const C*>(a.statistics) + 2 * row);
    const C share = dot_of_rows<Packed>(a.out.row<T>(head.batch, head.own, query),
                                        a.dout.row<T>(head.batch, head.own, query), lane % kLanesForTerms,
                                        a.value_dim, kLanesForTerms);
    const C expected = warp_reduce(share, Plus{}, kLanesForTerms);
    if (lane % kLanesForTerms == 0 && first + lane / kLanesForTerms < count)
      static_cast<QueryTerms<C>*>(a.terms)[row] = {statistics[0], statistics[1], expected, 0};
  }
}

}  // namespace tg::gpu
#endif
