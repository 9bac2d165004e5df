// Combines a selection into a table, with results that repeat bit for bit.
//
// The selection is seen as (batches, picks, columns). Only the picks of one batch can meet in the table, and
// they meet alike in every column. So the picks are sorted by their places, and each *run* of equal places is
// combined into the table once.
#pragma once

#include "cuda/index/addressing.cuh"

namespace tg::gpu {

// The values of kernels::Combine.
enum class Combining : uint8_t { Assign, Add, Multiply, Max, Min };

// A run up to this long is combined in the CPU's order, by one thread for each column.
inline constexpr int kLongestSerialRun = 32;

struct ScatterEach {
  IndexedPair pair;
  IndexWalk all, picks;
  int64_t count;
  int rivals;  // the number of picks, or zero if they cannot meet
};

// A *team* of 2^team_shift threads takes neighbouring columns of one run. Blocks are numbered by batch, by
// their share of its picks, and by their first columns.
struct ScatterRuns {
  IndexedPair pair;
  IndexWalk batches, picks, columns;
  void* entries;  // (batches, picks), for the kernels that sort in global memory
  int64_t batch_count, first_pick, column_count;
  Divider pick_count, shares, column_blocks;
  int team_shift;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/reduce/block_scan.cuh"
#include "cuda/reduce/sort_entries.cuh"

namespace tg::gpu {

template <Combining How, class C>
TG_INLINE C combined(C to, C from) {
  if constexpr (How == Combining::Assign)
    return from;
  else if constexpr (How == Combining::Max)
    return Largest{}(to, from);
  else if constexpr (How == Combining::Min)
    return Smallest{}(to, from);
  else if constexpr (kIsSame<C, int64_t>)
    return combined<How>(static_cast<uint64_t>(to), static_cast<uint64_t>(from));  // which wraps around
  else
    return How == Combining::Add ? to + from : to * from;
}

// A thread for each element, and no sort. Of the picks that meet, the first combines them all.
template <class T, Combining How>
void scatter_each(const ScatterEach& a) {
  using C = Compute<T>;
  const IndexedPair& pair = a.pair;
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    const Array<int64_t, kIndexLayouts> at = a.all.offsets(i);
    const int64_t place = pair.index.checked(pair.index.load(at[kInIndex]), at[kIndexNumber]);
    if (place < 0) continue;
    T* target = reinterpret_cast<T*>(pair.table + at[kInTable] + short_offsets(pair.places, place)[0]);
    const auto source = [&](int64_t shift) {
      return convert<C>(*reinterpret_cast<const T*>(pair.selection + at[kInSelection] + shift));
    };
    if constexpr (kIsSame<T, int64_t> && How == Combining::Add) {
      // Integers add up alike in any order.
      atomicAdd(reinterpret_cast<unsigned long long*>(target), static_cast<unsigned long long>(source(0)));
    } else if (a.rivals == 0) {
      *target = convert<T>(combined<How>(convert<C>(*target), source(0)));
    } else {
      const Array<int64_t, kIndexLayouts> own = short_offsets(a.picks, at[kPickNumber]);
      C total{};
      bool is_first = true;
      TG_NO_UNROLL for (int pick = 0; is_first && pick < a.rivals; ++pick) {
        const Array<int64_t, kIndexLayouts> rival = short_offsets(a.picks, pick);
        if (pick == at[kPickNumber])
          total = convert<C>(*target);
        else if (pair.index.place_of(pair.index.load(at[kInIndex] - own[kInIndex] + rival[kInIndex])) !=
                 place)
          continue;
        is_first = pick >= at[kPickNumber];
        total = combined<How>(total, source(rival[kInSelection] - own[kInSelection]));
      }
      if (is_first) *target = convert<T>(total);
    }
  }
}

// The key is the pick's place, or for a bad index the number of places.
template <class Key>
TG_INLINE SortEntry<Key> entry_of_pick(const ScatterRuns& a, const Array<int64_t, kIndexLayouts>& batch,
                                       int64_t pick) {
  const CheckedIndex& index = a.pair.index;
  const Array<int64_t, kIndexLayouts> at = short_offsets(a.picks, a.first_pick + pick);
  const int64_t place =
      index.checked(index.load(batch[kInIndex] + at[kInIndex]), batch[kIndexNumber] + at[kIndexNumber]);
  return {static_cast<Key>(place < 0 ? index.size : place), static_cast<uint32_t>(pick)};
}

// One block's work on the sorted entries of one batch. A column is N elements of type T.
template <class T, int N, Combining How, class Key>
class RunCombiner {
 public:
  TG_INLINE explicit RunCombiner(const ScatterRuns& arguments) : a(arguments), batch(blockIdx.x) {
    column_block = a.column_blocks.split(batch);
    share = a.shares.split(batch);
    in_batch = short_offsets(a.batches, batch);
  }

