// The loops behind convolutions, pooling, resizing, batch norm, recurrent layers and sparse products. Plain
// data only, as in table.h.
#pragma once

#include "cpu/simd/table.h"
#include "kernels/formulas/cell.h"

namespace tg::simd {

// What often follows a convolution, done to each sum before it is stored:
//   y = clamp(sum scale + shift + addend, low, high).
// The scale and the shift have a value for each channel, and the addend lies as y does. Any may be null.
template <class T>
struct Epilogue {
  const T* scale = nullptr;
  const T* shift = nullptr;
  const T* addend = nullptr;
  bool clamps = false;
  T low = 0, high = 0;
};

// A product whose a is read, and whose c is written, through tables of offsets:
//   c[c_rows[i] + j] = sum over l of a[a_rows[i] + a_columns[l]] b[l w + j],  plus c itself or a bias (n,).
// n is at most one tile wide, and w is n in whole vectors.
template <class T>
struct GatheredProduct {
  int64_t m, n, k;
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_columns;
  const T* b;
  T* c;
  const int64_t* c_rows;
  bool accumulate;
  const T* bias;
  Epilogue<T> epilogue = {};
};

// The part of one output's window that lies inside the input, along one axis.
struct Span {
  int64_t first;  // an offset in the plane
  int64_t count;
  int64_t first_tap;  // an offset in the kernel
  double divisor;     // this axis's factor of what an average divides by
};

struct WindowAxis {
  const Span* spans;
  int64_t outputs;
  int64_t step, tap_step;  // from one element of a window to the next
};

// Windows over planes of three axes. Their loops take arrays (positions, lanes), with a plane in each lane.
struct Windows {
  WindowAxis axes[3];
  double share;  // a power of two, no more than 1 / (the elements of any window)
};

// Window i reads a row at i stride - padding + t dilation, for t below `taps`.
struct RowWindows {
  int64_t length, taps, stride, padding, dilation;
};

template <class Weight>
struct Tap {
  int64_t offset;
  Weight weight;
};

// Row j of out (outputs, width) is the weighted sum of x's rows at the taps from ends[j] up to ends[j + 1].
template <class Item, class Weight = Item>
struct WeightedRows {
  const Tap<Weight>* taps;
  const int64_t* ends;
  int64_t outputs, width;
  const Item* x;
  Item* out;
};

inline constexpr int kByteWeightBits = 22;

struct ResamplingLoops {
  void (*weigh_floats)(const WeightedRows<float>& rows);
  void (*weigh_doubles)(const WeightedRows<double>& rows);
  // The weights have kByteWeightBits after the point. The sums round half up, and stop at 0 and 255.
  void (*weigh_bytes)(const WeightedRows<uint8_t, uint32_t>& rows);
  // Byte k of each word comes from rows[k], of which there are four; and one such row back out of the words.
  void (*interleave_bytes)(const uint8_t* const* rows, uint32_t* words, int64_t count);
  void (*extract_bytes)(const uint32_t* words, int row, uint8_t* out, int64_t count);
};

// One channel of a tensor (rows, channels, width). Row r has the weight and the bias at r parameter_step.
struct Channel {
  int64_t rows, width, stride, parameter_step;
};

// Maps x to ((x shrink - mean) - mean_error) scale. The shrink is 1 unless the sums would overflow.
template <class T>
struct Moments {
  T shrink, mean, mean_error, scale, variance;
};

// One step of some hidden units. A row of gates is `gate_count` blocks of `hidden`; a row of state is one.
template <class T>
struct CellStep {
  Cell cell;
  int64_t rows, units, hidden;
  const T* input_gates;
  const T* hidden_gates;
  const T* state;  // what the cell reads of the step before: h for a GRU, c for an LSTM
};

// Entry e of a sparse matrix lies at (rows[e], columns[e]). The dense matrices have contiguous rows of
// `width`.
struct SparseEntries {
  int64_t count, width;
  const int64_t* rows;
  const int64_t* columns;
};

// Bag b has the table's rows at ids[edges[b] : edges[b + 1]], but for the padding.
template <class T>
struct BagRows {
  int64_t table_rows, width, padding, id_count;
  const T* table;
  const int64_t* ids;
  const T* weights;  // for each id, or null
};

template <class T>
struct PixelLoops;  // in images/pixels.h

template <class T>
struct LayerLoops {
  const PixelLoops<T>* pixels;

  // Copies `from` (rows, columns) into rows `stride` apart, padded with zeros to whole vectors.
  void (*pack)(Matrix<const T> from, int64_t rows, int64_t columns, T* to, int64_t stride);
  void (*multiply_gathered)(const GatheredProduct<T>& product);

  // `places` gets the offset of each maximum, as an integer of T's size, or -1 for an empty window.
  void (*window_maxima)(const Windows& windows, const T* x, T* y, T* places);
  // The maxima alone of the windows [first, end) along one row.
  void (*row_maxima)(const RowWindows& windows, const T* row, int64_t first, int64_t end, T* y);
  // Weighted sums, or averages when `weights` (taps, lanes) is null. The other two add to x and to weights.
  void (*window_sums)(const Windows& windows, const T* x, const T* weights, T* y);
  void (*window_spread)(const Windows& windows, T* x, const T* weights, const T* y);
  void (*window_correlate)(const Windows& windows, const T* x, T* weights, const T* y);

  // The weight, the bias and dx may be null.
  Moments<T> (*batch_norm)(const Channel& channel, const T* x, double epsilon, const T* weight, const T* bias,
                           T* y);
  void (*batch_norm_backward)(const Channel& channel, const T* x, const Moments<T>& moments, const T* weight,
                              const T* dy, T* dx, T* dweight, T* dbias);

  void (*cell)(const CellStep<T>& step, T* h, T* c);
  // `dstate` carries the state's gradient from step to step. Only a GRU has `dhidden_gates` of its own.
  void (*cell_backward)(const CellStep<T>& step, const T* dh, T* dstate, T* dinput_gates, T* dhidden_gates);

  // kernels/host/sparse.h has the formulas. The first adds to `out`, and the last goes on from earlier
  // entries.
  void (*add_sparse_terms)(const SparseEntries& entries, const T* values, const T* dense, T* out);
  // out (count, width) gets each bag's sum or mean, and `sizes` how many rows it has.
  void (*sum_bags)(const BagRows<T>& rows, const int64_t* edges, int64_t count, bool is_mean, T* out,
                   int64_t* sizes);
  void (*sampled_dots)(const SparseEntries& entries, const T* left, const T* right, T* out);
  void (*keep_largest_terms)(const SparseEntries& entries, const int64_t* numbers, const T* values,
                             const T* dense, T* largest, int64_t* winners);
};

}  // namespace tg::simd
