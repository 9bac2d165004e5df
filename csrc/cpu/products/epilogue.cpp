#include "cpu/products/epilogue.h"

#include "cpu/products/panels.h"
#include "cpu/simd/images/pixels.h"

namespace tg::kernels::cpu {

void finish_block(const Epilogue& epilogue, ResultBlock block, const Tensor& y) {
  const int64_t stride = y.size(-1);
  const int64_t offset = block.row * stride + block.column;
  float* const corner = y.data<float>() + offset;
  const simd::PixelBlock rows{block.rows, block.columns};
  const simd::PixelBlock runs = block.columns == stride ? simd::PixelBlock{1, block.rows * stride} : rows;
  layer_loops<float>().pixels->finish(epilogue.scale ? rows : runs, stride,
                                      epilogue_at<float>(epilogue, block.column, offset), corner);
  activate_block(epilogue, corner, block.rows, block.columns, stride);
}

void activate_block(const Epilogue& epilogue, float* corner, int64_t rows, int64_t columns, int64_t stride) {
  if (!epilogue.activation) return;
  const simd::MapLoop activate = loops<float>().map[static_cast<int>(*epilogue.activation)];
  const int64_t joined = columns == stride ? rows : 1;
  for (int64_t i = 0; i < rows; i += joined) {
    const void* sums = corner + i * stride;
    activate(&sums, corner + i * stride, joined * columns);
  }
}

void finish_all(const Epilogue* epilogue, const Tensor& y) {
  if (!epilogue) return;
  const int64_t columns = y.size(-1);
  const int64_t rows = y.numel() / columns;
  const int64_t parts =
      std::min<int64_t>(thread_count(), ceil_div(y.numel(), grain_for(epilogue->activation ? 4 : 2)));
  parallel_ranges(rows, ceil_div(rows, parts), [&](int64_t begin, int64_t end) {
    finish_block(*epilogue, {begin, end - begin, 0, columns}, y);
  });
}

}  // namespace tg::kernels::cpu