  // Combines the runs that begin among the kIndexThreads entries from `first` on. All threads must call it.
  TG_INLINE void combine_window(const SortEntry<Key>* entries, int count, int first) const {
    __shared__ int bounds[kIndexThreads + 1];
    const int own = first + threadIdx.x;
    const bool begins = own < count && (own == 0 || entries[own].key != entries[own - 1].key);
    const Scanned<unsigned> numbers = count_before(begins);
    const int runs = numbers.whole;
    if (begins) {
      bounds[numbers.before] = own;
      if (numbers.before + 1 == numbers.whole) bounds[runs] = end_of_run(entries, count, own);
    }
    __syncthreads();
    const auto is_long = [&](int run) {
      return How != Combining::Assign && bounds[run + 1] - bounds[run] > kLongestSerialRun;
    };
    const bool has_long_runs = __syncthreads_or(static_cast<int>(threadIdx.x) < runs && is_long(threadIdx.x));

    for (int64_t first_column = column_block << a.team_shift; first_column < a.column_count;
         first_column += a.column_blocks.divisor << a.team_shift) {
      const int64_t number = first_column + (threadIdx.x & ((1 << a.team_shift) - 1));
      const Array<int64_t, kIndexLayouts> at = short_offsets(a.columns, smaller(number, a.column_count - 1));
      const Column column{entries, a.pair.table + in_batch[kInTable] + at[kInTable],
                          a.pair.selection + in_batch[kInSelection] + at[kInSelection],
                          number < a.column_count};
      for (int run = team(); run < runs; run += teams()) {
        if (!is_long(run)) combine_short_run(column, bounds[run], bounds[run + 1]);
      }
      if constexpr (How != Combining::Assign) {
        for (int run = 0; has_long_runs && run < runs; ++run) {
          if (is_long(run)) combine_long_run(column, bounds[run], bounds[run + 1]);
        }
      }
    }
  }

  const ScatterRuns& a;
  int64_t batch, share, column_block;
  Array<int64_t, kIndexLayouts> in_batch;

 private:
  using Values = Pack<T, N>;
  struct Column {
    const SortEntry<Key>* entries;
    char* table;
    const char* selection;
    bool exists;
  };

  TG_INLINE int team() const { return threadIdx.x >> a.team_shift; }
  TG_INLINE int teams() const { return kIndexThreads >> a.team_shift; }

  // Steps that double and then halve, since most runs are short.
  static TG_INLINE int end_of_run(const SortEntry<Key>* entries, int count, int last) {
    const auto is_in_run = [&, key = entries[last].key](int i) { return i < count && entries[i].key == key; };
    int step = 1;
    for (; is_in_run(last + step); step *= 2) last += step;
    for (step /= 2; step > 0; step /= 2) last += is_in_run(last + step) ? step : 0;
    return last + 1;
  }

  // Null if there is nothing to write.
  TG_INLINE Values* target_of(const Column& column, int begin) const {
    const int64_t place = column.entries[begin].key;
    if (!column.exists || place == a.pair.index.size) return nullptr;
    return reinterpret_cast<Values*>(column.table + short_offsets(a.pair.places, place)[0]);
  }

  // Calls take(values, entry's number) for entries begin, begin + step, ..., with several loads in flight.
  template <class Take>
  TG_INLINE void for_each_source(const Column& column, int begin, int end, int step, Take take) const {
    constexpr int kAtOnce = How == Combining::Assign ? 1 : 4;
    TG_NO_UNROLL for (int first = begin; first < end; first += kAtOnce * step) {
      uint32_t picks[kAtOnce];
      Values values[kAtOnce];
      TG_UNROLL for (int k = 0; k < kAtOnce; ++k) picks[k] =
          column.entries[smaller(first + k * step, end - 1)].position;
      TG_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        values[k] = *reinterpret_cast<const Values*>(
            column.selection + short_offsets(a.picks, a.first_pick + picks[k])[kInSelection]);
      }
      TG_UNROLL for (int k = 0; k < kAtOnce; ++k) {
        if (first + k * step < end) take(values[k], first + k * step);
      }
    }
  }

