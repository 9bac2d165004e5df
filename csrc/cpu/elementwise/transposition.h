// A copy whose source lies across its target, done a tile at a time in vectors.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::kernels::cpu {

struct Transposition {
  // (..., rows, columns), contiguous along the rows and along the columns respectively.
  Tensor from, to;

  // Nothing, unless that beats a walk. The two have one shape, and `to` has its dimensions in memory order.
  static std::optional<Transposition> between(const Tensor& from, const Tensor& to);
  // For tensors of one dtype.
  void run() const;
};

}  // namespace tg::kernels::cpu
