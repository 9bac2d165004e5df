// How the kernels that gather and scatter find a selection's elements in a table, and check the indices.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kIndexThreads = 256;

// Where an element of the selection is found.
enum IndexLayout : uint8_t {
  kInTable,      // in bytes, if all its indices were zero
  kInSelection,  // in bytes
  kInIndex,      // in elements
  kIndexNumber,  // its index's number in row-major order, without the repeats of broadcasting
  kPickNumber,   // its number among the picked dimensions alone
  kIndexLayouts,
};
using IndexWalk = Strided<kIndexLayouts>;

#ifdef __CUDACC_RTC__
// As Strided::offsets in a fraction of the code, for layouts that seldom have more than one dimension.
template <int N>
TG_INLINE Array<int64_t, N> short_offsets(const Strided<N>& layouts, int64_t i) {
  Array<int64_t, N> result;
  const int64_t coordinate = layouts.rank > 1 ? layouts.near[0].size.split(i) : i;
  TG_UNROLL for (int k = 0; k < N; ++k) result[k] = coordinate * layouts.near[0].strides[k];
  TG_NO_UNROLL for (int d = 1; d < layouts.rank; ++d) {
    const auto& dimension = d < layouts.kNear ? layouts.near[d] : layouts.far[d - layouts.kNear];
    const int64_t further = dimension.size.split(i);
    TG_UNROLL for (int k = 0; k < N; ++k) result[k] += further * dimension.strides[k];
  }
  return result;
}
#endif

// Integers that must lie in [lowest, size), and count from the end if they are negative.
struct CheckedIndex {
  AnyArray values;
  int64_t lowest, size;
  Fault fault;
  int64_t site;  // what the host needs to word the error; zero if an earlier kernel has made the report

#ifdef __CUDACC_RTC__
  TG_INLINE int64_t load(int64_t at) const {
    if (values.dtype == DType::Int64) return static_cast<const int64_t*>(values.data)[at];
    if (values.dtype == DType::Int32) return static_cast<const int32_t*>(values.data)[at];
    if (values.dtype == DType::Int16) return static_cast<const int16_t*>(values.data)[at];
    const uint8_t byte = static_cast<const uint8_t*>(values.data)[at];
    return values.dtype == DType::Int8 ? int64_t{static_cast<int8_t>(byte)} : int64_t{byte};
  }
  // A place in [0, size), or -1 for a bad value.
  TG_INLINE int64_t place_of(int64_t value) const {
    return value < lowest || value >= size ? -1 : value < 0 ? value + size : value;
  }
  // The same, and reports a bad one.
  TG_INLINE int64_t checked(int64_t value, int64_t number) const {
    const int64_t place = place_of(value);
    if (place < 0 && site != 0) fault.report(value, number, size, site);
    return place;
  }
#endif
};

// A table, a selection, and one index. Several indices are first joined into one.
struct IndexedPair {
  char *table, *selection;
  CheckedIndex index;
  Strided<1> places;  // from a place to bytes of the table
};

// out = out * size + place for each index in turn, or -1 after a bad one. It starts from zero, or from what
// an earlier launch left.
struct JoinIndices {
  static constexpr int kMost = 3;
  struct Term {
    CheckedIndex index;
    Strided<2> layout;  // the index's element, and its number
  };

  Term terms[kMost];
  int term_count;
  bool has_earlier;
  int64_t* out;
  int64_t count;
};

// Copies words of up to 16 bytes between the table and the selection.
struct MoveWords {
  IndexedPair pair;
  IndexWalk walk;
  int64_t count;
};
inline constexpr int kWordsAtOnce = 2;

#ifdef __CUDACC_RTC__

inline void join_indices(const JoinIndices& a) {
  for (int64_t i = first_item(); i < a.count; i += item_step()) {
    int64_t joined = a.has_earlier ? a.out[i] : 0;
    TG_NO_UNROLL for (int k = 0; k < a.term_count; ++k) {
      const CheckedIndex& index = a.terms[k].index;
      const Array<int64_t, 2> at = a.terms[k].layout.offsets(i);
      const int64_t place = index.checked(index.load(at[0]), at[1]);
      joined = joined < 0 || place < 0 ? -1 : joined * index.size + place;
    }
    a.out[i] = joined;
  }
}

// A bad index reads zeros, and writes nothing. Each step is done for all of a thread's words before the next,
// so that their loads overlap.
template <int Bytes, bool IsToTable>
void move_words(const MoveWords& a) {
  using Word = Choose<Bytes == 1, uint8_t, Choose<Bytes == 2, uint16_t, Pack<uint32_t, (Bytes + 3) / 4>>>;
  const IndexedPair& pair = a.pair;
  for (int64_t first = first_item(); first < a.count; first += kWordsAtOnce * item_step()) {
    const auto for_each_word = [&](auto visit) {
      TG_UNROLL for (int k = 0; k < kWordsAtOnce; ++k) {
        if (first + k * item_step() < a.count) visit(k);
      }
    };
    Array<int64_t, kIndexLayouts> at[kWordsAtOnce];
    int64_t values[kWordsAtOnce];
    Word words[kWordsAtOnce];
    Word* targets[kWordsAtOnce];
    for_each_word([&](int k) {
      at[k] = a.walk.offsets(first + k * item_step());
      values[k] = pair.index.load(at[k][kInIndex]);
    });
    for_each_word([&](int k) {
      const int64_t place = pair.index.checked(values[k], at[k][kIndexNumber]);
      Word* in_table =
          place < 0
              ? nullptr
              : reinterpret_cast<Word*>(pair.table + at[k][kInTable] + short_offsets(pair.places, place)[0]);
      Word* in_selection = reinterpret_cast<Word*>(pair.selection + at[k][kInSelection]);
      words[k] = Word{};
      if (place >= 0) words[k] = *(IsToTable ? in_selection : in_table);
      targets[k] = IsToTable ? in_table : in_selection;
    });
    for_each_word([&](int k) {
      if (targets[k]) *targets[k] = words[k];
    });
  }
}

#endif

}  // namespace tg::gpu
