// cuBLASLt: D = alpha op(A) op(B) + beta C + bias, for batches of column-major matrices.
#include <algorithm>
#include <array>
#include <complex>

#include "double.h"

namespace {

constexpr int kBadValue = 7, kNotSupported = 15;
enum Type { kFloat32 = 0, kFloat64 = 1, kFloat16 = 2, kComplex64 = 4, kComplex128 = 5, kBFloat16 = 14 };
enum Precision { kInFloat32 = 68, kInFloat64 = 70, kInTf32 = 77 };
enum Transposition { kPlain, kTransposed, kConjugated };
enum Epilogue { kNoEpilogue = 1, kBias = 4 };

struct Description {
  int precision, scale_type;
  int transposes[2] = {kPlain, kPlain};
  int epilogue = kNoEpilogue;
  const void* bias = nullptr;
};

struct Layout {
  int type;
  int64_t rows, columns, leading;
  int batches = 1;
  int64_t batch_stride = 0;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reductions = 7;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

// cublasLtMatmulHeuristicResult_t. The algorithm is opaque, and here holds what its choice relied on.
struct Heuristic {
  struct Algorithm {
    uint32_t alignments[4], stride_alignments[4], bias_alignment;
    uint64_t workspace_bytes, unused[2];
  } algorithm;
  size_t workspace_bytes;
  int state;
  float waves;
  int reserved[4];
};
static_assert(sizeof(Heuristic::Algorithm) == 64);

struct Product {
  Description description;
  std::array<Layout, 4> layouts;  // A, B, C and D
  std::array<const void*, 4> data;
};

int64_t size_of(int type) {
  return type == kFloat16 || type == kBFloat16 ? 2 : type == kFloat32 ? 4 : type == kComplex128 ? 16 : 8;
}

uint32_t alignment_of(uint64_t bytes) { return 1U << std::countr_zero(bytes | 16); }

uint32_t stride_alignment(const Layout& layout) {
  return alignment_of((layout.leading | (layout.batches > 1 ? layout.batch_stride : 0)) *
                      size_of(layout.type));
}

template <class T>
void set_attribute(T& attribute, const void* value, size_t bytes) {
  require(bytes == sizeof attribute, kBadValue, "an attribute of ", sizeof attribute, " bytes was given ",
          bytes);
  std::memcpy(&attribute, value, bytes);
}

void check_problem(const Description& description, const std::array<Layout, 4>& layouts) {
  const auto& [a, b, c, d] = layouts;
  const bool is_half = size_of(a.type) == 2;
  const bool is_double = a.type == kFloat64 || a.type == kComplex128;
  require(a.type == b.type && c.type == d.type && (d.type == a.type || (is_half && d.type == kFloat32)) &&
              description.scale_type == (is_half ? kFloat32 : a.type) &&
              (description.precision == (is_double ? kInFloat64 : kInFloat32) ||
               (description.precision == kInTf32 && !is_half && !is_double)),
          kNotSupported, "cuBLASLt has no product for these types");
  require(description.epilogue == kNoEpilogue ||
              (description.epilogue == kBias && a.type != kComplex64 && a.type != kComplex128),
          kNotSupported, "cuBLASLt has no such epilogue");
  for (const Layout& layout : layouts) {
    require(layout.rows > 0 && layout.columns > 0 && layout.leading >= layout.rows, kBadValue, "a matrix of ",
            layout.rows, " x ", layout.columns, " has the leading dimension ", layout.leading);
    require(std::max({layout.rows, layout.columns, layout.leading}) <= INT32_MAX, kNotSupported,
            "a huge matrix");
    require(layout.batches > 0 && layout.batches == d.batches && layout.batch_stride >= 0, kBadValue,
            "the batches do not match, or go backwards");
  }
  const bool turns_a = description.transposes[0] != kPlain, turns_b = description.transposes[1] != kPlain;
  require((turns_a ? a.columns : a.rows) == d.rows && (turns_b ? b.rows : b.columns) == d.columns &&
              (turns_a ? a.rows : a.columns) == (turns_b ? b.columns : b.rows) && c.rows == d.rows &&
              c.columns == d.columns,
          kBadValue, "the matrices' shapes do not match");
  require(d.batches == 1 || d.batch_stride > 0, kBadValue, "the results of a batch overlap");
}

// Rounds to the nearest float whose lowest `dropped` bits are zero.
float shortened(float x, int dropped) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t rounded = bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<float>(x != x ? 0x7fff0000 : rounded >> dropped << dropped);
}

template <class T>
T load(const void* data, int type, int64_t i) {
  if (type == kFloat16) return T(static_cast<const _Float16*>(data)[i] + 0.0F);
  if (type == kBFloat16) return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[i]} << 16);
  return static_cast<const T*>(data)[i];
}

