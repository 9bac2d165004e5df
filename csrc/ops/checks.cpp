#include "ops/checks.h"

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/index.h"
#include "kernels/reduce.h"
#include "ops/reductions.h"

namespace tg {
namespace {

class CheckRange final : public Constant {
 public:
  CheckRange(const char* subject, double low, double high, ErrorKind kind)
      : Constant("check_range"), subject_(subject), low_(low), high_(high), kind_(kind) {}

  Specs infer(const Operands& in) const override { return {{Shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    for (const kernels::Reduce end : {kernels::Reduce::Min, kernels::Reduce::Max}) {
      if (in[0].numel() == 0) return;  // an empty batch
      kernels::reduce(end, in[0], DimSet(name(), {}, in[0].rank()), out[0]);
      const auto value = kernels::read<double>(out[0]);
      if (!(value >= low_ && value <= high_))
        throw_error(kind_, {subject_, " must lie in [", low_, ", ", high_, "], but one is ", value});
    }
  }
  Vars batch(const Batch& batch) const override { return {expand(apply(*this, batch.inputs), {batch.size})}; }

 private:
  const char* subject_;
  double low_, high_;
  ErrorKind kind_;
};

class Require final : public Constant {
 public:
  Require(std::string_view message, ErrorKind kind) : Constant("require"), message_(message), error_(kind) {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Bool}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::copy(in[0], out[0]);
    if (kernels::count_true(out[0]) < out[0].numel()) throw Error(error_, message_);
  }

 private:
  std::string message_;
  ErrorKind error_;
};

}  // namespace

void check_range(const char* subject, const Var& x, double low, double high, ErrorKind kind) {
  if (is_complex(x.dtype())) throw_error(kind, {subject, " must be real, not ", x.dtype()});
  if (x.numel() > 0) apply<CheckRange>({x}, subject, low, high, kind);
}

void require(const Var& condition, std::string_view message, ErrorKind kind) {
  apply<Require>({all(condition)}, message, kind);
}

}  // namespace tg
