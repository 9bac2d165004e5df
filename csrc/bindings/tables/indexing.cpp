// Rows for reading and writing at positions that tensors give.
#include "bindings/module.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/rearrange.h"
#include "ops/indexing/segments.h"
#include "ops/indexing/sparse_reads.h"
#include "ops/indexing/subscript.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

void put(const char* writer, In x, VarSpan indices, In values, bool accumulates) {
  Subscripts subscripts;
  for (const Var& index : indices) subscripts.push_back({.kind = Subscript::Array, .array = index});
  set_item(writer, x, subscripts, values, accumulates);
}

Vars positions_by_dimension(In x) { return unbind(nonzero(x.rank() == 0 ? view(x, {1}) : x), 1); }

Var scatter_reducing(In x, int64_t dim, In index, In source, std::string_view reduce) {
  if (reduce != "add" && reduce != "multiply")
    fail("scatter: reduce is 'add' or 'multiply', not '", reduce, "'");
  return scatter(x, dim, index, source).reduced(reduce == "add" ? "sum" : "prod", true);
}

Var scaled(In source, In alpha) { return is_number(alpha, 1) ? source : source * alpha; }

// A row for the copying form, and one that writes only to the places concerned.
template <auto Place, class... Parameters>
void bind_placement(Table& table, const char* name, const char* parameters, const char* doc = "") {
  static const char* const writer = lasting(concat(name, "_"));
  table.add(
      kBoth, concat(name, parameters).c_str(),
      [](In x, int64_t dim, In index, Parameters... rest) { return Place(x, dim, index, rest...).result(); },
      doc);
  table.add(
      kMethod, concat(writer, parameters).c_str(),
      [](In x, int64_t dim, In index, Parameters... rest) { Place(x, dim, index, rest...).write(writer); },
      in_place_doc(name).c_str());
}

Placement scatter_adding(In x, int64_t dim, In index, In source) {
  return scatter(x, dim, index, source).adding();
}
Placement add_slices(In x, int64_t dim, In index, In source, In alpha) {
  return index_slices("index_add", x, dim, index, scaled(source, alpha)).adding();
}
Placement copy_slices(In x, int64_t dim, In index, In source) {
  return index_slices("index_copy", x, dim, index, source);
}

Placement fill_slices(In x, int64_t dim, In index, In value) {
  check_single("index_fill", value);
  return index_slices("index_fill", x, dim, index, value);
}

Var reduce_slices(In x, int64_t dim, In index, In source, Text reduce, bool includes_self) {
  if (reduce != "prod" && reduce != "mean" && reduce != "amax" && reduce != "amin")
    fail("index_reduce: reduce is 'prod', 'mean', 'amax' or 'amin', not '", reduce, "'; index_add sums");
  return index_slices("index_reduce", x, dim, index, source).reduced(reduce, includes_self);
}

}  // namespace

