#include "ops/indexing/replacing.h"

#include "autograd/write.h"
#include "ops/indexing/subscript.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

void replace_view(const char* op, const Var& part, const Var& source) {
  if (source.shape() != part.shape())
    fail(op, ": a source of shape ", source.shape(), " cannot replace a part of shape ", part.shape());
  write(op, part, source);
}

}  // namespace

Var slice_along(const Var& x, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                int64_t step) {
  if (step < 1) fail("slice: the step must be positive, not ", step);
  Subscripts subscripts;
  for (int d = wrap_dim("slice", dim, x.rank()); d > 0; --d)
    subscripts.push_back({Subscript::Slice, 0, INT64_MAX});
  subscripts.push_back({Subscript::Slice, start.value_or(0), end.value_or(INT64_MAX), step});
  return get_item(x, subscripts);
}

Var slice_scatter(const Var& x, const Var& source, int64_t dim, std::optional<int64_t> start,
                  std::optional<int64_t> end, int64_t step) {
  Var result = clone(x);
  replace_view("slice_scatter", slice_along(result, dim, start, end, step), source);
  return result;
}

Var select_scatter(const Var& x, const Var& source, int64_t dim, int64_t index) {
  Var result = clone(x);
  replace_view("select_scatter", select(result, dim, index), source);
  return result;
}

Var diagonal_scatter(const Var& x, const Var& source, int64_t offset, int64_t dim1, int64_t dim2) {
  Var result = clone(x);
  replace_view("diagonal_scatter", diagonal(result, offset, dim1, dim2), source);
  return result;
}

// The layout refers to the memory of x, so x is laid out again in new memory, gaps and all.
Var as_strided_scatter(const Var& x, const Var& source, const Shape& shape, const Strides& strides,
                       std::optional<int64_t> offset) {
  const Tensor& place = x.value();
  const bool keeps_layout = x.numel() > 0 && !overlaps_itself(x.shape(), place.strides()) &&
                            std::ranges::none_of(place.strides(), [](int64_t step) { return step < 0; });
  Strides own = keeps_layout ? place.strides() : contiguous_strides(x.shape());
  // Under vmap the gaps may be the other samples, which no sample's layout counts.
  if (x.current().level) own = dense_strides_like(x.shape(), own);
  const int64_t start = keeps_layout ? place.byte_offset() / item_size(x.dtype()) : 0;
  const bool has_no_gaps = own == contiguous_strides(x.shape());
  const Var memory =
      has_no_gaps ? copy_of(x, x.dtype())
                  : zeros({x.numel() > 0 ? extent_of(x.shape(), own).length() : 0}, x.dtype(), x.device());
  if (!has_no_gaps) write("as_strided_scatter", as_strided(memory, x.shape(), own, 0), x);
  const int64_t shift = checked_add("as_strided_scatter", offset.value_or(start), -start);
  replace_view("as_strided_scatter", as_strided(memory, shape, strides, shift), source);
  return has_no_gaps ? memory : clone(as_strided(memory, x.shape(), own, 0));
}

}  // namespace tg
