#include "ops/indexing/indexing.h"

#include <limits>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/write.h"
#include "kernels/copy.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Combine;
using kernels::Indexing;

Operands operands_from(const Operands& all, int first) {
  Operands rest;
  for (int i = first; i < all.size(); ++i) rest.add(all[i]);
  return rest;
}

Vars joined(VarSpan head, VarSpan tail) {
  Vars all(head.begin(), head.end());
  all.append(tail.begin(), tail.end());
  return all;
}

// (table, indices...) -> selection
class Gather final : public Linear, public Described {
 public:
  explicit Gather(Indexing indexing) : Linear(indexing.op), indexing_(indexing) {}

  const Indexing& indexing() const { return indexing_; }
  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::gather(indexing_, in[0], operands_from(in, 1), out[0]);
  }
  Var adjoint(const Var& seed, const Saved& saved) const override;
  bool only_moves(int i) const override { return i == 0; }
  bool reads_a_part() const override { return true; }
  void add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const override;

  // When the samples share a table, the batch is one more picked dimension, and the table is not repeated.
  Vars batch(const Batch& batch) const override {
    const int index_count = batch.inputs.size() - 1;
    if (batch.is_batched[0] || batch.rank(0) != index_count + indexing_.after_rank)
      return batch_by_expanding(*this, batch);
    Vars inputs{batch.inputs[0]};
    for (int i = 1; i <= index_count; ++i) inputs.push_back(batch.expanded(i));
    Indexing wider = indexing_;
    ++wider.picked_rank;
    wider.are_distinct = false;
    return apply_all<Gather>(inputs, wider);
  }
  Description describe(const Operands&) const override {
    return {"gather", {{"picked", indexing_.picked_rank}, {"after", indexing_.after_rank}}};
  }

 private:
  Indexing indexing_;
};

// (table, source, indices...) -> the table with the source combined into it
class Scatter final : public Op, public Described {
 public:
  // `counts_table` says whether the table's own value takes part in a tie.
  Scatter(Indexing indexing, Combine combine, bool counts_table = true)
      : Op(indexing.op), indexing_(indexing), combine_(combine), counts_table_(counts_table) {}

  Specs infer(const Operands& in) const override { return {Spec::like(in[0], in[0].dtype())}; }
  void run(const Operands& in, const Operands& out) const override {
    if (!in[0].is_same_view(out[0])) kernels::copy(in[0], out[0]);
    kernels::scatter(indexing_, combine_, out[0], operands_from(in, 2), in[1].expanded(in[2].shape()));
  }
  bool only_moves(int i) const override { return i < 2 && combine_ == Combine::Assign; }
  Reads reads(uint32_t) const override { return is_linear() ? Reads{~3U, 0} : Reads{kAll, kAll}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const VarSpan indices = saved.inputs().from(2);
    Var seed = seeds[0];
    if (combine_ == Combine::Add) return {seed, saved.needs(1) ? read(seed, indices) : Var()};
    if (combine_ == Combine::Assign) {
      return {saved.needs(0) ? put(seed, false, indices, Combine::Assign) : Var(),
              saved.needs(1) ? gradient_of_assigned(seed, saved.shape(1), indices) : Var()};
    }
    if (combine_ == Combine::Multiply) {
      seed = seed * conj(saved.output());
      return {seed / conj(saved.input(0)), read(seed, indices) / conj(saved.input(1))};
    }
    const Ties ties = find_ties(saved);
    seed = seed / ties.count;
    return {where(ties.in_table, seed, 0), where(ties.in_source, read(seed, indices), 0)};
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const VarSpan indices = saved.inputs().from(2);
    const Var table = tangents[0] ? tangents[0] : zeros_like(saved.output());
    const Var source = tangents[1] ? tangents[1] : false;
    if (is_linear()) return {put(table, source, indices, combine_)};
    if (combine_ == Combine::Multiply)
      return {saved.output() * put(table / saved.input(0), source / saved.input(1), indices, Combine::Add)};
    const Ties ties = find_ties(saved);
    return {put(where(ties.in_table, table, 0), where(ties.in_source, source, 0), indices, Combine::Add) /
            ties.count};
  }

