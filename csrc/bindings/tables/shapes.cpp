// Rows for views and rearrangements.
#include "bindings/exchange/data.h"
#include "bindings/module.h"
#include "ops/indexing/rearrange.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

const Var& unfollowed(const Var& x) {
  if (!x.current().is_plain() || x.state().cell || x.state().gradient_owner) {
    fail(
        "cannot change the shape of a tensor that has a derivative in place; assign the result of the op "
        "without the underscore");
  }
  return x;
}

// x.squeeze_(), and its like: the same elements under a new layout, so its base and its views still find it.
void become(const Var& x, const Var& view) { unfollowed(x).state().value = view.value(); }

void transpose_in_place(In x, int64_t a, int64_t b) { become(x, transpose(x, a, b)); }

Var reinterpreted(In x, DType dtype) {
  if (dtype == x.dtype()) return view(x, x.shape());
  if (is_tracked(x))
    fail("view: the bits of ", x.dtype(), " as ", dtype, " have no derivative; call detach() first");
  const Tensor& from = x.value();
  const int64_t old_size = item_size(from.dtype());
  const int64_t size = item_size(dtype);
  Shape shape = from.shape();
  Strides strides = from.strides();
  bool fits = reinterpret_cast<uintptr_t>(from.bytes()) % item_size(real_dtype(dtype)) == 0;
  if (size != old_size) {
    fits = fits && x.rank() > 0 && strides.back() == 1;
    for (int d = 0; fits && d < x.rank(); ++d) {
      int64_t& scaled = d + 1 < x.rank() ? strides[d] : shape[d];
      fits = scaled * old_size % size == 0;
      scaled = scaled * old_size / size;
    }
  }
  if (!fits) fail("view: shape ", x.shape(), " with strides ", from.strides(), " cannot be seen as ", dtype);
  Var result = detach(x);
  result.state().value = {Ref<Storage>::share(from.storage()), from.byte_offset(), shape, strides, dtype};
  return result;
}

Shape broadcast_all(py::handle shapes) {
  Shape result;
  for (const py::handle shape : py::iter(shapes))
    result = broadcast_shapes("broadcast_shapes", result, Argument<Shape>::load(shape));
  count_elements(result);
  return result;
}

// A 0-d tensor counts the pieces, and a vector holds the positions.
Vars split_by_tensor(In x, In sections, int64_t dim) {
  if (!is_integer(sections.dtype()) || sections.rank() > 1)
    fail<ErrorKind::Type>("tensor_split: needs a count or a vector of positions, not ", sections.dtype(),
                          " of shape ", sections.shape());
  const py::object given = list_of(sections);
  return sections.rank() == 0 ? split_evenly(x, Argument<int64_t>::load(given), dim)
                              : split_at(x, Argument<Shape>::load(given), dim);
}

// hsplit, vsplit and dsplit take only a count that gives equal pieces.
Vars split_equally(In x, int64_t count, int64_t dim) {
  Vars pieces = split_evenly(x, count, dim);
  if (x.size(dim) % count != 0)
    fail("cannot cut a dimension of size ", x.size(dim), " into ", count, " equal pieces; use tensor_split");
  return pieces;
}

int64_t column_dim(In x) { return x.rank() > 1 ? 1 : 0; }

template <int Rank>
py::object at_least(VarSpan tensors) {
  const Vars results = with_rank_at_least(tensors, Rank);
  return results.size() == 1 ? to_python(results[0]) : to_python(results);
}

Var column_stack(VarSpan tensors) {
  Vars columns;
  for (const Var& x : tensors) columns.push_back(x.rank() < 2 ? view(x, {x.numel(), 1}) : x);
  return cat(columns, 1);
}

Var cartesian_product(VarSpan axes) {
  const Vars grids = meshgrid(axes, "ij");
  return axes.size() == 1 ? axes[0] : flatten(stack(grids, -1), 0, -2);
}

