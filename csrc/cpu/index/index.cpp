#include "kernels/index.h"

#include <atomic>
#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/index/crowds.h"
#include "cpu/index/rows.h"
#include "cpu/index/tallies.h"
#include "cpu/index/walk.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg::kernels::cpu {
namespace {

// The table's element for position p of the selection is at origins[p] + wrap(index[p]) step.
class Addresses {
 public:
  Tensor origins, index;
  int64_t size = 0, step = 0;

  // Unless `checks_first` is set, an index that is read only once is checked as it is read.
  Addresses(const Indexing& indexing, const Tensor& table, const Operands& indices, const Tensor& picks,
            bool checks_first)
      : indexing_(indexing),
        table_(table),
        indices_(indices),
        first_dim_(table.rank() - indexing.after_rank - indices.size()) {
    const Shape& selection = picks.shape();
    const int64_t count = picks.numel();
    if (indices.size() == 1) index = without_repeats(indices[0]);
    if (checks_first || count < 2 || index.numel() != count) check();
    if (count == 0) return;
    int64_t shift = 0;
    if (indices.size() == 1) {
      if (index.numel() != count || !can_walk_along(picks)) index = contiguous(index, DType::Int64);
      size = table.size(first_dim_);
      step = table.stride(first_dim_) * item_size(table.dtype());
    } else {
      const int end_dim = first_dim_ + indices.size();
      const Extent extent = extent_of(table.shape().first(end_dim).last(indices.size()),
                                      table.strides().first(end_dim).last(indices.size()));
      index = element_offsets(-extent.lowest);
      shift = extent.lowest;
      size = extent.length();
      step = item_size(table.dtype());
    }
    index = index.expanded(selection);
    origins = table.restrided(selection,
                              table.strides().first(first_dim_) + Strides(indexing.picked_rank, 0) +
                                  table.strides().last(indexing.after_rank),
                              shift);
  }

  std::optional<PickedRows> rows(const Tensor& selection) const {
    constexpr int64_t kFewestElements = 256;  // that repay the search
    if (selection.numel() < kFewestElements) return std::nullopt;
    return PickedRows::find(indexing_, origins, index, size, step, selection);
  }

  bool wraps() const { return indexing_.wraps_negative && indices_.size() == 1; }

  // A function from an index to its place, which raises the error of the first bad one if it meets any.
  template <bool Wraps>
  auto place_finder() const {
    return [this, limit = static_cast<uint64_t>(size)](int64_t value) {
      const uint64_t place = Wraps ? value + (limit & (value >> 63)) : value;
      if (place >= limit) [[unlikely]]
        refuse();
      return static_cast<int64_t>(place);
    };
  }

 private:
  // Whether the walk can read the index as it lies. The rows of its bands must not compete for the same few
  // sets of the cache, as they do when they are a large power of two apart.
  bool can_walk_along(const Tensor& selection) const {
    const auto competes = [](int64_t stride) { return stride % 256 == 0; };
    return indexing_.picked_rank == 1 && index.dtype() == DType::Int64 &&
           !(selection.is_contiguous() && (competes(index.stride(-1)) || competes(selection.size(-1))));
  }

  void check() const {
    for (int i = 0; i < indices_.size(); ++i)
      check_indices(indexing_, indices_[i], table_.size(first_dim_ + i), first_dim_ + i);
  }
  [[noreturn, gnu::cold, gnu::noinline]] void refuse() const {
    check();
    fail<ErrorKind::Index>(indexing_.op, ": another thread changed the index while it was being read");
  }

  Tensor element_offsets(int64_t start) const {
    Tensor offsets;
    for (int i = 0; i < indices_.size(); ++i) {
      const Tensor values = contiguous(without_repeats(indices_[i]), DType::Int64);
      const bool adds_in_place = offsets && offsets.shape() == values.shape();
      const Tensor terms = adds_in_place ? offsets : Tensor::empty(values.shape(), DType::Int64);
      parallel_ranges(terms.numel(), even_grain(terms.numel(), grain_for(2)),
                      [&](int64_t begin, int64_t end) {
                        const int64_t* from = values.data<int64_t>();
                        auto* to = terms.data<int64_t>();
                        const int64_t length = table_.size(first_dim_ + i);
                        const int64_t stride = table_.stride(first_dim_ + i);
                        const int64_t base = i == 0 ? start : 0;
                        for (int64_t k = begin; k < end; ++k)
                          to[k] = (adds_in_place ? to[k] : base) + place_inside(from[k], length) * stride;
                      });
      if (!offsets || adds_in_place) {
        offsets = terms;
        continue;
      }
      Tensor sum = Tensor::empty(broadcast_shapes("index", offsets.shape(), terms.shape()), DType::Int64);
      map(Fn::Add, DType::Int64, {&offsets, &terms}, sum);
      offsets = std::move(sum);
    }
    return offsets;
  }

