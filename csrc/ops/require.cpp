#include "ops/require.h"

#include "autograd/families.h"
#include "kernels/copy.h"
#include "ops/reductions.h"

namespace tg {
namespace {

class Require final : public Constant {
 public:
  Require(std::string_view message, ErrorKind kind) : Constant("require"), message_(message), error_(kind) {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Bool}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::copy(in[0], out[0]);
    if (std::count(out[0].data<bool>(), out[0].data<bool>() + out[0].numel(), false) > 0)
      throw Error(error_, message_);
  }

 private:
  std::string message_;
  ErrorKind error_;
};

}  // namespace

void require(const Var& condition, std::string_view message, ErrorKind kind) {
  apply<Require>({all(condition)}, message, kind);
}

}  // namespace tg