  Vars batch(const Batch& batch) const override {
    Vars inputs;
    for (int i = 0; i < batch.inputs.size(); ++i)
      inputs.push_back(i == 1 ? batch.aligned(1, batch.rank(2)) : batch.expanded(i));
    return apply_all(*this, inputs);
  }
  Description describe(const Operands&) const override {
    return {"scatter",
            {{"picked", indexing_.picked_rank},
             {"after", indexing_.after_rank},
             {"combine", static_cast<int>(combine_)}}};
  }

 private:
  struct Ties {
    Var in_table, in_source, count;
  };

  bool is_linear() const { return combine_ == Combine::Assign || combine_ == Combine::Add; }
  Var read(const Var& table, VarSpan indices) const {
    return apply<Gather>(joined({table}, indices), indexing_);
  }
  Var put(const Var& table, const Var& source, VarSpan indices, Combine combine) const {
    return apply<Scatter>(joined({table, source}, indices), indexing_, combine);
  }

  // Along a dimension on which no index varies, one element stands for all. Returns the table's shape then.
  Shape make_thin(Shape table_shape, Vars& indices) const {
    const auto thin_out = [&](int d) {
      if (indices[0].size(d) < 2 || indices[0].size(d) != table_shape.at(d) ||
          std::ranges::any_of(indices, [&](const Var& index) { return index.value().stride(d) != 0; }))
        return;
      table_shape.at(d) = 1;
      for (Var& index : indices) index = narrow(index, d, 0, 1);
    };
    for (int d = -indexing_.after_rank; d < 0; ++d) thin_out(d);
    for (int d = 0; d < indices[0].rank() - indexing_.picked_rank - indexing_.after_rank; ++d) thin_out(d);
    return table_shape;
  }

  // Of several writes to one place, only the last gets a gradient.
  Var gradient_of_assigned(const Var& seed, const Shape& source_shape, VarSpan indices) const {
    if (indexing_.are_distinct) return read(seed, indices);
    const Device device = indices[0].device();
    Vars thin(indices.begin(), indices.end());
    const Shape table_shape = make_thin(seed.shape(), thin);
    const auto blank = [&](DType dtype) { return expand(zeros({}, dtype, device), table_shape); };
    if (source_shape.empty() && seed.numel() <= 4 * indices[0].numel())
      return sum(where(put(blank(DType::Bool), true, thin, Combine::Assign), seed, 0));
    // Writes each pick's number, and sees whose number is still there.
    const Shape picked = indices[0].shape().without_last(indexing_.after_rank).last(indexing_.picked_rank);
    const Var numbers = view(arange(count_elements(picked), device), picked + Shape(indexing_.after_rank, 1));
    const Var last = read(put(blank(DType::Int64), numbers, thin, Combine::Assign), thin);
    return where(eq(last, numbers), read(seed, indices), 0);
  }

  Ties find_ties(const Saved& saved) const {
    const VarSpan indices = saved.inputs().from(2);
    const auto attains = [](const Var& x, const Var& extreme) {
      return logical_or(eq(x, extreme), isnan(x));
    };
    const Var in_source = attains(saved.input(1), read(saved.output(), indices));
    const Var from_source =
        put(zeros(saved.shape(0), DType::Int64, in_source.device()), in_source, indices, Combine::Add);
    const Var in_table = counts_table_ ? attains(saved.input(0), saved.output()) : eq(from_source, 0);
    return {in_table, in_source, from_source + in_table};
  }

  Indexing indexing_;
  Combine combine_;
  bool counts_table_;
};

Var Gather::adjoint(const Var& seed, const Saved& saved) const {
  return apply<Scatter>(
      joined({expand(zeros({}, seed.dtype(), seed.device()), saved.shape(0)), seed}, saved.inputs().from(1)),
      indexing_, Combine::Add);
}

void Gather::add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const {
  apply_into("backward", *Op::make<Scatter>(indexing_, Combine::Add),
             joined({gradient, seeds[0]}, saved.inputs().from(1)), VarSpan(&gradient, 1));
}