void bind_views(Table& table) {
  table.add(kMethod, "view(self, *size)", view,
            "A view under another shape, in which one size may be -1. Refuses strides that do not allow it.");
  table.add(kMethod, "view(self, dtype)", reinterpreted);
  table.add(
      kMethod, "view_as(self, other)", [](In x, In other) { return view(x, other.shape()); },
      "`view`, in the other tensor's shape.");
  table.add(kBoth, "reshape(input, *shape)", reshape,
            "The elements under another shape: a view if the strides allow it, or else a copy.");
  table.add(
      kMethod, "reshape_as(self, other)", [](In x, In other) { return reshape(x, other.shape()); },
      "`reshape`, in the other tensor's shape.");
  table.add(kBoth, "flatten(input, start_dim=0, end_dim=-1)", flatten,
            "Merges the dimensions from `start_dim` to `end_dim`.");
  table.add(
      kBoth, "ravel(input)", [](In x) { return flatten(contiguous(x)); },
      "All the elements, as a contiguous vector.");
  table.add(kBoth, "unflatten(input, dim, sizes)", unflatten, "Splits one dimension into several.");
  table.add(kBoth, "squeeze(input, *dim=None)", squeeze,
            "Removes the dimensions of size 1, or those among `dim`.");
  table.add(kBoth, "unsqueeze(input, dim)", unsqueeze, "Inserts a dimension of size 1.");
  table.add(
      kMethod, "squeeze_(self, *dim=None)",
      [](In x, const std::optional<Dims>& dims) { become(x, squeeze(x, dims)); },
      "The in-place form of `squeeze`, for a tensor that has no derivative.");
  table.add(
      kMethod, "unsqueeze_(self, dim)", [](In x, int64_t dim) { become(x, unsqueeze(x, dim)); },
      "The in-place form of `unsqueeze`, for a tensor that has no derivative.");
  table.add(kMethod, "transpose_(self, dim0, dim1)", transpose_in_place,
            "The in-place form of `transpose`, for a tensor that has no derivative.");
  table.add(
      kMethod, "t_(self)", [](In x) { become(x, transposed_matrix(x)); },
      "The in-place form of `t`, for a tensor that has no derivative.");
  table.add(kMethod, "expand(self, *size)", expand,
            "A view that repeats dimensions of size 1, and adds leading ones. A size of -1 is kept.");
  table.add(
      kMethod, "expand_as(self, other)", [](In x, In other) { return expand(x, other.shape()); },
      "`expand`, to the other tensor's shape.");
  table.add(kBoth, "broadcast_to(input, *size)", expand, "A view broadcast to `size`.");
  table.add(kFunction, "broadcast_tensors(*tensors)", broadcast_tensors,
            "Views of all the tensors in their common shape.");
  table.add(kFunction, "_broadcast_shapes(shapes)", broadcast_all);
  table.add(kBoth, "permute(input, *dims)", permute, "A view with the dimensions in this order.");
  table.add(kBoth, "transpose(input, dim0, dim1)", transpose, "A view with two dimensions swapped.");
  table.add(kBoth, "swapaxes(input, axis0, axis1)", transpose, "`transpose`, under NumPy's names.");
  table.add(kMethod, "swapaxes_(self, axis0, axis1)", transpose_in_place,
            "The in-place form of `swapaxes`, for a tensor that has no derivative.");
  table.alias("swapdims", "transpose");
  table.add(kBoth, "t(input)", transposed_matrix, "A view of a matrix transposed.");
  table.add(kBoth, "adjoint(input)", adjoint, "The conjugate transpose of the last two dimensions.");
  table.add(kBoth, "movedim(input, source, destination)", movedim,
            "A view with dimensions moved, and the others in their order.");
  table.alias("moveaxis", "movedim");
  table.add(kBoth, "narrow(input, dim, start, length)", narrow, "A view of `length` slices along `dim`.");
  table.add(kBoth, "select(input, dim, index)", select, "A view of one slice, without that dimension.");
  table.add(kBoth, "diagonal(input, offset=0, dim1=0, dim2=1)", diagonal,
            "A view of a diagonal, as the last dimension.");
  table.add(kMethod, "unfold(self, dimension, size, step)", unfold,
            "A view of sliding windows, as a new last dimension.");
  const char* split_doc = "Views of pieces of one size, or of the sizes listed.";
  table.add(kFunction, "split(tensor, split_size_or_sections, dim=0)", split, split_doc);
  table.add(kFunction, "split(tensor, split_size_or_sections: Sequence[int], dim=0)", split_with_sizes);
  table.add(kMethod, "split(self, split_size, dim=0)", split, split_doc);
  table.add(kMethod, "split(self, split_size: Sequence[int], dim=0)", split_with_sizes);
  table.add(kBoth, "chunk(input, chunks, dim=0)", chunk,
            "Views of at most `chunks` equal pieces; the last may be smaller.");
  table.add(kBoth, "unbind(input, dim=0)", unbind, "Views of all the slices along `dim`.");
  table.add(kBoth, "split_with_sizes(input, split_sizes, dim=0)", split_with_sizes,
            "Views of pieces of the sizes listed.");
  table.add(kBoth, "tensor_split(input, sections, dim=0)", split_evenly,
            "Views of this many nearly equal pieces, or of the pieces between these positions.");
  table.add(kBoth, "tensor_split(input, indices, dim=0)", split_at);
  table.add(kBoth, "tensor_split(input, tensor_indices_or_sections, dim=0)", split_by_tensor);
  table.add(
      kBoth, "hsplit(input, sections)",
      [](In x, int64_t count) { return split_equally(x, count, column_dim(x)); },
      "`tensor_split` along the columns.");
  table.add(kBoth, "hsplit(input, indices)",
            [](In x, const Shape& positions) { return split_at(x, positions, column_dim(x)); });
  table.add(
      kBoth, "vsplit(input, sections)", [](In x, int64_t count) { return split_equally(x, count, 0); },
      "`tensor_split` along the rows.");
  table.add(kBoth, "vsplit(input, indices)",
            [](In x, const Shape& positions) { return split_at(x, positions, 0); });
  table.add(
      kBoth, "dsplit(input, sections)", [](In x, int64_t count) { return split_equally(x, count, 2); },
      "`tensor_split` along the third dimension.");
  table.add(kBoth, "dsplit(input, indices)",
            [](In x, const Shape& positions) { return split_at(x, positions, 2); });
  table.alias("unsafe_chunk", "chunk");
  table.alias("unsafe_split", "split");
  table.alias("unsafe_split_with_sizes", "split_with_sizes");
  table.add(kBoth, "as_strided(input, size, stride, storage_offset=None)", as_strided,
            "A view with this layout in the input's memory, which it must not leave.");
  table.add(
      kMethod, "as_strided_(self, size, stride, storage_offset=None)",
      [](In x, Ints size, Ints stride, std::optional<int64_t> offset) {
        x.set_data(as_strided(unfollowed(x), size, stride, offset));
      },
      "The in-place form of `as_strided`, for a tensor that has no derivative.");
  table.add(kFunction, "atleast_1d(*tensors)", at_least<1>, "Each tensor, with at least one dimension.");
  table.add(kFunction, "atleast_2d(*tensors)", at_least<2>,
            "Each tensor, with at least two dimensions; a vector becomes a row.");
  table.add(kFunction, "atleast_3d(*tensors)", at_least<3>,
            "`atleast_2d`, and then a last dimension for matrices.");
}

