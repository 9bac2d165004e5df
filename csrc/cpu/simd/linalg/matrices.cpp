// Factorizations and triangular systems.
#include "cpu/simd/linalg/matrices.h"

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

template <class T>
void install_distances(MatrixLoops<T>& loops);
template <class T>
void install_condensing(MatrixLoops<T>& loops);

namespace {

// One small matrix in each lane.
template <class T>
class Across {
 public:
  Across(const T* data, int64_t columns)
      : data_(reinterpret_cast<Vec<T>*>(const_cast<T*>(data))), columns_(columns) {}
  TG_INLINE Vec<T>* operator[](int64_t row) const { return data_ + row * columns_; }

 private:
  Vec<T>* data_;
  int64_t columns_;
};

// y -= factor x
template <class V>
TG_INLINE void subtract_multiple(V* y, V factor, const V* x, int64_t count) {
  for (int64_t j = 0; j < count; ++j) y[j] -= factor * x[j];
}

// Each lane swaps row `row` with its own row pivot - 1, which is `first` or a later one.
template <class T>
void swap_with_pivot(Across<T> x, int64_t rows, int64_t columns, int64_t row, int64_t first, Vec<T> pivot) {
  for (int64_t i = first; i < rows; ++i) {
    const Bits<Vec<T>> is_chosen = pivot == static_cast<T>(i + 1);
    if (i == row || !any(is_chosen)) continue;
    for (int64_t j = 0; j < columns; ++j) {
      const Vec<T> upper = x[row][j];
      x[row][j] = is_chosen ? x[i][j] : upper;
      x[i][j] = is_chosen ? upper : x[i][j];
    }
  }
}

template <class T>
void lu_across(int64_t rows, int64_t columns, T* data, T* pivots, T* info) {
  using V = Vec<T>;
  const Across<T> a(data, columns);
  V failure{};
  for (int64_t k = 0; k < smaller(rows, columns); ++k) {
    V largest = abs(a[k][k]);
    V pivot = splat<V>(k + 1);
    for (int64_t i = k + 1; i < rows; ++i) {
      pivot = abs(a[i][k]) > largest ? splat<V>(i + 1) : pivot;
      largest = at_least(largest, abs(a[i][k]));
    }
    store(pivots + k * kLanes<T>, pivot);
    swap_with_pivot<T>(a, rows, columns, k, k + 1, pivot);
    const V first_failure = failure == 0 ? splat<V>(k + 1) : failure;
    failure = largest == 0 ? first_failure : failure;
    const V divisor = largest == 0 ? splat<V>(1) : a[k][k];
    for (int64_t i = k + 1; i < rows; ++i) {
      a[i][k] /= divisor;
      subtract_multiple(a[i] + k + 1, a[i][k], a[k] + k + 1, columns - k - 1);
    }
  }
  store(info, failure);
}

template <class T>
void swap_rows_across(int64_t n, const T* pivots, bool undoes, int64_t columns, T* x) {
  for (int64_t step = 0; step < n; ++step) {
    const int64_t k = undoes ? n - 1 - step : step;
    swap_with_pivot<T>({x, columns}, n, columns, k, 0, load(pivots + k * kLanes<T>));
  }
}

template <class T>
void substitute_across(int64_t n, const T* system, bool is_upper, bool has_unit_diagonal, int64_t columns,
                       T* sides) {
  const Across<T> a(system, n);
  const Across<T> x(sides, columns);
  for (int64_t step = 0; step < n; ++step) {
    const int64_t k = is_upper ? n - 1 - step : step;
    for (int64_t j = 0; j < columns && !has_unit_diagonal; ++j) x[k][j] /= a[k][k];
    for (int64_t i = is_upper ? 0 : k + 1; i < (is_upper ? k : n); ++i)
      subtract_multiple(x[i], a[i][k], x[k], columns);
  }
}

// A lane that fails keeps the bad pivot, and zeros below it, so that its factor stays finite.
template <class T>
void cholesky_across(int64_t n, T* data, T* info) {
  using V = Vec<T>;
  const Across<T> a(data, n);
  V failure{};
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) {
      V rest = a[i][j];
      for (int64_t k = 0; k < j; ++k) rest -= a[i][k] * a[j][k];
      a[i][j] = rest;
    }
    const V pivot = a[j][j];
    const Bits<V> is_good = (pivot <= kHighest<T> ? pivot : V{}) > 0;
    const V first_failure = failure == 0 ? splat<V>(j + 1) : failure;
    failure = is_good ? failure : first_failure;
    a[j][j] = is_good ? sqrt(pivot) : pivot;
    for (int64_t i = j + 1; i < n; ++i) {
      a[i][j] = is_good ? a[i][j] / a[j][j] : V{};
      a[j][i] = V{};
    }
  }
  store(info, failure);
}

