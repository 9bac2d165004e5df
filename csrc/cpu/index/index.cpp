#include "kernels/index.h"

#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/index/crowds.h"
#include "cpu/index/rows.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg::kernels::cpu {
namespace {

// The table's element for position p of the selection is at origins[p] + wrap(index[p]) step.
struct Addresses {
  Tensor origins, index;
  int64_t size, step;

  Addresses(const Indexing& indexing, const Tensor& table, const Operands& indices, const Shape& selection) {
    const int first_dim = table.rank() - indexing.after_rank - indices.size();
    Strides strides = table.strides().first(first_dim) + Strides(indexing.picked_rank, 0) +
                      table.strides().last(indexing.after_rank);
    for (int i = 0; i < indices.size(); ++i)
      check_indices(indexing, indices[i], table.size(first_dim + i), first_dim + i);
    if (count_elements(selection) == 0) return;
    int64_t shift = 0;
    if (indices.size() == 1) {
      index = contiguous(without_repeats(indices[0]), DType::Int64);
      size = table.size(first_dim);
      step = table.stride(first_dim) * item_size(table.dtype());
    } else {
      const int end_dim = first_dim + indices.size();
      const Extent extent = extent_of(table.shape().first(end_dim).last(indices.size()),
                                      table.strides().first(end_dim).last(indices.size()));
      index = element_offsets(table, first_dim, indices, -extent.lowest);
      shift = extent.lowest;
      size = extent.length();
      step = item_size(table.dtype());
    }
    index = index.expanded(selection);
    origins = table.restrided(selection, std::move(strides), shift);
  }

  std::optional<PickedRows> rows(const Indexing& indexing, const Tensor& selection) const {
    constexpr int64_t kFewestElements = 256;  // that repay the search
    if (selection.numel() < kFewestElements) return std::nullopt;
    return PickedRows::find(indexing, origins, index, size, step, selection);
  }

  // Those of view(selection).
  template <class View>
  Addresses seen_through(const View& view) const {
    Addresses part = *this;
    part.origins = view(origins);
    part.index = view(index);
    return part;
  }

 private:
  static Tensor element_offsets(const Tensor& table, int first_dim, const Operands& indices, int64_t start) {
    Tensor offsets = Tensor::number(start);
    for (int i = 0; i < indices.size(); ++i) {
      const Tensor wrapped = copied(without_repeats(indices[i]), DType::Int64);
      for (int64_t& value : std::span(wrapped.data<int64_t>(), wrapped.numel()))
        value += value < 0 ? table.size(first_dim + i) : 0;
      const Tensor stride = Tensor::number(table.stride(first_dim + i));
      Tensor sum = Tensor::empty(broadcast_shapes("index", offsets.shape(), wrapped.shape()), DType::Int64);
      map(Fn::MulAdd, DType::Int64, {&wrapped, &stride, &offsets}, sum);
      offsets = std::move(sum);
    }
    return offsets;
  }
};

// Calls visit(table's element, selection's element) for positions [begin, end), or visit_row with a count
// and the index where both lie side by side.
template <class T, class Visit, class VisitRow>
void walk(const Addresses& addresses, const Tensor& selection, int64_t begin, int64_t end, Visit visit,
          VisitRow visit_row) {
  Cursor origin(addresses.origins, begin);
  Cursor index(addresses.index, begin);
  Cursor picked(selection, begin);
  const auto inside = [size = addresses.size](int64_t value) { return place_inside(value, size); };
  const auto offset = [inside, step = addresses.step](int64_t value) { return inside(value) * step; };
  const int64_t table_step = origin.step();
  const int64_t index_step = index.step() / static_cast<int64_t>(sizeof(int64_t));
  const int64_t picked_step = picked.step() / static_cast<int64_t>(sizeof(T));
  const bool has_rows = picked.step() == sizeof(T);
  for (int64_t count = 0; begin < end; begin += count) {
    count = std::min({end - begin, origin.run(), index.run(), picked.run()});
    std::byte* table = origin.at();
    T* picks = reinterpret_cast<T*>(picked.at());
    const auto* positions = reinterpret_cast<const int64_t*>(index.at());
    if (has_rows && index_step == 0 && table_step == sizeof(T)) {
      visit_row(reinterpret_cast<T*>(table + offset(*positions)), picks, count, *positions);
    } else if (index_step == 0 && picked_step == 0 && table_step == sizeof(T)) {
      T* row = reinterpret_cast<T*>(table + offset(*positions));
      T value = *picks;  // only a scatter's selection repeats, and that is only read
      for (int64_t i = 0; i < count; ++i) visit(row[i], value);
    } else if (has_rows && index_step == 1 && table_step == 0 && addresses.step == sizeof(T)) {
      T* row = reinterpret_cast<T*>(table);
      int64_t i = 0;
      for (; i + 4 <= count; i += 4) {
        const int64_t at[] = {inside(positions[i]), inside(positions[i + 1]), inside(positions[i + 2]),
                              inside(positions[i + 3])};
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j) visit(row[at[j]], picks[i + j]);
      }
      for (; i < count; ++i) visit(row[inside(positions[i])], picks[i]);
    } else if (index_step == 0) {
      table += offset(*positions);
      for (int64_t i = 0; i < count; ++i)
        visit(*reinterpret_cast<T*>(table + i * table_step), picks[i * picked_step]);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        visit(*reinterpret_cast<T*>(table + i * table_step + offset(positions[i * index_step])),
              picks[i * picked_step]);
      }
    }
    origin.advance(count);
    index.advance(count);
    picked.advance(count);
  }
}

