// Gathers and scatters of whole rows, as in embeddings and message passing.
#pragma once

#include <optional>

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "kernels/index.h"

namespace tg::kernels::cpu {

// Raises an IndexError that names the first index outside [0, size), or [-size, size).
void check_indices(const Indexing& indexing, const Tensor& index, int64_t size, int dim);

// Another thread may have changed the index since it was checked, which must not lead out of the table.
inline int64_t place_inside(uint64_t index, uint64_t size) {
  index += size & (0 - (index >> 63));
  if (index >= size) [[unlikely]]
    index = 0;
  return static_cast<int64_t>(index);
}

// A contiguous selection (slices, picks, width), whose slices all pick the same contiguous rows of their
// tables. Each visit is visit(table's row, selection's row, width, index).
class PickedRows {
 public:
  // The table's element for position p is at origins[p] + index[p] step, for an index that is below `size`.
  static std::optional<PickedRows> find(const Indexing& indexing, const Tensor& origins, const Tensor& index,
                                        int64_t size, int64_t step, const Tensor& selection) {
    const int after = indexing.after_rank;
    const int before = selection.rank() - after - indexing.picked_rank;
    if (after == 0 || !selection.is_contiguous()) return std::nullopt;
    const Tensor row = origins.restrided(origins.shape().last(after), origins.strides().last(after));
    const Tensor picks = without_repeats(index);
    const Shape picked = selection.shape().without_last(after).last(indexing.picked_rank);
    if (row.numel() < 2 || !row.is_contiguous() || !picks.is_contiguous() ||
        picks.shape() != Shape(before, 1) + picked + Shape(after, 1))
      return std::nullopt;
    return PickedRows{origins.restrided(origins.shape().first(before), origins.strides().first(before)),
                      picks.data<int64_t>(),
                      selection.bytes(),
                      picks.numel(),
                      row.numel(),
                      size,
                      step};
  }

  template <class T, class Visit>
  void read(const Visit& visit) const {
    const int64_t rows = corners.numel() * count;
    parallel_ranges(rows, even_grain(rows, grain_for(2 * width)), [&](int64_t begin, int64_t end) {
      for (int64_t slice = begin / count; slice * count < end; ++slice) {
        const int64_t first = std::max<int64_t>(begin - slice * count, 0);
        visit_picks<T>(
            slice, std::min(count, end - slice * count) - first, [first](int64_t i) { return first + i; },
            visit);
      }
    });
  }

  // With few slices, each thread owns some of a table's rows, and picks their terms out of the whole index. A
  // row gets its terms in the index's order however the rows are shared out, and so has the same bits.
  template <class T, class Visit>
  void write(const Visit& visit) const {
    // Every owner reads the whole index, which narrow rows do not repay.
    const int64_t most =
        std::min({ceil_div(thread_count(), corners.numel()), width / 8, count / grain_for(2 * width)});
    const int64_t owners = std::max<int64_t>(most, 1);
    parallel_ranges(corners.numel() * owners, grain_for(2 * count * width), [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        if (owners == 1) {
          visit_picks<T>(task, count, [](int64_t i) { return i; }, visit);
        } else {
          visit_owned<T>(task / owners, task % owners, owners, visit);
        }
      }
    });
  }

  Tensor corners;  // the first element of each slice's table
  const int64_t* indices;
  std::byte* selection;
  int64_t count, width, size, step;

 private:
  template <class T, class Visit>
  void visit_owned(int64_t slice, uint64_t owner, uint64_t owners, const Visit& visit) const {
    constexpr int64_t kChunk = 2048;
    int64_t owned[kChunk];
    for (int64_t first = 0; first < count; first += kChunk) {
      int64_t found = 0;
      for (int64_t pick = first; pick < std::min(count, first + kChunk); ++pick) {
        // Neighbouring rows stay together, since they may share a cache line.
        const uint64_t hash =
            static_cast<uint64_t>(place_inside(indices[pick], size) >> 4) * 0x9E3779B97F4A7C15;
        owned[found] = pick;
        found += ((hash >> 32) * owners) >> 32 == owner ? 1 : 0;
      }
      visit_picks<T>(slice, found, [&](int64_t i) { return owned[i]; }, visit);
    }
  }

  template <class T, class Pick, class Visit>
  void visit_picks(int64_t slice, int64_t length, const Pick& pick_at, const Visit& visit) const {
    // The processor cannot foresee these rows, but takes over within a long one.
    constexpr int64_t kAhead = 12;
    const int64_t fetched = size * step > 1 << 18 ? std::min<int64_t>(width * sizeof(T), 512) : 0;
    std::byte* table = Cursor(corners, slice).at();
    T* rows = reinterpret_cast<T*>(selection) + slice * count * width;
    // Copies, which the visits' stores cannot change.
    const int64_t* const picks = indices;
    const int64_t row_length = width;
    const auto row_of = [table, picks, limit = size, pitch = step](int64_t pick) {
      return table + place_inside(picks[pick], limit) * pitch;
    };
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t at = 0; at < fetched; at += 64) {
        const int64_t later = pick_at(std::min(i + kAhead, length - 1));
        __builtin_prefetch(row_of(later) + at);
        __builtin_prefetch(reinterpret_cast<std::byte*>(rows + later * row_length) + at);
      }
      const int64_t pick = pick_at(i);
      visit(reinterpret_cast<T*>(row_of(pick)), rows + pick * row_length, row_length, picks[pick]);
    }
  }
};

}  // namespace tg::kernels::cpu
