#include "ops/shape/views.h"

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/window.h"
#include "autograd/witness.h"
#include "autograd/write.h"

namespace tg {
namespace {

// One call makes at most this many views, so that a size meant for an empty tensor cannot exhaust memory.
constexpr int64_t kMostPieces = 1 << 26;

class Slice final : public PartialView, public Described {
 public:
  Slice(const char* name, Cuts cuts, bool is_whole)
      : PartialView(name), cuts_(std::move(cuts)), is_whole_(is_whole) {}

  bool reads_a_part() const override { return !is_whole_; }
  Var adjoint(const Var& seed, const Saved& saved) const override {
    if (!is_whole_) return PartialView::adjoint(seed, saved);
    const bool reverses =
        std::ranges::any_of(cuts_, [](const Cut& cut) { return cut.kind == Cut::Range && cut.step < 0; });
    return reverses ? clone(of(seed)) : reshape(seed, saved.shape(0));
  }
  Tensor view(const Tensor& x) const override {
    int dim = x.rank() - static_cast<int>(std::ranges::count_if(
                             cuts_, [](const Cut& c) { return c.kind != Cut::NewAxis; }));
    Shape shape = x.shape().first(dim);
    Strides strides = x.strides().first(dim);
    int64_t shift = 0;
    for (const Cut& cut : cuts_) {
      const int64_t stride = cut.kind == Cut::NewAxis ? 1 : x.stride(dim++);
      shift += cut.start * stride;
      if (cut.kind == Cut::Pick) continue;
      shape.push_back(cut.length);
      strides.push_back(cut.length > 1 ? cut.step * stride : stride);
    }
    return x.restrided(std::move(shape), std::move(strides), shift);
  }
  Description describe(const Operands&) const override {
    std::vector<int64_t> cuts;
    for (const Cut& cut : cuts_) cuts.insert(cuts.end(), {cut.kind, cut.start, cut.length, cut.step});
    return {"slice", {{"cuts", cuts}}};
  }

 private:
  Cuts cuts_;
  bool is_whole_;  // it only adds axes, or only reverses some
};

class Diagonal final : public PartialView {
 public:
  Diagonal(int64_t offset, int row_dim, int column_dim)
      : PartialView("diagonal"), offset_(offset), row_dim_(row_dim), column_dim_(column_dim) {}

  bool reads_a_part() const override { return true; }
  Tensor view(const Tensor& x) const override {
    const int64_t offset = std::clamp(offset_, -x.size(row_dim_), x.size(column_dim_));
    const int64_t row = std::max<int64_t>(-offset, 0);
    const int64_t column = std::max<int64_t>(offset, 0);
    Shape shape;
    Strides strides;
    for (int d = -x.rank(); d < 0; ++d) {
      if (d == row_dim_ || d == column_dim_) continue;
      shape.push_back(x.size(d));
      strides.push_back(x.stride(d));
    }
    shape.push_back(std::min(x.size(row_dim_) - row, x.size(column_dim_) - column));
    strides.push_back(x.stride(row_dim_) + x.stride(column_dim_));
    return x.restrided(std::move(shape), std::move(strides),
                       row * x.stride(row_dim_) + column * x.stride(column_dim_));
  }

 private:
  int64_t offset_;
  int row_dim_, column_dim_;
};

class Unfold final : public PartialView {
 public:
  Unfold(int dim, int64_t size, int64_t step) : PartialView("unfold"), dim_(dim), size_(size), step_(step) {}

  Tensor view(const Tensor& x) const override {
    Shape shape = x.shape();
    Strides strides = x.strides();
    shape.at(dim_) = (x.size(dim_) - size_) / step_ + 1;
    if (shape.at(dim_) > 1) strides.at(dim_) *= step_;
    return x.restrided(shape + Shape{size_}, strides + Strides{x.stride(dim_)});
  }

 private:
  int dim_;
  int64_t size_, step_;
};

// Reorders the last dimensions; `order` counts from the end.
class Permute final : public View, public Described {
 public:
  Permute(const char* name, Dims order) : View(name), order_(std::move(order)) {}

  Tensor view(const Tensor& x) const override { return x.permuted(order_); }
  Var adjoint(const Var& seed, const Saved&) const override {
    Dims inverse = order_;
    for (int d = -order_.size(); d < 0; ++d) inverse.at(order_.at(d)) = d;
    return apply<Permute>({seed}, name(), std::move(inverse));
  }
  Description describe(const Operands&) const override { return {"permute", {{"order", order_}}}; }

