// The inner loops of products with a sparse matrix.
#include "cpu/simd/layers.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

// Entries name rows in no order that the hardware could guess, so each is fetched this many entries early.
constexpr int64_t kEntriesAhead = 12;
constexpr int kLineBytes = 64;

template <class T>
TG_INLINE void prefetch_row(const T* row, int64_t count) {
  for (int64_t i = 0; i < count; i += kLineBytes / sizeof(T)) __builtin_prefetch(row + i);
}

// Columns [first, first + Vectors lanes), of which the last vector has `tail` lanes. The sums stay in
// registers for as long as the entries stay in one row.
template <class T, int Vectors, bool HasTail>
void add_terms_in_columns(const SparseEntries& entries, const T* values, const T* dense, T* out,
                          int64_t first, int64_t tail) {
  constexpr int64_t kStep = kLanes<T>;
  const auto [count, width, rows, columns] = entries;
  const auto part = [tail](const T* from, int j) TG_LAMBDA_INLINE {
    return HasTail && j == Vectors - 1 ? load_first(from + j * kStep, tail) : load(from + j * kStep);
  };
  for (int64_t e = 0; e < count;) {
    const int64_t row = rows[e];
    T* target = out + row * width + first;
    prefetch_row(out + rows[smaller(e + kEntriesAhead, count - 1)] * width + first, Vectors * kStep);
    Vec<T> sums[Vectors];
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) sums[j] = part(target, j);
    do {
      prefetch_row(dense + columns[smaller(e + kEntriesAhead, count - 1)] * width + first, Vectors * kStep);
      const T* source = dense + columns[e] * width + first;
      const Vec<T> value = splat<Vec<T>>(values[e]);
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) sums[j] += value * part(source, j);
    } while (++e < count && rows[e] == row);
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) {
      HasTail&& j == Vectors - 1 ? store_first(target + j * kStep, sums[j], tail)
                                 : store(target + j * kStep, sums[j]);
    }
  }
}

// Calls visit.operator()<Vectors, HasTail>(first, tail) for strips of columns that fit the registers.
template <class T, int Vectors = 8, class Visit>
void for_column_strips(int64_t width, const Visit& visit, int64_t first = 0) {
  constexpr int64_t kSpan = Vectors * kLanes<T>;
  for (; first + kSpan <= width; first += kSpan) visit.template operator()<Vectors, false>(first, 0);
  if (const int64_t tail = width - first - (kSpan - kLanes<T>); tail > 0) {
    visit.template operator()<Vectors, true>(first, tail);
  } else if constexpr (Vectors > 1) {
    for_column_strips<T, Vectors - 1>(width, visit, first);
  }
}

template <class T>
void add_sparse_terms(const SparseEntries& entries, const T* values, const T* dense, T* out) {
  for_column_strips<T>(entries.width, [&]<int Vectors, bool HasTail>(int64_t first, int64_t tail) {
    add_terms_in_columns<T, Vectors, HasTail>(entries, values, dense, out, first, tail);
  });
}

// Rows of at most a vector, without weights or padding. Each takes so few instructions that every test
// counts.
template <class T>
void sum_narrow_bags(const BagRows<T>& rows, const int64_t* edges, int64_t count, bool is_mean, T* out,
                     int64_t* sizes) {
  constexpr int64_t kAhead = 32;
  const BagRows<T> all = rows;
  const auto table = reinterpret_cast<uintptr_t>(all.table);
  const uint64_t row_bytes = all.width * sizeof(T);
  for (int64_t bag = 0, e = edges[0]; bag < count; ++bag, out += all.width) {
    const int64_t end = edges[bag + 1];
    const int64_t size = sizes[bag] = end - e;
    const int64_t* later = all.ids + (end + kAhead <= all.id_count ? kAhead : 0);
    Vec<T> sum{};
    for (; e < end; ++e) {
      __builtin_prefetch(
          reinterpret_cast<const void*>(table + later[e] * row_bytes));  // NOLINT(performance-no-int-to-ptr)
      const uint64_t id = all.ids[e];
      if (id < static_cast<uint64_t>(all.table_rows)) [[likely]]
        sum += load_first(all.table + id * all.width, all.width);
    }
    store_first(out, is_mean && size > 1 ? sum / static_cast<T>(size) : sum, all.width);
  }
}

