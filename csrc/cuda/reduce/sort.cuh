// The positions of the elements of given ranks, and binary search.
#pragma once

#include "cuda/reduce/lane_set.cuh"

namespace tg::gpu {

inline constexpr int kRankThreads = 256;
inline constexpr int kRankItems = 8;
inline constexpr int kTileSortThreads = 512;

// Each lane's ranks from `first` to `first + count`, in int64.
struct RankedLanes {
  LaneSet lanes;
  const void* in;
  int64_t* out;
  int64_t first, count;
  bool is_descending;
};

struct FindLeaders {
  RankedLanes ranked;
  LaneShares shares;
  int64_t* of_chunks;  // (lanes, chunks, 2)
  unsigned* counters;  // one for each group of lanes
  bool nan_leads;
  bool writes_only_nans;
  bool counts_from_end;
};

// Lanes of `length` are cut into pieces of 2^span_shift, and a block has `tile` entries of them. The first
// `run` of each piece come out sorted.
struct SortTiles {
  RankedLanes ranked;
  const void* candidates;  // (lanes, length) entries, or null to read the lanes themselves
  void* survivors;         // (lanes, pieces, first + count) entries, or null if these are the result
  int64_t length;
  Divider pieces, kept;
  int tile, span_shift, run;
};

// Between the lanes and contiguous entries.
struct LaneEntries {
  RankedLanes ranked;
  void* entries;
  Divider each;  // the items of one lane
};

struct SearchRows {
  Strided<3> layout;  // the row of `sorted`, the value, and the result
  AnyArray sorted, values;
  int64_t* out;
  int64_t count, length, step;
  bool is_after;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/reduce/sort_entries.cuh"

namespace tg::gpu {

// The position of rank 0, as a reduction. The last block of a group of lanes compares their chunks' leaders.
template <class T>
void find_leaders(const FindLeaders& a) {
  struct Leader {
    uint64_t key;
    int64_t position;
    TG_INLINE void meet(const Leader& other) {
      if (other.key < key || (other.key == key && other.position < position)) *this = other;
    }
  };
  constexpr Leader kNobody{~uint64_t{0}, kHighestInteger};
  __shared__ Leader leaders[kRankThreads];
  const LaneSet& lanes = a.ranked.lanes;
  const LaneShares& shares = a.shares;
  const LaneShares::Cell cell = shares.cell(threadIdx.x, shares.depth_shift);
  const int part = cell.position;
  const int64_t lane = (shares.group() << shares.width_shift) + cell.lane;
  const bool has_lane = lane < lanes.count;
  const auto of_lane = [&](Leader leader) {
    for (int half = shares.depth() / 2; half > 0; half /= 2) {
      if (part >= half && part < 2 * half) leaders[threadIdx.x] = leader;
      __syncthreads();
      if (part < half)
        leader.meet(leaders[threadIdx.x + (shares.are_adjacent ? half << shares.width_shift : half)]);
    }
    return leader;
  };

  const Array<int64_t, 3> starts = lanes.starts.offsets(has_lane ? lane : 0);
  const T* in = static_cast<const T*>(a.ranked.in) + starts[LaneSet::kIn];
  const int64_t begin = shares.chunk() * shares.chunk_length + part;
  const int64_t end = has_lane ? smaller(lanes.length, (shares.chunk() + 1) * shares.chunk_length) : 0;
  SortKey<T> least = kLastKey<T>;
  int64_t position = begin;
  for (int64_t i = begin; i < end; i += kRankItems << shares.depth_shift) {
    T values[kRankItems];
    // Past the end, the first value stands in, and cannot beat itself.
    TG_UNROLL for (int k = 0; k < kRankItems; ++k) {
      const int64_t at = i + (k << shares.depth_shift);
      values[k] = in[(at < end ? at : i) * lanes.steps[LaneSet::kIn]];
    }
    TG_UNROLL for (int k = 0; k < kRankItems; ++k) {
      const SortKey<T> key = directed_key(values[k], a.ranked.is_descending, a.nan_leads);
      if (key < least) position = i + (k << shares.depth_shift);
      least = smaller(least, key);
    }
  }
  Leader leader = of_lane(begin < end ? Leader{least, position} : kNobody);

  if (shares.chunks > 1) {
    int64_t* of_chunks = a.of_chunks + 2 * lane * shares.chunks;
    if (has_lane && part == 0) {
      of_chunks[2 * shares.chunk()] = leader.key;
      of_chunks[2 * shares.chunk() + 1] = leader.position;
    }
    if (!is_last_block(a.counters + shares.group(), shares.chunks)) return;
    for (int i = part; has_lane && i < shares.chunks; i += shares.depth())
      leader.meet({static_cast<uint64_t>(load_fresh(of_chunks + 2 * i)), load_fresh(of_chunks + 2 * i + 1)});
    leader = of_lane(leader);
  }
  if (!has_lane || part != 0 || (a.writes_only_nans && leader.key != 0)) return;
  TG_NO_UNROLL for (int64_t i = 0; i < a.ranked.count; ++i) {
    a.ranked.out[starts[LaneSet::kOut] + i * lanes.steps[LaneSet::kOut]] =
        a.counts_from_end ? lanes.length - 1 - leader.position : leader.position;
  }
}

template <class T>
TG_INLINE SortEntry<SortKey<T>> entry_of_lane(const RankedLanes& a, int64_t lane, int64_t position) {
  const int64_t at = a.lanes.starts.offsets(lane)[LaneSet::kIn] + position * a.lanes.steps[LaneSet::kIn];
  return {directed_key(static_cast<const T*>(a.in)[at], a.is_descending), static_cast<uint32_t>(position)};
}

TG_INLINE void write_rank(const RankedLanes& a, int64_t lane, int64_t i, uint32_t position) {
  a.out[a.lanes.starts.offsets(lane)[LaneSet::kOut] + i * a.lanes.steps[LaneSet::kOut]] = position;
}

template <class T>
void sort_tiles(const SortTiles& a) {
  using Key = SortKey<T>;
  using Entry = SortEntry<Key>;
  Entry* entries = dynamic_shared<Entry>();
  const int span = 1 << a.span_shift;
  const int pieces = a.tile >> a.span_shift;
  const int64_t first_piece = int64_t{blockIdx.x} * pieces;
  TG_NO_UNROLL for (int i = threadIdx.x; i < a.tile; i += kTileSortThreads) {
    int64_t lane = first_piece + (i >> a.span_shift);
    const int64_t position = (a.pieces.split(lane) << a.span_shift) + (i & (span - 1));
    if (lane >= a.ranked.lanes.count || position >= a.length)
      entries[i] = {~Key{0}, ~0U};
    else if (a.candidates)
      entries[i] = static_cast<const Entry*>(a.candidates)[lane * a.length + position];
    else
      entries[i] = entry_of_lane<T>(a.ranked, lane, position);
  }
  __syncthreads();
  SharedRuns<Key> runs{entries, a.tile, a.run};
  runs.sort_each();
  while (runs.spacing * a.run < span) runs.keep_smaller_halves();

  TG_NO_UNROLL for (int n = threadIdx.x; n < pieces * a.kept.divisor; n += kTileSortThreads) {
    int64_t piece = n;
    const int64_t i = a.kept.split(piece);
    if (first_piece + piece >= a.ranked.lanes.count * a.pieces.divisor) break;
    const Entry* sorted = entries + (piece << a.span_shift);
    if (a.survivors)
      static_cast<Entry*>(a.survivors)[first_piece * a.kept.divisor + n] = sorted[i];
    else
      write_rank(a.ranked, first_piece + piece, i, sorted[a.ranked.first + i].position);
  }
}

template <class T>
void lanes_to_entries(const LaneEntries& a) {
  for (int64_t n = first_item(); n < a.ranked.lanes.count * a.each.divisor; n += item_step()) {
    int64_t lane = n;
    const int64_t position = a.each.split(lane);
    static_cast<SortEntry<SortKey<T>>*>(a.entries)[n] = entry_of_lane<T>(a.ranked, lane, position);
  }
}

template <bool IsWide>
void entries_to_ranks(const LaneEntries& a) {
  const auto* entries = static_cast<const SortEntry<KeyOfWidth<IsWide>>*>(a.entries);
  for (int64_t n = first_item(); n < a.ranked.lanes.count * a.each.divisor; n += item_step()) {
    int64_t lane = n;
    const int64_t i = a.each.split(lane);
    write_rank(a.ranked, lane, i, entries[lane * a.ranked.lanes.length + a.ranked.first + i].position);
  }
}

// Compares as C: float, double or int64_t.
template <class C>
void search_rows(const SearchRows& a) {
  for (int64_t n = first_item(); n < a.count; n += item_step()) {
    const Array<int64_t, 3> at = a.layout.offsets(n);
    const SortKey<C> wanted = sort_key(a.values.load<C>(at[1]));
    int64_t low = 0;
    for (int64_t high = a.length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const SortKey<C> key = sort_key(a.sorted.load<C>(at[0] + middle * a.step));
      if (a.is_after ? key <= wanted : key < wanted)
        low = middle + 1;
      else
        high = middle;
    }
    a.out[at[2]] = low;
  }
}

}  // namespace tg::gpu
#endif