template <class T>
void store(void* data, int type, int64_t i, T value) {
  const float real = std::real(value);
  if (type == kFloat16)
    static_cast<_Float16*>(data)[i] = static_cast<_Float16>(real);
  else if (type == kBFloat16)
    static_cast<uint16_t*>(data)[i] = std::bit_cast<uint32_t>(shortened(real, 16)) >> 16;
  else
    static_cast<T*>(data)[i] = value;
}

// op(A) or op(B) of one batch, dense and column-major.
template <class T>
std::vector<T> factor(const Product& product, int which, int batch) {
  const Layout& layout = product.layouts[which];
  const int transposes = product.description.transposes[which];
  std::vector<T> result(layout.rows * layout.columns);
  for (int64_t j = 0; j < layout.columns; ++j) {
    for (int64_t i = 0; i < layout.rows; ++i) {
      T x = load<T>(product.data[which], layout.type, batch * layout.batch_stride + j * layout.leading + i);
      if constexpr (std::is_same_v<T, float>)
        x = product.description.precision == kInTf32 ? shortened(x, 13) : x;
      if constexpr (std::is_class_v<T>) x = transposes == kConjugated ? std::conj(x) : x;
      result[transposes == kPlain ? j * layout.rows + i : i * layout.columns + j] = x;
    }
  }
  return result;
}

void reveal_operand(const void* data, int64_t elements, int type) {
  require(reveal(data, elements * size_of(type)).begin, kIllegalAddress,
          "an operand of a product lies outside the GPU's memory");
}

template <class T>
void multiply(const Product& product, T alpha, T beta) {
  const Layout &c = product.layouts[2], &d = product.layouts[3];
  const void* bias = product.description.epilogue == kBias ? product.description.bias : nullptr;
  if (bias) reveal_operand(bias, d.rows, d.type);
  for (int which = 0; which < 4; ++which) {
    const Layout& m = product.layouts[which];
    if (which != 2 || beta != T{})
      reveal_operand(product.data[which],
                     (m.batches - 1) * m.batch_stride + (m.columns - 1) * m.leading + m.rows, m.type);
  }
  for (int batch = 0; batch < d.batches; ++batch) {
    const std::vector<T> a = factor<T>(product, 0, batch), b = factor<T>(product, 1, batch);
    const int64_t depth = a.size() / d.rows;
    for (int64_t j = 0; j < d.columns; ++j) {
      std::vector<T> sums(d.rows);
      for (int64_t k = 0; k < depth; ++k) {
        const T weight = b[j * depth + k];
#pragma omp simd
        for (int64_t i = 0; i < d.rows; ++i) sums[i] += a[k * d.rows + i] * weight;
      }
      for (int64_t i = 0; i < d.rows; ++i) {
        T value = alpha == T{1} ? sums[i] : alpha * sums[i];
        if (beta != T{})
          value += beta * load<T>(product.data[2], c.type, batch * c.batch_stride + j * c.leading + i);
        if (bias) value += load<T>(bias, d.type, i);
        store(const_cast<void*>(product.data[3]), d.type, batch * d.batch_stride + j * d.leading + i, value);
      }
    }
  }
}

template <class T>
std::function<void()> work_for(const Product& product, const void* alpha, const void* beta) {
  return [product, alpha = *static_cast<const T*>(alpha), beta = *static_cast<const T*>(beta)] {
    multiply(product, alpha, beta);
  };
}

template <class T>
int create(T** handle, T value) {
  *handle = new T(value);
  return 0;
}

template <class T>
int destroy(T* handle) {
  delete handle;
  return 0;
}

}  // namespace

EXPORT int cublasLtCreate(void** handle) {
  return call([&] { *handle = &double_state; });
}

EXPORT int cublasLtMatmulDescCreate(Description** made, int precision, int scale_type) {
  return create(made, {precision, scale_type});
}
EXPORT int cublasLtMatrixLayoutCreate(Layout** made, int type, int64_t rows, int64_t columns,
                                      int64_t leading) {
  return create(made, {type, rows, columns, leading});
}
EXPORT int cublasLtMatmulPreferenceCreate(Preference** made) { return create(made, {}); }
EXPORT int cublasLtMatmulDescDestroy(Description* description) { return destroy(description); }
EXPORT int cublasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }
EXPORT int cublasLtMatmulPreferenceDestroy(Preference* preference) { return destroy(preference); }

