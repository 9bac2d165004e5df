#include "ops/indexing/subscript.h"

#include "autograd/witness.h"
#include "autograd/write.h"
#include "kernels/convert.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

bool is_mask(const Var& array) { return array.dtype() == DType::Bool || array.dtype() == DType::UInt8; }

int dims_consumed(const Subscript& subscript) {
  if (subscript.kind == Subscript::NewAxis || subscript.kind == Subscript::Ellipsis) return 0;
  return subscript.kind == Subscript::Array && is_mask(subscript.array) ? subscript.array.rank() : 1;
}

Cut range_of(const Subscript& slice, int64_t size) {
  if (slice.step == 0) fail<ErrorKind::Value>("index: a slice's step cannot be zero");
  const int64_t lowest = slice.step > 0 ? 0 : -1;
  const auto clamped = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
  };
  const int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  const int64_t start = clamped(slice.start);
  const int64_t distance = step > 0 ? clamped(slice.stop) - start : start - clamped(slice.stop);
  return {Cut::Range, start, std::max<int64_t>(ceil_div(distance, std::abs(step)), 0), step};
}

// The integers and slices as one view, and the arrays that then index its dimensions.
class Resolved {
 public:
  Resolved(const Var& x, const Subscripts& subscripts) : x_(x) {
    int consumed = 0;
    for (const Subscript& subscript : subscripts) consumed += dims_consumed(subscript);
    if (consumed > x.rank())
      fail<ErrorKind::Index>("index: ", consumed, " indices are too many for shape ", x.shape());
    if (std::ranges::count(subscripts, Subscript::Ellipsis, &Subscript::kind) > 1)
      fail<ErrorKind::Index>("index: can hold only one ellipsis");
    const auto is_array = [](const Subscript& s) {
      return s.array && (s.array.rank() > 0 || is_mask(s.array));
    };
    // Beside a real array, a gathered integer could move that array's dimensions to the front.
    may_gather_integers_ = witness() && std::ranges::none_of(subscripts, is_array);
    only_adds_axes_ = std::ranges::all_of(subscripts, [](const Subscript& s) {
      return dims_consumed(s) == 0 ||
             (s.kind == Subscript::Slice && s.start == 0 && s.stop == INT64_MAX && s.step == 1);
    });
    for (const Subscript& subscript : subscripts) {
      switch (subscript.kind) {
        case Subscript::Integer: pick(subscript.start); break;
        case Subscript::Slice: add(range_of(subscript, x.size(dim_))); break;
        case Subscript::NewAxis: add({Cut::NewAxis}); break;
        case Subscript::Ellipsis: keep(x.rank() - consumed); break;
        case Subscript::Array: add_array(subscript.array); break;
      }
    }
    keep(x.rank() - dim_);
  }

  bool has_arrays() const { return !arrays_.empty(); }
  bool stands_for_view() const { return stands_for_view_; }
  Var view() const { return is_whole_ && has_arrays() ? x_ : cut("index", x_, cuts_, only_adds_axes_); }

  // Arrays that are not neighbours put their dimensions first.
  Places places() const {
    if (std::optional<Places> merged = places_in_merged_dims()) return std::move(*merged);
    Vars indices;
    Dims dims;
    const int first = arrays_[0].dim;
    for (const auto& [array, dim] : arrays_) {
      const Vars columns =
          !is_mask(array) ? Vars{array} : unbind(nonzero(array.rank() == 0 ? unsqueeze(array, 0) : array), 1);
      for (int i = 0; i < columns.size(); ++i) dims.push_back(dim + i);
      indices.append(columns);
    }
    const bool are_neighbours =
        std::ranges::all_of(dims, [&](int64_t dim) { return dim < first + dims.size(); });
    Dims front(dims.size());
    for (int i = 0; i < front.size(); ++i) front[i] = i;
    Places places = Places::picking("index", are_neighbours ? view() : movedim(view(), dims, front),
                                    are_neighbours ? first : 0, indices, true);
    places.indexing.are_distinct = arrays_.size() == 1 && is_mask(arrays_[0].array);
    return places;
  }

  // The only array, if it is a mask, shaped to broadcast against the view.
  Var sole_mask() const {
    const auto& [array, dim] = arrays_[0];
    if (arrays_.size() > 1 || array.dtype() != DType::Bool) return {};
    const Var mask = array.device() == Device::Cpu ? to_device(array, x_.device()) : array;
    return tg::view(mask, array.shape() + Shape(view_rank_ - dim - array.rank(), 1));
  }

 private:
  struct PlacedArray {
    Var array;
    int dim;
  };