// (table, index) -> its rows, of which the one for padding gets no gradient
class PaddedLookup final : public Fused {
 public:
  PaddedLookup(Indexing indexing, int64_t padding)
      : Fused(indexing.op), gather_(indexing), padding_(padding) {}

  Specs infer(const Operands& in) const override { return gather_.infer(in); }
  void run(const Operands& in, const Operands& out) const override { gather_.run(in, out); }
  Vars on_storage_dtypes(VarSpan inputs) const override { return composite(inputs); }
  Reads reads(uint32_t needs) const override { return gather_.reads(needs); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    Var gradient = gather_.adjoint(seeds[0], saved);
    write("backward", select(gradient, 0, padding_), false);
    return {gradient};
  }
  bool reads_a_part() const override { return true; }
  void add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const override {
    const Var row = select(gradient, 0, padding_);
    const Var before = clone(row);
    gather_.add_vjp(gradient, seeds, saved);
    write("backward", row, before);
  }
  Vars composite(VarSpan inputs) const override {
    const Var rows = apply<Gather>(inputs, gather_.indexing());
    const Var ids = narrow(inputs[1], -1, 0, std::min<int64_t>(rows.size(-1), 1));
    return {where(eq(cast(ids, DType::Int64), padding_), detach(rows), rows)};
  }

 private:
  Gather gather_;
  int64_t padding_;
};

// An empty list becomes a floating tensor, and is an index all the same.
Var as_index(const char* op, const Var& index) {
  if (index.dtype() == DType::UInt16 || index.dtype() == DType::UInt32) return cast(index, DType::Int64);
  if (is_integer(index.dtype())) return index;
  if (index.numel() > 0) fail(op, ": an index must be an integer tensor, not ", index.dtype());
  return cast(index, DType::Int64);
}

Var at_least_vector(const Var& x) { return x.rank() == 0 ? view(x, {1}) : x; }

Var scatter_into(const Places& places, const Var& table, const Var& source, Combine combine,
                 bool counts_table = true) {
  return apply<Scatter>(joined({table, source}, places.indices), places.indexing, combine, counts_table);
}

// For each element of the table, the product of the zeros of `source` that are sent to it. They are lined up
// by their place, and multiplied in a running product that starts afresh at each place.
Var product_of_zeros(const Places& places, const Var& source) {
  const Var table = places.table;
  const Var numbers = view(arange(table.numel(), table.device()), table.shape());
  Var targets = flatten(Places{places.indexing, numbers, places.indices}.read());
  Var factors = flatten(broadcast_to(source, places.shape()));
  if (is_at_hand(factors)) {
    const Var zeros = select(nonzero(eq(factors, 0)), 1, 0);
    targets = index_select(targets, 0, zeros);
    factors = index_select(factors, 0, zeros);
  } else {
    factors = where(eq(factors, 0), factors, 1);
  }
  const auto [place, order] = sort(targets, 0, false);
  const Var lined_up = index_select(factors, 0, order);
  const Var is_first = ne(place, shifted(place, -1, true, -1));
  const Var running = recurrence(where(is_first, lined_up, 0), where(is_first, 0, lined_up), 0);
  const Var ones = full({table.numel()}, 1, factors.dtype(), table.device());
  return view(scatter(ones, 0, place, running).result(), table.shape());
}

// The product's rule divides by each factor, so zeros are kept out of it and multiplied by themselves.
Var scatter_product(const Places& places, const Var& table, const Var& source) {
  if (!is_tracked(table) && !is_tracked(source))
    return scatter_into(places, table, source, Combine::Multiply);
  const auto may_have_zero = [](const Var& x) {
    return !is_at_hand(x) || kernels::count_true(eq(x, 0).value()) > 0;
  };
  const bool in_table = may_have_zero(table);
  const bool in_source = may_have_zero(source);
  Var product = scatter_into(places, in_table ? nonzero_or_one(table) : table,
                             in_source ? nonzero_or_one(source) : source, Combine::Multiply);
  if (in_table) product = product * where(eq(table, 0), table, 1);
  return in_source ? product * product_of_zeros(places, source) : product;
}

