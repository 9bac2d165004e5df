// Attention one tile of scores at a time, so that memory is linear in the length; and rotary positions.
//
// A tile is (keys, queries), so the softmax runs down columns and each lane follows one query.
#include "cpu/simd/math.h"
#include "cpu/simd/products.h"
#include "cpu/simd/random.h"
#include "cpu/simd/rounded/loops.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T>
bool is_finite(Matrix<const T> x, int64_t rows, int64_t columns) {
  Vec<T> probe{};  // 0 x is NaN unless x is finite
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = x.data + r * x.row_stride;
    for_vectors<T>(columns, [&](auto at) TG_LAMBDA_INLINE { probe += at.load(row) * 0; });
  }
  return !any(is_nan(probe));
}

// A product in which a zero weight hides an infinity or NaN in b, as a masked position must.
template <class T>
void multiply_skipping_zeros(const Product<T>& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    T* c = p.c + i * p.c_stride;
    if (!p.accumulate) __builtin_memset(c, 0, p.n * sizeof(T));
    for (int64_t inner = 0; inner < p.k; ++inner) {
      const T weight = *starting_at(p.a, i, inner).data;
      const T* b = p.b.data + inner * p.b.row_stride;
      if (weight == 0) continue;
      for_vectors<T>(p.n, [&](auto at) TG_LAMBDA_INLINE { at.store(c, at.load(c) + at.load(b) * weight); });
    }
  }
}

// A sum over more keys than this is kept in two parts, so that its roundings do not add up.
constexpr int64_t kKeysInAPart = 64 * kKeyBlock;

// bulk + recent keeps its value, but `recent` is left only what `bulk` has no digits for.
template <class V>
TG_INLINE void carry(V& bulk, V& recent) {
  const V sum = bulk + recent;
  const V taken = sum - bulk;
  const V lost = (bulk - (sum - taken)) + (recent - taken);
  recent = is_nan(lost) ? V{} : lost;
  bulk = sum;
}

// The same for rows, after scaling the bulk, which the first part starts. After the last, `recent` has it
// all.
template <class T>
void carry_row(T* bulk, T factor, T* recent, int64_t count, bool is_first, bool is_last) {
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    Vec<T> large = is_first ? Vec<T>{} : at.load(bulk) * factor;
    Vec<T> small = at.load(recent);
    carry(large, small);
    at.store(bulk, large);
    at.store(recent, is_last ? large : small);
  });
}

// What the forward and backward passes share, for one block of queries.
template <class T>
class QueryBlock {
 public:
  using V = Vec<T>;
  static constexpr int64_t kStep = kLanes<T>;

  QueryBlock(const Head<T>& head, int64_t first, int64_t count, bool is_careful)
      : head_(head),
        first_(first),
        count_(count),
        width_((count + kStep - 1) / kStep * kStep),
        end_key_(head.is_causal ? smaller(head.keys, first + count) : head.keys),
        is_careful_(is_careful) {
    pack(transposed(starting_at(head.q, first)), head.dim, count, queries_, width_);
    if (!head.rounds) apply_scale(queries_, head.dim);
  }

