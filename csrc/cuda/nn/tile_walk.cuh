// How a block of the tiled attention kernels goes through its scores.
//
// A block owns some rows of one head, queries or keys, and streams the rows of the other kind through shared
// memory, a stage at a time. Each warp takes 16 of the own rows and one tile of the stage. When blocks would
// be few, they own fewer rows, and cut each stage into several tiles, or parts, for different warps.
#pragma once

#include "cuda/nn/heads.cuh"

#ifdef __CUDACC_RTC__
#include "cuda/nn/fragments.cuh"
#include "cuda/random/stream.cuh"
#endif

namespace tg::gpu {

inline constexpr int kWarpRows = 16;
inline constexpr int kDropBytesForQuery = 32;  // a bit for each of up to 256 keys

// As many as the registers have room for.
constexpr int tile_rows(int item_size, int dim, bool is_backward) {
  if (item_size == 2) return is_backward ? 32 : 64;
  return is_backward && dim > 64 ? 16 : 32;
}

// At the end, each warp leaves its sums in shared memory, as rows of this many floats.
constexpr int sum_pitch(int dim) { return dim + 8; }

// Shared memory holds the own rows, and then two stages: the one in use and the one on its way. A stage has
// two matrices, the QueryTerms if it is for a backward pass, and the bits of dropout.
struct TileShape {
  int parts, own_rows, stage_rows;
  int own_bytes, stage_bytes, terms_offset, bits_offset;
};

#ifdef __CUDACC_RTC__

template <class T, int Dim, bool IsExact, MaskKind Mask, bool Drops, bool IsBackward>
class TileWalk {
 public:
  using Products = WarpProducts<T, Dim, IsExact>;
  static constexpr int kRows = tile_rows(sizeof(T), Dim, IsBackward);
  static constexpr int kPitch = Products::kPitch;
  using Scores = Fragments<kRows>;

  // What a warp works on in one step.
  struct Tile {
    const Head& head;
    int start;                // the number of its first row in the head
    const T *first, *second;  // keys and values, or queries and the output's seeds
    const QueryTerms<float>* terms;
    const uint16_t* bits;
  };

  // It owns the rows from `first_own` on. With keys, `head` is the first of the heads that share them.
  TG_INLINE TileWalk(const AttentionHeads& a, const TileShape& shape, const Head& head, bool owns_keys,
                     int first_own)
      : a_(a),
        shape_(shape),
        head_(head),
        owns_keys_(owns_keys),
        first_own_(first_own),
        own_count_(static_cast<int>(owns_keys ? a.keys : a.queries)),
        warp_row_(threadIdx.x / kWarp * kWarpRows & (shape.own_rows - 1)),
        part_row_(threadIdx.x / kWarp * kWarpRows / shape.own_rows * kRows) {
    load_side(dynamic_shared<T>(), owns_keys, head, first_own, own_count_, shape.own_rows, IsBackward);
  }

  // How many of the own rows exist.
  TG_INLINE int own_rows() const { return smaller(shape_.own_rows, own_count_ - first_own_); }

  // Calls body(tile) for this warp's tiles among the other rows in [begin, end), but for those that a causal
  // mask hides whole. Shared memory is free afterwards.
  template <class Body>
  TG_INLINE void run(int begin, int end, Body body) {
    if (a_.is_causal && owns_keys_) begin = first_own_;
    end_ = a_.is_causal && !owns_keys_ ? smaller(end, first_own_ + own_rows()) : end;
    int heads_left = begin >= end_ ? 0 : owns_keys_ ? static_cast<int>(a_.group.divisor) : 1;
    Head head = head_;
    Head next_head = head_;
    TG_NO_UNROLL for (int start = -1, next = begin, stage = 0;; stage ^= 1) {
      if (start >= 0) finish_loads();
      if (heads_left > 0) load_stage(stage_at(stage ^ 1), next_head, next);
      if (start >= 0 && sees_any(start + part_row_)) body(tile_of(stage_at(stage), head, start));
      if (heads_left == 0) break;
      head = next_head;
      start = next;
      next += shape_.stage_rows;
      if (next < end_) continue;
      next = begin;
      next_head.advance();
      --heads_left;
    }
    finish_loads();
  }

