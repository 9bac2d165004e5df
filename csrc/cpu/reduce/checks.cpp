#include "kernels/checks.h"

#include "kernels/convert.h"
#include "kernels/index.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {

void require(const Tensor& condition, const std::string& message, ErrorKind kind) {
  if (count_true(condition) < condition.numel()) throw Error(kind, message);
}

void check_range(const Bounds& bounds, const Tensor& x) {
  if (x.numel() == 0) return;
  const Tensor extreme = Tensor::empty({}, x.dtype());
  for (const Reduce end : {Reduce::Min, Reduce::Max}) {
    reduce(end, x, DimSet("check_range", {}, x.rank()), extreme);
    const auto value = read<double>(extreme);
    if (!(value >= bounds.low && value <= bounds.high)) bounds.refuse(value);
  }
}

}  // namespace tg::kernels::cpu
