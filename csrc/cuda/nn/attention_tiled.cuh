// Attention on the tensor cores, one tile of scores at a time, for float32 and 16-bit heads of up to 128
// elements.
#pragma once

#include "cuda/nn/attention_plain.cuh"
#include "cuda/nn/tile_walk.cuh"

namespace tg::gpu {

struct AttentionTiles {
  AttentionHeads heads;
  TileShape shape;
  int query_blocks, key_blocks;  // for one head

  // A forward pass over many keys may give each run of them to other blocks, along the grid's y. These leave
  // their sums in run_sums (blocks, runs, own_rows, sum_pitch), and the last to finish merges them.
  int run_keys;
  float* run_sums;
  unsigned* counters;
};

#ifdef __CUDACC_RTC__

// exp(score - largest). Scaling the scores by log2(e) beforehand would overflow under a large finite mask.
TG_INLINE float weight_below(float score, float largest) {
  return quick_exp2((score - largest) * 1.44269504F);
}

// Four columns of one query's weighted sum of values, over some of the keys. In memory, a row of Dim sums is
// followed by `largest` and `total`.
template <int Dim>
struct PartialOutput {
  Pack<float, 4> sums{};
  float largest = -kHighest<float>;
  float total = 0;

  // Of `count` rows that are `stride` apart.
  template <class Load>
  static TG_INLINE PartialOutput merged(const float* row, int column, int count, int stride, Load load) {
    PartialOutput result;
    for (int i = 0; i < count; ++i) result.largest = fmaxf(result.largest, load(row + i * stride + Dim));
    for (int i = 0; i < count; ++i, row += stride) {
      const float factor = weight_below(load(row + Dim), result.largest);
      result.total = fmaf(load(row + Dim + 1), factor, result.total);
      TG_UNROLL for (int j = 0; j < 4; ++j) result.sums[j] =
          fmaf(load(row + column + j), factor, result.sums[j]);
    }
    return result;
  }

