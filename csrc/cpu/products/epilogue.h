// An epilogue, for one block of a product's results.
#pragma once

#include "core/thread_pool.h"
#include "cpu/simd/layers.h"
#include "kernels/host/epilogue.h"

namespace tg::kernels::cpu {

// For the results from this channel on, whose first lies `offset` elements into y.
template <class T>
simd::Epilogue<T> epilogue_at(const Epilogue& epilogue, int64_t channel, int64_t offset) {
  const auto [low, high] = epilogue.bounds.value_or(std::pair(0.0F, 0.0F));
  return {epilogue.scale ? epilogue.scale.data<T>() + channel : nullptr,
          epilogue.scale ? epilogue.shift.data<T>() + channel : nullptr,
          epilogue.addend ? epilogue.addend.data<T>() + offset : nullptr,
          epilogue.bounds.has_value(),
          low,
          high};
}

// What it adds to the work of each result, in multiplications.
inline int64_t work_of(const Epilogue* epilogue) { return !epilogue ? 0 : epilogue->activation ? 32 : 8; }

// Whether a product that is cut into so many parts takes the epilogue on each. Where threads share its
// columns, it is faster afterwards, by rows: that is how the next op shares them, and whole rows cross
// between cores best.
inline bool finishes_each_part(int64_t down, int64_t across) { return across == 1 || down >= thread_count(); }

// Rows are counted through all the matrices of a batch.
struct ResultBlock {
  int64_t row, rows, column, columns;
};

// Takes the steps on sums that are already stored in y, which is contiguous.
void finish_block(const Epilogue& epilogue, ResultBlock block, const Tensor& y);
// Only the activation, which the register tiles leave out, on rows that are `stride` apart.
void activate_block(const Epilogue& epilogue, float* corner, int64_t rows, int64_t columns, int64_t stride);
// All the steps for all of y, on every thread. The epilogue may be null.
void finish_all(const Epilogue* epilogue, const Tensor& y);

}  // namespace tg::kernels::cpu
