// Running sums, products and extremes.
//
// A block moves a tile of its lanes through shared memory, so that it reads and writes in the order of memory
// whichever way the lanes lie. There each thread folds a few neighbours, and the threads' results are
// scanned. Lanes that are cut into chunks take two launches, of which the first finds each chunk's total.
#pragma once

#include "cuda/reduce/lane_set.cuh"

namespace tg::gpu {

inline constexpr int kScanThreads = 128;
inline constexpr int kScanItemsShift = 3;
inline constexpr int kScanItems = 1 << kScanItemsShift;
inline constexpr int kMostScanStateBytes = 32;

enum class ScanKind : uint8_t { Sum, Recurrence, Product, LogSumExp, Extreme };
// What a launch writes.
enum class ScanStage : uint8_t { Totals, Every, End };

struct ScanLanes {
  LaneSet lanes;
  LaneShares shares;
  const void *in, *factors;
  void* out;
  void* totals;  // (lanes, chunks) states
  ScanStage stage;
  bool is_largest;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/reduce/block_scan.cuh"
#include "cuda/reduce/sort_entries.cuh"

namespace tg::gpu {

// Floats accumulate in double, and integers wrap around.
template <class T>
using Running = Choose<kIsReal<Compute<T>>, double, uint64_t>;
template <class T>
TG_INLINE Running<T> running_value(T x) {
  return static_cast<Running<T>>(convert<Compute<T>>(x));
}

// A product whose power of two is kept apart whenever it strays far from 1.
template <class R>
struct ScaledProduct {
  R fraction;
  int64_t exponent;

