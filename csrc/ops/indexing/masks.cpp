// The functions of indexing.h that find or fill the places where a mask is true.
#include "autograd/families.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

class Nonzero final : public Constant {
 public:
  Nonzero() : Constant("nonzero") {}
  Specs infer(const Operands& in) const override {
    if (in[0].device() == Device::Meta) kernels::fail_without_elements(name());
    return {{{kernels::count_true(in[0]), in[0].rank()}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::true_positions(in[0], out[0]); }
  Vars batch(const Batch&) const override {
    fail("nonzero: the result's shape depends on the values, which vmap cannot batch; use where");
  }
};
const Nonzero nonzero_op;

}  // namespace

Var nonzero(const Var& x) { return apply(nonzero_op, {cast(x, DType::Bool)}); }

Var nonzero_static(const Var& x, int64_t count, int64_t filler) {
  if (count < 0) fail("nonzero_static: the size must not be negative, but is ", count);
  if (x.rank() == 0 || x.numel() == 0) return full({count, x.rank()}, filler, DType::Int64, x.device());
  if (is_at_hand(x)) {
    const Var all = nonzero(x);
    if (all.size(0) >= count) return clone(narrow(all, 0, 0, count));
    return cat({all, full({count - all.size(0), x.rank()}, filler, DType::Int64, x.device())}, 0);
  }
  // The k-th nonzero element is the first at which more than k have been seen.
  const Var positions =
      searchsorted(cumsum(flatten(cast(x, DType::Bool)), 0), arange(count, x.device()), true);
  const Var coordinates = stack(unravel_index(clamp_max(positions, x.numel() - 1), x.shape()), 1);
  return where(unsqueeze(lt(positions, x.numel()), 1), coordinates, filler);
}

Var masked_select(const Var& x, const Var& mask) {
  if (mask.dtype() != DType::Bool) fail("masked_select: the mask must be bool, not ", mask.dtype());
  const Vars both = broadcast_tensors({x, mask});
  Places places =
      Places::picking("masked_select", flatten(both[0]), 0, {select(nonzero(flatten(both[1])), 1, 0)}, false);
  places.indexing.are_distinct = true;
  return places.read();
}

Var masked_scatter(const Var& x, const Var& mask, const Var& source) {
  if (mask.dtype() != DType::Bool || source.dtype() != x.dtype())
    fail("masked_scatter: needs a bool mask and a source of ", x.dtype(), ", not ", mask.dtype(), " and ",
         source.dtype());
  const Shape shape = broadcast_shapes("masked_scatter", x.shape(), mask.shape());
  const Var flags = flatten(broadcast_to(mask, shape));
  if (const Var positions = is_at_hand(flags) && x.device() == Device::Cpu && source.device() == Device::Cpu
                                ? nonzero(flags)
                                : Var();
      positions && positions.size(0) <= source.numel()) {
    Places places{
        {"masked_scatter", 1, 0, false, true}, flatten(broadcast_to(x, shape)), {select(positions, 1, 0)}};
    return Placement(std::move(places), narrow(flatten(source), 0, 0, positions.size(0)), shape).result();
  }
  const Var taken = cumsum(flags, 0);
  check_range("masked_scatter: the count of elements taken from the source", taken, 0,
              static_cast<double>(source.numel()));
  if (source.numel() == 0) return clone(broadcast_to(x, shape));
  return where(mask, view(take(source, taken - 1), shape), x);
}

}  // namespace tg
