#include "kernels/fingerprint.h"

#include "core/writes/fingerprint.h"

namespace tg::kernels::cpu {

void fingerprint(const Tensor& x, const Tensor& out) { *out.data<uint64_t>() = fingerprint_of(x); }

}  // namespace tg::kernels::cpu