  static TG_INLINE ScaledProduct of(R x, int64_t exponent = 0) {
    if constexpr (kIsReal<R>) {
      const double size = fabs(x);
      if ((size <= 0x1p-500 && size > 0) || (size >= 0x1p500 && size <= kHighest<double>))
        return size < 1 ? ScaledProduct{x * 0x1p600, exponent - 600}
                        : ScaledProduct{x * 0x1p-600, exponent + 600};
    }
    return {x, exponent};
  }
  TG_INLINE ScaledProduct times(const ScaledProduct& other) const {
    return of(fraction * other.fraction, exponent + other.exponent);
  }
  TG_INLINE R value() const {
    if constexpr (kIsReal<R>) {
      if (exponent != 0)
        return ldexp(fraction, static_cast<int>(larger<int64_t>(-5000, smaller<int64_t>(exponent, 5000))));
    }
    return fraction;
  }
};

// A rule turns each Item that it reads into a State, joins an earlier State with a later one, and turns each
// running State into a Result.
template <class T, ScanKind Kind>
struct ScanRule;

template <class T>
struct ScanOfValues {
  using Item = T;
  using Result = T;
  static TG_INLINE Item read(const ScanLanes& a, int64_t at, int64_t) {
    return static_cast<const T*>(a.in)[at];
  }
};

template <class T>
struct ScanRule<T, ScanKind::Sum> : ScanOfValues<T> {
  using State = Running<T>;
  static TG_INLINE State none() { return 0; }
  static TG_INLINE State state(const ScanLanes&, T x, int64_t) { return running_value(x); }
  static TG_INLINE State join(State earlier, State later) { return earlier + later; }
  static TG_INLINE T result(State total) { return convert<T>(static_cast<Compute<T>>(total)); }
};

template <class T>
struct ScanRule<T, ScanKind::Product> : ScanOfValues<T> {
  using State = ScaledProduct<Running<T>>;
  static TG_INLINE State none() { return {1, 0}; }
  static TG_INLINE State state(const ScanLanes&, T x, int64_t) { return State::of(running_value(x)); }
  static TG_INLINE State join(State earlier, State later) { return earlier.times(later); }
  static TG_INLINE T result(State total) { return convert<T>(static_cast<Compute<T>>(total.value())); }
};

template <class T>
struct ScanRule<T, ScanKind::LogSumExp> : ScanOfValues<T> {
  using State = double;
  static TG_INLINE State none() { return -kInfinity<double>; }
  static TG_INLINE State state(const ScanLanes&, T x, int64_t) { return running_value(x); }
  static TG_INLINE State join(State earlier, State later) {
    return larger(earlier, later) + log1p(exp(earlier == later ? 0.0 : -fabs(earlier - later)));
  }
  static TG_INLINE T result(State total) { return convert<T>(total); }
};

// A stretch of the recurrence is the map x -> factor x + term. The factor is scaled, since the product of
// many may overflow where the recurrence does not.
template <class T>
struct ScanRule<T, ScanKind::Recurrence> {
  using Factor = ScaledProduct<Running<T>>;
  using Result = T;
  struct Item {
    T term, factor;
  };
  struct State {
    Factor factor;
    Running<T> term;
    int64_t is_none;  // the map x -> 1 x + 0 would not do, as 0 times an infinite factor is NaN
  };
  static TG_INLINE Item read(const ScanLanes& a, int64_t at, int64_t factor_at) {
    return {static_cast<const T*>(a.in)[at], static_cast<const T*>(a.factors)[factor_at]};
  }
  static TG_INLINE State none() { return {{1, 0}, 0, true}; }
  static TG_INLINE State state(const ScanLanes&, Item item, int64_t) {
    return {Factor::of(running_value(item.factor)), running_value(item.term), false};
  }
  static TG_INLINE State join(State earlier, State later) {
    if (earlier.is_none || later.is_none) return earlier.is_none ? later : earlier;
    return {earlier.factor.times(later.factor),
            Factor::of(earlier.term).times(later.factor).value() + later.term, false};
  }
  static TG_INLINE T result(State total) { return convert<T>(static_cast<Compute<T>>(total.term)); }
};

// The latest of the least keys.
template <class T>
struct ScanRule<T, ScanKind::Extreme> : ScanOfValues<T> {
  using Result = int64_t;
  struct State {
    uint64_t key;
    int64_t position;
  };
  static TG_INLINE State none() { return {~uint64_t{0}, -1}; }
  static TG_INLINE State state(const ScanLanes& a, T x, int64_t position) {
    return {directed_key(x, a.is_largest, true), position};
  }
  static TG_INLINE State join(State earlier, State later) {
    return later.key <= earlier.key && later.position >= 0 ? later : earlier;
  }
  static TG_INLINE int64_t result(State best) { return best.position; }
};

template <class T, ScanKind Kind>
void scan_lanes(const ScanLanes& a) {
  using Rule = ScanRule<T, Kind>;
  using State = typename Rule::State;
  using Result = typename Rule::Result;
  static_assert(sizeof(State) <= kMostScanStateBytes);
  union Slot {
    typename Rule::Item item;
    Result result;
  };
  __shared__ Slot slots[kScanThreads * (kScanItems + 2)];
  __shared__ int64_t starts[3][kScanThreads];

  const LaneShares& shares = a.shares;
  const int chunk = shares.chunk();
  if (a.stage == ScanStage::End && chunk != shares.chunks - 1) return;
  const int64_t first_lane = shares.group() << shares.width_shift;
  const int lanes = static_cast<int>(smaller<int64_t>(shares.width(), a.lanes.count - first_lane));
  const int thread = threadIdx.x;
  if (thread < lanes) {
    const Array<int64_t, 3> offsets = a.lanes.starts.offsets(first_lane + thread);
    TG_UNROLL for (int k = 0; k < 3; ++k) starts[k][thread] = offsets[k];
  }
  __syncthreads();
  const auto offset = [&](LaneSet::Operand operand, int lane, int64_t position) {
    return starts[operand][lane] + position * a.lanes.steps[operand];
  };
  const int span_shift = shares.depth_shift + kScanItemsShift;
  // A gap after each thread's items and after each lane keeps a warp's accesses in different banks.
  const auto slot = [&](int lane, int position) -> Slot& {
    const int i = (lane << span_shift) + position;
    return slots[i + (i >> kScanItemsShift) + lane];
  };
  const auto scan_threads = [&](State total) {
    return block_scan(total, Rule::none(), [](State x, State y) { return Rule::join(x, y); }, shares.depth());
  };

  const int lane = thread >> shares.depth_shift;
  const int part = thread & (shares.depth() - 1);
  State* totals = static_cast<State*>(a.totals);
  const int64_t first_total = (first_lane + lane) * shares.chunks;
  State carry = Rule::none();
  if (a.stage != ScanStage::Totals && chunk > 0) {
    const int each = (chunk + shares.depth() - 1) >> shares.depth_shift;
    for (int i = part * each; lane < lanes && i < smaller(chunk, (part + 1) * each); ++i)
      carry = Rule::join(carry, totals[first_total + i]);
    carry = scan_threads(carry).whole;
  }

  const int64_t end = smaller(a.lanes.length, (chunk + 1) * shares.chunk_length);
  for (int64_t start = chunk * shares.chunk_length; start < end; start += 1 << span_shift) {
    const int length = static_cast<int>(smaller<int64_t>(1 << span_shift, end - start));
    const auto for_each_cell = [&](auto visit) {
      TG_UNROLL for (int k = 0; k < kScanItems; ++k) {
        const LaneShares::Cell cell = shares.cell(k * kScanThreads + thread, span_shift);
        if (cell.lane < lanes && cell.position < length) visit(k, cell.lane, cell.position);
      }
    };
    typename Rule::Item items[kScanItems];
    for_each_cell([&](int k, int row, int i) {
      items[k] = Rule::read(a, offset(LaneSet::kIn, row, start + i), offset(LaneSet::kOther, row, start + i));
    });
    __syncthreads();  // the tile before this one may still be in use
    for_each_cell([&](int k, int row, int i) { slot(row, i).item = items[k]; });
    __syncthreads();

    const int first = part * kScanItems;
    const int last = lane < lanes ? smaller(first + kScanItems, length) : 0;
    State state = Rule::none();
    for (int i = first; i < last; ++i)
      state = Rule::join(state, Rule::state(a, slot(lane, i).item, start + i));
    const Scanned<State> scanned = scan_threads(state);
    if (a.stage == ScanStage::Every) {
      state = Rule::join(carry, scanned.before);
      for (int i = first; i < last; ++i) {
        state = Rule::join(state, Rule::state(a, slot(lane, i).item, start + i));
        slot(lane, i).result = Rule::result(state);
      }
      __syncthreads();
      for_each_cell([&](int, int row, int i) {
        static_cast<Result*>(a.out)[offset(LaneSet::kOut, row, start + i)] = slot(row, i).result;
      });
    }
    carry = Rule::join(carry, scanned.whole);
  }

  if (part != 0 || lane >= lanes) return;
  if (a.stage == ScanStage::Totals) totals[first_total + chunk] = carry;
  if (a.stage == ScanStage::End)
    static_cast<Result*>(a.out)[offset(LaneSet::kOut, lane, 0)] = Rule::result(carry);
}

}  // namespace tg::gpu
#endif