 private:
  Dims order_;
};

Dims identity_order(int rank) {
  Dims order(rank);
  for (int d = -rank; d < 0; ++d) order.at(d) = d;
  return order;
}

int existing_dim(const char* op, const Var& x, int64_t dim) {
  if (x.rank() == 0) fail<ErrorKind::Index>(op, ": needs a tensor with at least one dimension");
  return from_end(op, dim, x.rank());
}

// `first` at dimension `dim`, and the whole of each dimension after it.
Var cut_one(const char* op, const Var& x, int dim, Cut first) {
  Cuts cuts{first};
  for (int d = dim + 1; d < 0; ++d) cuts.push_back({Cut::Range, 0, x.size(d)});
  return cut(op, x, std::move(cuts));
}

void check_piece_count(const char* op, int64_t count) {
  if (count > kMostPieces) fail(op, ": cannot make ", count, " pieces; the limit is ", kMostPieces);
}

// For a layout that leaves x and its base, but not their storage. No window describes that, so the result
// shares the memory as `detach` does. A leaf's gradient comes through a copy of the storage.
Var in_whole_storage(const Var& x, const Shape& shape, const Strides& strides, int64_t first) {
  refuse_recording("calls as_strided outside its tensor's own elements");
  const Tensor& place = x.value();
  const int64_t size = item_size(x.dtype());
  const Tensor all(Ref<Storage>::share(place.storage()), 0, {place.storage().bytes() / size}, {1}, x.dtype());
  const Window wanted{{1}, shape, strides, first * size, x.dtype()};
  Var result = detach(x);
  if (is_tracked(x)) {
    const Var copy = clone(Var(all));
    write("as_strided", read_window(copy, {{1}, x.shape(), place.strides(), place.byte_offset(), x.dtype()}),
          x);
    const std::shared_ptr<void> aliases = result.state().aliases;
    result = clone(read_window(copy, wanted));
    result.state().aliases = aliases;
  }
  result.state().value = wanted.in(all);
  return result;
}

}  // namespace

Var cut(const char* op, const Var& x, Cuts cuts, bool is_whole) {
  return apply<Slice>({x}, op, std::move(cuts), is_whole);
}

Var narrow(const Var& x, int64_t dim, int64_t start, int64_t length) {
  const int d = existing_dim("narrow", x, dim);
  const int64_t size = x.size(d);
  if (start < -size || start > size)
    fail<ErrorKind::Index>("narrow: start ", start, " is outside dimension ", dim, " of size ", size);
  start += start < 0 ? size : 0;
  if (length < 0 || length > size - start)
    fail("narrow: ", length, " elements from ", start, " do not fit dimension ", dim, " of size ", size);
  return cut_one("narrow", x, d, {Cut::Range, start, length});
}

Var select(const Var& x, int64_t dim, int64_t index) {
  const int d = existing_dim("select", x, dim);
  const int64_t size = x.size(d);
  if (index < -size || index >= size)
    fail<ErrorKind::Index>("select: index ", index, " is outside dimension ", dim, " of size ", size);
  return cut_one("select", x, d, {Cut::Pick, index < 0 ? index + size : index});
}

Var diagonal(const Var& x, int64_t offset, int64_t dim1, int64_t dim2) {
  const int row_dim = existing_dim("diagonal", x, dim1);
  const int column_dim = existing_dim("diagonal", x, dim2);
  if (row_dim == column_dim) fail("diagonal: dimensions ", dim1, " and ", dim2, " are the same one");
  return apply<Diagonal>({x}, offset, row_dim, column_dim);
}

Var unfold(const Var& x, int64_t dim, int64_t size, int64_t step) {
  const int d = from_end("unfold", dim, x.rank());
  const int64_t length = x.rank() > 0 ? x.size(d) : 1;
  if (size < 0 || size > length || step < 1)
    fail("unfold: cannot take windows of ", size, " every ", step, " from a dimension of size ", length);
  return x.rank() > 0 ? apply<Unfold>({x}, d, size, step) : narrow(unsqueeze(x, 0), 0, 0, size);
}

Var reversed(const Var& x, const Dims& dims) {
  const DimSet flipped = dims.empty() ? DimSet() : DimSet("flip", dims, x.rank());
  Cuts cuts;
  for (int d = 0; d < x.rank(); ++d) {
    const int64_t size = x.size(d);
    cuts.push_back(flipped.has(d, x.rank()) ? Cut{Cut::Range, size - 1, size, -1} : Cut{Cut::Range, 0, size});
  }
  return apply<Slice>({x}, "flip", std::move(cuts), true);
}

Var as_strided(const Var& x, const Shape& shape, const Strides& strides, std::optional<int64_t> offset) {
  if (shape.size() != strides.size() || std::ranges::any_of(strides, [](int64_t step) { return step < 0; }))
    fail("as_strided: the shape ", shape, " needs as many strides that are not negative, not ", strides);
  const auto start_of = [](const Var& var) { return var.value().byte_offset() / item_size(var.dtype()); };
  if (count_elements(shape) == 0) return reshape(narrow(flatten(x), 0, 0, 0), shape);
  const int64_t first = offset.value_or(start_of(x));
  int64_t last = first;
  for (int d = 0; d < shape.size(); ++d)
    last = checked_add("as_strided", last, checked_multiply("as_strided", shape[d] - 1, strides[d]));
  const VarState& state = x.current();
  const bool follows_base =
      state.base && !state.is_cut && &state.base.value().storage() == &x.value().storage();
  for (const Var& whole : {x, follows_base ? state.base : x}) {
    const int64_t start = start_of(whole);
    if (whole.dtype() == x.dtype() && whole.value().is_dense() && first >= start &&
        last < start + whole.numel())
      return read_window(whole, {whole.value().strides(), shape, strides,
                                 (first - start) * item_size(x.dtype()), x.dtype()});
  }
  const int64_t size = item_size(x.dtype());
  if (first >= 0 && last < x.value().storage().bytes() / size && x.value().byte_offset() % size == 0 &&
      !state.level && !state.has_tangent() && (!is_tracked(x) || x.is_leaf()))
    return in_whole_storage(x, shape, strides, first);
  fail("as_strided: the elements ", first, " to ", last,
       " of the storage are not all in this tensor of shape ", x.shape(), " and strides ",
       x.value().strides());
}

Var permute(const Var& x, const Dims& order) {
  if (order.size() != x.rank()) fail("permute: the order ", order, " does not fit shape ", x.shape());
  const DimSet distinct("permute", order, x.rank());
  Dims from_the_end = order;
  for (int64_t& dim : from_the_end) dim = from_end("permute", dim, x.rank());
  return apply<Permute>({x}, "permute", std::move(from_the_end));
}

Var transpose(const Var& x, int64_t a, int64_t b) {
  const int first = from_end("transpose", a, x.rank());
  const int second = from_end("transpose", b, x.rank());
  Dims order = identity_order(x.rank());
  if (first != second) std::swap(order.at(first), order.at(second));
  return apply<Permute>({x}, "transpose", std::move(order));
}

Var transposed_matrix(const Var& x) {
  if (x.rank() > 2)
    fail("t: needs at most 2 dimensions, but the shape is ", x.shape(), "; use transpose or mT");
  return transpose(x, 0, -1);
}

Var movedim(const Var& x, const Dims& from, const Dims& to) {
  if (from.size() != to.size()) fail("movedim: cannot move the dimensions ", from, " to ", to);
  const int rank = x.rank();
  Dims order = identity_order(rank);
  const DimSet moved("movedim", from, rank);
  const DimSet taken("movedim", to, rank);
  if (rank > 0 && !from.empty()) {
    for (int i = 0; i < from.size(); ++i) order.at(to[i]) = from_end("movedim", from[i], rank);
    for (int d = 0, source = 0; d < rank; ++d) {
      if (taken.has(d, rank)) continue;
      while (moved.has(source, rank)) ++source;
      order[d] = source++ - rank;
    }
  }
  return apply<Permute>({x}, "movedim", std::move(order));
}

Var adjoint(const Var& x) { return transpose(conj(x)); }

Var squeeze(const Var& x, const std::optional<Dims>& dims) {
  const DimSet chosen = dims && dims->empty() ? DimSet() : DimSet("squeeze", dims.value_or(Dims()), x.rank());
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (x.size(d) != 1 || !chosen.has(d, x.rank())) shape.push_back(x.size(d));
  }
  return view(x, shape);
}

