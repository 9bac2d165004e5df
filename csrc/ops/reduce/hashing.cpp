#include "ops/reduce/hashing.h"

#include "autograd/families.h"
#include "kernels/copy.h"
#include "ops/elementwise/logic.h"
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
  Var left_over;
  for (int64_t half = 0; (half = lanes.size(-1) / 2) > 0;) {
    if (lanes.size(-1) % 2 == 1) {
      const Var last = narrow(lanes, -1, 2 * half, 1);
      left_over = left_over ? bitwise_xor(left_over, last) : last;
    }
    lanes = bitwise_xor(narrow(lanes, -1, 0, half), narrow(lanes, -1, half, half));
  }
  if (left_over) lanes = bitwise_xor(lanes, left_over);
  return cast(view(lanes, set.reduce(x.shape(), keepdim)), DType::UInt64);
}

}  // namespace tg