  TG_INLINE void combine_short_run(const Column& column, int begin, int end) const {
    using C = Compute<T>;
    Values* target = target_of(column, begin);
    if (!target) return;
    Values result = *target;
    C totals[N];
    TG_UNROLL for (int i = 0; i < N; ++i) totals[i] = convert<C>(result[i]);
    for_each_source(
        column, How == Combining::Assign ? end - 1 : begin, end, 1, [&](const Values& values, int) {
          TG_UNROLL for (int i = 0; i < N; ++i) totals[i] = combined<How>(totals[i], convert<C>(values[i]));
        });
    TG_UNROLL for (int i = 0; i < N; ++i) result[i] = convert<T>(totals[i]);
    *target = result;
  }

  // The teams take turns at the entries, and then join their results in a tree. Floats do so in double, in
  // which a long sum does not stall. All threads must call it.
  TG_INLINE void combine_long_run(const Column& column, int begin, int end) const {
    using Wide = Choose<kIsReal<Compute<T>>, double, int64_t>;
    __shared__ Wide of_threads[N][kIndexThreads];
    Values* target = target_of(column, begin);
    const int own = begin + team();
    Wide totals[N] = {};
    for_each_source(column, own, target ? end : 0, teams(), [&](const Values& values, int entry) {
      TG_UNROLL for (int i = 0; i < N; ++i) totals[i] =
          entry == own ? convert<Wide>(values[i]) : combined<How>(totals[i], convert<Wide>(values[i]));
    });
    __syncthreads();  // the run before this one may still be reading
    for (int half = teams() / 2; half > 0; half /= 2) {
      if (team() >= half && team() < 2 * half) {
        TG_UNROLL for (int i = 0; i < N; ++i) of_threads[i][threadIdx.x] = totals[i];
      }
      __syncthreads();
      if (team() < half && own + half < end) {
        TG_UNROLL for (int i = 0; i < N; ++i) totals[i] =
            combined<How>(totals[i], of_threads[i][threadIdx.x + (half << a.team_shift)]);
      }
    }
    if (!target || team() != 0) return;
    Values result = *target;
    TG_UNROLL for (int i = 0; i < N; ++i) result[i] =
        convert<T>(combined<How>(convert<Wide>(result[i]), totals[i]));
    *target = result;
  }
};

// All in one launch, for as many picks as shared memory holds. Each block reads all of a batch's indices, and
// keeps and sorts those whose place hashes to its share.
template <class T, int N, Combining How, bool IsWide>
void scatter_few(const ScatterRuns& a) {
  using Key = KeyOfWidth<IsWide>;
  __shared__ unsigned kept;
  SortEntry<Key>* entries = dynamic_shared<SortEntry<Key>>();
  const RunCombiner<T, N, How, Key> combiner(a);
  if (threadIdx.x == 0) kept = 0;
  __syncthreads();
  TG_NO_UNROLL for (int pick = threadIdx.x; pick < a.pick_count.divisor; pick += kIndexThreads) {
    const SortEntry<Key> entry = entry_of_pick<Key>(a, combiner.in_batch, pick);
    const uint32_t hash = static_cast<uint32_t>(entry.key) * 0x9E3779B1U;
    if (__umulhi(hash, static_cast<uint32_t>(a.shares.divisor)) == combiner.share)
      entries[atomicAdd(&kept, 1U)] = entry;
  }
  __syncthreads();
  const int count = kept;
  int run = 1;
  while (run < count) run *= 2;
  SharedRuns<Key>{entries, count, run}.sort_each();
  for (int first = 0; first < count; first += kIndexThreads) combiner.combine_window(entries, count, first);
}

template <bool IsWide>
void picks_to_entries(const ScatterRuns& a) {
  using Key = KeyOfWidth<IsWide>;
  for (int64_t i = first_item(); i < a.batch_count * a.pick_count.divisor; i += item_step()) {
    int64_t batch = i;
    const int64_t pick = a.pick_count.split(batch);
    static_cast<SortEntry<Key>*>(a.entries)[i] = entry_of_pick<Key>(a, short_offsets(a.batches, batch), pick);
  }
}

// A block's share is one window of the sorted entries.
template <class T, int N, Combining How, bool IsWide>
void scatter_sorted(const ScatterRuns& a) {
  using Key = KeyOfWidth<IsWide>;
  const RunCombiner<T, N, How, Key> combiner(a);
  combiner.combine_window(
      static_cast<const SortEntry<Key>*>(a.entries) + combiner.batch * a.pick_count.divisor,
      static_cast<int>(a.pick_count.divisor), static_cast<int>(combiner.share) * kIndexThreads);
}

}  // namespace tg::gpu
#endif
