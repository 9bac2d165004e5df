// Rows that copy a view, or copy a tensor with one of its views replaced.
#include "bindings/module.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/replacing.h"
#include "ops/shape/views.h"

namespace tg::python {
namespace {

Var packed_copy(const Var& part) { return copy_of(part, part.dtype()); }

Vars packed_copy(Vars parts) {
  for (Var& part : parts) part = packed_copy(part);
  return parts;
}

template <auto View>
struct Copied;

template <class Result, class... Parameters, Result (*View)(Parameters...)>
struct Copied<View> {
  static Result call(Parameters... arguments) { return packed_copy(View(arguments...)); }
};

template <auto View>
void bind_copy(Table& table, const char* view, const char* parameters, unsigned forms = kFunction) {
  table.add(forms, concat(view, "_copy", parameters).c_str(), Copied<View>::call,
            concat("A contiguous copy of what `", view, "` shows.").c_str());
}

}  // namespace

void bind_view_copies(Table& table) {
  table.add(kFunction, "alias_copy(input)", [](In x) { return packed_copy(x); }, "A contiguous copy.");
  table.add(kFunction, "slice_copy(input, dim=0, start=None, end=None, step=1)", Copied<slice_along>::call,
            "A contiguous copy of the slice start:end:step along `dim`.");
  bind_copy<as_strided>(table, "as_strided", "(input, size, stride, storage_offset=None)");
  bind_copy<detach>(table, "detach", "(input)");
  bind_copy<diagonal>(table, "diagonal", "(input, offset=0, dim1=0, dim2=1)");
  bind_copy<expand>(table, "expand", "(input, size)");
  bind_copy<narrow>(table, "narrow", "(input, dim, start, length)", kBoth);
  bind_copy<permute>(table, "permute", "(input, dims)");
  bind_copy<tg::select>(table, "select", "(input, dim, index)");
  bind_copy<split>(table, "split", "(input, split_size, dim=0)");
  bind_copy<split_with_sizes>(table, "split_with_sizes", "(input, split_sizes, dim=0)");
  bind_copy<squeeze>(table, "squeeze", "(input, dim=None)");
  bind_copy<transposed_matrix>(table, "t", "(input)");
  bind_copy<transpose>(table, "transpose", "(input, dim0, dim1)");
  bind_copy<unbind>(table, "unbind", "(input, dim=0)");
  bind_copy<unfold>(table, "unfold", "(input, dimension, size, step)");
  bind_copy<unsqueeze>(table, "unsqueeze", "(input, dim)");
  bind_copy<reshape>(table, "view", "(input, size)");
  bind_copy<as_complex>(table, "view_as_complex", "(input)");
  bind_copy<view_as_real>(table, "view_as_real", "(input)");

  table.add(kBoth, "slice_scatter(input, src, dim=0, start=None, end=None, step=1)", slice_scatter,
            "A copy with `src` in the slice start:end:step along `dim`.");
  table.add(kBoth, "select_scatter(input, src, dim, index)", select_scatter,
            "A copy with `src` in the place that `select` shows.");
  table.add(kBoth, "diagonal_scatter(input, src, offset=0, dim1=0, dim2=1)", diagonal_scatter,
            "A copy with `src` in the place that `diagonal` shows.");
  table.add(kBoth, "as_strided_scatter(input, src, size, stride, storage_offset=None)", as_strided_scatter,
            "A copy with `src` in the place that `as_strided` shows.");
}

}  // namespace tg::python