// The steps of the factorization in reverse; cpu/linalg/cholesky.cpp has them for blocks.
template <class T>
void cholesky_backward_across(int64_t n, const T* factor, T* gradient) {
  const Across<T> lower(factor, n);
  const Across<T> g(gradient, n);
  for (int64_t j = n - 1; j >= 0; --j) {
    for (int64_t i = n - 1; i >= j; --i) {
      Vec<T> rest = g[i][j];
      for (int64_t k = j + 1; k < n; ++k) rest -= g[i][k] * lower[k][j];
      g[i][j] = g[j][i] = rest / lower[j][j];
    }
  }
}

// Applies the reflector of column k to c's columns from `first` on.
template <class T>
void reflect_columns(int64_t rows, Across<T> packed, int64_t k, Vec<T> scale, Across<T> c, int64_t first,
                     int64_t end) {
  for (int64_t j = first; j < end; ++j) {
    Vec<T> along = c[k][j];
    for (int64_t i = k + 1; i < rows; ++i) along += packed[i][k] * c[i][j];
    along = scale == 0 ? Vec<T>{} : along * scale;
    c[k][j] -= along;
    for (int64_t i = k + 1; i < rows; ++i) c[i][j] -= packed[i][k] * along;
  }
}

// With LAPACK's signs: the diagonal turns away from its old value, unless there are only zeros below it.
template <class T>
void householder_across(int64_t rows, int64_t columns, T* data, T* scales) {
  using V = Vec<T>;
  const Across<T> a(data, columns);
  for (int64_t k = 0; k < smaller(rows, columns); ++k) {
    V below{};
    for (int64_t i = k + 1; i < rows; ++i) below = maximum(below, abs(a[i][k]));
    // In units of the largest entry, no square overflows or vanishes.
    const V unit = below == 0 ? splat<V>(1) : maximum(below, abs(a[k][k]));
    const V head = a[k][k] / unit;
    V squares = head * head;
    for (int64_t i = k + 1; i < rows; ++i) {
      a[i][k] /= unit;
      squares += a[i][k] * a[i][k];
    }
    const V diagonal = -copysign(sqrt(squares), head);
    const V scale = below == 0 ? V{} : (diagonal - head) / diagonal;
    const V shrink = below == 0 ? V{} : 1 / (head - diagonal);
    for (int64_t i = k + 1; i < rows; ++i) a[i][k] *= shrink;
    a[k][k] = below == 0 ? head : diagonal * unit;
    store(scales + k * kLanes<T>, scale);
    reflect_columns<T>(rows, a, k, scale, a, k + 1, columns);
  }
}

template <class T>
void reflect_across(int64_t rows, const T* packed, int64_t packed_columns, int64_t column, const T* scales,
                    int64_t columns, T* c) {
  reflect_columns<T>(rows, {packed, packed_columns}, column, load(scales + column * kLanes<T>), {c, columns},
                     0, columns);
}