  TG_INLINE void store(float* row, int column) const {
    store_pack(row + column, sums);
    if (column == 0) store_pack(row + Dim, Pack<float, 2>{{largest, total}});
  }
};

// Shares out a block's rows of a result: calls body(row, column) for each run of four columns.
template <int Dim, class Body>
TG_INLINE void for_quads(int rows, int64_t width, Body body) {
  TG_NO_UNROLL for (unsigned i = threadIdx.x; i < rows * (Dim / 4U); i += blockDim.x) {
    if (i % (Dim / 4) * 4 < width) body(static_cast<int>(i / (Dim / 4)), static_cast<int>(i % (Dim / 4) * 4));
  }
}

// Returns whether they were finite.
template <class T>
TG_INLINE bool store_quad(T* to, const Pack<float, 4>& sums, float factor) {
  Pack<T, 4> pack;
  bool is_finite = true;
  TG_UNROLL for (int j = 0; j < 4; ++j) {
    pack[j] = convert<T>(sums[j] * factor);
    is_finite &= fabsf(sums[j]) < kInfinity<float>;
  }
  store_global_pack(to, pack);
  return is_finite;
}

// Merges the parts that the warps left in shared memory, and then the runs, into the output. Returns whether
// this thread's share of that was finite.
template <class T, int Dim>
TG_INLINE bool finish_attention(const AttentionTiles& tiles, const Head& head, int first_query, int rows) {
  using Partial = PartialOutput<Dim>;
  constexpr int kPitch = sum_pitch(Dim);
  const AttentionHeads& a = tiles.heads;
  const int stride = tiles.shape.own_rows * kPitch;
  float* runs = tiles.run_sums + int64_t{blockIdx.x} * gridDim.y * stride;
  const auto of_parts = [&](int row, int column) {
    return Partial::merged(dynamic_shared<float>() + row * kPitch, column, tiles.shape.parts, stride,
                           [](const float* x) { return *x; });
  };
  bool is_finite = true;
  const auto finish = [&](int row, int column, const Partial& whole) {
    const float inverse = whole.total == 0 ? 0 : 1 / whole.total;
    is_finite &=
        store_quad(a.out.row<T>(head.batch, head.own, first_query + row) + column, whole.sums, inverse);
    float* statistics = static_cast<float*>(a.statistics) + 2 * (head.number * a.queries + first_query + row);
    if (column == 0) store_pack(statistics, Pack<float, 2>{{whole.largest, inverse}});
  };
  for_quads<Dim>(rows, a.value_dim, [&](int row, int column) {
    const Partial partial = of_parts(row, column);
    if (gridDim.y == 1)
      finish(row, column, partial);
    else
      partial.store(runs + blockIdx.y * stride + row * kPitch, column);
  });
  if (gridDim.y > 1 && is_last_block(tiles.counters + blockIdx.x, gridDim.y)) {
    for_quads<Dim>(rows, a.value_dim, [&](int row, int column) {
      finish(row, column, Partial::merged(runs + row * kPitch, column, gridDim.y, stride, [](const float* x) {
               return load_fresh(x);
             }));
    });
  }
  return is_finite;
}

// out = softmax(scores) v, rescaling the running sums whenever a query meets a larger score. The last queries
// go first, since a causal mask leaves them the most work.
template <class T, int Dim, bool IsExact, MaskKind Mask, bool Drops>
void attention_tiled(const AttentionTiles& tiles) {
  using Walk = TileWalk<T, Dim, IsExact, Mask, Drops, false>;
  const AttentionHeads& a = tiles.heads;
  const auto all_heads = static_cast<unsigned>(a.all_heads);
  const Head head(a, blockIdx.x % all_heads);
  const int first_query = (tiles.query_blocks - 1 - blockIdx.x / all_heads) * tiles.shape.own_rows;
  const int first_key = blockIdx.y * tiles.run_keys;
  Walk walk(a, tiles.shape, head, false, first_query);

  // Of this lane's two rows. A finite start leaves a fully masked query with weights of zero.
  float largest[2] = {-kHighest<float>, -kHighest<float>};
  float total[2] = {};
  Fragments<Dim> sums{};
  walk.run(first_key, smaller<int>(a.keys, first_key + tiles.run_keys), [&](const auto& tile) {
    auto weights = walk.scores(tile);
    float now[2] = {largest[0], largest[1]};
    weights.for_each([&](int j, int e) { now[e / 2] = fmaxf(now[e / 2], weights[j][e]); });
    float factor[2];
    TG_UNROLL for (int i = 0; i < 2; ++i) {
      now[i] = warp_reduce(now[i], [](float x, float y) { return fmaxf(x, y); }, 4);
      factor[i] = weight_below(largest[i], now[i]);
      largest[i] = now[i];
    }
    float added[2] = {};
    weights.for_each([&](int j, int e) {
      const float weight = weight_below(weights[j][e], largest[e / 2]);
      added[e / 2] += weight;
      weights[j][e] = walk.dropped(weight, tile, j, e, false);
    });
    TG_UNROLL for (int i = 0; i < 2; ++i) total[i] = fmaf(total[i], factor[i], added[i]);
    sums.for_each([&](int j, int e) { sums[j][e] *= factor[e / 2]; });
    Walk::Products::add_weighted(sums, weights, tile.second);
  });

  float* rows = walk.leave(sums, dynamic_shared<float>());
  TG_UNROLL for (int i = 0; i < 2; ++i) {
    const Pack<float, 2> both{{largest[i], warp_reduce(total[i], Plus{}, 4)}};
    if (threadIdx.x % 4 == 0) store_pack(rows + fragment_row(2 * i) * sum_pitch(Dim) + Dim, both);
  }
  __syncthreads();
  if (__syncthreads_and(finish_attention<T, Dim>(tiles, head, first_query, walk.own_rows()))) return;
  TG_NO_UNROLL for (int row = threadIdx.x / kWarp; row < walk.own_rows(); row += blockDim.x / kWarp)
      PlainAttention<T, 1, Mask, Drops>::forward(a, head, first_query + row);
}

// The formulas are those of PlainAttention::backward. The first blocks own keys, and make dk and dv. The
// others own queries, and make dq. Both work out the weights, so that no sum is shared between blocks; and
// since one's tiles are the transposes of the other's, they run the same code.
template <class T, int Dim, bool IsExact, MaskKind Mask, bool Drops>
void attention_tiled_backward(const AttentionTiles& tiles) {
  using Walk = TileWalk<T, Dim, IsExact, Mask, Drops, true>;
  const AttentionHeads& a = tiles.heads;
  const unsigned all_groups = a.group.small_quotient(a.all_heads);
  const bool owns_keys = blockIdx.x < all_groups * tiles.key_blocks;
  const unsigned block = owns_keys ? blockIdx.x : blockIdx.x - all_groups * tiles.key_blocks;
  const unsigned heads = owns_keys ? all_groups : a.all_heads;
  const Head head(a, block % heads * (owns_keys ? a.group.divisor : 1));
  const int first_own =
      (owns_keys ? block / heads : tiles.query_blocks - 1 - block / heads) * tiles.shape.own_rows;
  Walk walk(a, tiles.shape, head, owns_keys, first_own);

  Fragments<Dim> sums{};
  Fragments<Dim> value_sums{};
  walk.run(0, owns_keys ? a.queries : a.keys, [&](const auto& tile) {
    auto weights = walk.scores(tile);
    auto slopes = walk.slopes_by_weight(tile);
    // With a constant, the elements that share a query share its loads.
    const auto find_slopes = [&](auto is_transposed) {
      weights.for_each([&](int j, int e) {
        const QueryTerms<float> terms = tile.terms[walk.query_of(j, e, is_transposed)];
        const float weight = weight_below(weights[j][e], terms.largest) * terms.inverse_total;
        // For a key that has all the weight, the difference is only the rounding of its two terms.
        slopes[j][e] = (weight >= 1 ? 0 : weight) *
                       (walk.dropped(slopes[j][e], tile, j, e, is_transposed) - terms.expected);
        weights[j][e] = walk.dropped(weight, tile, j, e, is_transposed);
      });
    };
    if (owns_keys) {
      find_slopes(Number<1>{});
      Walk::Products::add_weighted(value_sums, weights, tile.second);
    } else {
      find_slopes(Number<0>{});
    }
    Walk::Products::add_weighted(sums, slopes, tile.first);
  });

  const int stride = tiles.shape.own_rows * sum_pitch(Dim);
  walk.leave(sums, dynamic_shared<float>());
  if (owns_keys) walk.leave(value_sums, dynamic_shared<float>() + tiles.shape.parts * stride);
  __syncthreads();
  bool is_finite = true;
  TG_NO_UNROLL for (int is_value = 0; is_value < (owns_keys ? 2 : 1); ++is_value) {
    const HeadMatrices gradient = is_value ? a.dv : owns_keys ? a.dk : a.dq;
    T* const first = gradient.row<T>(head.batch, owns_keys ? head.shared : head.own, first_own);
    for_quads<Dim>(walk.own_rows(), is_value ? a.value_dim : a.dim, [&](int row, int column) {
      const float* from =
          dynamic_shared<float>() + is_value * tiles.shape.parts * stride + row * sum_pitch(Dim) + column;
      Pack<float, 4> total{};
      TG_NO_UNROLL for (int part = 0; part < tiles.shape.parts; ++part) {
        const Pack<float, 4> term = load_pack<4>(from + part * stride);
        TG_UNROLL for (int j = 0; j < 4; ++j) total[j] += term[j];
      }
      is_finite &= store_quad(first + row * gradient.row_stride + column, total,
                              is_value ? 1 : static_cast<float>(a.scale));
    });
  }
  if (__syncthreads_and(is_finite)) return;
  TG_NO_UNROLL for (int row = threadIdx.x / kWarp; row < walk.own_rows(); row += blockDim.x / kWarp)
      PlainAttention<T, 1, Mask, Drops>::backward(a, head, owns_keys, first_own + row);
}

#endif

}  // namespace tg::gpu
