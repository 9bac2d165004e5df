#include "ops/reduce/checks.h"

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "autograd/witness.h"
#include "kernels/checks.h"
#include "ops/reduce/reductions.h"

namespace tg {
namespace {

class CheckRange final : public Constant {
 public:
  explicit CheckRange(const kernels::Bounds& bounds) : Constant("check_range"), bounds_(bounds) {}

  Specs infer(const Operands& in) const override { return {{Shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands&) const override { kernels::check_range(bounds_, in[0]); }
  Vars batch(const Batch& batch) const override { return {expand(apply(*this, batch.inputs), {batch.size})}; }

 private:
  kernels::Bounds bounds_;
};

class Require final : public Constant {
 public:
  Require(std::string_view message, ErrorKind kind) : Constant("require"), message_(message), error_(kind) {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), DType::Bool}}; }
  void run(const Operands& in, const Operands&) const override { kernels::require(in[0], message_, error_); }

 private:
  std::string message_;
  ErrorKind error_;
};

}  // namespace

void check_range(const char* subject, const Var& x, double low, double high, ErrorKind kind) {
  if (is_complex(x.dtype())) throw_error(kind, {subject, " must be real, not ", x.dtype()});
  if (x.numel() > 0) apply<CheckRange>({x}, kernels::Bounds{subject, low, high, kind});
}

bool is_at_hand(const Var& x) { return x.device() == Device::Cpu && !x.current().level && !witness(); }

void require(const Var& condition, std::string_view message, ErrorKind kind) {
  apply<Require>({all(condition)}, message, kind);
}

}  // namespace tg
