#include "core/shape.h"

#include <cstdlib>
#include <vector>

#include "core/error.h"

namespace tg {
namespace {

// Marks every element that a layout reaches; the slow, exact end of `overlaps_itself`.
bool reaches_an_element_twice(const Shape& shape, const Strides& strides) {
  const Extent extent = extent_of(shape, strides);
  const int64_t count = count_elements(shape);
  if (count > extent.length()) return true;
  std::vector<bool> seen(extent.length());
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = -extent.lowest;
    int64_t rest = i;
    for (int d = 0; d < shape.size(); rest /= shape[d++]) offset += rest % shape[d] * strides[d];
    if (seen[offset]) return true;
    seen[offset] = true;
  }
  return false;
}

}  // namespace

void append(std::string& text, const Shape& shape) {
  text += '(';
  for (int d = 0; d < shape.size(); ++d) text += (d > 0 ? ", " : "") + std::to_string(shape[d]);
  text += shape.size() == 1 ? ",)" : ")";
}

int64_t count_elements(const Shape& shape) {
  if (shape.size() > kMaxRank) fail("a tensor has at most ", kMaxRank, " dimensions, not ", shape.size());
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow either.
  int64_t product = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape ", shape, " has a negative size");
    is_empty |= size == 0;
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) || product > INT64_MAX / 32) {
      fail("the shape ", shape, " has too many elements");
    }
  }
  return is_empty ? 0 : product;
}

int64_t checked_add(const char* op, int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(op, ": ", a, " + ", b, " overflows a 64-bit size");
  return sum;
}

int64_t checked_multiply(const char* op, int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(op, ": ", a, " * ", b, " overflows a 64-bit size");
  return product;
}

Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t step = 1;
  for (int d = shape.size() - 1; d >= 0; --d) {
    strides[d] = step;
    step *= std::max<int64_t>(shape[d], 1);
  }
  return strides;
}

Dims memory_order(const Shape& shape, const Strides& strides) {
  Dims order(shape.size());
  Dims movable;
  for (int d = 0; d < shape.size(); ++d) {
    order[d] = d;
    if (shape[d] > 1 && strides[d] != 0) movable.push_back(d);
  }
  for (int i = 1; i < movable.size(); ++i) {
    for (int j = i; j > 0; --j) {
      int64_t& outer = order[movable[j - 1]];
      int64_t& inner = order[movable[j]];
      if (std::abs(strides[outer]) >= std::abs(strides[inner])) break;
      std::swap(outer, inner);
    }
  }
  return order;
}

Strides dense_strides_like(const Shape& shape, const Strides& strides) {
  const Dims order = memory_order(shape, strides);
  Strides dense = shape;
  int64_t step = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    dense[order[i]] = step;
    step *= std::max<int64_t>(shape[order[i]], 1);
  }
  return dense;
}

std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides, const Shape& to) {
  if (count_elements(to) <= 1) return contiguous_strides(to);
  // From the innermost dimension outwards, the new sizes divide runs of evenly spaced elements.
  Strides result = to;
  int source = shape.size() - 1;
  int64_t left_in_run = 1;
  int64_t step = 1;
  for (int d = to.size() - 1; d >= 0; --d) {
    while (left_in_run % to[d] != 0) {
      while (shape[source] == 1) --source;
      if (left_in_run == 1) step = strides[source];
      if (strides[source] != step * left_in_run) return std::nullopt;
      left_in_run *= shape[source--];
    }
    result[d] = step;
    step *= to[d];
    left_in_run /= to[d];
  }
  return result;
}

Extent extent_of(const Shape& shape, const Strides& strides) {
  Extent extent;
  for (int d = 0; d < shape.size(); ++d) {
    (strides[d] < 0 ? extent.lowest : extent.highest) += std::max<int64_t>(shape[d] - 1, 0) * strides[d];
  }
  return extent;
}

bool overlaps_itself(const Shape& shape, const Strides& strides) {
  if (count_elements(shape) == 0) return false;
  const Dims order = memory_order(shape, strides);
  int64_t reach = 0;
  bool is_nested = true;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t size = shape[order[i]];
    const int64_t step = std::abs(strides[order[i]]);
    if (size == 1) continue;
    if (step == 0) return true;
    is_nested &= step > reach;
    reach += (size - 1) * step;
  }
  return !is_nested && reaches_an_element_twice(shape, strides);
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (int d = -std::min(a.size(), b.size()); d < 0; ++d) {
    if (a.at(d) != b.at(d) && a.at(d) != 1 && b.at(d) != 1) {
      fail(op, ": cannot broadcast ", a, " with ", b, ": ", a.at(d), " != ", b.at(d));
    }
    result.at(d) = a.at(d) == 1 ? b.at(d) : a.at(d);
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  for (int d = -from.size(); d < 0; ++d) {
    if (from.at(d) != 1 && from.at(d) != to.at(d)) return false;
  }
  return true;
}

int wrap_dim(const char* op, int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) {
    fail<ErrorKind::Index>(op, ": dimension ", dim, " is out of range; expected ", -count, " to ", count - 1);
  }
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

DimSet::DimSet(const char* op, const Dims& dims, int rank) {
  if (dims.empty() && rank > 0) bits_ = ~uint64_t{0} >> (kMaxRank - rank);
  for (const int64_t dim : dims) {
    const int wrapped = wrap_dim(op, dim, rank);
    if (rank == 0) continue;
    if (has(wrapped, rank)) fail(op, ": dimension ", wrapped, " appears twice in ", dims);
    add(wrapped, rank);
  }
}

Dims DimSet::list(int rank) const {
  Dims dims;
  for (int d = 0; d < rank; ++d) {
    if (has(d, rank)) dims.push_back(d);
  }
  return dims;
}

Shape DimSet::reduce(const Shape& shape, bool keepdim) const {
  Shape reduced;
  for (int d = 0; d < shape.size(); ++d) {
    if (!has(d, shape.size())) {
      reduced.push_back(shape[d]);
    } else if (keepdim) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

int64_t DimSet::count(const Shape& shape) const {
  int64_t product = 1;
  for (const int64_t d : list(shape.size())) product *= shape[d];
  return product;
}

}  // namespace tg