  const Indexing& indexing_;
  const Tensor& table_;
  const Operands& indices_;
  int first_dim_;
};

template <class T>
T* item_at(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

// Calls body(table, index, selection) with the start of each row.
template <class T, class Body>
void for_tile_rows(WalkTile tile, T* selection, Body body) {
  for (int64_t row = 0; row < tile.rows.size; ++row, tile.move(tile.rows, 1))
    body(tile.table, tile.index, selection + tile.selection);
}

// For a tile whose rows each have one index.
template <class T, class Visit, class VisitRow>
void visit_slices(const Addresses& addresses, T* selection, const WalkTile& tile, Visit visit,
                  VisitRow visit_row) {
  const WalkAxis along = tile.columns;
  const auto for_rows = [&](auto body) {
    for_tile_rows(tile, selection,
                  [=, place_of = addresses.place_finder<true>(), step = addresses.step](
                      std::byte* table, const int64_t* index, T* picks) {
                    body(table + place_of(*index) * step, picks, *index);
                  });
  };
  if (along.table == sizeof(T) && along.selection == 1) {
    for_rows([=](std::byte* row, T* picks, int64_t index) {
      visit_row(item_at<T>(row), picks, along.size, index);
    });
  } else if (along.table == sizeof(T) && along.selection == 0) {
    for_rows([=](std::byte* row, T* picks, int64_t) {
      T value = *picks;  // only a scatter's selection repeats, and that is only read
      for (int64_t i = 0; i < along.size; ++i) visit(item_at<T>(row)[i], value);
    });
  } else {
    for_rows([=](std::byte* row, T* picks, int64_t) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < along.size; ++i)
        visit(*item_at<T>(row + i * along.table), picks[i * along.selection]);
    });
  }
}

// For a tile with an index for each element.
template <bool Wraps, class T, class Visit>
void visit_elements(const Addresses& addresses, T* selection, const WalkTile& tile, Visit visit) {
  const auto place_of = addresses.place_finder<Wraps>();
  const int64_t step = addresses.step;
  const WalkAxis along = tile.columns;
  const bool picks_from_a_row = along.index == 1 && along.table == 0 && step == sizeof(T);
  if (picks_from_a_row && along.selection == 1) {
    for_tile_rows(tile, selection, [=](std::byte* table, const int64_t* index, T* picks) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < along.size; ++i) visit(item_at<T>(table)[place_of(index[i])], picks[i]);
    });
  } else if (picks_from_a_row && along.selection == 0) {
    for_tile_rows(tile, selection, [=](std::byte* table, const int64_t* index, T* picks) {
      T value = *picks;
#pragma GCC unroll 4
      for (int64_t i = 0; i < along.size; ++i) visit(item_at<T>(table)[place_of(index[i])], value);
    });
  } else if (along.index == 1 && along.table == sizeof(T)) {
    for_tile_rows(tile, selection, [=](std::byte* table, const int64_t* index, T* picks) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < along.size; ++i)
        visit(item_at<T>(table + place_of(index[i]) * step)[i], picks[i * along.selection]);
    });
  } else {
    for_tile_rows(tile, selection, [=](std::byte* table, const int64_t* index, T* picks) {
#pragma GCC unroll 2
      for (int64_t i = 0; i < along.size; ++i)
        visit(*item_at<T>(table + i * along.table + place_of(index[i * along.index]) * step),
              picks[i * along.selection]);
    });
  }
}

