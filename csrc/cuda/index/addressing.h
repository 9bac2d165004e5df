// Turns the operands of a gather or a scatter into the arguments of kernels.
#pragma once

#include "cuda/index/addressing.cuh"
#include "cuda/launch.h"
#include "kernels/index.h"

namespace tg::kernels::cuda {

// The selection's dimensions, with a stride for each gpu::IndexLayout.
struct IndexDimensions {
  // What varies along a dimension.
  enum Role : uint8_t {
    kPick,    // the place in the table, so two elements may meet
    kBatch,   // the slice of the table, and the index
    kColumn,  // the slice of the table alone
  };

  Shape shape;
  std::array<Strides, gpu::kIndexLayouts> strides;

  Role role(int d) const {
    return strides[gpu::kPickNumber][d] != 0 ? kPick : strides[gpu::kInIndex][d] != 0 ? kBatch : kColumn;
  }
  IndexDimensions only(Role wanted) const;
  int64_t count() const { return count_elements(shape); }
  gpu::IndexWalk walk() const { return strided<gpu::kIndexLayouts>(shape, strides); }
};

class IndexAddressing {
 public:
  // The selection has elements, and the table's dtype. Several indices cost a launch, which joins them.
  IndexAddressing(const Indexing& indexing, const Tensor& table, const Operands& indices,
                  const Tensor& selection);

  const gpu::IndexedPair& pair() const { return pair_; }
  // The most bytes, up to 16, that lie side by side and aligned everywhere in both table and selection.
  int64_t widest_word() const { return widest_word_; }
  // The dimensions of a selection whose elements are words of this size.
  IndexDimensions in_words(int64_t bytes) const;

  // Copies every element. If two go to one place of the table, either may win.
  void move(bool is_to_table) const;

 private:
  Tensor index_;
  gpu::IndexedPair pair_{};
  IndexDimensions bytes_;
  int64_t widest_word_ = 1;
};

}  // namespace tg::kernels::cuda
