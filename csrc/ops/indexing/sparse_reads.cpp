#include "ops/indexing/sparse_reads.h"

#include "autograd/basic_ops.h"
#include "autograd/sparse/gradient.h"
#include "autograd/tape.h"
#include "kernels/host/sparse.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// (table, places (k, n), what was read there) -> the last of these, now with a gradient for the table
class SparseRead final : public SparseReader {
 public:
  SparseRead(const char* name, std::optional<int64_t> padding_row)
      : SparseReader(name), padding_row_(padding_row) {}

  Specs infer(const Operands& in) const override {
    return {{.shape = in[2].shape(), .dtype = in[2].dtype(), .shared_input = 2}};
  }
  void run(const Operands&, const Operands&) const override {}
  Reads reads(uint32_t) const override { return {.inputs = 2}; }
  Vars composite(VarSpan) const override { fail(name(), ": a sparse gradient cannot be batched"); }

  SparsePart sparse_vjp(const Var& seed, const Saved& saved) const override {
    const Var& places = saved.input(1);
    const Shape& shape = saved.shape(0);
    const Var values = reshape(seed, Shape{places.size(1)} + shape.last(shape.size() - places.size(0)));
    if (!padding_row_ || places.device() == Device::Meta) return {places, values};
    const Var kept = select(nonzero(ne(select(places, 0, 0), *padding_row_)), 1, 0);
    return {index_select(places, 1, kept), index_select(values, 0, kept)};
  }
  void add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const override {
    add_entries(gradient, sparse_vjp(seeds[0], saved));
  }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const SparsePart part = sparse_vjp(seeds[0], saved);
    Vars indices;
    for (int64_t d = 0; d < part.indices.size(0); ++d) indices.push_back(select(part.indices, 0, d));
    const Var blank = expand(zeros({}, seeds[0].dtype(), seeds[0].device()), saved.shape(0));
    return {Placement(Places::picking(name(), blank, 0, indices, false), part.values, blank.shape())
                .adding()
                .result()};
  }

 private:
  std::optional<int64_t> padding_row_;  // which gets no gradient
};

class KeyRanks final : public Constant {
 public:
  KeyRanks() : Constant("coalesce") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Int64}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::key_ranks(in[0], out[0]); }
  Vars batch(const Batch&) const override { fail("coalesce: vmap cannot batch a sparse tensor's indices"); }
};
const KeyRanks key_ranks_op;

}  // namespace

Var key_ranks(const Var& keys) {
  if (keys.rank() != 1 || keys.dtype() != DType::Int64)
    fail("coalesce: needs a vector of int64 keys, not ", keys.dtype(), " of shape ", keys.shape());
  return keys.device() == Device::Cuda ? unique(keys, std::nullopt).inverse : apply(key_ranks_op, {keys});
}

bool takes_sparse_gradient(const Var& table, const Var& index) {
  const VarState& state = table.current();
  return is_recording() && !state.level && !state.has_tangent() && !index.current().level && state.edge &&
         table.is_leaf() && table.rank() > 0;
}

Var embedding_with_sparse_gradient(const Var& ids, const Var& table, std::optional<int64_t> padding_index) {
  if (!takes_sparse_gradient(table, ids)) return embedding(ids, table, padding_index);
  const Var rows = embedding(ids, detach(table), padding_index);
  if (padding_index && *padding_index < 0) *padding_index += table.size(0);
  const Var places = view(to_device(copy_of(ids, DType::Int64), table.device()), {1, ids.numel()});
  return apply<SparseRead>({table, places, rows}, "embedding", padding_index);
}

Var gather_with_sparse_gradient(const Var& x, int64_t dim, const Var& index) {
  if (!takes_sparse_gradient(x, index) || index.rank() != x.rank()) return gather(x, dim, index);
  const Var picked = gather(detach(x), dim, index);
  // An element's place is its own position, but for the index's value along `dim`.
  Vars places;
  for (int d = 0; d < x.rank(); ++d) {
    const Var along =
        d == wrap_dim("gather", dim, x.rank())
            ? cast(index, DType::Int64)
            : view(arange(index.size(d), x.device()), Shape{index.size(d)} + Shape(x.rank() - 1 - d, 1));
    places.push_back(flatten(broadcast_to(along, index.shape())));
  }
  return apply<SparseRead>({x, stack(places, 0), picked}, "gather", std::nullopt);
}

}  // namespace tg