// The first coordinate of a negative position is negative too.
Vars coordinates_of(Var positions, const Shape& shape) {
  Vars coordinates(shape.size());
  for (int d = shape.size() - 1; d > 0; --d) {
    const Var whole = floor_divide(positions, std::max<int64_t>(shape[d], 1));
    coordinates[d] = mul_add(whole, -shape[d], positions);
    positions = whole;
  }
  coordinates[0] = positions;
  return coordinates;
}

Var farthest_value(DType dtype, bool is_highest) {
  if (is_inexact(dtype)) return (is_highest ? 1 : -1) * std::numeric_limits<double>::infinity();
  return is_highest ? integer_range(dtype).highest : integer_range(dtype).lowest;
}

}  // namespace

Places Places::picking(const char* op, const Var& table, int first_dim, VarSpan given, bool wraps_negative) {
  Shape picked;
  Vars indices;
  for (const Var& index : given) {
    // As in PyTorch, indices may be on the host.
    indices.push_back(
        to_device(as_index(op, index), index.device() == Device::Cpu ? table.device() : index.device()));
    if (indices.back().device() != table.device())
      fail(op, ": indices on ", index.device(), " cannot index a tensor on ", table.device(),
           "; move one with .to(device)");
    if (!broadcasts_to(index.shape(), picked)) {
      try {
        picked = broadcast_shapes(op, picked, index.shape());
      } catch (const Error& error) {
        throw Error(ErrorKind::Index, error.what());
      }
    }
  }
  const int after_rank = table.rank() - first_dim - indices.size();
  const Shape selection = table.shape().first(first_dim) + picked + table.shape().last(after_rank);
  if (count_elements(selection) == 0 && count_elements(picked) > 0) {
    // Broadcast to an empty selection, the indices would escape their check.
    picking(op,
            expand(zeros({}, DType::Bool, table.device()),
                   table.shape().without_last(after_rank).last(indices.size())),
            0, indices, wraps_negative)
        .read();
  }
  Places places{{op, picked.size(), after_rank, wraps_negative}, table};
  for (const Var& index : indices) {
    places.indices.push_back(
        broadcast_to(after_rank > 0 ? view(index, index.shape() + Shape(after_rank, 1)) : index, selection));
  }
  return places;
}

Places Places::along(const char* op, const Var& table, int64_t dim, const Var& index, bool wraps_negative) {
  const int d = from_end(op, dim, table.rank());
  Places places{
      {op, 1, -d - 1, wraps_negative}, at_least_vector(table), {at_least_vector(as_index(op, index))}};
  const Shape& sizes = places.table.shape();
  bool fits = places.shape().size() == sizes.size();
  for (int i = -sizes.size(); fits && i < 0; ++i) fits = i == d || places.shape().at(i) <= sizes.at(i);
  if (!fits)
    fail(op, ": an index of shape ", index.shape(), " does not fit shape ", table.shape(),
         " outside dimension ", dim);
  return places;
}

Var Places::read() const { return apply<Gather>(joined({table}, indices), indexing); }

Placement::Placement(Places places, const Var& source, Shape result_shape)
    : places_(std::move(places)),
      source_(fill_value(places_.indexing.op, source, places_.table.dtype())),
      result_shape_(std::move(result_shape)) {
  if (!broadcasts_to(source.shape(), places_.shape())) {
    fail(places_.indexing.op, ": cannot write a value of shape ", source.shape(), " to places of shape ",
         places_.shape());
  }
}

Var Placement::result() const {
  const Var table =
      scatter_into(places_, places_.table, source_, is_adding_ ? Combine::Add : Combine::Assign);
  return table.shape() == result_shape_ ? table : view(table, result_shape_);
}

