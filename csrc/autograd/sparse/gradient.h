// Gradients that list a few entries of a large leaf, such as the rows of an embedding table that a batch
// read.
#pragma once

#include <vector>

#include "autograd/families.h"

namespace tg {

// Column e of `indices` (k, n) is a place in the leaf's first k dimensions, and values[e] (n, the other
// dimensions...) is the gradient there. A place may occur several times, and its values then add up.
struct SparsePart {
  Var indices, values;
  bool is_coalesced = false;  // the places are known to be sorted and distinct

  bool fits(const Shape& shape, Device device) const;
};
// The sum of its parts. Without any, the gradient is not sparse.
using SparseGradient = std::vector<SparsePart>;

// An op that reads a few entries of its first input. If that is a leaf, a plain backward pass asks for
// `sparse_vjp` in place of `vjp`.
class SparseReader : public Fused {
 public:
  using Fused::Fused;
  bool reads_a_part() const final { return true; }
  virtual SparsePart sparse_vjp(const Var& seed, const Saved& saved) const = 0;
};

// Adds in place, and records nothing.
void add_entries(const Var& dense, const SparsePart& part);

Var dense_gradient(const SparseGradient& gradient, const Shape& shape, DType dtype, Device device);

}  // namespace tg
