#include "autograd/sparse/gradient.h"

#include "autograd/basic_ops.h"
#include "kernels/index.h"

namespace tg {
namespace {

// (dense, indices, values) -> dense, which is also the output's memory
class AddEntries final : public Constant {
 public:
  AddEntries() : Constant("sparse gradient") {}

  Specs infer(const Operands& in) const override { return {Spec::like(in[0], in[0].dtype())}; }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor& values = in[2];
    // Each row of the indices is repeated along the values' other dimensions.
    Strides strides(values.rank(), 0);
    strides[0] = in[1].stride(1);
    std::vector<Tensor> rows(in[1].size(0));
    Operands indices;
    for (int64_t d = 0; Tensor& row : rows) {
      row = in[1].restrided(values.shape(), strides, d++ * in[1].stride(0));
      indices.add(row);
    }
    kernels::scatter({name(), 1, values.rank() - 1, false}, kernels::Combine::Add, out[0], indices, values);
  }
};
const AddEntries add_entries_op;

}  // namespace

bool SparsePart::fits(const Shape& shape, Device device) const {
  return indices.rank() == 2 && indices.dtype() == DType::Int64 && indices.size(0) >= 1 &&
         indices.size(0) <= shape.size() && indices.device() == device && values.device() == device &&
         values.shape() == Shape{indices.size(1)} + shape.last(shape.size() - indices.size(0));
}

void add_entries(const Var& dense, const SparsePart& part) {
  if (!part.fits(dense.shape(), dense.device()))
    fail("grad: sparse values of shape ", part.values.shape(), " do not fit a tensor of shape ",
         dense.shape());
  if (part.values.numel() > 0)
    apply_into("backward", add_entries_op, {dense, part.indices, part.values}, VarSpan(&dense, 1));
}

Var dense_gradient(const SparseGradient& gradient, const Shape& shape, DType dtype, Device device) {
  const Var dense = zeros(shape, dtype, device);
  for (const SparsePart& part : gradient) add_entries(dense, part);
  return dense;
}

}  // namespace tg
