#include "ops/linalg/sparse_products.h"

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "kernels/host/sparse.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// (rows, columns, a, b) -> a result that is linear in a and in b
class OverEntries : public Op {
 public:
  using Op::Op;
  Reads reads(uint32_t needs) const override {
    return {.inputs = 3U | ((needs & 4) != 0 ? 8U : 0) | ((needs & 8) != 0 ? 4U : 0)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const VarSpan in = saved.inputs();
    return {add_optional(tangents[2] ? apply(*this, {in[0], in[1], tangents[2], in[3]}) : Var(),
                         tangents[3] ? apply(*this, {in[0], in[1], in[2], tangents[3]}) : Var())};
  }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
};

class SparseProduct final : public OverEntries {
 public:
  explicit SparseProduct(int64_t row_count) : OverEntries("sparse.mm"), row_count_(row_count) {}

  Specs infer(const Operands& in) const override {
    return {{in[3].shape().without_last(2) + Shape{row_count_, in[3].size(-1)}, in[3].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::sparse_product(in[0], in[1], in[2], in[3], out[0]);
  }
  Vars vjp(VarSpan seeds, const Saved& saved) const override;

 private:
  int64_t row_count_;
};

class SampledProduct final : public OverEntries {
 public:
  SampledProduct() : OverEntries("sparse.sampled_addmm") {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[2].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::sampled_product(in[0], in[1], in[2], in[3], out[0]);
  }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const VarSpan in = saved.inputs();
    return {
        Var(), Var(),
        saved.needs(2) ? apply<SparseProduct>({in[0], in[1], seeds[0], in[3]}, saved.shape(2).at(-2)) : Var(),
        saved.needs(3) ? apply<SparseProduct>({in[1], in[0], seeds[0], in[2]}, saved.shape(3).at(-2))
                       : Var()};
  }
};
const SampledProduct sampled_product_op;

// The transposed matrix is the same lists, with the rows and the columns exchanged.
Vars SparseProduct::vjp(VarSpan seeds, const Saved& saved) const {
  const VarSpan in = saved.inputs();
  const Var seed = contiguous(seeds[0]);
  return {Var(), Var(), saved.needs(2) ? apply(sampled_product_op, {in[0], in[1], seed, in[3]}) : Var(),
          saved.needs(3) ? apply<SparseProduct>({in[1], in[0], in[2], seed}, saved.shape(3).at(-2)) : Var()};
}

class LargestTerms final : public Constant {
 public:
  explicit LargestTerms(int64_t row_count) : Constant("sparse.mm"), row_count_(row_count) {}

  Specs infer(const Operands& in) const override {
    return {{in[3].shape().without_last(2) + Shape{row_count_, in[3].size(-1)}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::largest_terms(in[0], in[1], in[2], in[3], out[0]);
  }

 private:
  int64_t row_count_;
};

void check_entries(const char* op, const Var& rows, const Var& columns, const Var& a, const Var& b,
                   bool fits) {
  if (!fits || rows.rank() != 1 || rows.shape() != columns.shape() || rows.dtype() != DType::Int64 ||
      columns.dtype() != DType::Int64 || b.rank() != 2) {
    fail(op, ": int64 rows ", rows.shape(), " and columns ", columns.shape(),
         " do not fit operands of shapes ", a.shape(), " and ", b.shape());
  }
  if (a.dtype() != b.dtype())
    fail(op, ": cannot multiply ", a.dtype(), " by ", b.dtype(), "; convert one with to()");
}

// The others, and the GPU, gather a row for each entry, which takes (entries, width) elements of memory.
bool has_sparse_kernel(const Var& dense) {
  return is_floating(dense.dtype()) && dense.device() != Device::Cuda;
}

}  // namespace

Var sparse_product(const Var& rows, const Var& columns, const Var& values, const Var& dense,
                   int64_t row_count) {
  check_entries("sparse.mm", rows, columns, values, dense, values.shape() == rows.shape() && row_count >= 0);
  if (has_sparse_kernel(dense)) return apply<SparseProduct>({rows, columns, values, dense}, row_count);
  const Var terms = widened(index_select(dense, 0, columns)) * unsqueeze(values, 1);
  const Var blank = zeros({row_count, dense.size(1)}, terms.dtype(), terms.device());
  return cast(index_slices("sparse.mm", blank, 0, rows, terms).adding().result(), dense.dtype());
}

Var sampled_product(const Var& rows, const Var& columns, const Var& left, const Var& right) {
  check_entries("sparse.sampled_addmm", rows, columns, left, right,
                left.rank() == 2 && right.rank() == 2 && left.size(1) == right.size(1));
  if (has_sparse_kernel(left)) return apply(sampled_product_op, {rows, columns, left, right});
  const Var terms = widened(index_select(left, 0, rows)) * index_select(right, 0, columns);
  return cast(view(sum_to(terms, {rows.numel(), 1}), rows.shape()), left.dtype());
}

// It finds the entry behind each extreme, and reads that term again, so the gradients follow.
Var sparse_extremes(const Var& rows, const Var& columns, const Var& values, const Var& dense,
                    int64_t row_count, bool is_max) {
  check_entries("sparse.mm", rows, columns, values, dense, values.shape() == rows.shape() && row_count >= 0);
  if (!is_floating(dense.dtype()))
    fail("sparse.mm: the reductions 'amax' and 'amin' need floating tensors, not ", dense.dtype());
  if (rows.numel() == 0) return sparse_product(rows, columns, values, dense, row_count);
  const Var winners = apply<LargestTerms>({rows, columns, is_max ? values : -values, dense}, row_count);
  // Both factors are cleared in an empty row, where an infinite one would make a NaN of the other's gradient.
  const Var has_entry = ge(narrow(winners, 1, 0, std::min<int64_t>(dense.size(1), 1)), 0);
  return where(has_entry, take(values, winners), 0) *
         where(has_entry, gather(dense, 0, take(columns, winners)), 0);
}

}  // namespace tg
