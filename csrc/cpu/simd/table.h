// The loops that exist once for each instruction set, and the choice among the sets.
//
// The other files in this folder are compiled once for each set. They take raw pointers and instantiate
// nothing outside their own namespace, or the linker could hand an AVX-512 copy of an inline function
// to every caller. So this header holds plain data only.
#pragma once

#include <cstdint>

#include "core/philox.h"
#include "kernels/fn.h"
#include "kernels/formulas/algorithm.h"

namespace tg::simd {

// out[i] = f(in[0][i], in[1][i], ...), all contiguous and of one type. `out` may be one of the inputs.
using MapLoop = void (*)(const void* const* in, void* out, int64_t count);
// The same over double, by a formula of quick/. It leaves the elements that the formula does not cover to
// `scalar`.
using QuickLoop = void (*)(const void* const* in, void* out, int64_t count, MapLoop scalar);
using ConvertLoop = void (*)(const void* in, void* out, int64_t count);

template <class T>
struct Matrix {
  T* data;
  int64_t row_stride, column_stride;
};

// A MapLoop over matrices whose column strides are 1 or 0, into rows that are `out_stride` apart.
using RowsLoop = void (*)(const Matrix<const void>* in, void* out, int64_t out_stride, int64_t rows,
                          int64_t width);

// Copies a matrix whose column stride is -1, 0, 1 or 2 into contiguous rows that are `to_stride` apart.
using MoveLoop = void (*)(const Matrix<const void>& from, void* to, int64_t to_stride, int64_t rows,
                          int64_t width);

// c (m, n) = a (m, k) b (k, n), plus c itself or a bias (n,). The rows of c are contiguous.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<const T> a, b;
  T* c;
  int64_t c_stride;
  bool accumulate;
  const T* bias;
  bool is_b_packed =
      false;  // into rows of whole vectors that lie close together, as in cpu/products/panels.h
};

inline constexpr int64_t kTinySide = 16;

struct RoundedLoops;  // in rounded/loops.h

enum class Reduction : uint8_t { Sum, SumOfSquares, SumWithoutNan, Max, Min };
inline constexpr int kReductionCount = 5;

inline constexpr int64_t kSoftmaxColumns = 256;

// Layer norm, or RMS norm when not centred, over contiguous rows. The weight may be null.
template <class T>
struct NormRows {
  int64_t rows, width;
  const T* x;
  const T* weight;
  double epsilon;
  bool is_centred;
};

// One head of attention. Every matrix but the bias has contiguous rows, and no size is zero.
template <class T>
struct Head {
  int64_t queries, keys, dim, value_dim;
  Matrix<const T> q, k, v;
  Matrix<const T> bias;  // (queries, keys), or null; -inf leaves a key out
  T scale;
  bool is_causal;
  bool rounds;  // the operands of each product, to bfloat16
  DropRule drop;
  int64_t first_word;  // of this head's weights in the random stream
  Matrix<T> out;
  T* statistics;  // (queries, 2): the largest score, and 1 / sum(exp(score - largest))
  T* scratch;     // (2 * dim + value_dim + 3 * kKeyBlock) * kQueryBlock elements
  // Null, or what multiplies in 16 bits, and room for kPackedOperands of its operands, `packed_size` apart.
  const RoundedLoops* rounded;
  float* packed;
  int64_t packed_size;
};
inline constexpr int64_t kQueryBlock = 64;
inline constexpr int64_t kKeyBlock = 64;
inline constexpr int64_t kPackedOperands = 5;

template <class T>
struct HeadGradients {
  Matrix<const T> out;
  Matrix<T> q, k, v;  // k and v are added to
};

template <class T>
struct LayerLoops;  // in layers.h
template <class T>
struct FourierLoops;  // in fourier.h
template <class T>
struct MatrixLoops;  // in matrices.h
template <class T>
struct GridLoops;  // in grids/loops.h
template <class T>
struct GatheredProduct;
struct QuantizedLoops;  // in quantized/loops.h
struct ResamplingLoops;
struct RowProduct;     // in products/row_products.h
struct WinogradLoops;  // in winograd.h

template <class T>
struct Loops {
  const LayerLoops<T>* layers;
  const FourierLoops<T>* fourier;
  const MatrixLoops<T>* matrices;
  const GridLoops<T>* grids;
  MapLoop map[kFnCount];
  RowsLoop map_rows[kFnCount];    // only for functions that cost less than moving an operand does
  MapLoop complex_map[kFnCount];  // over pairs of T; null for most functions

  // out[r] = reduction of row r.
  void (*reduce_rows[kReductionCount])(const T* x, int64_t rows, int64_t width, double* out);
  // out[c] = reduction of column c.
  void (*reduce_columns[kReductionCount])(const T* x, int64_t rows, int64_t width, int64_t stride,
                                          double* out);

  // These two return false, with nothing of use, on meeting a factor that is not finite, or a nonzero double
  // outside 2^-128 to 2^128. The first multiplies the product of each column, which is values[c]
  // 2^exponents[c], by the rows of x. Unless `running` is null, it gets the products so far, and may be x.
  bool (*multiply_down)(Matrix<const T> x, int64_t rows, int64_t width, double* values, double* exponents,
                        Matrix<T> running);
  bool (*multiply_along)(const T* x, int64_t count, double* value, double* exponent);
  // out[i] = numerator / x[i] * scale
  void (*divide_by_each)(double numerator, const T* x, double scale, double* out, int64_t count);