// Slices of the dimensions before the indexed ones cannot collide, nor can the columns of those after them,
// so only those go to different threads.
template <class T, class Visit, class VisitRow>
void scatter_with(const Indexing& indexing, const Addresses& addresses, const Tensor& selection, Visit visit,
                  VisitRow visit_row) {
  if (const auto rows = addresses.rows(indexing, selection)) return rows->template write<T>(visit_row);
  const int64_t slice = count_elements(selection.shape().last(indexing.picked_rank + indexing.after_rank));
  constexpr int64_t kNarrowestStrip = 64;
  const int64_t width = indexing.after_rank > 0 && slice == selection.numel() ? selection.size(-1) : 1;
  if (const int64_t strips =
          std::min<int64_t>({thread_count(), width / kNarrowestStrip, slice / grain_for(2)});
      strips > 1) {
    return parallel_ranges(width, ceil_div(width, strips), [&](int64_t begin, int64_t end) {
      const auto strip = [&](const Tensor& x) { return x.narrowed(x.rank() - 1, begin, end - begin); };
      const Tensor part = strip(selection);
      walk<T>(addresses.seen_through(strip), part, 0, part.numel(), visit, visit_row);
    });
  }
  parallel_ranges(selection.numel() / slice, grain_for(2 * slice), [&](int64_t begin, int64_t end) {
    walk<T>(addresses, selection, begin * slice, end * slice, visit, visit_row);
  });
}

template <class T, class Visit>
void visit_each(T* __restrict to, const T* from, int64_t count, Visit visit) {
  for (int64_t i = 0; i < count; ++i) visit(to[i], from[i]);
}

template <class T, class Visit>
void scatter_with(const Indexing& indexing, const Addresses& addresses, const Tensor& selection,
                  Visit visit) {
  scatter_with<T>(indexing, addresses, selection, visit,
                  [&](T* to, const T* from, int64_t count, int64_t) { visit_each(to, from, count, visit); });
}

