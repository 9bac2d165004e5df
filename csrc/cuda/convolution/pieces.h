// A sum with too few results to fill the GPU is cut into pieces, which a second kernel adds in a fixed order.
#pragma once

#include "cuda/launch.h"
#include "kernels/reduce.h"

namespace tg::kernels::cuda {

class Pieces {
 public:
  // `out` is contiguous.
  Pieces(const Tensor& out, int64_t count)
      : out_(out),
        pieces_(count > 1 ? empty_on_gpu({count, out.numel()}, at_least_float32(out.dtype())) : Tensor()) {}

  // (count, the elements of `out`) in the dtype of the computation, or `out` itself for one piece.
  const Tensor& tensor() const { return pieces_ ? pieces_ : out_; }
  void add_up() const {
    if (pieces_) reduce(Reduce::Sum, pieces_, DimSet("convolution", {0}, 2), out_);
  }

 private:
  const Tensor& out_;
  Tensor pieces_;
};

}  // namespace tg::kernels::cuda