  // out = softmax(scores) v, rescaling the running sums whenever a query meets a larger score.
  void forward() {
    alignas(kVectorBytes) T largest[kQueryBlock];
    alignas(kVectorBytes) T total[kQueryBlock];
    alignas(kVectorBytes) T rescale[kQueryBlock];
    T bulk_largest[kQueryBlock];  // the largest score when the bulk was last added to
    T bulk_total[kQueryBlock];
    const Matrix<T> out = starting_at(head_.out, first_);
    for (int64_t key = 0; key < end_key_; key += kKeyBlock) {
      const int64_t keys = smaller(kKeyBlock, end_key_ - key);
      score(key, keys);
      for (int64_t c = 0; c < width_; c += kStep) {
        // Starting from a finite number leaves a fully masked query with weights of zero.
        const V before = key == 0 ? splat<V>(-kHighest<T>) : load(largest + c);
        V now = before;
        for (int64_t r = 0; r < keys; ++r) now = at_least(now, load(weights_ + r * width_ + c));
        V sum{};
        for (int64_t i = c; i < keys * width_; i += width_) {
          const V weight = exp_flushed(load(weights_ + i) - now);
          sum += weight;
          store(weights_ + i, drops() ? weight * load(kept_ + i) : weight);
        }
        const V factor = exp_flushed(before - now);
        store(rescale + c, factor);
        store(largest + c, now);
        store(total + c, key == 0 ? sum : load(total + c) * factor + sum);
      }
      if (key > 0) scale_rows(out, rescale);
      weigh({weights_, 1, width_}, count_, keys, starting_at(head_.v, key), head_.value_dim, out, key > 0,
            kOfTile);
      if (!ends_part(key)) continue;
      const bool is_first = key < kKeysInAPart;
      const bool is_last = key + keys == end_key_;
      for (int64_t i = 0; i < count_; ++i) {
        const T factor = is_first ? 1 : exp_flushed(splat<V>(bulk_largest[i] - largest[i]))[0];
        bulk_largest[i] = largest[i];
        carry_row(bulk_total + i, factor, total + i, 1, is_first, is_last);
        carry_row(seeds_ + i * head_.value_dim, factor, starting_at(out, i).data, head_.value_dim, is_first,
                  is_last);
      }
    }
    for (int64_t i = 0; i < count_; ++i) {
      rescale[i] = total[i] == 0 ? 0 : 1 / total[i];
      head_.statistics[2 * (first_ + i)] = largest[i];
      head_.statistics[2 * (first_ + i) + 1] = rescale[i];
    }
    scale_rows(out, rescale);
  }

  // With p the weights and dp = dout v^T:  dv += p^T dout,  ds = p (dp - sum(dout out)) scale,
  // dq = ds k,  dk += ds^T q.
  void backward(const HeadGradients<T>& gradients) {
    const Matrix<const T> dout = starting_at(gradients.out, first_);
    alignas(kVectorBytes) T largest[kQueryBlock] = {};
    alignas(kVectorBytes) T inverse_total[kQueryBlock] = {};
    alignas(kVectorBytes) T expected[kQueryBlock] = {};
    for (int64_t i = 0; i < count_; ++i) {
      largest[i] = head_.statistics[2 * (first_ + i)];
      inverse_total[i] = head_.statistics[2 * (first_ + i) + 1];
      const T* out = starting_at(head_.out, first_ + i).data;
      const T* seed = starting_at(dout, i).data;
      expected[i] = static_cast<T>(sum_over<T>(
          head_.value_dim, [&](auto at) TG_LAMBDA_INLINE { return at.load(out) * at.load(seed); }));
    }
    pack(transposed(dout), head_.value_dim, count_, seeds_, width_);
    for (int64_t key = 0; key < end_key_; key += kKeyBlock) {
      const int64_t keys = smaller(kKeyBlock, end_key_ - key);
      score(key, keys);
      fill_tile(spare_, starting_at(head_.v, key), keys, head_.value_dim, seeds_, kSeedColumns);
      for (int64_t c = 0; c < width_; c += kStep) {
        for (int64_t i = c; i < keys * width_; i += width_) {
          const V score = load(weights_ + i);
          const auto is_masked = score == -kInfinity<T>;
          const V weight = is_masked ? V{} : exp_flushed(score - load(largest + c)) * load(inverse_total + c);
          const V kept = drops() ? load(kept_ + i) : splat<V>(1);
          // For a key that has all the weight, the difference is only the rounding of its two terms.
          const V share = weight >= 1 ? V{} : weight;
          store(spare_ + i,
                is_masked ? V{} : share * (load(spare_ + i) * kept - load(expected + c)) * head_.scale);
          store(weights_ + i, weight * kept);
        }
      }
      weigh({weights_, width_, 1}, keys, count_, dout, head_.value_dim, starting_at(gradients.v, key), true,
            kSeedRows);
      weigh({spare_, width_, 1}, keys, count_, starting_at(head_.q, first_), head_.dim,
            starting_at(gradients.k, key), true, kQueryRows);
      weigh({spare_, 1, width_}, count_, keys, starting_at(head_.k, key), head_.dim,
            starting_at(gradients.q, first_), key > 0, kOfTile);
      for (int64_t i = 0; ends_part(key) && i < count_; ++i) {
        carry_row<T>(query_bulk_ + i * head_.dim, 1, starting_at(gradients.q, first_ + i).data, head_.dim,
                     key < kKeysInAPart, key + keys == end_key_);
      }
    }
  }