// Kahan's summation, for the crowded places at least: what each addition rounds away waits in a second table,
// and joins the next term.
template <class T>
void scatter_long_sums(const Indexing& indexing, const Addresses& addresses, const Crowds& crowds,
                       const Tensor& table, const Tensor& selection) {
  const Extent extent = extent_of(table.shape(), table.strides());
  const Scratch<T> errors(extent.length());
  const auto error_of = [first = table.data<T>() + extent.lowest, all = errors.data()](T& place) -> T& {
    return all[&place - first];
  };
  const auto scatter_by = [&](auto in_crowds, auto elsewhere) {
    scatter_with<T>(
        indexing, addresses, selection, in_crowds, [&](T* to, const T* from, int64_t count, int64_t index) {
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
void scatter_arithmetic(const Indexing& indexing, Combine combine, const Addresses& addresses,
                        const Tensor& selection) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (combine == Combine::Add) {
    scatter_with<Wrapping>(indexing, addresses, selection, [](Wrapping& to, Wrapping from) { to += from; });
  } else if (combine == Combine::Multiply) {
    scatter_with<Wrapping>(indexing, addresses, selection, [](Wrapping& to, Wrapping from) { to *= from; });
  } else if constexpr (!std::is_same_v<T, Complex>) {
    scatter_with<T>(indexing, addresses, selection, [is_max = combine == Combine::Max](T& to, T from) {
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

void scatter_in_order(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
                      const Tensor& selection) {
  const DType dtype = combine == Combine::Assign ? table.dtype() : compute_dtype(table.dtype());
  const Tensor target = dtype == table.dtype() ? table : copied(table, dtype);
  const Addresses addresses(indexing, target, indices, selection.shape());
  if (selection.numel() == 0) return;
  const Tensor source = dtype == selection.dtype()
                            ? selection
                            : copied(without_repeats(selection), dtype).expanded(selection.shape());
  if (combine == Combine::Assign) {
    with_item_of_size(item_size(dtype), [&]<class T>(T) {
      scatter_with<T>(indexing, addresses, source,
                      [](T& to, const T& from) { std::memcpy(&to, &from, sizeof(T)); });
    });
  } else if (const Crowds crowds =
                 combine == Combine::Add && is_floating(dtype) ? Crowds(indexing, addresses.index) : Crowds();
             !crowds.empty()) {
    with_real_type(dtype,
                   [&]<class T>(T) { scatter_long_sums<T>(indexing, addresses, crowds, target, source); });
  } else {
    with_compute_type(dtype,
                      [&]<class T>(T) { scatter_arithmetic<T>(indexing, combine, addresses, source); });
  }
  if (dtype != table.dtype()) copy(target, table);
}

}  // namespace

void check_indices(const Indexing& indexing, const Tensor& index, int64_t size, int dim) {
  const Tensor values = contiguous(without_repeats(index), DType::Int64);
  const int64_t* data = values.data<int64_t>();
  const int64_t lowest = indexing.wraps_negative ? -size : 0;
  parallel_ranges(values.numel(), grain_for(1), [&](int64_t begin, int64_t end) {
    if (simd_table().are_within(data + begin, end - begin, lowest, size - lowest)) return;
    for (int64_t i = begin; i < end; ++i) {
      if (data[i] < lowest || data[i] >= size)
        fail_on_index(indexing.op, indexing.after_rank, values.shape(), i, data[i], size, dim);
    }
  });
}

void gather(const Indexing& indexing, const Tensor& table, const Operands& indices, const Tensor& selection) {
  // Rows that are read more than once repay a copy in which they lie side by side.
  if (indexing.after_rank > 0 && !table.is_contiguous() && table.size(-1) > 1 && table.stride(-1) > 1 &&
      selection.numel() > std::max(2 * table.numel(), grain_for(8)))
    return gather(indexing, copied(table, table.dtype()), indices, selection);
  const Addresses addresses(indexing, table, indices, selection.shape());
  with_item_of_size(item_size(table.dtype()), [&]<class T>(T) {
    const auto copy_row = [](const T* from, T* to, int64_t count, int64_t) {
      std::memcpy(to, from, count * sizeof(T));
    };
    if (const auto rows = addresses.rows(indexing, selection)) return rows->template read<T>(copy_row);
    const auto copy_one = [](const T& from, T& to) { std::memcpy(&to, &from, sizeof(T)); };
    // Many short rows are walked down their columns, a block of them at a time.
    constexpr int64_t kBlockRows = 1024;
    if (selection.rank() == 2 && indexing.picked_rank == 1 && indexing.after_rank == 0 &&
        selection.size(0) >= kBlockRows && selection.size(1) > 1 && selection.size(1) <= 8) {
      return parallel_ranges(selection.size(0), kBlockRows, [&](int64_t begin, int64_t end) {
        const auto columns = [&](const Tensor& x) { return x.narrowed(0, begin, end - begin).transposed(); };
        const Tensor part = columns(selection);
        walk<T>(addresses.seen_through(columns), part, 0, part.numel(), copy_one, copy_row);
      });
    }
    parallel_ranges(selection.numel(), grain_for(2), [&](int64_t begin, int64_t end) {
      walk<T>(addresses, selection, begin, end, copy_one, copy_row);
    });
  });
}

void scatter(const Indexing& indexing, Combine combine, const Tensor& table, const Operands& indices,
             const Tensor& selection) {
  const std::optional<Dims> order = order_of_slices(indexing.after_rank, table, indices);
  if (!order) return scatter_in_order(indexing, combine, table, indices, selection);
  std::vector<Tensor> turned(indices.size());
  Operands turned_indices;
  for (int i = 0; i < indices.size(); ++i) turned_indices.add(turned[i] = indices[i].permuted(*order));
  scatter_in_order(indexing, combine, table.permuted(*order), turned_indices, selection.permuted(*order));
}

void spread(const Tensor& from, const Tensor& zeroed_view) {
  if (!zeroed_view.overlaps_itself()) return copy(from, zeroed_view);
  const Extent extent = extent_of(zeroed_view.shape(), zeroed_view.strides());
  const Tensor flat = zeroed_view.restrided({extent.length()}, {1}, extent.lowest);
  with_compute_type(promote(flat.dtype(), DType::Float64), [&]<class T>(T) {
    constexpr int64_t kBlock = kBlockBytes / sizeof(T);
    const Tensor sums = copied(flat, dtype_of<T>());
    Cursor source(from.expanded(zeroed_view.shape()), 0);
    Cursor target(sums.restrided(zeroed_view.shape(), zeroed_view.strides(), -extent.lowest), 0);
    T terms[kBlock];
    for (int64_t left = zeroed_view.numel(); left > 0; left -= kBlock) {
      const int64_t count = std::min(left, kBlock);
      source.read(terms, dtype_of<T>(), count);
      for (int64_t done = 0, run = 0; done < count; done += run, target.advance(run)) {
        run = std::min(count - done, target.run());
        for (int64_t i = 0; i < run; ++i)
          *reinterpret_cast<T*>(target.at() + i * target.step()) += terms[done + i];
      }
    }
    copy(sums, flat);
  });
}

}  // namespace tg::kernels::cpu