void Placement::write(const char* writer) const {
  const Var& table = places_.table;
  const Combine combine = is_adding_ ? Combine::Add : Combine::Assign;
  Vars inputs = joined({table, source_}, places_.indices);
  const bool is_direct = !is_write_tracked(table) && std::ranges::none_of(inputs, is_tracked);
  for (Var& input : std::span(inputs).subspan(1))
    input = input.value().may_overlap(table.value()) ? clone(input) : input;
  const auto op = Op::make<Scatter>(places_.indexing, combine);
  is_direct ? apply_into(writer, *op, inputs, VarSpan(&table, 1))
            : write_result(writer, table, apply(*op, inputs));
}

Var Placement::reduced(std::string_view reduction, bool includes_self) const {
  const DType dtype = places_.table.dtype();
  const auto starting_from = [&](const Var& identity) {
    return includes_self ? places_.table : scatter_into(places_, places_.table, identity, Combine::Assign);
  };
  Var result;
  if (reduction == "sum") {
    result = scatter_into(places_, starting_from(0), source_, Combine::Add);
  } else if (reduction == "mean") {
    const Var total =
        scatter_into(places_, cast(starting_from(0), at_least_float32(dtype)), source_, Combine::Add);
    const Var count = scatter_into(places_, full(total.shape(), includes_self, DType::Int64, total.device()),
                                   1, Combine::Add);
    result = (is_inexact(dtype) ? div : floor_divide)(total, maximum(count, 1));
  } else if (reduction == "prod") {
    result = scatter_product(places_, starting_from(1), cast(source_, dtype));
  } else if ((reduction == "amax" || reduction == "amin") && !is_complex(dtype)) {
    const bool is_max = reduction == "amax";
    result = scatter_into(places_, starting_from(farthest_value(dtype, !is_max)), source_,
                          is_max ? Combine::Max : Combine::Min, includes_self);
  } else {
    fail("scatter_reduce: cannot reduce ", dtype, " with '", reduction,
         "'; use 'sum', 'prod', 'mean', 'amax' or 'amin'");
  }
  return view(cast(result, dtype), result_shape_);
}

Var gather(const Var& x, int64_t dim, const Var& index) {
  if (index.numel() == 0 && index.rank() != x.rank()) {
    wrap_dim("gather", dim, x.rank());
    return take(x, index);
  }
  const Var picked = Places::along("gather", x, dim, index).read();
  return index.rank() == 0 ? view(picked, {}) : picked;
}

Var index_select(const Var& x, int64_t dim, const Var& index) {
  if (index.rank() > 1)
    fail<ErrorKind::Index>("index_select: the index must be a vector, not of shape ", index.shape());
  const int d = wrap_dim("index_select", dim, x.rank());
  const Var picked =
      Places::picking("index_select", at_least_vector(x), d, {at_least_vector(index)}, false).read();
  return x.rank() == 0 ? view(picked, {}) : picked;
}

Var take_along_dim(const Var& x, const Var& index, std::optional<int64_t> dim) {
  if (!dim) return Places::along("take_along_dim", flatten(x), 0, flatten(index), true).read();
  if (x.rank() != index.rank())
    fail("take_along_dim: the index ", index.shape(), " and the input ", x.shape(), " differ in rank");
  if (x.rank() == 0) return gather(x, *dim, index);
  const int d = wrap_dim("take_along_dim", *dim, x.rank());
  const auto resized = [d](Shape shape, int64_t size) {
    shape[d] = size;
    return shape;
  };
  const Shape common = broadcast_shapes("take_along_dim", resized(x.shape(), 1), resized(index.shape(), 1));
  for (int other = 0; other < x.rank(); ++other) {
    if (other == d || x.size(other) != 1 || index.size(other) < 2 || !is_tracked(x) ||
        x.size(d) <= 2 * index.size(d))
      continue;
    // Expanded, x would have a gradient of that size. Instead its many picks join those along the dimension.
    const Var picks = movedim(unsqueeze(index, other + 1), {other}, {d});
    const Var found = take_along_dim(x, flatten(picks, d, d + 1), d);
    return squeeze(movedim(unflatten(found, d, {index.size(other), index.size(d)}), {d}, {other}),
                   Dims{other + 1});
  }
  return Places::along("take_along_dim", broadcast_to(x, resized(common, x.size(d))), d,
                       broadcast_to(index, resized(common, index.size(d))), true)
      .read();
}

