#include "ops/linalg/quantized.h"

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "kernels/host/quantized.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::kPackedColumns;
using kernels::kPackedLine;
using kernels::kPackedRows;

Shape packed_shape(int64_t rows, int64_t columns, int64_t bits) {
  return {ceil_div(rows, kPackedRows), ceil_div(columns, kPackedColumns), 2 * bits + 1, kPackedLine};
}

void check_packed(const char* op, const Var& packed, int64_t rows, int64_t columns) {
  const int64_t bits = packed.rank() == 4 ? packed.size(2) / 2 : 0;
  const auto is_size = [](int64_t size) { return size >= 0 && size <= INT64_MAX - kPackedColumns; };
  if (packed.dtype() != DType::UInt8 || (bits != 4 && bits != 8) || !is_size(rows) || !is_size(columns) ||
      packed.shape() != packed_shape(rows, columns, bits)) {
    fail(op, ": ", packed.dtype(), " ", packed.shape(), " is not what quantize_weight makes of a matrix of ",
         rows, " rows and ", columns, " columns");
  }
}

// The vmap rule of an op on (input, packed). One matrix for all samples is not repeated: the samples become
// more rows, after any batch that the matrices already have.
Vars batch_over_packed(const Op& op, const Batch& batch) {
  if (batch.is_batched[1]) return batch_by_expanding(op, batch);
  const int64_t place = batch.inputs[1].rank() - 4;
  return {movedim(apply(op, {movedim(batch.inputs[0], {0}, {place}), batch.inputs[1]}), {place}, {0})};
}

class QuantizeWeight final : public Constant {
 public:
  explicit QuantizeWeight(int64_t bits) : Constant("quantize_weight"), bits_(bits) {}

  Specs infer(const Operands& in) const override {
    return {
        {in[0].shape().without_last(2) + packed_shape(in[0].size(-2), in[0].size(-1), bits_), DType::UInt8}};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::quantize(in[0], out[0]); }

 private:
  int64_t bits_;
};

class QuantizedProduct final : public Linear {
 public:
  // `width` is the last size of the result.
  QuantizedProduct(int64_t width, bool is_adjoint)
      : Linear("quantized_linear"), width_(width), is_adjoint_(is_adjoint) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1) + Shape{width_}, in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    is_adjoint_ ? kernels::quantized_adjoint(in[0], in[1], out[0])
                : kernels::quantized_product(in[0], in[1], out[0]);
  }
  Var adjoint(const Var& seed, const Saved& saved) const override {
    return apply<QuantizedProduct>({seed, saved.input(1)}, saved.shape(0).at(-1), !is_adjoint_);
  }
  Vars batch(const Batch& batch) const override { return batch_over_packed(*this, batch); }
  bool can_fail(const Operands&) const override { return false; }

 private:
  int64_t width_;
  bool is_adjoint_;
};

class QuantizedRows final : public Constant {
 public:
  QuantizedRows(int64_t rows, int64_t columns)
      : Constant("quantized_embedding"), rows_(rows), columns_(columns) {}

  Specs infer(const Operands& in) const override {
    return {{in[0].shape() + Shape{columns_}, DType::Float32}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::quantized_rows(in[0], in[1], rows_, out[0]);
  }
  Vars batch(const Batch& batch) const override { return batch_over_packed(*this, batch); }

 private:
  int64_t rows_, columns_;
};

}  // namespace

Var quantize_weight(const Var& weight, int64_t bits) {
  if (bits != 4 && bits != 8) fail<ErrorKind::Value>("quantize_weight: bits must be 8 or 4, not ", bits);
  if (weight.rank() != 2 || !is_floating(weight.dtype()))
    fail("quantize_weight: needs a floating matrix, not ", weight.dtype(), " ", weight.shape());
  return apply<QuantizeWeight>({weight}, bits);
}

Var quantized_linear(const Var& x, const Var& packed, int64_t rows, const Var& bias) {
  if (x.rank() == 0 || !is_floating(x.dtype()))
    fail("quantized_linear: needs a floating input of rank 1 or more, not ", x.dtype(), " ", x.shape());
  check_packed("quantized_linear", packed, rows, x.size(-1));
  if (bias && (bias.shape() != Shape{rows} || !is_floating(bias.dtype())))
    fail("quantized_linear: needs a floating bias of ", rows, " values, not ", bias.dtype(), " ",
         bias.shape());
  const Var product = apply<QuantizedProduct>({x, packed}, rows, false);
  return bias ? cast(add_optional(product, bias), x.dtype()) : product;
}

Var quantized_embedding(const Var& ids, const Var& packed, int64_t rows, int64_t columns) {
  if (ids.dtype() != DType::Int64 && ids.dtype() != DType::Int32)
    fail("quantized_embedding: needs int64 or int32 indices, not ", ids.dtype());
  check_packed("quantized_embedding", packed, rows, columns);
  return apply<QuantizedRows>({ids, packed}, rows, columns);
}

}  // namespace tg
