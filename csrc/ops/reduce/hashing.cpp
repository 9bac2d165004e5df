#include "ops/reduce/hashing.h"

#include "autograd/families.h"
#include "kernels/copy.h"
#include "ops/elementwise/logic.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// float64 -> the int64 with the same bits
class BitsOfDouble final : public Constant {
 public:
  BitsOfDouble() : Constant("hash_tensor") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Int64}}; }
  void run(const Operands& in, const Operands& out) const override {
    const Tensor& x = in[0];
    kernels::copy({Ref<Storage>::share(x.storage()), x.byte_offset(), x.shape(), x.strides(), DType::Int64},
                  out[0]);
  }
};

}  // namespace

Var xor_of_bits(const Var& x, const Dims& dims, bool keepdim) {
  const DimSet set("hash_tensor", dims, x.rank());
  if (is_complex(x.dtype()) || set.count(x.shape()) == 0)
    fail("hash_tensor: needs some real numbers to reduce, not ", x.dtype(), " of shape ", x.shape());
  const Var bits =
      is_floating(x.dtype()) ? apply<BitsOfDouble>({cast(detach(x), DType::Float64)}) : cast(x, DType::Int64);
  Var lanes = x.rank() == 0 ? view(bits, {1}) : flatten_to_last(bits, set);
  for (int64_t half = 0; (half = lanes.size(-1) / 2) > 0;) {
    const Vars parts = split_with_sizes(lanes, {half, half, lanes.size(-1) % 2}, -1);
    lanes = cat({bitwise_xor(parts[0], parts[1]), parts[2]}, -1);
  }
  return cast(view(lanes, set.reduce(x.shape(), keepdim)), DType::UInt64);
}

}  // namespace tg