  // Scaled, and -inf where masked.
  TG_INLINE Scores scores(const Tile& tile) const {
    [[maybe_unused]] MaskElement<T, Mask> mask[Scores::kCount][4];
    if constexpr (Mask != MaskKind::None) load_mask(mask, tile);
    Scores scores = Products::template dots<kRows>(own(0), tile.first);
    const auto scale = static_cast<float>(a_.scale);
    scores.for_each([&](int j, int e) {
      scores[j][e] *= scale;
      if constexpr (Mask != MaskKind::None) scores[j][e] = masked(scores[j][e], mask[j][e]);
    });
    const int row = first_own_ + warp_row_;
    if (tile.start >= first_seen(row + kWarpRows - 1) && tile.start + kRows <= end_seen(row)) return scores;
    scores.for_each([&](int j, int e) {
      const int column = tile.start + fragment_column(j, e);
      if (column < first_seen(row + fragment_row(e)) || column >= end_seen(row + fragment_row(e)))
        scores[j][e] = -kInfinity<float>;
    });
    return scores;
  }

  // dout v^T, or its transpose.
  TG_INLINE Scores slopes_by_weight(const Tile& tile) const {
    return Products::template dots<kRows>(own(1), tile.second);
  }

  // The query of a score, counted from the first that the stage concerns.
  TG_INLINE int query_of(int j, int e, bool owns_keys) const {
    return owns_keys ? part_row_ + fragment_column(j, e) : warp_row_ + fragment_row(e);
  }

  // x times the dropout factor of a score.
  TG_INLINE float dropped(float x, const Tile& tile, int j, int e, bool owns_keys) const {
    if constexpr (Drops) {
      const unsigned key = query_of(j, e, !owns_keys);
      const unsigned bits = tile.bits[query_of(j, e, owns_keys) * kGroupCounters + key % kGroupCounters];
      return x * (bits >> key / kGroupCounters & 1 ? static_cast<float>(a_.kept_scale) : 0);
    } else {
      return x;
    }
  }

  // Leaves this warp's sums in `rows`, where the parts follow one another. Returns the first of its rows.
  TG_INLINE float* leave(Fragments<Dim>& sums, float* rows) const {
    rows += threadIdx.x / kWarp * kWarpRows * sum_pitch(Dim);
    sums.for_each([&](int j, int e) {
      rows[fragment_row(e) * sum_pitch(Dim) + Products::sum_column(j, e)] = sums[j][e];
    });
    return rows;
  }

 private:
  TG_INLINE const T* own(int matrix) const {
    return dynamic_shared<T>() + (matrix * shape_.own_rows + warp_row_) * kPitch;
  }
  TG_INLINE char* stage_at(int stage) const {
    return dynamic_shared<char>() + shape_.own_bytes + stage * shape_.stage_bytes;
  }

  // The range of other rows that an own row meets.
  TG_INLINE int first_seen(int row) const { return a_.is_causal && owns_keys_ ? row : 0; }
  TG_INLINE int end_seen(int row) const {
    return a_.is_causal && !owns_keys_ ? smaller(end_, row + 1) : end_;
  }
  TG_INLINE bool sees_any(int start) const {
    const int row = first_own_ + warp_row_;
    return row < own_count_ && start < end_seen(row + kWarpRows - 1) && start + kRows > first_seen(row);
  }

  TG_INLINE Tile tile_of(const char* stage, const Head& head, int start) const {
    const T* first = reinterpret_cast<const T*>(stage) + part_row_ * kPitch;
    return {head,
            start + part_row_,
            first,
            first + shape_.stage_rows * kPitch,
            reinterpret_cast<const QueryTerms<float>*>(stage + shape_.terms_offset),
            reinterpret_cast<const uint16_t*>(stage + shape_.bits_offset)};
  }

  // After this, every thread has finished the step before, and can see what was loaded.
  static TG_INLINE void finish_loads() {
    wait_for_copies();
    __syncthreads();
  }

  // Starts copying `rows` rows, of which only `present` and their first `width` elements exist. The rest
  // become zeros.
  static TG_INLINE void load_rows(T* to, const T* from, int64_t stride, int rows, int present,
                                  int64_t width) {
    constexpr int kLanes = (Dim == 96 ? 128 : Dim) / Products::kPack;  // for one row
    const int column = threadIdx.x % kLanes * Products::kPack;
    const int step = blockDim.x / kLanes;
    if (column >= Dim) return;
    if (column >= width) present = 0;
    from += threadIdx.x / kLanes * stride + column;
    TG_NO_UNROLL for (int row = threadIdx.x / kLanes; row < rows; row += step, from += step * stride)
        start_copy(to + row * kPitch + column, from, row < present);
  }