// Calls visit(table's element, selection's element) for each position, or visit_row with a count and the
// index where both lie side by side.
template <class T, class Visit, class VisitRow>
void visit_tile(const Addresses& addresses, T* selection, const WalkTile& tile, Visit visit,
                VisitRow visit_row) {
  if (tile.columns.index == 0) return visit_slices(addresses, selection, tile, visit, visit_row);
  addresses.wraps() ? visit_elements<true>(addresses, selection, tile, visit)
                    : visit_elements<false>(addresses, selection, tile, visit);
}

template <class T, class Visit, class VisitRow>
void scatter_with(const Addresses& addresses, const Tensor& selection, Visit visit, VisitRow visit_row) {
  if (const auto rows = addresses.rows(selection)) return rows->template write<T>(visit_row);
  for_tiles(addresses.origins, addresses.index, selection, true, [&](const WalkTile& tile) {
    visit_tile(addresses, selection.data<T>(), tile, visit, visit_row);
  });
}

// A short row is two pieces that overlap, which spares the call of memcpy.
void copy_row_bytes(const std::byte* from, std::byte* to, int64_t count) {
  const auto in_two = [&](auto piece) {
    std::memcpy(to, from, piece);
    std::memcpy(to + count - piece, from + count - piece, piece);
  };
  if (count > 32 || count < 8) return void(std::memcpy(to, from, count));
  count >= 16 ? in_two(std::integral_constant<int, 16>()) : in_two(std::integral_constant<int, 8>());
}

template <class T, class Visit>
void visit_each(T* __restrict to, const T* from, int64_t count, Visit visit) {
  for (int64_t i = 0; i < count; ++i) visit(to[i], from[i]);
}

template <class T, class Visit>
void scatter_with(const Addresses& addresses, const Tensor& selection, Visit visit) {
  scatter_with<T>(addresses, selection, visit,
                  [&](T* to, const T* from, int64_t count, int64_t) { visit_each(to, from, count, visit); });
}

// Kahan's summation, for the crowded places at least: what each addition rounds away waits in a second table,
// and joins the next term.
template <class T>
void scatter_long_sums(const Addresses& addresses, const Crowds& crowds, const Tensor& table,
                       const Tensor& selection) {
  const Extent extent = extent_of(table.shape(), table.strides());
  const Scratch<T> errors(extent.length());
  const auto error_of = [first = table.data<T>() + extent.lowest, all = errors.data()](T& place) -> T& {
    return all[&place - first];
  };
  const auto scatter_by = [&](auto in_crowds, auto elsewhere) {
    scatter_with<T>(addresses, selection, in_crowds, [&](T* to, const T* from, int64_t count, int64_t index) {
      crowds.has(index) ? visit_each(to, from, count, in_crowds) : visit_each(to, from, count, elsewhere);
    });
  };
  if (4 * extent.length() <= selection.numel()) {
    std::fill_n(errors.data(), extent.length(), T{0});
  } else {
    scatter_by([error_of](T& to, T) { error_of(to) = 0; }, [](T&, T) {});
  }
  const auto add_with_error = [error_of](T& to, T from) {
    const T term = from + error_of(to);
    const T total = to + term;
    const T error = term - (total - to);
    error_of(to) = std::abs(error) <= std::numeric_limits<T>::max() ? error : 0;
    to = total;
  };
  scatter_by(add_with_error, [](T& to, T from) { to += from; });
}

template <class T>
void scatter_arithmetic(Combine combine, const Addresses& addresses, const Tensor& selection) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (combine == Combine::Add) {
    scatter_with<Wrapping>(addresses, selection, [](Wrapping& to, Wrapping from) { to += from; });
  } else if (combine == Combine::Multiply) {
    scatter_with<Wrapping>(addresses, selection, [](Wrapping& to, Wrapping from) { to *= from; });
  } else if constexpr (!std::is_same_v<T, Complex>) {
    scatter_with<T>(addresses, selection, [is_max = combine == Combine::Max](T& to, T from) {
      const T extreme = is_max ? std::max(to, from) : std::min(to, from);
      to = std::isnan(from) ? from : extreme;
    });
  }
}