EXPORT int cublasLtMatmulDescSetAttribute(Description* description, int which, const void* value,
                                          size_t bytes) {
  return call([&] {
    if (which == 3 || which == 4) return set_attribute(description->transposes[which - 3], value, bytes);
    if (which == 7) return set_attribute(description->epilogue, value, bytes);
    require(which == 8, kBadValue, "product attribute ", which, " is not modelled");
    set_attribute(description->bias, value, bytes);
  });
}

EXPORT int cublasLtMatrixLayoutSetAttribute(Layout* layout, int which, const void* value, size_t bytes) {
  return call([&] {
    if (which == 5) return set_attribute(layout->batches, value, bytes);
    require(which == 6, kBadValue, "layout attribute ", which, " is not modelled");
    set_attribute(layout->batch_stride, value, bytes);
  });
}

EXPORT int cublasLtMatmulPreferenceSetAttribute(Preference* preference, int which, const void* value,
                                                size_t bytes) {
  return call([&] {
    if (which == 1) return set_attribute(preference->workspace_bytes, value, bytes);
    if (which == 3) return set_attribute(preference->reductions, value, bytes);
    require(which >= 5 && which <= 8, kBadValue, "preference ", which, " is not modelled");
    set_attribute(preference->alignments[which - 5], value, bytes);
  });
}

EXPORT int cublasLtMatmulAlgoGetHeuristic(void*, const Description* description, const Layout* a,
                                          const Layout* b, const Layout* c, const Layout* d,
                                          const Preference* preference, int, Heuristic* result, int* count) {
  return call([&] {
    *count = 0;
    const std::array layouts{*a, *b, *c, *d};
    check_problem(*description, layouts);
    *result = {.workspace_bytes = std::min<size_t>(preference->workspace_bytes, 1024), .waves = 1};
    result->algorithm.workspace_bytes = result->workspace_bytes;
    result->algorithm.bias_alignment = alignment_of(reinterpret_cast<uintptr_t>(description->bias));
    for (int i = 0; i < 4; ++i) {
      require(preference->alignments[i] >= std::min<int64_t>(size_of(layouts[i].type), 8), kNotSupported,
              "an operand is less aligned than its elements");
      result->algorithm.alignments[i] = preference->alignments[i];
      result->algorithm.stride_alignments[i] = stride_alignment(layouts[i]);
    }
    *count = 1;
  });
}

EXPORT int cublasLtMatmul(void*, const Description* description, const void* alpha, const void* a_data,
                          const Layout* a, const void* b_data, const Layout* b, const void* beta,
                          const void* c_data, const Layout* c, void* d_data, const Layout* d,
                          const Heuristic::Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                          Stream* stream) {
  if (double_state.products_to_refuse > 0) {
    --double_state.products_to_refuse;
    return kNotSupported;
  }
  return call([&] {
    const Product product{*description, {*a, *b, *c, *d}, {a_data, b_data, c_data, d_data}};
    check_problem(*description, product.layouts);
    require(algorithm, kBadValue, "a product without an algorithm is not modelled");
    for (int i = 0; i < 4; ++i) {
      require(reinterpret_cast<uintptr_t>(product.data[i]) % algorithm->alignments[i] == 0 &&
                  stride_alignment(product.layouts[i]) >= algorithm->stride_alignments[i],
              kNotSupported, "operand ", i, " of a product is less aligned than was promised");
    }
    const auto bias = reinterpret_cast<uintptr_t>(description->bias);
    require(description->epilogue != kBias || (bias != 0 && bias % algorithm->bias_alignment == 0),
            kNotSupported, "the bias is null, or less aligned than when the algorithm was chosen");
    require(
        workspace_bytes >= algorithm->workspace_bytes && reinterpret_cast<uintptr_t>(workspace) % 256 == 0,
        kBadValue, "a product's workspace is too small, or not aligned to 256 bytes");
    ++double_state.products;
    const int type = description->scale_type;
    const auto make = type == kFloat32     ? work_for<float>
                      : type == kFloat64   ? work_for<double>
                      : type == kComplex64 ? work_for<std::complex<float>>
                                           : work_for<std::complex<double>>;
    submit(stream, [workspace, used = algorithm->workspace_bytes, work = make(product, alpha, beta)] {
      if (used > 0) reveal_operand(workspace, used / 4, kFloat32);
      poison(workspace, used);
      work();
    });
  });
}
