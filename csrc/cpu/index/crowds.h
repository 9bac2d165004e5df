// Finds the places that a scatter adds to so often that a plain sum would drift.
#pragma once

#include <vector>

#include "kernels/index.h"

namespace tg::kernels::cpu {

// It counts the hashes of a fixed sample of the index, so it is cheap, gives the same answer every time, and
// may take a few other places for crowded too. A crowd is about 500 picks or more.
class Crowds {
 public:
  Crowds() = default;
  // `index` is int64, and has the selection's shape.
  Crowds(const Indexing& indexing, const Tensor& index);

  bool empty() const { return is_crowded_.empty(); }
  // Only for an index that is constant along the last dimension.
  bool has(int64_t index) const { return is_crowded_[bucket_of(index)]; }

 private:
  size_t bucket_of(uint64_t index) const { return index * 0x9E3779B97F4A7C15 >> (64 - bits_); }

  int bits_ = 1;
  std::vector<bool> is_crowded_;
};

}  // namespace tg::kernels::cpu