Var take(const Var& x, const Var& index) {
  return Places::picking("take", flatten(x), 0, {index}, true).read();
}

Var embedding(const Var& ids, const Var& table, std::optional<int64_t> padding_index) {
  if (table.rank() != 2) fail("embedding: the weight must be a matrix, not of shape ", table.shape());
  const Places places = Places::picking("embedding", table, 0, {ids}, false);
  if (!padding_index) return places.read();
  const int64_t count = table.size(0);
  if (*padding_index < -count || *padding_index >= count)
    fail("embedding: padding_idx ", *padding_index, " is outside a table of ", count, " rows");
  if (!is_tracked(table)) return places.read();
  return apply<PaddedLookup>({table, places.indices[0]}, places.indexing, (*padding_index + count) % count);
}

Placement scatter(const Var& x, int64_t dim, const Var& index, const Var& source) {
  Places places = Places::along("scatter", x, dim, index);
  if (source.value().is_number()) return {std::move(places), source, x.shape()};
  if (source.dtype() != x.dtype())
    fail("scatter: cannot write ", source.dtype(), " into ", x.dtype(), "; convert it with to()");
  Var part = at_least_vector(source);
  bool fits = part.rank() == places.shape().size();
  for (int d = 0; fits && d < part.rank(); ++d) {
    fits = part.size(d) >= places.shape()[d];
    if (part.size(d) > places.shape()[d]) part = narrow(part, d, 0, places.shape()[d]);
  }
  if (!fits)
    fail("scatter: a source of shape ", source.shape(), " is smaller than the index of shape ",
         index.shape());
  return {std::move(places), part, x.shape()};
}

Placement index_slices(const char* op, const Var& x, int64_t dim, const Var& index, const Var& source) {
  if (index.rank() > 1)
    fail<ErrorKind::Index>(op, ": the index must be a vector, not of shape ", index.shape());
  const bool is_fill = source.rank() == 0;
  Places places =
      Places::picking(op, at_least_vector(x), wrap_dim(op, dim, x.rank()), {at_least_vector(index)}, is_fill);
  if (!is_fill && (source.shape() != places.shape() || source.dtype() != x.dtype())) {
    fail(op, ": expected a source of ", x.dtype(), " and shape ", places.shape(), ", not ", source.dtype(),
         " and ", source.shape());
  }
  return {std::move(places), source, x.shape()};
}

Placement put_flat(const Var& x, const Var& index, const Var& source) {
  if (source.dtype() != x.dtype() || source.numel() != index.numel()) {
    fail<ErrorKind::Index>("put: needs ", index.numel(), " elements of ", x.dtype(), ", not ", source.numel(),
                           " of ", source.dtype());
  }
  const Var positions = cast(flatten(as_index("put", index)), DType::Int64);
  if (is_at_hand(x) && x.rank() > 0 && x.value().is_contiguous())
    return {Places::picking("put", flatten(x), 0, {positions}, true), flatten(source), x.shape()};
  const Var table = at_least_vector(x);
  const int64_t count = x.numel();
  check_range("put: the indices", positions, static_cast<double>(-count), static_cast<double>(count - 1),
              ErrorKind::Index);
  // By coordinates, since a write in place cannot go through a flattened copy.
  return {Places::picking("put", table, 0, coordinates_of(positions, table.shape()), true), flatten(source),
          x.shape()};
}

Vars unravel_index(const Var& positions, const Shape& shape) {
  if (!is_integer(positions.dtype()))
    fail<ErrorKind::Type>("unravel_index: needs integers, not ", positions.dtype());
  // No tensor has this shape, so it may count more elements than memory could hold.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail<ErrorKind::Value>("unravel_index: the shape ", shape, " has a negative size");
    count = checked_multiply("unravel_index", count, size);
  }
  check_range("unravel_index: the indices", positions, 0, static_cast<double>(count - 1), ErrorKind::Index);
  return shape.empty() ? Vars() : coordinates_of(copy_of(positions, DType::Int64), shape);
}

}  // namespace tg