void bind_indexing(Table& table) {
  table.add(
      kBoth, "gather(input, dim, index, *, sparse_grad=False)",
      [](In x, int64_t dim, In index, bool sparse) {
        return sparse ? gather_with_sparse_gradient(x, dim, index) : gather(x, dim, index);
      },
      "out[..., i, ...] = input[..., index[..., i, ...], ...], along `dim`.\nWith `sparse_grad`, a leaf gets "
      "a sparse gradient.");
  table.add(kBoth, "index_select(input, dim, index)", index_select,
            "The slices along `dim` at these positions.");
  table.add(kBoth, "take_along_dim(input, indices, dim=None)", take_along_dim,
            "Like `gather`, but the other dimensions broadcast.");
  table.add(kBoth, "take(input, index)", take, "The elements at these positions of the flattened input.");
  table.add(kBoth, "masked_select(input, mask)", masked_select,
            "A vector of the elements where the mask is true.");
  table.add(kBoth, "nonzero(input)", nonzero,
            "The positions of the nonzero elements: one row each, or with `as_tuple` one vector for each "
            "dimension.");
  table.add(kBoth, "nonzero(input, *, as_tuple)", [](In x, bool as_tuple) {
    return as_tuple ? py::object(to_python(positions_by_dimension(x))) : to_python(nonzero(x));
  });
  table.add(kBoth, "nonzero_static(input, *, size, fill_value=-1)", nonzero_static,
            "`nonzero`, cut or padded to `size` rows, so that vmap and replay take it.");
  table.add(kBoth, "argwhere(input)", nonzero, "The positions of the nonzero elements, one row each.");
  table.add(kFunction, "where(condition)", positions_by_dimension);

  bind_placement<scatter, In>(
      table, "scatter", "(input, dim, index, src: Operand)",
      "out[..., index[..., i, ...], ...] = src[..., i, ...], along `dim`. The last write to a place wins.");
  bind_placement<scatter, In>(table, "scatter", "(input, dim, index, *, value: Operand)");
  table.add(kAllForms, "scatter(input, dim, index, src: Operand, *, reduce)", scatter_reducing);
  table.add(kAllForms, "scatter(input, dim, index, *, value: Operand, reduce)", scatter_reducing);
  bind_placement<scatter_adding, In>(table, "scatter_add", "(input, dim, index, src)",
                                     "Like `scatter`, but adds.");
  table.add(
      kAllForms, "scatter_reduce(input, dim, index, src, reduce, *, include_self=True)",
      [](In x, int64_t dim, In index, In source, std::string_view reduce, bool includes_self) {
        return scatter(x, dim, index, source).reduced(reduce, includes_self);
      },
      "Like `scatter`, but combines with 'sum', 'prod', 'mean', 'amax' or 'amin'.");
  bind_placement<add_slices, In, In>(table, "index_add", "(input, dim, index, source, *, alpha: Operand=1)",
                                     "Adds alpha times the source's slices at these positions along `dim`.");
  table.add(kAllForms, "index_reduce(input, dim, index, source, reduce, *, include_self=True)", reduce_slices,
            "Like `index_add`, but combines with 'prod', 'mean', 'amax' or 'amin'.");
  table.add(kFunction,
            "segment_reduce(data, reduce, *, lengths=None, offsets=None, axis=0, unsafe=False, initial=None)",
            segment_reduce,
            "The 'sum', 'prod', 'mean', 'max' or 'min' of each run along `axis`, starting from `initial`.\n"
            "Give the runs' `lengths` or the `offsets` between them. `unsafe` skips the check of those.");
  bind_placement<copy_slices, In>(table, "index_copy", "(input, dim, index, source)",
                                  "Puts the source's slices at these positions along `dim`.");
  bind_placement<fill_slices, In>(table, "index_fill", "(input, dim, index, value: Operand)",
                                  "Sets the slices at these positions along `dim` to `value`.");
  table.add(
      kBoth, "index_put(input, indices, values, accumulate=False)",
      [](In x, VarSpan indices, In values, bool accumulates) {
        Var result = clone(x);
        put("index_put", result, indices, values, accumulates);
        return result;
      },
      "A copy after `copy[indices] = values`, or after adding them with `accumulate`.");
  table.add(
      kMethod, "index_put_(self, indices, values, accumulate=False)",
      [](In x, VarSpan indices, In values, bool accumulates) {
        put("index_put_", x, indices, values, accumulates);
      },
      "The in-place form of `index_put`.");
  table.add(
      kBoth, "put(input, index, source, accumulate=False)",
      [](In x, In index, In source, bool adds) { return put_flat(x, index, source).adding(adds).result(); },
      "A copy with the source's elements set, or added, at these positions of the flattened input.");
  table.add(
      kMethod, "put_(self, index, source, accumulate=False)",
      [](In x, In index, In source, bool adds) { put_flat(x, index, source).adding(adds).write("put_"); },
      "The in-place form of `put`.");
  table.add(kAllForms, "masked_scatter(input, mask, source)", masked_scatter,
            "The source's elements, in order, where the mask is true, and the input elsewhere.");
  table.add(kMethod, "fill_diagonal_(self, fill_value: Operand, wrap=False)", fill_diagonal,
            "Sets the main diagonal. With `wrap`, it starts again below each square of a tall matrix.");
  table.add(kFunction, "unravel_index(indices, shape)", unravel_index,
            "The coordinates of flat positions, one tensor for each dimension.");
}

}  // namespace tg::python
