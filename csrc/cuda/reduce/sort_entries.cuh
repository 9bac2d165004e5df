// What the sorts move around, and the sort in shared memory. For device code only.
#pragma once

#include "cuda/common/threads.cuh"

namespace tg::gpu {

template <bool IsWide>
using KeyOfWidth = Choose<IsWide, uint64_t, uint32_t>;

template <class T>
using SortKey = KeyOfWidth<sizeof(T) == 8>;
template <class T>
inline constexpr SortKey<T> kLastKey = ~SortKey<T>{0} >> 8 * (sizeof(SortKey<T>) - sizeof(T));

// An unsigned integer of T's width that orders as x does, with both zeros equal and NaN last.
template <class T>
TG_INLINE SortKey<T> sort_key(T x) {
  constexpr SortKey<T> kSign = kLastKey<T> / 2 + 1;
  SortKey<T> bits = 0;
  memcpy(&bits, &x, sizeof x);
  const auto value = convert<Compute<T>>(x);
  if constexpr (kIsSame<T, Bool> || kIsSame<T, uint8_t>)
    return static_cast<SortKey<T>>(value);
  else if constexpr (kIsReal<Compute<T>>)
    return value != value ? kLastKey<T> : value < 0 ? bits ^ kLastKey<T> : bits | kSign;
  else
    return bits ^ kSign;
}

// The key in either direction. If `nan_leads`, a NaN's is zero, which no other float's is.
template <class T>
TG_INLINE SortKey<T> directed_key(T x, bool is_descending, bool nan_leads = false) {
  const SortKey<T> key = sort_key(x);
  if (kIsReal<Compute<T>> && nan_leads && key == kLastKey<T>) return 0;
  return is_descending ? key ^ kLastKey<T> : key;
}

// Comparing these is a stable order.
template <class Key>
struct alignas(2 * sizeof(Key)) SortEntry {
  Key key;
  uint32_t position;

  TG_INLINE bool precedes(const SortEntry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Batcher's bitonic network on `count` entries in shared memory, as runs of a power of two. Every comparison
// puts the smaller entry first, so the last run may be short. All of a block's threads call these, after a
// barrier, and they end with one.
template <class Key>
struct SharedRuns {
  SortEntry<Key>* entries;
  int count, run;
  int spacing = 1;  // from one run to the next, in runs

  TG_INLINE SortEntry<Key>& operator[](int i) const {
    return entries[(i & -run) * spacing + (i & (run - 1))];
  }

  TG_INLINE void sort_each() const {
    for (int size = 2; size <= run; size *= 2) {
      order_pairs(size / 2, size - 1);
      sort_bitonic(size / 2);
    }
  }

  // Of each two sorted runs, makes one sorted run of their smaller entries.
  TG_INLINE void keep_smaller_halves() {
    order_pairs(run, 2 * run - 1);
    count /= 2;
    spacing *= 2;
    sort_bitonic(run);
  }

  TG_INLINE void sort_bitonic(int size) const {
    for (int half = size / 2; half > 0; half /= 2) order_pairs(half, half);
  }

  // Orders entries i and i ^ mask, for each i that lacks the bit `half`.
  TG_INLINE void order_pairs(int half, int mask) const {
    TG_NO_UNROLL for (int pair = threadIdx.x;; pair += blockDim.x) {
      const int i = 2 * pair - (pair & (half - 1));
      if (i >= count) break;
      if ((i ^ mask) >= count) continue;
      const SortEntry<Key> first = (*this)[i];
      const SortEntry<Key> second = (*this)[i ^ mask];
      if (!second.precedes(first)) continue;
      (*this)[i] = second;
      (*this)[i ^ mask] = first;
    }
    __syncthreads();
  }
};

}  // namespace tg::gpu