template <class T>
void sum_bags(const BagRows<T>& rows, const int64_t* edges, int64_t count, bool is_mean, T* out,
              int64_t* sizes) {
  if (rows.width <= kLanes<T> && !rows.weights && rows.padding < 0)
    return sum_narrow_bags(rows, edges, count, is_mean, out, sizes);
  for_column_strips<T>(rows.width, [&]<int Vectors, bool HasTail>(int64_t first, int64_t tail) {
    constexpr int64_t kStep = kLanes<T>;
    const BagRows<T> all = rows;
    // Another thread may have changed an id since it was checked.
    const auto row_of = [&](uint64_t id) TG_LAMBDA_INLINE {
      return all.table + (id < static_cast<uint64_t>(all.table_rows) ? id : 0) * all.width + first;
    };
    for (int64_t bag = 0; bag < count; ++bag) {
      Vec<T> sums[Vectors] = {};
      int64_t size = 0;
      for (int64_t e = edges[bag]; e < edges[bag + 1]; ++e) {
        prefetch_row(row_of(all.ids[smaller(e + kEntriesAhead, all.id_count - 1)]), Vectors * kStep);
        if (all.ids[e] == all.padding) continue;
        const T* source = row_of(all.ids[e]);
        const Vec<T> weight = splat<Vec<T>>(all.weights ? all.weights[e] : 1);
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j)
          sums[j] += weight * (HasTail && j == Vectors - 1 ? load_first(source + j * kStep, tail)
                                                           : load(source + j * kStep));
        ++size;
      }
      sizes[bag] = size;
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) {
        T* target = out + bag * all.width + first + j * kStep;
        const Vec<T> result = is_mean && size > 1 ? sums[j] / static_cast<T>(size) : sums[j];
        HasTail&& j == Vectors - 1 ? store_first(target, result, tail) : store(target, result);
      }
    }
  });
}

template <class T>
void sampled_dots(const SparseEntries& entries, const T* left, const T* right, T* out) {
  const auto [count, width, rows, columns] = entries;
  const int64_t fetched = smaller(width, 4 * kLineBytes / sizeof(T));
  for (int64_t e = 0; e < count; ++e) {
    const int64_t ahead = smaller(e + kEntriesAhead, count - 1);
    if (rows[ahead] != rows[e]) prefetch_row(left + rows[ahead] * width, fetched);
    prefetch_row(right + columns[ahead] * width, fetched);
    const T* a = left + rows[e] * width;
    const T* b = right + columns[e] * width;
    const auto term = [&](auto at) TG_LAMBDA_INLINE { return at.load(a) * at.load(b); };
    out[e] = static_cast<T>(sum_over<T>(width, term));
  }
}

template <class T>
void keep_largest_terms(const SparseEntries& entries, const int64_t* numbers, const T* values, const T* dense,
                        T* largest, int64_t* winners) {
  const auto [count, width, rows, columns] = entries;
  for (int64_t e = 0; e < count; ++e) {
    const T* __restrict source = dense + columns[e] * width;
    T* __restrict best = largest + rows[e] * width;
    int64_t* __restrict winner = winners + rows[e] * width;
    const T value = values[e];
    const int64_t number = numbers[e];
    for (int64_t j = 0; j < width; ++j) {
      const T term = value * source[j];
      // Without short circuits, so that the compiler makes a vector loop.
      const bool wins = (winner[j] < 0) | (!__builtin_isnan(best[j]) & !(term <= best[j]));
      best[j] = wins ? term : best[j];
      winner[j] = wins ? number : winner[j];
    }
  }
}

}  // namespace

template <class T>
void install_sparse(LayerLoops<T>& loops) {
  loops.add_sparse_terms = add_sparse_terms<T>;
  loops.sum_bags = sum_bags<T>;
  loops.sampled_dots = sampled_dots<T>;
  loops.keep_largest_terms = keep_largest_terms<T>;
}
template void install_sparse(LayerLoops<float>&);
template void install_sparse(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