void bind_rearrangements(Table& table) {
  using Dim = std::optional<int64_t>;
  table.add(kFunction, "cat(tensors, dim=0)", cat, "Joins tensors along one of their dimensions.");
  table.alias("concat", "cat");
  table.alias("concatenate", "cat");
  table.add(kFunction, "stack(tensors, dim=0)", stack, "Joins tensors of one shape along a new dimension.");
  table.add(kFunction, "hstack(tensors)", hstack,
            "Joins vectors end to end, and anything larger along its columns.");
  table.add(kFunction, "vstack(tensors)", vstack, "Joins along the rows; a vector counts as one row.");
  table.add(kBoth, "flip(input, *dims)", flip, "A copy with these dimensions reversed.");
  table.add(kBoth, "roll(input, shifts, dims=None)", roll,
            "Shifts the elements, wrapping around. Without `dims`, as if flattened.");
  table.add(kMethod, "repeat(self, *repeats)", repeat,
            "A copy with the whole tensor repeated along each dimension.");
  table.add(kBoth, "tile(input, *dims)", tile, "Like `repeat`, but missing leading counts are 1.");
  table.add(
      kBoth, "repeat_interleave(input, repeats: Operand, dim=None, *, output_size=None)", repeat_interleave,
      "Repeats each slice along `dim`, or each element. With the counts alone, it repeats 0, 1, 2, ...");
  table.add(kFunction, "repeat_interleave(repeats, *, output_size=None)", [](In repeats, Dim size) {
    return repeat_interleave(arange(repeats.numel(), repeats.device()), repeats, 0, size);
  });
  table.add(kFunction, "meshgrid(*tensors, indexing=None)", meshgrid,
            "Views of the coordinates on the grid of these axes. `indexing` is 'ij' by default, or 'xy'.");
  table.add(kAllForms, "tril(input, diagonal=0)", tril, "Zeroes what lies above a diagonal.");
  table.add(kAllForms, "triu(input, diagonal=0)", triu, "Zeroes what lies below a diagonal.");
  table.add(kBoth, "diag(input, diagonal=0)", diag, "A vector as a diagonal matrix, or a matrix's diagonal.");
  table.add(kBoth, "diag_embed(input, offset=0, dim1=-2, dim2=-1)", diag_embed,
            "Diagonal matrices from the last dimension.");
  table.add(
      kBoth, "diagflat(input, offset=0)", [](In x, int64_t offset) { return diag_embed(flatten(x), offset); },
      "All the elements as a diagonal matrix.");
  table.add(kFunction, "block_diag(*tensors)", block_diag,
            "The matrices along the diagonal of one matrix of zeros.");
  table.add(
      kFunction, "dstack(tensors)", [](VarSpan tensors) { return cat(with_rank_at_least(tensors, 3), 2); },
      "Joins along the third dimension.");
  table.add(kFunction, "column_stack(tensors)", column_stack,
            "Joins along the columns; a vector counts as one column.");
  table.alias("row_stack", "vstack");
  table.add(kFunction, "cartesian_prod(*tensors)", cartesian_product,
            "One row for each choice of an element from every vector.");
  table.add(kBoth, "fliplr(input)", [](In x) { return flip(x, {1}); }, "A copy with the columns reversed.");
  table.add(
      kBoth, "flipud(input)",
      [](In x) {
        if (x.rank() == 0) fail("flipud: a 0-d tensor has no rows");
        return flip(x, {0});
      },
      "A copy with the rows reversed.");
  table.add(
      kBoth, "rot90(input, k=1, dims=None)",
      [](In x, int64_t turns, const std::optional<Dims>& plane) {
        return rot90(x, turns, plane.value_or(Dims{0, 1}));
      },
      "Turns `k` quarters, from the first of `dims` towards the second; by default they are (0, 1).");
}

}  // namespace

void bind_shapes(Table& table) {
  bind_views(table);
  bind_rearrangements(table);
}

}  // namespace tg::python