// The order in which the dimensions after the indexed ones lie in the table, if that is not their own, and no
// index varies along them.
std::optional<Dims> order_of_slices(int rank, const Tensor& table, const Operands& indices) {
  if (rank < 2 || table.is_contiguous()) return std::nullopt;
  for (int i = 0; i < indices.size(); ++i) {
    if (indices[i].rank() < rank || count_elements(without_repeats(indices[i]).shape().last(rank)) != 1)
      return std::nullopt;
  }
  Dims order = memory_order(table.shape().last(rank), table.strides().last(rank));
  for (int64_t& d : order) d -= rank;
  return std::ranges::is_sorted(order) ? std::nullopt : std::optional(std::move(order));
}

// For a selection that is one long list of picks among few places.
bool suits_tallies(const Addresses& addresses, const Tensor& selection) {
  return repays_tallies(selection.numel(), addresses.size) && !is_complex(selection.dtype()) &&
         addresses.index.is_contiguous() && without_repeats(addresses.origins).numel() == 1;
}

void scatter_by_tallies(const Addresses& addresses, const Tensor& selection) {
  const Shape list{selection.numel()};
  const Tensor terms = selection.viewed(list);
  add_by_tallies(
      addresses.origins.restrided({addresses.size}, {addresses.step / item_size(selection.dtype())}),
      addresses.index.viewed(list), terms ? terms : copied(selection, selection.dtype()).viewed(list));
}

// The slices that are picked are so large that each repays a copy of its own.
bool try_copying_slices(const Indexing& indexing, const Addresses& addresses, const Tensor& selection) {
  const int dim = -indexing.after_rank - 1;
  if (indexing.picked_rank != 1 ||
      count_elements(selection.shape().last(indexing.after_rank)) < 2 * grain_for(1) ||
      without_repeats(addresses.index.selected(dim, 0)).numel() != 1)
    return false;
  const Tensor first = addresses.origins.selected(dim, 0);
  for (int64_t pick = 0; pick < selection.size(dim); ++pick) {
    const int64_t place =
        addresses.place_finder<true>()(*addresses.index.selected(dim, pick).data<int64_t>());
    copy(first.restrided(first.shape(), first.strides(), place * addresses.step / item_size(first.dtype())),
         selection.selected(dim, pick));
  }
  return true;
}

// Rows that are read more than once repay a copy in which they lie side by side, unless the index runs as the
// table does.
bool repays_turning(const Indexing& indexing, const Tensor& table, const Operands& indices,
                    const Tensor& selection) {
  return indexing.after_rank > 0 && selection.numel() > std::max(2 * table.numel(), grain_for(8)) &&
         table.size(-1) > 1 && table.stride(-1) > 1 && indices[0].stride(-1) <= 1;
}

void scatter_in_order(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
                      const Tensor& selection) {
  const DType dtype = combine == Combine::Assign ? table.dtype() : compute_dtype(table.dtype());
  const Tensor target = dtype == table.dtype() ? table : copied(table, dtype);
  const Addresses addresses(indexing, target, indices, selection, true);
  if (selection.numel() == 0) return;
  const Tensor source = dtype == selection.dtype()
                            ? selection
                            : copied(without_repeats(selection), dtype).expanded(selection.shape());
  if (combine == Combine::Assign) {
    with_item_of_size(item_size(dtype), [&]<class T>(T) {
      scatter_with<T>(addresses, source, [](T& to, const T& from) { std::memcpy(&to, &from, sizeof(T)); });
    });
  } else if (combine == Combine::Add && (indices.size() == 1 || target.is_dense()) &&
             suits_tallies(addresses, source)) {
    scatter_by_tallies(addresses, source);
  } else if (const Crowds crowds =
                 combine == Combine::Add && is_floating(dtype) ? Crowds(indexing, addresses.index) : Crowds();
             !crowds.empty()) {
    with_real_type(dtype, [&]<class T>(T) { scatter_long_sums<T>(addresses, crowds, target, source); });
  } else {
    with_compute_type(dtype, [&]<class T>(T) { scatter_arithmetic<T>(combine, addresses, source); });
  }
  if (dtype != table.dtype()) copy(target, table);
}