Var unsqueeze(const Var& x, int64_t dim) {
  Shape shape = x.shape();
  shape.insert(wrap_dim("unsqueeze", dim, x.rank() + 1), 1);
  return view(x, shape);
}

Var flatten(const Var& x, int64_t first, int64_t last) {
  const int begin = wrap_dim("flatten", first, x.rank());
  const int end = wrap_dim("flatten", last, x.rank()) + 1;
  if (begin >= end) fail("flatten: start_dim ", first, " comes after end_dim ", last);
  if (x.rank() == 0) return view(x, {1});
  if (begin + 1 == end) return x;
  const Shape& shape = x.shape();
  return reshape(x, shape.first(begin) + Shape{count_elements(shape.first(end).last(end - begin))} +
                        shape.last(x.rank() - end));
}

Var unflatten(const Var& x, int64_t dim, const Shape& sizes) {
  const int d = existing_dim("unflatten", x, dim);
  if (sizes.empty()) fail("unflatten: needs at least one size");
  return view(x, x.shape().without_last(-d) + resolve_shape("unflatten", sizes, {x.size(d)}) +
                     x.shape().last(-d - 1));
}

Var flatten_to_last(const Var& x, DimSet dims) {
  const Dims chosen = dims.list(x.rank());
  if (chosen == Dims{x.rank() - 1}) return x;
  return reshape(movedim(x, chosen, identity_order(chosen.size())),
                 dims.reduce(x.shape(), false) + Shape{dims.count(x.shape())});
}

