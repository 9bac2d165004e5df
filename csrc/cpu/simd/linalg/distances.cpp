// Distances between two sets of points, and their gradient.
#include "cpu/simd/linalg/matrices.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T>
inline constexpr int64_t kStrip = kStripBytes / sizeof(T);
// Below this, the squares that were too small for T may have mattered.
template <class T>
inline constexpr T kLeastSum = sizeof(T) == 4 ? 0x1p-100 : 0x1p-960;
// A tile of distances or of pulls: this many vectors of the strip, by 4 points or features.
constexpr int kPairVectors = kVectorRegisters == 32 ? 4 : 2;

template <class T, Metric Kind, int Rows, int Vectors>
TG_INLINE bool distance_tile(const PointSets<T>& sets, int64_t row, int64_t column, T* out, int64_t stride) {
  using V = Vec<T>;
  const T* points = sets.points + row * sets.features;
  V sums[Rows][Vectors] = {};
  for (int64_t k = 0; k < sets.features; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const V gap =
            load(sets.strip + k * kStrip<T> + column + v * kLanes<T>) - points[i * sets.features + k];
        sums[i][v] = Kind == Metric::Euclidean   ? sums[i][v] + gap * gap
                     : Kind == Metric::Manhattan ? sums[i][v] + abs(gap)
                                                 : maximum(sums[i][v], abs(gap));
      }
    }
  }
  V least = splat<V>(1);
  V most{};
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const int64_t first = column + v * kLanes<T>;
      const V result = Kind == Metric::Euclidean ? sqrt(sums[i][v]) : sums[i][v];
      T* to = out + (row + i) * stride + first;
      first + kLanes<T> <= sets.columns ? store(to, result) : store_first(to, result, sets.columns - first);
      least = at_most(least, sums[i][v]);
      most = at_least(most, sums[i][v]);
    }
  }
  return Kind == Metric::Euclidean && (any(least < kLeastSum<T>) || any(most > kHighest<T>));
}

// Calls body<Count, Vectors>(index, column) on tiles that cover `count` points or features, and the columns.
template <class T, class Body>
TG_INLINE void for_pair_tiles(int64_t count, int64_t columns, Body body) {
  const auto down = [&]<int Vectors>(int64_t column) TG_LAMBDA_INLINE {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) body.template operator()<4, Vectors>(i, column);
    for (; i < count; ++i) body.template operator()<1, Vectors>(i, column);
  };
  int64_t column = 0;
  for (; column + (kPairVectors - 1) * kLanes<T> < columns; column += kPairVectors * kLanes<T>)
    down.template operator()<kPairVectors>(column);
  for (; column < columns; column += kLanes<T>) down.template operator()<1>(column);
}

template <class T, Metric Kind>
bool distances_by(const PointSets<T>& sets, T* out, int64_t stride) {
  bool is_doubtful = false;
  for_pair_tiles<T>(sets.rows, sets.columns, [&]<int Rows, int Vectors>(int64_t row, int64_t column) {
    is_doubtful |= distance_tile<T, Kind, Rows, Vectors>(sets, row, column, out, stride);
  });
  return is_doubtful;
}

template <class T>
bool distances(const PointSets<T>& sets, T* out, int64_t stride) {
  if (sets.metric == Metric::Euclidean) return distances_by<T, Metric::Euclidean>(sets, out, stride);
  return sets.metric == Metric::Manhattan ? distances_by<T, Metric::Manhattan>(sets, out, stride)
                                          : distances_by<T, Metric::Chebyshev>(sets, out, stride);
}

template <class T, Metric Kind>
void pull_by(const PointSets<T>& sets, const T* weights, T* out) {
  using V = Vec<T>;
  for_pair_tiles<T>(sets.features, sets.columns,
                    [&]<int Features, int Vectors>(int64_t first, int64_t column) {
                      const int64_t corner = first * kStrip<T> + column;
                      V sums[Features][Vectors] = {};
                      for (int64_t i = 0; i < sets.rows; ++i) {
#pragma GCC unroll 4
                        for (int k = 0; k < Features; ++k) {
#pragma GCC unroll 4
                          for (int v = 0; v < Vectors; ++v) {
                            V gap = load(sets.strip + corner + k * kStrip<T> + v * kLanes<T>) -
                                    sets.points[i * sets.features + first + k];
                            if (Kind == Metric::Manhattan)
                              gap = abs(gap) > 0 ? copysign(splat<V>(1), gap) : gap;
                            sums[k][v] += gap * load(weights + i * kStrip<T> + column + v * kLanes<T>);
                          }
                        }
                      }
#pragma GCC unroll 4
                      for (int k = 0; k < Features; ++k) {
#pragma GCC unroll 4
                        for (int v = 0; v < Vectors; ++v) {
                          T* to = out + corner + k * kStrip<T> + v * kLanes<T>;
                          store(to, load(to) + sums[k][v]);
                        }
                      }
                    });
}

template <class T>
void pull(const PointSets<T>& sets, const T* weights, T* out) {
  sets.metric == Metric::Euclidean ? pull_by<T, Metric::Euclidean>(sets, weights, out)
                                   : pull_by<T, Metric::Manhattan>(sets, weights, out);
}

template <class T>
TG_INLINE Vec<T> entry(const T* across, int64_t place) {
  return load(across + place * kLanes<T>);
}

template <class T>
bool distances_across(int64_t rows, int64_t columns, int64_t features, const T* a, const T* b, T* out) {
  Bits<Vec<T>> is_doubtful{};
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      Vec<T> sum{};
      Bits<Vec<T>> differs{};
      for (int64_t k = 0; k < features; ++k) {
        const Vec<T> gap = entry(b, j * features + k) - entry(a, i * features + k);
        sum += gap * gap;
        differs |= gap != 0;
      }
      store(out + (i * columns + j) * kLanes<T>, sqrt(sum));
      is_doubtful |= (differs & (sum < kLeastSum<T>)) | (sum > kHighest<T>);
    }
  }
  return any(is_doubtful);
}

template <class T>
void pull_across(int64_t rows, int64_t columns, int64_t features, const T* a, const T* b, const T* weights,
                 T* out) {
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t k = 0; k < features; ++k) {
      Vec<T> sum{};
      for (int64_t i = 0; i < rows; ++i)
        sum += (entry(b, j * features + k) - entry(a, i * features + k)) * entry(weights, i * columns + j);
      store(out + (j * features + k) * kLanes<T>, sum);
    }
  }
}

}  // namespace

template <class T>
void install_distances(
    MatrixLoops<T>& loops) {  // NOLINT(misc-use-internal-linkage): matrices.cpp declares it
  loops.distances = distances<T>;
  loops.pull = pull<T>;
  loops.distances_across = distances_across<T>;
  loops.pull_across = pull_across<T>;
}
template void install_distances(MatrixLoops<float>&);
template void install_distances(MatrixLoops<double>&);

}  // namespace tg::simd::TG_ISA
