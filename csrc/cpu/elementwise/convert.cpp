#include "kernels/convert.h"

#include <cmath>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "kernels/formulas/float8.h"

namespace tg::kernels::cpu {
namespace {

// A bool that came from outside may hold any byte.
struct Truth {
  uint8_t byte;
};

template <class T>
constexpr bool kIsComplex = requires(T x) { x.imag(); };

template <class To, class From>
To cast(From x) {
  if constexpr (std::is_same_v<From, Truth>) {
    return cast<To>(static_cast<uint8_t>(x.byte != 0));
  } else if constexpr (std::is_same_v<To, Truth>) {
    if constexpr (kIsComplex<From>) {
      return {static_cast<uint8_t>(cast<To>(x.real()).byte | cast<To>(x.imag()).byte)};  // with no branch
    } else {
      return {x != From{}};
    }
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return To(x);
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(x.real());
  } else if constexpr (kIsComplex<To>) {
    return static_cast<To::value_type>(x);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::abs(x) < From{0x1p63}) return static_cast<To>(static_cast<int64_t>(x));
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (x > 0) return x < From{0x1p64} ? static_cast<To>(x) : UINT64_MAX;
    }
    return static_cast<To>(std::isnan(x) ? 0 : (x > 0 ? INT64_MAX : INT64_MIN));
  } else {
    return static_cast<To>(x);
  }
}

template <class From, class To>
void convert_loop(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = cast<To>(static_cast<const From*>(from)[i]);
}

// Calls body(T{}) with the C++ type of any dtype but the floats of 8 and 16 bits, and complex32.
template <class Body>
simd::ConvertLoop with_type(DType dtype, Body body) {
  switch (dtype) {
    case DType::Bool: return body(Truth{});
    case DType::UInt8: return body(uint8_t{});
    case DType::Int8: return body(int8_t{});
    case DType::Int16: return body(int16_t{});
    case DType::Int32: return body(int32_t{});
    case DType::Int64: return body(int64_t{});
    case DType::UInt16: return body(uint16_t{});
    case DType::UInt32: return body(uint32_t{});
    case DType::UInt64: return body(uint64_t{});
    case DType::Float32: return body(float{});
    case DType::Float64: return body(double{});
    case DType::Complex64: return body(std::complex<float>{});
    default: return body(Complex{});
  }
}

simd::ConvertLoop vector_loop(DType from, DType to) {
  using enum DType;
  const simd::Table& table = simd_table();
  if (from == Float64 && to == Float32) return table.double_to_float;
  if (from == Float32 && to == Float64) return table.float_to_double;
  if (from == Float32 && to == Bool) return table.float_to_bool;
  if (from == Bool && to == Float32) return table.bool_to_float;
  if (from == Float64 && to == Bool) return table.double_to_bool;
  if (from == Bool && to == Float64) return table.bool_to_double;
  if (from == Bool && to == Int64) return table.bool_to_int64;
  if (from == Int64 && to == Bool) return table.int64_to_bool;
  if (from == Int64 && to == Float32) return table.int64_to_float;
  if (from == Int64 && to == Float64) return table.int64_to_double;
  if (from == Float32 && to == Int64) return table.float_to_int64;
  if (from == Float64 && to == Int64) return table.double_to_int64;
  if ((from == Float32 || from == Float64) && is_integer(to) && item_size(to) < 8)
    return table.to_short_integer[from == Float32 ? 0 : 1][item_size(to) / 2];
  if (from == Float32 && is_half(to)) return to == Float16 ? table.float_to_float16 : table.float_to_bfloat16;
  if (is_half(from) && to == Float32)
    return from == Float16 ? table.float16_to_float : table.bfloat16_to_float;
  return nullptr;
}

void widen_float8(const uint8_t* from, FloatFormat format, float* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = formulas::float8_to_float(from[i], format);
}

void round_to_float8(const float* from, uint8_t* to, FloatFormat format, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = formulas::float_to_float8(from[i], format);
}

bool is_short_float(DType dtype) { return is_floating(dtype) && item_size(dtype) < 4; }

// By way of a block of the dtype `middle`, which has at most 8 bytes.
void convert_through(DType middle, const void* from, DType from_dtype, void* to, DType to_dtype,
                     int64_t count) {
  constexpr int64_t kBlock = 1024;
  alignas(64) std::byte block[8 * kBlock];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t run = std::min(kBlock, count - done);
    convert(static_cast<const std::byte*>(from) + done * item_size(from_dtype), from_dtype, block, middle,
            run);
    convert(block, middle, static_cast<std::byte*>(to) + done * item_size(to_dtype), to_dtype, run);
  }
}

}  // namespace

void convert(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count) {
  if (from_dtype == to_dtype && from_dtype != DType::Bool) {
    std::memcpy(to, from, count * item_size(to_dtype));
  } else if (const simd::ConvertLoop loop = vector_loop(from_dtype, to_dtype)) {
    loop(from, to, count);
  } else if (is_float8(from_dtype) && to_dtype == DType::Float32) {
    widen_float8(static_cast<const uint8_t*>(from), traits_of(from_dtype).format, static_cast<float*>(to),
                 count);
  } else if (from_dtype == DType::Float32 && is_float8(to_dtype)) {
    round_to_float8(static_cast<const float*>(from), static_cast<uint8_t*>(to), traits_of(to_dtype).format,
                    count);
  } else if (is_complex(from_dtype) && is_complex(to_dtype)) {
    convert(from, real_dtype(from_dtype), to, real_dtype(to_dtype), 2 * count);
  } else if (from_dtype == DType::Complex32 || to_dtype == DType::Complex32) {
    convert_through(DType::Complex64, from, from_dtype, to, to_dtype, count);
  } else if (is_short_float(from_dtype) || is_short_float(to_dtype)) {
    convert_through(DType::Float32, from, from_dtype, to, to_dtype, count);
  } else {
    with_type(from_dtype, [&]<class From>(From) {
      return with_type(to_dtype, []<class To>(To) -> simd::ConvertLoop { return convert_loop<From, To>; });
    })(from, to, count);
  }
}

void convert_runs(const void* from, DType from_dtype, int64_t from_stride, void* to, DType to_dtype,
                  int64_t to_stride, int64_t rows, int64_t width) {
  if (from_stride == width && to_stride == width)
    return convert(from, from_dtype, to, to_dtype, rows * width);
  const simd::ConvertLoop loop = vector_loop(from_dtype, to_dtype);
  // The processor does not foresee runs that are short and far apart.
  constexpr int64_t kRowsAhead = 8;
  const int64_t step = from_stride * item_size(from_dtype);
  const int64_t fetched = is_half(from_dtype) ? std::min<int64_t>(width * item_size(from_dtype), 1024) : 0;
  for (int64_t r = 0; r < rows; ++r) {
    const std::byte* source = static_cast<const std::byte*>(from) + r * step;
    for (int64_t i = 0; i < fetched; i += 64) __builtin_prefetch(source + kRowsAhead * step + i);
    std::byte* target = static_cast<std::byte*>(to) + r * to_stride * item_size(to_dtype);
    loop ? loop(source, target, width) : convert(source, from_dtype, target, to_dtype, width);
  }
}

}  // namespace tg::kernels::cpu
