// Shapes, strides and dimension numbers.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "core/small_vector.h"

namespace tg {

using Shape = SmallVector<int64_t, 5>;
using Strides = Shape;  // in elements; may be zero or negative
using Dims = Shape;

inline constexpr int kMaxRank = 64;

void append(std::string& text, const Shape& shape);

// The number of elements. Refuses negative sizes, overflow and ranks above kMaxRank.
int64_t count_elements(const Shape& shape);

int64_t checked_add(const char* op, int64_t a, int64_t b);
int64_t checked_multiply(const char* op, int64_t a, int64_t b);
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

Strides contiguous_strides(const Shape& shape);

// The dimensions from the largest stride to the smallest. Broadcast ones keep their place.
Dims memory_order(const Shape& shape, const Strides& strides);

// Strides without gaps that keep the memory order of `strides`.
Strides dense_strides_like(const Shape& shape, const Strides& strides);

// The strides that show the same elements under `to`, if there are any.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& to);

// The lowest and highest element offsets of a layout that is not empty.
struct Extent {
  int64_t lowest = 0, highest = 0;
  int64_t length() const { return highest - lowest + 1; }
};
Extent extent_of(const Shape& shape, const Strides& strides);

// Whether two positions of a layout share an element.
bool overlaps_itself(const Shape& shape, const Strides& strides);

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// `dim` as a number in [0, rank). A 0-d tensor accepts 0 and -1.
int wrap_dim(const char* op, int64_t dim, int rank);

// `dim` as a number in [-rank, 0). Ops hold dimensions in this form, so that extra leading dimensions
// pass through them and their vmap rule is the op itself.
inline int from_end(const char* op, int64_t dim, int rank) {
  return wrap_dim(op, dim, rank) - std::max(rank, 1);
}

// A set of dimensions, counted from the end.
class DimSet {
 public:
  DimSet() = default;
  // An empty list means every dimension.
  DimSet(const char* op, const Dims& dims, int rank);

  void add(int dim, int rank) { bits_ |= uint64_t{1} << (rank - 1 - dim); }
  bool has(int dim, int rank) const { return (bits_ >> (rank - 1 - dim) & 1) != 0; }
  bool empty() const { return bits_ == 0; }
  int size() const { return std::popcount(bits_); }

  Dims list(int rank) const;
  // `shape` with these dimensions set to 1, or without them.
  Shape reduce(const Shape& shape, bool keepdim) const;
  // The product of their sizes.
  int64_t count(const Shape& shape) const;

 private:
  uint64_t bits_ = 0;
};

}  // namespace tg