 private:
  static constexpr int64_t kTile = kKeyBlock * kQueryBlock;

  // The right operand of a product. All but the last are the same for every tile, and so are rounded once.
  enum Operand : uint8_t { kQueryColumns, kSeedColumns, kQueryRows, kSeedRows, kOfTile };
  static_assert(kOfTile + 1 == kPackedOperands);

  bool drops() const { return head_.drop.threshold > 0; }
  // Whether the tile from this key on is the last of one of several parts.
  bool ends_part(int64_t key) const {
    return end_key_ > kKeysInAPart && ((key + kKeyBlock) % kKeysInAPart == 0 || key + kKeyBlock >= end_key_);
  }

  // Leaves the masked scores of these keys in `weights_`, and their dropout factors in `kept_`.
  void score(int64_t key, int64_t keys) {
    const V masked = splat<V>(-kInfinity<T>);
    fill_tile(weights_, starting_at(head_.k, key), keys, head_.dim, queries_, kQueryColumns);
    has_mask_ = head_.bias.data || (head_.is_causal && key + keys > first_ + 1);
    if (head_.rounds) apply_scale(weights_, keys);  // scaled queries would have been rounded twice
    if (head_.bias.data) {
      pack(transposed(starting_at(head_.bias, first_, key)), keys, count_, spare_, width_);
      for (int64_t i = 0; i < keys * width_; i += kStep) {
        const V bias = load(spare_ + i);
        store(weights_ + i, bias == masked ? masked : load(weights_ + i) + bias);
      }
    }
    for (int64_t r = first_ < key ? 0 : first_ - key + 1; head_.is_causal && r < keys; ++r) {
      const int64_t earlier_queries = key + r - first_;
      for (int64_t c = 0; c < earlier_queries; c += kStep) {
        T* scores = weights_ + r * width_ + c;
        store(scores, lanes_below<V>(earlier_queries - c) ? masked : load(scores));
      }
    }
    if (drops()) {
      for (int64_t i = 0; i < count_; ++i) {
        dropout<T>(head_.drop, head_.first_word + (first_ + i) * head_.keys + key, nullptr,
                   spare_ + i * kKeyBlock, keys);
      }
      pack<T>({spare_, 1, kKeyBlock}, keys, count_, kept_, width_);
    }
  }

  void apply_scale(T* tile, int64_t rows) const {
    for (int64_t i = 0; i < rows * width_; i += kStep) store(tile + i, load(tile + i) * head_.scale);
  }

  void run(const Product<T>& product, Operand operand, bool may_round) {
    if constexpr (std::is_same_v<T, float>) {
      if (head_.rounds) return multiply_rounded(product);
      if (head_.rounded && may_round) {
        float* packed = head_.packed + operand * head_.packed_size;
        if (!is_packed_[operand]) head_.rounded->pack(product.b, product.k, product.n, packed);
        is_packed_[operand] = operand != kOfTile;
        return head_.rounded->multiply(product, packed);
      }
    }
    multiply(product);
  }

  // tile (keys, width) = rows (keys, dim) columns (dim, width)
  void fill_tile(T* tile, Matrix<const T> rows, int64_t keys, int64_t dim, const T* columns,
                 Operand operand) {
    run({keys, width_, dim, rows, {columns, width_, 1}, tile, width_, false, nullptr}, operand, true);
  }

  // out (rows, dim) = or += weights (rows, inner) values (inner, dim). Rounded values share a scale, through
  // which a masked position would reach the others, so a tile with a mask stays in float32.
  void weigh(Matrix<const T> weights, int64_t rows, int64_t inner, Matrix<const T> values, int64_t dim,
             Matrix<T> out, bool accumulate, Operand operand) {
    const Product<T> product{rows,           dim,        inner,  weights, values, out.data,
                             out.row_stride, accumulate, nullptr};
    is_careful_ ? multiply_skipping_zeros(product) : run(product, operand, !has_mask_);
  }

