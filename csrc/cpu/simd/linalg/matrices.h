// The loops behind factorizations, triangular systems and distances. Plain data only, as in table.h.
#pragma once

#include "cpu/simd/table.h"

namespace tg::simd {

template <class T>
struct TriangularSystem {
  int64_t n;
  Matrix<const T> a;
  bool is_upper, has_unit_diagonal;
};

// The most bytes in a row of `substitute_rows`.
inline constexpr int64_t kStripBytes = 256;

enum class Metric : uint8_t { Euclidean, Manhattan, Chebyshev };

// Two sets of points. The second lies transposed, in rows of whole vectors that are kStripBytes apart.
template <class T>
struct PointSets {
  Metric metric;
  int64_t rows, columns, features;
  const T* points;  // (rows, features)
  const T* strip;   // (features, columns)
};

// A pass takes so many lines at a time, and goes along them in blocks of so many bytes.
inline constexpr int kCondensedLines = 4;
inline constexpr int64_t kCondensingBytes = 64;

// Step k of reflecting a matrix to a few diagonals. Each line i after k gives up what the step before left to
// do, which is p_weights[i] p + q_weights[i] q, and then has its product with u put in dots[i]. The vectors
// are zero where they do not apply. A symmetric matrix keeps each line from its diagonal's block on.
template <class T>
struct CondensingStep {
  T* lines;
  int64_t stride, length, k;
  bool is_symmetric;
  const T *p, *p_weights, *q, *q_weights, *u;
  T scale;
  T* dots;
};

template <class T>
struct MatrixLoops {
  // These work in place on as many small matrices as a vector has lanes. An array is (rows, columns, lanes),
  // and aligned like a vector. Pivots and `info` are whole numbers in T. kernels/host/linalg.h has the rest.
  void (*lu)(int64_t rows, int64_t columns, T* a, T* pivots, T* info);
  void (*swap_rows)(int64_t n, const T* pivots, bool undoes, int64_t columns, T* x);
  void (*substitute)(int64_t n, const T* a, bool is_upper, bool has_unit_diagonal, int64_t columns, T* x);
  void (*cholesky)(int64_t n, T* a, T* info);
  // From the lower triangle of the factor's gradient, to twice the matrix's.
  void (*cholesky_backward)(int64_t n, const T* lower, T* gradient);
  void (*householder)(int64_t rows, int64_t columns, T* a, T* scales);
  // Applies one reflector, whose vector is this column of `packed` (rows, packed_columns), to c.
  void (*reflect)(int64_t rows, const T* packed, int64_t packed_columns, int64_t column, const T* scales,
                  int64_t columns, T* c);
  // By Jacobi's rotations, for finite matrices in double: the eigenvalues of a lower triangle, rising, and
  // the singular values, falling, where rows <= columns.
  void (*eigenvalues)(int64_t n, T* a, T* values);
  void (*singular_values)(int64_t rows, int64_t columns, T* a, T* values);

  // These two solve one system in place. Here x is one contiguous column, and a has a stride of 1.
  void (*substitute_column)(const TriangularSystem<T>& system, T* x);
  // x is (n, width) in whole vectors, and gets the solution's negative, so that products can add it.
  void (*substitute_rows)(const TriangularSystem<T>& system, int64_t width, T* x);

  // Takes the groups that start at line, line + gap and so on. It also adds each line to `sums`, times
  // line[k] - scale dots[i]; or, if symmetric, the part beyond its diagonal's block, times u[i].
  void (*condense)(const CondensingStep<T>& step, int64_t line, int64_t end, int64_t gap, T* sums);

  // out (rows, columns). It says whether a sum of squares overflowed, or is so small that it lost digits.
  bool (*distances)(const PointSets<T>& sets, T* out, int64_t out_stride);
  // Adds sum over i of weights[i, j] f(strip[k, j] - points[i, k]) to out[k, j], where f is the identity, or
  // the sign for the Manhattan metric. The weights and `out` are laid out like the strip.
  void (*pull)(const PointSets<T>& sets, const T* weights, T* out);
  // The same two for the Euclidean metric, on small sets of points that lie side by side in lanes. `a` is
  // (rows, features), `b` and the pulls (columns, features), and the distances and weights (rows, columns).
  bool (*distances_across)(int64_t rows, int64_t columns, int64_t features, const T* a, const T* b, T* out);
  void (*pull_across)(int64_t rows, int64_t columns, int64_t features, const T* a, const T* b,
                      const T* weights, T* out);
};

}  // namespace tg::simd