Vars split_with_sizes(const Var& x, const Shape& sizes, int64_t dim) {
  const int d = existing_dim("split", x, dim);
  int64_t total = 0;
  for (const int64_t size : sizes) total = checked_add("split", total, size);
  if (total != x.size(d) || std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    fail("split: the sizes ", sizes, " do not add up to dimension ", dim, " of size ", x.size(d));
  }
  Vars pieces;
  for (int64_t start = 0; const int64_t size : sizes) {
    pieces.push_back(cut_one("split", x, d, {Cut::Range, start, size}));
    start += size;
  }
  return pieces;
}

Vars split(const Var& x, int64_t size, int64_t dim) {
  const int64_t length = x.size(existing_dim("split", x, dim));
  if (size < 0 || (size == 0 && length > 0))
    fail("split: cannot cut a dimension of size ", length, " into pieces of ", size);
  const int64_t count = length == 0 ? 1 : ceil_div(length, size);
  check_piece_count("split", count);
  Shape sizes(count, size);
  sizes.back() = length - (count - 1) * size;
  return split_with_sizes(x, sizes, dim);
}

Vars chunk(const Var& x, int64_t chunks, int64_t dim) {
  const int64_t length = x.size(existing_dim("chunk", x, dim));
  if (chunks < 1) fail("chunk: needs at least 1 chunk, not ", chunks);
  if (length > 0) return split(x, ceil_div(length, chunks), dim);
  check_piece_count("chunk", chunks);
  return split_with_sizes(x, Shape(chunks, 0), dim);
}

Vars split_evenly(const Var& x, int64_t count, int64_t dim) {
  const int64_t length = x.size(existing_dim("tensor_split", x, dim));
  if (count < 1) fail("tensor_split: needs at least 1 section, not ", count);
  check_piece_count("tensor_split", count);
  Shape sizes(count, length / count);
  std::fill_n(sizes.begin(), length % count, length / count + 1);
  return split_with_sizes(x, sizes, dim);
}

Vars split_at(const Var& x, const Shape& positions, int64_t dim) {
  const int d = existing_dim("tensor_split", x, dim);
  Vars pieces;
  for (int64_t start = 0; const int64_t position : positions + Shape{x.size(d)}) {
    const int64_t end = std::clamp<int64_t>(position < 0 ? position + x.size(d) : position, 0, x.size(d));
    pieces.push_back(narrow(x, d, start, std::max<int64_t>(end - start, 0)));
    start = end;
  }
  return pieces;
}

Vars unbind(const Var& x, int64_t dim) {
  const int d = existing_dim("unbind", x, dim);
  check_piece_count("unbind", x.size(d));
  Vars pieces;
  for (int64_t i = 0; i < x.size(d); ++i) pieces.push_back(cut_one("unbind", x, d, {Cut::Pick, i}));
  return pieces;
}

Vars broadcast_tensors(VarSpan vars) {
  Shape shape;
  for (const Var& var : vars) shape = broadcast_shapes("broadcast_tensors", shape, var.shape());
  Vars results;
  for (const Var& var : vars) results.push_back(broadcast_to(var, shape));
  return results;
}

}  // namespace tg
