#include "kernels/index.h"

namespace tg::kernels {

Tensor without_repeats(const Tensor& tensor) {
  Shape shape = tensor.shape();
  for (int d = 0; d < shape.size(); ++d)
    shape[d] = tensor.stride(d) == 0 ? std::min<int64_t>(shape[d], 1) : shape[d];
  return shape == tensor.shape() ? tensor : tensor.restrided(shape, tensor.strides());
}

void fail_on_index(const char* op, int after_rank, const Shape& shape, int64_t number, int64_t value,
                   int64_t size, int dim) {
  Shape position = shape;
  for (int d = position.size() - 1; d >= 0; number /= shape[d--])
    position[d] = d > 0 ? number % shape[d] : number;
  for (int i = 0; i < after_rank && position.size() > 1 && shape[position.size() - 1] == 1; ++i)
    position.pop_back();
  const bool is_rows = dim == 0 && after_rank == 1;
  fail<ErrorKind::Index>(
      op, ": index ", value, " at position ", position, " is outside ",
      is_rows ? concat("a table of ", size, " rows") : concat("dimension ", dim, " of size ", size));
}

}  // namespace tg::kernels
