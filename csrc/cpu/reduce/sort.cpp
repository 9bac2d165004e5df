#include "kernels/sort.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/host/statistics.h"

namespace tg::kernels::cpu {
namespace {

template <class Body>
void with_ordered_type(DType dtype, const Body& body) {
  is_floating(dtype) ? with_real_type(dtype, body) : body(int64_t{});
}

// An unsigned integer that orders as x does, with both zeros equal and NaN last.
template <class T>
auto sort_key(T x) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Key>(x + T{0});
  if constexpr (std::is_integral_v<T>) {
    return bits ^ kSign;
  } else {
    return std::isnan(x) ? ~Key{0} : bits ^ ((Key{0} - (bits >> (8 * sizeof(T) - 1))) | kSign);
  }
}

// A key above its position, in one integer: comparing those is a stable order.
template <class Entry>
constexpr int kKeyShift = 4 * sizeof(Entry);

template <class Entry>
int64_t position_in(Entry entry) {
  return static_cast<int64_t>(entry & ((Entry{1} << kKeyShift<Entry>)-1));
}

// Least significant byte first; a byte that all keys share costs no pass.
template <class Entry>
Entry* radix_sort(Entry* entries, Entry* spare, int64_t count) {
  constexpr int kDigits = sizeof(Entry) / 2;
  const auto digit = [](Entry entry, int place) {
    return static_cast<uint8_t>(entry >> (kKeyShift<Entry> + 8 * place));
  };
  int64_t starts[kDigits][256] = {};
  for (int64_t i = 0; i < count; ++i) {
    for (int place = 0; place < kDigits; ++place) ++starts[place][digit(entries[i], place)];
  }
  for (int place = 0; place < kDigits; ++place) {
    if (starts[place][digit(entries[0], place)] == count) continue;
    for (int64_t total = 0; int64_t& start : starts[place]) total += std::exchange(start, total);
    for (int64_t i = 0; i < count; ++i) spare[starts[place][digit(entries[i], place)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// std::nth_element for distinct entries, whose partitions have no branch to mispredict.
template <class Entry>
void select_rank(Entry* low, Entry* wanted, Entry* high) {
  for (int rounds = 64; high - low > 4 && rounds > 0; --rounds) {
    const Entry a = low[(high - low) / 4];
    const Entry b = low[(high - low) / 2];
    const Entry pivot = std::clamp(high[-1], std::min(a, b), std::max(a, b));
    Entry* border = low;
    for (Entry* at = low; at < high; ++at) {
      const Entry entry = *at;
      *at = *border;
      *border = entry;
      border += entry < pivot ? 1 : 0;
    }
    (wanted < border ? high : low) = border;
  }
  std::nth_element(low, wanted, high);
}

template <class Entry>
void pick_ranks(Entry* entries, int64_t length, int64_t first, int64_t count, int64_t* indices) {
  constexpr int64_t kShortestRadixSort = 32 * sizeof(Entry) / 4;
  Entry* const end = entries + length;
  if (first > 0 || count == 1) select_rank(entries, entries + first, end);
  if (count == 1) {
    *indices = position_in(entries[first]);
    return;
  }
  if (count * 16 <= length) {
    std::partial_sort(entries + first, entries + first + count, end);
  } else if (first > 0 || length < kShortestRadixSort) {
    std::sort(entries + first, end);
  } else {
    entries = radix_sort(entries, end, length);
  }
  for (int64_t i = 0; i < count; ++i) indices[i] = position_in(entries[first + i]);
}

template <class T>
int64_t first_nan(const T* x, int64_t length) {
  return std::find_if(x, x + length, [](T value) { return std::isnan(value); }) - x;
}

template <class T>
int64_t first_extreme(const T* x, int64_t length, bool is_largest) {
  const auto kind = static_cast<int>(is_largest ? simd::Reduction::Max : simd::Reduction::Min);
  if constexpr (std::is_same_v<T, int64_t>) {
    return std::find(x, x + length, simd_table().reduce_integers[kind](x, length)) - x;
  } else if constexpr (std::is_integral_v<T>) {
    return (is_largest ? std::max_element(x, x + length) : std::min_element(x, x + length)) - x;
  } else {
    // The vector loop finds the best run, and only that run is searched.
    constexpr int64_t kRun = 256;
    const auto reduce = loops<T>().reduce_rows[kind];
    int64_t best_start = 0;
    double best = 0;
    for (int64_t start = 0; start < length; start += kRun) {
      double extreme = 0;
      reduce(x + start, 1, std::min(kRun, length - start), &extreme);
      if (std::isnan(extreme)) return start + first_nan(x + start, length - start - 1);
      if (start == 0 || (is_largest ? extreme > best : extreme < best)) {
        best = extreme;
        best_start = start;
      }
    }
    return std::find(x + best_start, x + length - 1, static_cast<T>(best)) - x;
  }
}

// The position of one rank in a long lane. A sample brackets it, so that one pass leaves few candidates, as
// Floyd and Rivest (1975) do. Gives -1 if the bracket misses. `entries` has room for the lane.
template <class Entry, class EntryAt>
int64_t bracketed_rank(const EntryAt& entry, int64_t length, int64_t rank, Entry* entries) {
  constexpr int64_t kSpacing = 32;
  const int64_t samples = length / kSpacing;
  // The samples are uneven, so that no period of the data hides from them.
  for (int64_t i = 0; i < samples; ++i)
    entries[i] =
        entry(i * kSpacing + static_cast<int64_t>(static_cast<uint64_t>(i) * 0x9e3779b97f4a7c15 >> 59));
  const auto sample_at = [&](int64_t place) {
    if (place < 0 || place >= samples) return place < 0 ? Entry{0} : ~Entry{0};
    select_rank(entries, entries + place, entries + samples);
    return entries[place];
  };
  const auto margin = static_cast<int64_t>(1.5 * std::sqrt(samples));  // three deviations or more
  const Entry low = sample_at(rank / kSpacing - margin);
  const Entry span = sample_at(rank / kSpacing + margin) - low;
  int64_t held = 0;
  for (int64_t i = 0; i < length; ++i) {
    const Entry candidate = entry(i);
    entries[held] = candidate;
    held += candidate - low <= span ? 1 : 0;
    rank -= candidate < low ? 1 : 0;
  }
  if (rank < 0 || rank >= held) return -1;
  select_rank(entries, entries + rank, entries + held);
  return position_in(entries[rank]);
}

constexpr int64_t kShortestBracketedLane = 2048;
constexpr int64_t kMiddleNumber = -1;  // a rank that each lane finds for itself

template <class T, class Entry>
void rank_lanes(const T* x, int64_t lanes, int64_t length, Order order, int64_t first, int64_t count,
                int64_t* indices) {
  using Key = decltype(sort_key(T{}));
  const Scratch<Entry> entries(2 * length);
  const Key flip = order.is_descending ? ~Key{0} : 0;
  for (int64_t lane = 0; lane < lanes; ++lane, x += length, indices += count) {
    if (const int64_t nan = order.nan_wins ? first_nan(x, length) : length; nan < length) {
      std::fill_n(indices, count, nan);
      continue;
    }
    const auto entry = [&](int64_t i) {
      return Entry{sort_key(x[i]) ^ flip} << kKeyShift<Entry> | static_cast<Entry>(i);
    };
    const auto is_number = [](T value) { return !std::isnan(value); };
    const int64_t rank = first == kMiddleNumber ? (std::count_if(x, x + length, is_number) - 1) / 2 : first;
    if (count == 1 && rank > 0 && length >= kShortestBracketedLane) {
      *indices = bracketed_rank(entry, length, rank, entries.data());
      if (*indices >= 0) continue;
    }
    // A few of many wait in a heap, and most others lose to its worst in one comparison.
    const int64_t held = first == 0 && count * 16 <= length ? count : length;
    Entry* const heap = entries.data();
    for (int64_t i = 0; i < held; ++i) heap[i] = entry(i);
    if (held < length) {
      std::make_heap(heap, heap + held);
      T worst = x[position_in(heap[0])];
      for (int64_t i = held; i < length; ++i) {
        if ((order.is_descending ? x[i] <= worst : x[i] >= worst) || entry(i) > heap[0]) continue;
        std::pop_heap(heap, heap + held);
        heap[held - 1] = entry(i);
        std::push_heap(heap, heap + held);
        worst = x[position_in(heap[0])];
      }
      std::sort_heap(heap, heap + held);  // the radix sort would leave ties in the heap's order
      std::transform(heap, heap + held, indices, position_in<Entry>);
    } else {
      pick_ranks(heap, length, rank, count, indices);
    }
  }
}

// Several searches go side by side without a branch, so that their loads overlap and none is mispredicted.
template <class T, bool IsAfter>
void search_row(const T* row, int64_t length, const T* values, int64_t count, int64_t* out) {
  constexpr int kTogether = 4;
  for (int64_t first = 0; first < count; first += kTogether) {
    decltype(sort_key(T{})) keys[kTogether];
    int64_t places[kTogether] = {};
    for (int i = 0; i < kTogether; ++i) keys[i] = sort_key(values[std::min(first + i, count - 1)]);
    // Each answer lies from its place to `left` further on.
    for (int64_t left = length; left > 0; left /= 2) {
#pragma GCC unroll 4
      for (int i = 0; i < kTogether; ++i) {
        const auto key = sort_key(row[places[i] + left / 2]);
        places[i] += (left - left / 2) & -static_cast<int64_t>(IsAfter ? key <= keys[i] : key < keys[i]);
      }
    }
    for (int i = 0; i < kTogether && first + i < count; ++i) out[first + i] = places[i];
  }
}

// Values that ascend, as positions among offsets do, are searched for only between the places of their ends.
template <class T, bool IsAfter>
void search_in_blocks(const T* row, int64_t length, const T* values, int64_t count, int64_t* out) {
  constexpr int64_t kBlock = 64;
  for (int64_t size = 0; count > 0; count -= size, values += size, out += size) {
    size = std::min(kBlock, count);
    int64_t range[] = {0, length};
    if (size == kBlock && std::ranges::is_sorted(values, values + size, {}, sort_key<T>)) {
      const T ends[] = {values[0], values[size - 1]};
      search_row<T, IsAfter>(row, length, ends, 2, range);
    }
    if (range[1] <= range[0]) {
      std::fill_n(out, size, range[0]);
      continue;
    }
    search_row<T, IsAfter>(row + range[0], range[1] - range[0], values, size, out);
    for (int64_t i = 0; i < size; ++i) out[i] += range[0];
  }
}

// Whether integers keep their order as int32, whose keys share 64 bits with a position.
bool sorts_as_int32(const Tensor& x, int64_t length) {
  if (is_floating(x.dtype()) || length < 64 || length > UINT32_MAX) return false;
  return item_size(x.dtype()) < 4 || x.dtype() == DType::Int32 ||
         simd_table().are_within(contiguous(x, DType::Int64).data<int64_t>(), x.numel(), INT32_MIN,
                                 int64_t{1} << 32);
}

}  // namespace

void rank(const Tensor& x, int dim, Order order, int64_t first_rank, const Tensor& indices) {
  if (indices.numel() == 0) return;
  const int64_t length = x.size(dim);
  const int64_t count = indices.size(dim);
  const bool is_extreme = order.nan_wins && first_rank == 0 && count == 1;
  const Staged staged(indices.with_dim_last(dim), DType::Int64);
  const auto rank_as = [&]<class T>(T) {
    using Entry = std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>;
    const Tensor lanes = contiguous(x.with_dim_last(dim),
                                    std::is_same_v<T, int32_t>
                                        ? DType::Int32
                                        : dtype_of<std::conditional_t<std::is_integral_v<T>, int64_t, T>>());
    parallel_ranges(
        x.numel() / length, grain_for(length * (is_extreme ? 1 : 16)), [&](int64_t begin, int64_t end) {
          const T* values = lanes.data<T>() + begin * length;
          int64_t* out = staged.data<int64_t>() + begin * count;
          if (!is_extreme)
            return rank_lanes<T, Entry>(values, end - begin, length, order, first_rank, count, out);
          for (int64_t i = 0; i < end - begin; ++i)
            out[i] = first_extreme(values + i * length, length, order.is_descending);
        });
  };
  // A float's key and a position share 64 bits, when the position fits.
  !is_extreme&& sorts_as_int32(x, length)
      ? rank_as(int32_t{})
      : with_ordered_type(is_floating(x.dtype()) && length > UINT32_MAX ? DType::Float64 : x.dtype(),
                          rank_as);
  staged.commit();
}

void middle_numbers(const Tensor& x, const Tensor& positions) { rank(x, -1, {}, kMiddleNumber, positions); }

void order_rows(const Tensor& rows, const Tensor& order) {
  const int64_t width = rows.size(1);
  const std::span numbers(order.data<int64_t>(), order.numel());
  std::iota(numbers.begin(), numbers.end(), 0);
  with_ordered_type(rows.dtype(), [&]<class T>(T) {
    // A copy, since a sort must not see its keys change.
    const Tensor table = copied(rows, dtype_of<T>());
    const auto row = [&](int64_t i) { return std::span(table.data<T>() + i * width, width); };
    std::ranges::stable_sort(numbers, [&](int64_t a, int64_t b) {
      const auto key = [](T x) { return sort_key(x); };
      return std::ranges::lexicographical_compare(row(a), row(b), {}, key, key);
    });
  });
}

void search_sorted(const Tensor& sorted, const Tensor& values, DType common, bool is_after,
                   const Tensor& out) {
  const int64_t length = sorted.size(-1);
  const Staged staged(out, DType::Int64);
  with_ordered_type(common, [&]<class T>(T) {
    const Tensor table = contiguous(sorted, dtype_of<T>());
    const Tensor wanted = contiguous(values, dtype_of<T>());
    const int64_t per_row = sorted.rank() > 1 ? values.size(-1) : out.numel();
    parallel_ranges(out.numel(), grain_for(16), [&](int64_t begin, int64_t end) {
      for (int64_t count = 0; begin < end; begin += count) {
        count = std::min(end - begin, per_row - begin % per_row);
        (is_after ? search_in_blocks<T, true>
                  : search_in_blocks<T, false>)(table.data<T>() + begin / per_row * length, length,
                                                wanted.data<T>() + begin, count,
                                                staged.data<int64_t>() + begin);
      }
    });
  });
  staged.commit();
}

}  // namespace tg::kernels::cpu