// Where one value goes to whole slices, most of which are picked several times, each is filled once.
bool try_filling_once(const Indexing& indexing, const Tensor& table, const Operands& indices,
                      const Tensor& selection) {
  if (indices.size() != 1 || selection.numel() < grain_for(1)) return false;
  const int dim = table.rank() - indexing.after_rank - 1;
  const int64_t size = table.size(dim);
  const Shape picked = selection.shape().without_last(indexing.after_rank).last(indexing.picked_rank);
  const int64_t picks = count_elements(picked);
  if (picks <= 2 * size || selection.numel() < 4 * picks || without_repeats(selection).numel() != 1)
    return false;
  const Shape after(indexing.after_rank, 1);
  const Tensor given = without_repeats(indices[0]);
  if (given.shape() != Shape(dim, 1) + picked + after) return false;
  check_indices(indexing, given, size, dim);
  const Tensor index = contiguous(given, DType::Int64);
  CachedVector<int64_t> places(size, -1);
  for (const int64_t value : std::span(index.data<int64_t>(), picks))
    places[place_inside(value, size)] = place_inside(value, size);
  std::erase(places, -1);
  const Shape count{std::ssize(places)};
  const Shape shape = selection.shape().first(dim) + count + selection.shape().last(indexing.after_rank);
  const Tensor distinct = Tensor::from<int64_t>(places, count + after).expanded(shape);
  cpu::scatter({indexing.op, 1, indexing.after_rank, false, true}, Combine::Assign, table, {&distinct},
               selection.restrided(shape, Strides(shape.size(), 0)));
  return true;
}

}  // namespace

void check_indices(const Indexing& indexing, const Tensor& index, int64_t size, int dim) {
  Tensor values = without_repeats(index);
  if (values.numel() == 0) return;
  if (values.dtype() != DType::Int64 || !values.is_dense()) values = copied(values, DType::Int64);
  const int64_t lowest = indexing.wraps_negative ? -size : 0;
  const int64_t count = values.numel();
  const int64_t* stored = values.data<int64_t>() +
                          (values.is_contiguous() ? 0 : extent_of(values.shape(), values.strides()).lowest);
  std::atomic<bool> has_bad_one = false;
  parallel_ranges(count, even_grain(count, grain_for(1)), [&](int64_t begin, int64_t end) {
    if (!simd_table().are_within(stored + begin, end - begin, lowest, size - lowest)) has_bad_one = true;
  });
  if (!has_bad_one) return;
  values = contiguous(values, DType::Int64);
  for (int64_t i = 0; i < count; ++i) {
    if (const int64_t value = values.data<int64_t>()[i]; value < lowest || value >= size)
      fail_on_index(indexing.op, indexing.after_rank, values.shape(), i, value, size, dim);
  }
}

void gather(const Indexing& indexing, const Tensor& table, const Operands& indices, const Tensor& selection) {
  const Addresses addresses(indexing, table, indices, selection, false);
  if (selection.numel() == 0 || try_copying_slices(indexing, addresses, selection)) return;
  if (repays_turning(indexing, table, indices, selection))
    return gather(indexing, copied(table, table.dtype()), indices, selection);
  with_item_of_size(item_size(table.dtype()), [&]<class T>(T) {
    const auto copy_row = [](const T* from, T* to, int64_t count, int64_t) {
      copy_row_bytes(reinterpret_cast<const std::byte*>(from), reinterpret_cast<std::byte*>(to),
                     count * sizeof(T));
    };
    if (const auto rows = addresses.rows(selection)) return rows->template read<T>(copy_row);
    for_tiles(addresses.origins, addresses.index, selection, false, [&](const WalkTile& tile) {
      visit_tile(
          addresses, selection.data<T>(), tile,
          [](const T& from, T& to) { std::memcpy(&to, &from, sizeof(T)); }, copy_row);
    });
  });
}

void scatter(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
             const Tensor& selection) {
  if (combine == Combine::Assign && try_filling_once(indexing, table, indices, selection)) return;
  const std::optional<Dims> order = order_of_slices(indexing.after_rank, table, indices);
  if (!order) return scatter_in_order(indexing, combine, table, indices, selection);
  std::vector<Tensor> turned(indices.size());
  Operands turned_indices;
  for (int i = 0; i < indices.size(); ++i) turned_indices.add(turned[i] = indices[i].permuted(*order));
  scatter_in_order(indexing, combine, table.permuted(*order), turned_indices, selection.permuted(*order));
}

}  // namespace tg::kernels::cpu