// Divides by a power of two, which it returns, so that the largest entry is near 1.
template <class V>
V normalize_entries(V* entries, int64_t count) {
  V largest = splat<V>(__DBL_MIN__);
  for (int64_t i = 0; i < count; ++i) largest = at_least(largest, abs(entries[i]));
  const V unit = from_bits<V>(to_bits(largest) & to_bits(splat<V>(kInfinity<double>)));
  const V shrink = 1 / unit;
  for (int64_t i = 0; i < count; ++i) entries[i] *= shrink;
  return unit;
}

// The rotation that makes [[first, link], [link, second]] diagonal. Lanes whose link is negligible stay as
// they are, so no matrix's result depends on its neighbours.
struct Rotation {
  using V = Vec<double>;
  Bits<V> turns;
  V tangent, cosine, sine;

  TG_INLINE Rotation(V first, V second, V link) {
    turns = link * link > at_least(0x1p-102 * abs(first * second), splat<V>(0x1p-280));
    const V gap = second - first;
    tangent = turns ? 2 * link / (gap + copysign(sqrt(gap * gap + 4 * link * link), gap)) : V{};
    cosine = 1 / sqrt(1 + tangent * tangent);
    sine = tangent * cosine;
  }
  TG_INLINE void turn(V& x, V& y) const {
    const V old = x;
    x = cosine * old - sine * y;
    y = sine * old + cosine * y;
  }
};

// Calls rotate(p, q) on all pairs, again and again until it says of each that it turned nothing.
template <class Rotate>
TG_INLINE void sweep_pairs(int64_t n, Rotate rotate) {
  constexpr int kMostSweeps = 40;  // it converges quadratically, in about 6
  bool turned = true;
  for (int sweep = 0; sweep < kMostSweeps && turned; ++sweep) {
    turned = false;
    for (int64_t p = 0; p < n; ++p) {
      for (int64_t q = p + 1; q < n; ++q) turned |= rotate(p, q);
    }
  }
}

template <class V>
void sort_across(V* values, int64_t count, bool is_rising) {
  for (int64_t end = 1; end < count; ++end) {
    for (int64_t i = end; i > 0; --i) {
      const V low = at_most(values[i - 1], values[i]);
      const V high = at_least(values[i - 1], values[i]);
      values[i - 1] = is_rising ? low : high;
      values[i] = is_rising ? high : low;
    }
  }
}

void eigenvalues_across(int64_t n, double* data, double* out) {
  using V = Vec<double>;
  const Across<double> a(data, n);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) a[j][i] = a[i][j];
  }
  const V unit = normalize_entries(a[0], n * n);
  sweep_pairs(n, [&](int64_t p, int64_t q) {
    const Rotation rotation(a[p][p], a[q][q], a[p][q]);
    if (!any(rotation.turns)) return false;
    a[p][p] -= rotation.tangent * a[p][q];
    a[q][q] += rotation.tangent * a[p][q];
    a[p][q] = a[q][p] = rotation.turns ? V{} : a[p][q];
    for (int64_t j = 0; j < n; ++j) {
      if (j == p || j == q) continue;
      rotation.turn(a[p][j], a[q][j]);
      a[j][p] = a[p][j];
      a[j][q] = a[q][j];
    }
    return true;
  });
  V* const values = Across<double>(out, n)[0];
  for (int64_t i = 0; i < n; ++i) values[i] = a[i][i] * unit;
  sort_across(values, n, true);
}