  void scale_rows(Matrix<T> out, const T* factors) const {
    for (int64_t i = 0; i < count_; ++i) {
      T* row = starting_at(out, i).data;
      for_vectors<T>(head_.value_dim,
                     [&](auto at) TG_LAMBDA_INLINE { at.store(row, at.load(row) * factors[i]); });
    }
  }

  const Head<T> head_;
  const int64_t first_, count_;
  const int64_t width_;  // of a tile: the count, rounded up to whole vectors
  const int64_t end_key_;
  const bool is_careful_;
  bool has_mask_ = false;  // in the present tile
  bool is_packed_[kPackedOperands] = {};
  T* const weights_ = head_.scratch;
  T* const kept_ = weights_ + kTile;
  T* const spare_ = kept_ + kTile;
  T* const queries_ = spare_ + kTile;  // (dim, width)
  T* const seeds_ =
      queries_ + head_.dim * kQueryBlock;  // (value_dim, width), or going forward the output's bulk
  T* const query_bulk_ = seeds_ + head_.value_dim * kQueryBlock;  // (count, dim), of the queries' gradient
};

// Short causal heads take smaller blocks, which skip more of the masked triangle.
template <class T>
int64_t block_size(const Head<T>& head) {
  return head.is_causal && head.queries <= 4 * kQueryBlock ? kQueryBlock / 2 : kQueryBlock;
}

template <class T>
void attention(const Head<T>& head, int64_t first_query, int64_t end_query) {
  for (int64_t first = first_query; first < end_query; first += block_size(head)) {
    const int64_t count = smaller(block_size(head), end_query - first);
    QueryBlock<T>(head, first, count, false).forward();
    if (!is_finite<T>({starting_at(head.out, first).data, head.out.row_stride, 1}, count, head.value_dim)) {
      QueryBlock<T>(head, first, count, true).forward();
    }
  }
}

template <class T>
void attention_backward(const Head<T>& head, const HeadGradients<T>& gradients, int64_t first_query,
                        int64_t end_query) {
  const int64_t queries = end_query - first_query;
  const bool is_careful = !is_finite(starting_at(head.q, first_query), queries, head.dim) ||
                          !is_finite(head.k, head.keys, head.dim) ||
                          !is_finite(starting_at(gradients.out, first_query), queries, head.value_dim);
  for (int64_t first = first_query; first < end_query; first += block_size(head)) {
    QueryBlock<T>(head, first, smaller(block_size(head), end_query - first), is_careful).backward(gradients);
  }
}

// (a, b) -> (a cos - b sin, b cos + a sin)
template <class T>
void rope(const T* __restrict x, const T* cos, const T* sin, T* __restrict y, int64_t pairs,
          bool is_interleaved, T direction) {
  if (is_interleaved) {
    for (int64_t i = 0; i < pairs; ++i) {
      y[2 * i] = x[2 * i] * cos[i] - x[2 * i + 1] * (sin[i] * direction);
      y[2 * i + 1] = x[2 * i + 1] * cos[i] + x[2 * i] * (sin[i] * direction);
    }
    return;
  }
  for_vectors<T>(pairs, [&](auto at) TG_LAMBDA_INLINE {
    const Vec<T> a = at.load(x);
    const Vec<T> b = at.load(x + pairs);
    const Vec<T> sine = at.load(sin) * direction;
    at.store(y, a * at.load(cos) - b * sine);
    at.store(y + pairs, b * at.load(cos) + a * sine);
  });
}

template <class T>
void install(Loops<T>& loops) {
  loops.attention = attention<T>;
  loops.attention_backward = attention_backward<T>;
  loops.rope = rope<T>;
}

}  // namespace

void install_attention(Table& table) {
  install(table.f32);
  install(table.f64);
}

}  // namespace tg::simd::TG_ISA