  // Keys and values, or queries and the output's seeds.
  TG_INLINE void load_side(T* to, bool is_keys, const Head& head, int start, int end, int rows,
                           bool has_second) const {
    const HeadMatrices first = is_keys ? a_.k : a_.q;
    const HeadMatrices second = is_keys ? a_.v : a_.dout;
    const int64_t place = is_keys ? head.shared : head.own;
    load_rows(to, first.row<T>(head.batch, place, start), first.row_stride, rows, end - start, a_.dim);
    if (!has_second) return;
    load_rows(to + rows * kPitch, second.row<T>(head.batch, place, start), second.row_stride, rows,
              end - start, a_.value_dim);
  }

  TG_INLINE void load_stage(char* stage, const Head& head, int start) const {
    load_side(reinterpret_cast<T*>(stage), !owns_keys_, head, start, end_, shape_.stage_rows, true);
    [[maybe_unused]] const int first_query = owns_keys_ ? start : first_own_;
    [[maybe_unused]] const int queries = owns_keys_ ? shape_.stage_rows : shape_.own_rows;
    if constexpr (IsBackward) {
      auto* to = reinterpret_cast<QueryTerms<float>*>(stage + shape_.terms_offset);
      const auto* from =
          static_cast<const QueryTerms<float>*>(a_.terms) + head.number * a_.queries + first_query;
      TG_NO_UNROLL for (int i = threadIdx.x; i < queries; i += blockDim.x)
          start_copy(to + i, from + i, first_query + i < a_.queries);
    }
    if constexpr (Drops) {
      draw_bits(reinterpret_cast<uint16_t*>(stage + shape_.bits_offset),
                word_of_weight(a_, head, first_query, owns_keys_ ? first_own_ : start),
                smaller<int>(queries, a_.queries - first_query),
                owns_keys_ ? shape_.own_rows : shape_.stage_rows);
    }
  }

  // Bit n of bits[query][c] says whether key c + 16 n is kept. Those keys' words come from the same Philox
  // counters, so few are thrown away.
  TG_INLINE void draw_bits(uint16_t* bits, uint64_t first_word, int queries, int keys) const {
    const RandomKey key = a_.random_key[0];
    TG_NO_UNROLL for (int i = threadIdx.x; i < queries * kGroupCounters; i += blockDim.x) {
      const uint64_t word = first_word + i / kGroupCounters * a_.keys + i % kGroupCounters;
      const int skipped = word_number_of(word);
      unsigned kept = 0;
      TG_NO_UNROLL for (int n = 0; n < skipped + keys / kGroupCounters; n += 4) {
        const Array<uint32_t, 4> words = words_of_counter(key, counter_of(word + n * kGroupCounters));
        TG_UNROLL for (int j = 0; j < 4; ++j) kept |= (is_kept(words[j], a_.drop_threshold) ? 1U : 0U)
                                                      << (n + j);
      }
      bits[i] = kept >> skipped;
    }
  }

  // Positions past the mask's edges read its last row or column, and their scores are not used.
  TG_INLINE void load_mask(MaskElement<T, Mask> (&mask)[Scores::kCount][4], const Tile& tile) const {
    const auto* corner = a_.mask.row<MaskElement<T, Mask>>(tile.head.batch, tile.head.own, 0);
    const int64_t own_stride = owns_keys_ ? a_.mask_key_stride : a_.mask.row_stride;
    const int64_t other_stride = owns_keys_ ? a_.mask.row_stride : a_.mask_key_stride;
    TG_UNROLL for (int e = 0; e < 4; ++e) {
      const auto* row =
          corner + smaller(first_own_ + warp_row_ + fragment_row(e), own_count_ - 1) * own_stride;
      TG_UNROLL for (int j = 0; j < Scores::kCount; ++j) mask[j][e] =
          row[smaller(tile.start + fragment_column(j, e), end_ - 1) * other_stride];
    }
  }

  const AttentionHeads& a_;
  const TileShape& shape_;
  const Head& head_;
  const bool owns_keys_;
  const int first_own_, own_count_;
  const int warp_row_, part_row_;  // where this warp starts among the block's own rows, and in a stage
  int end_ = 0;
};

#endif

}  // namespace tg::gpu