// Turns pairs of rows until all are orthogonal. Their lengths are then the singular values.
void singular_values_across(int64_t rows, int64_t columns, double* data, double* out) {
  using V = Vec<double>;
  const Across<double> a(data, columns);
  const V unit = normalize_entries(a[0], rows * columns);
  const auto dot = [&](int64_t p, int64_t q) {
    V total{};
    for (int64_t j = 0; j < columns; ++j) total += a[p][j] * a[q][j];
    return total;
  };
  sweep_pairs(rows, [&](int64_t p, int64_t q) {
    const Rotation rotation(dot(p, p), dot(q, q), dot(p, q));
    for (int64_t j = 0; j < columns; ++j) rotation.turn(a[p][j], a[q][j]);
    return any(rotation.turns);
  });
  V* const values = Across<double>(out, rows)[0];
  for (int64_t i = 0; i < rows; ++i) {
    const V row_unit = normalize_entries(a[i], columns);
    values[i] = sqrt(dot(i, i)) * row_unit * unit;
  }
  sort_across(values, rows, false);
}

template <class T>
void substitute_column(const TriangularSystem<T>& system, T* x) {
  const auto& [n, a, is_upper, has_unit_diagonal] = system;
  const bool has_rows = a.column_stride == 1;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t k = is_upper ? n - 1 - step : step;
    // The part of row k, or of column k, that lies inside the triangle.
    const int64_t first = is_upper == has_rows ? k + 1 : 0;
    const int64_t count = is_upper == has_rows ? n - first : k;
    const T* line = a.data + k * (has_rows ? a.row_stride : a.column_stride) + first;
    T* others = x + first;
    if (has_rows) {
      x[k] -= static_cast<T>(
          sum_over<T>(count, [&](auto at) TG_LAMBDA_INLINE { return at.load(line) * at.load(others); }));
    }
    if (!has_unit_diagonal) x[k] /= a.data[k * (a.row_stride + a.column_stride)];
    if (has_rows) continue;
    const T solved = x[k];
    for_vectors<T>(
        count, [&](auto at) TG_LAMBDA_INLINE { at.store(others, at.load(others) - solved * at.load(line)); });
  }
}

template <class T, int Vectors = kStripBytes / kVectorBytes>
void substitute_rows(const TriangularSystem<T>& system, int64_t width, T* x) {
  if constexpr (Vectors > 1) {
    if (width < Vectors * kLanes<T>) return substitute_rows<T, Vectors - 1>(system, width, x);
  }
  const auto& [n, a, is_upper, has_unit_diagonal] = system;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = is_upper ? n - 1 - step : step;
    const T* row = a.data + i * a.row_stride;
    Vec<T> sums[Vectors];
    for (int v = 0; v < Vectors; ++v) sums[v] = load(x + i * width + v * kLanes<T>);
    for (int64_t earlier = 0; earlier < step; ++earlier) {
      const int64_t k = is_upper ? n - 1 - earlier : earlier;
      for (int v = 0; v < Vectors; ++v)
        sums[v] += row[k * a.column_stride] * load(x + k * width + v * kLanes<T>);
    }
    for (int v = 0; v < Vectors; ++v)
      store(x + i * width + v * kLanes<T>,
            has_unit_diagonal ? -sums[v] : sums[v] / -row[i * a.column_stride]);
  }
}

template <class T>
MatrixLoops<T> matrix_loops() {
  MatrixLoops<T> loops{.lu = lu_across<T>,
                       .swap_rows = swap_rows_across<T>,
                       .substitute = substitute_across<T>,
                       .cholesky = cholesky_across<T>,
                       .cholesky_backward = cholesky_backward_across<T>,
                       .householder = householder_across<T>,
                       .reflect = reflect_across<T>,
                       .substitute_column = substitute_column<T>,
                       .substitute_rows = substitute_rows<T>};
  install_distances(loops);
  install_condensing(loops);
  if constexpr (std::is_same_v<T, double>) {
    loops.eigenvalues = eigenvalues_across;
    loops.singular_values = singular_values_across;
  }
  return loops;
}

}  // namespace

void install_matrices(Table& table) {
  static const MatrixLoops<float> for_floats = matrix_loops<float>();
  static const MatrixLoops<double> for_doubles = matrix_loops<double>();
  table.f32.matrices = &for_floats;
  table.f64.matrices = &for_doubles;
}

}  // namespace tg::simd::TG_ISA