  // A lone mask over dimensions that can be viewed as one needs a single index.
  std::optional<Places> places_in_merged_dims() const {
    const auto& [mask, dim] = arrays_[0];
    if (arrays_.size() > 1 || !is_mask(mask) || mask.rank() < 2) return std::nullopt;
    const Var table = view();
    const Shape merged =
        table.shape().first(dim) + Shape{mask.numel()} + table.shape().last(view_rank_ - dim - mask.rank());
    if (!table.value().viewed(merged)) return std::nullopt;
    Places places =
        Places::picking("index", tg::view(table, merged), dim, {select(nonzero(flatten(mask)), 1, 0)}, true);
    places.indexing.are_distinct = true;
    return places;
  }

  void add(const Cut& cut) {
    is_whole_ &= cut.kind == Cut::Range && cut.step == 1 && cut.length == x_.size(dim_);
    cuts_.push_back(cut);
    dim_ += cut.kind == Cut::NewAxis ? 0 : 1;
    view_rank_ += cut.kind == Cut::Pick ? 0 : 1;
  }
  void keep(int count) {
    for (int i = 0; i < count; ++i) add({Cut::Range, 0, x_.size(dim_)});
  }
  void pick(int64_t index) {
    const int64_t size = x_.size(dim_);
    if (index < -size || index >= size)
      fail<ErrorKind::Index>("index: index ", index, " is outside dimension ", dim_, " of size ", size);
    add({Cut::Pick, index < 0 ? index + size : index});
  }

  void add_array(const Var& array) {
    if (is_inexact(array.dtype()) && array.numel() > 0)
      fail<ErrorKind::Index>("index: needs integers or a mask, not ", array.dtype());
    if (!is_mask(array) && array.rank() == 0 && !array.current().level) {
      if (array.device() == Device::Meta) kernels::fail_without_elements("index");
      // A 0-d index picks a view. A recording cannot fix its value, so there it gathers.
      if (!may_gather_integers_ || array.device() > x_.device() || !witness()->varies(array.value()))
        return pick(kernels::read<int64_t>(array.value()));
    }
    stands_for_view_ |= may_gather_integers_ && !is_mask(array) && (open_tracer() || !array.current().level);
    arrays_.push_back({array, view_rank_});
    if (!is_mask(array)) return keep(1);
    if (array.rank() == 0) return add({Cut::NewAxis});
    if (const Shape covered = x_.shape().first(dim_ + array.rank()).last(array.rank());
        covered != array.shape()) {
      fail<ErrorKind::Index>("index: a mask of shape ", array.shape(), " does not fit the sizes ", covered,
                             " of shape ", x_.shape());
    }
    keep(array.rank());
  }

  const Var& x_;
  Cuts cuts_;
  SmallVector<PlacedArray, 2> arrays_;
  int dim_ = 0, view_rank_ = 0;
  bool is_whole_ = true, only_adds_axes_ = false, may_gather_integers_ = false, stands_for_view_ = false;
};

// A value may have more dimensions than its place, if the extra ones have size 1.
Var without_leading_ones(const Var& value, int rank) {
  int extra = 0;
  while (value.rank() - extra > rank && value.size(extra) == 1) ++extra;
  return extra == 0 ? value : view(value, value.shape().last(value.rank() - extra));
}

}  // namespace

Var get_item(const Var& x, const Subscripts& subscripts) {
  const Resolved resolved(x, subscripts);
  if (!resolved.has_arrays()) return resolved.view();
  Var picked = resolved.places().read();
  if (resolved.stands_for_view()) witness()->stands_for_view(picked.value(), x.value());
  return picked;
}

void set_item(const char* writer, const Var& x, const Subscripts& subscripts, const Var& value,
              bool accumulates) {
  const Resolved resolved(x, subscripts);
  const Var source = value.value().is_number() ? fill_value(writer, value, x.dtype()) : value;
  if (!resolved.has_arrays()) {
    const Var target = resolved.view();
    const Var fitted = without_leading_ones(source, target.rank());
    return accumulates ? add.in_place(writer, target, {target, fitted}) : write(writer, target, fitted);
  }
  // One value under one mask needs no positions, so vmap can batch it.
  if (const Var mask = source.rank() == 0 && !accumulates ? resolved.sole_mask() : Var())
    return masked_fill_in_place(writer, resolved.view(), mask, source);
  const Places places = resolved.places();
  Placement(places, without_leading_ones(source, places.shape().size()), places.table.shape())
      .adding(accumulates)
      .write(writer);
}

}  // namespace tg