  // to (columns, rows), whose rows are `to_stride` apart, = the transpose of `from` (rows, columns).
  void (*transpose)(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                    int64_t columns);
  void (*multiply)(const Product<T>& product);
  // `count` products whose b has at most kTinySide^2 elements, or dot products of contiguous vectors. Their
  // operands are these steps apart, and each c follows the last.
  void (*multiply_tiny)(const Product<T>& first, int64_t count, int64_t a_step, int64_t b_step);

  void (*softmax_rows)(const T* x, T* y, int64_t rows, int64_t width, bool is_log);
  // The width is at most kSoftmaxColumns.
  void (*softmax_columns)(const T* x, T* y, int64_t rows, int64_t width, int64_t stride, bool is_log);
  void (*softmax_backward)(const T* dy, const T* y, T* dx, int64_t rows, int64_t width, bool is_log);
  // statistics = {largest, log(sum(exp(x - largest)))}
  void (*log_sum_exp)(const T* x, int64_t width, T* statistics);
  // y = scale * softmax(x), from those statistics.
  void (*scaled_softmax)(const T* x, const T* statistics, T scale, T* y, int64_t width);

  void (*norm)(const NormRows<T>& rows, const T* bias, T* y);
  // Adds to the weight's and the bias's gradients. Any of the three may be null.
  void (*norm_backward)(const NormRows<T>& rows, const T* dy, T* dx, T* dweight, T* dbias);

  // Turns each pair of x by its angle; `direction` is 1, or -1 to turn back.
  void (*rope)(const T* x, const T* cos, const T* sin, T* y, int64_t pairs, bool is_interleaved, T direction);

  void (*attention)(const Head<T>& head, int64_t first_query, int64_t end_query);
  void (*attention_backward)(const Head<T>& head, const HeadGradients<T>& gradients, int64_t first_query,
                             int64_t end_query);

  // A null x stands for ones.
  void (*dropout)(const DropRule& rule, int64_t first_word, const T* x, T* y, int64_t count);

  // A buffer that the settings do not use, such as momentum's, is null.
  void (*update[kAlgorithmCount])(StepFactors<T> factors, T* parameter, const T* gradient, T* const* buffers,
                                  int64_t count);
};

// A pair is two bfloat16 values that are neighbours in a sum, held in the bits of one float. One instruction
// multiplies two pairs and adds both products, so a product of pairs has half the depth.
struct PairLoops {
  // (rows, columns) -> (rows / 2, columns). An odd row at the end is paired with zeros.
  void (*pair_rows)(const uint16_t* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
                    int64_t columns);
  // The reverse, into float32. Both are contiguous, and a row is whole vectors.
  void (*split_rows)(const float* from, float* to, int64_t rows, int64_t columns);
  // a and b hold pairs; c and the bias are float32. These two run only where `multiplies_pairs` is set.
  void (*multiply)(const Product<float>& product);
  void (*multiply_gathered)(const GatheredProduct<float>& product);
};

// The ways to multiply float32 matrices in 16 bits. Each is null where the CPU lacks it, or gains nothing.
struct RoundedWays {
  const RoundedLoops* by_vnni;
  const RoundedLoops* by_multiply_add;
  const RoundedLoops* by_bfloat16;
};

struct Table {
  const char* name;
  int vector_bytes;
  int tile_vectors;  // the width of a product's register tile
  Loops<float> f32;
  Loops<double> f64;
  MapLoop integer_map[kFnCount];  // over int64; null where the scalar loop is as good
  RowsLoop integer_map_rows[kFnCount];
  QuickLoop quick_map[kFnCount];
  MoveLoop move_rows_of_4_bytes, move_rows_of_8_bytes;
  bool multiplies_pairs;  // otherwise bfloat16 is widened
  PairLoops pairs;
  RoundedWays rounded;
  const WinogradLoops* winograd;
  const ResamplingLoops* resampling;
  const QuantizedLoops* quantized;
  void (*multiply_rows)(const RowProduct& product);
  ConvertLoop float16_to_float, float_to_float16, bfloat16_to_float, float_to_bfloat16;
  ConvertLoop bool_to_float, float_to_bool, bool_to_double, double_to_bool, float_to_double, double_to_float;
  ConvertLoop bool_to_int64, int64_to_bool, int64_to_float, int64_to_double, float_to_int64, double_to_int64;
  ConvertLoop to_short_integer[2][3];  // from float and double, to 1, 2 and 4 bytes
  // Of one value or more. A sum wraps around, and only the plain one exists.
  int64_t (*reduce_integers[kReductionCount])(const int64_t* values, int64_t count);
  // Whether every value lies in [lowest, lowest + span).
  bool (*are_within)(const int64_t* values, int64_t count, int64_t lowest, int64_t span);
  // Words [first, first + count) of the key's stream.
  void (*random_words)(const RandomKey& key, int64_t first, int64_t count, uint32_t* words);
};

}  // namespace tg::simd
