#include "kernels/host/quantized.h"

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/simd/quantized/loops.h"
#include "kernels/copy.h"
#include "kernels/map.h"
#include "kernels/matmul.h"

namespace tg::kernels::cpu {
namespace {

static_assert(kPackedRows == simd::kQuantizedStrip && kPackedColumns == 2 * simd::kQuantizedBlock &&
              kPackedLine == simd::kQuantizedLine);

const simd::QuantizedLoops& quantized_loops() { return *simd_table().quantized; }

// One matrix of a contiguous packed tensor.
struct PackedMatrix {
  uint8_t* bytes;
  int64_t strips, records;
  int bits;

  int64_t strip_bytes() const { return records * (2 * bits + 1) * kPackedLine; }
  int64_t strip_floats() const { return records * kPackedColumns * kPackedRows; }
  simd::QuantizedStrips from(int64_t strip) const { return {bytes + strip * strip_bytes(), records, bits}; }
};

// Calls body(matrix, its part of `in`, its part of `out`) for each one of the batch.
void for_packed_matrices(const Tensor& packed, const Tensor& in, const Tensor& out, const auto& body) {
  if (packed.rank() == 4) {
    const auto bits = static_cast<int>(packed.size(2) / 2);
    return body(PackedMatrix{packed.data<uint8_t>(), packed.size(0), packed.size(1), bits}, in, out);
  }
  for (int64_t i = 0; i < packed.size(0); ++i)
    for_packed_matrices(packed.selected(0, i), in.selected(0, i), out.selected(0, i), body);
}

// Calls body(matrix, x, y), where x and y are contiguous matrices of the dtype that `out` computes in.
void for_packed_products(const Tensor& x, const Tensor& packed, const Tensor& out, const auto& body) {
  if (x.numel() == 0 || out.numel() == 0) return fill_zero(out);
  const auto as_matrix = [](const Tensor& t) {
    return t.restrided({t.numel() / t.size(-1), t.size(-1)}, {t.size(-1), 1});
  };
  const DType dtype = at_least_float32(out.dtype());
  const Staged y(out, dtype);
  for_packed_matrices(contiguous(packed, DType::UInt8), contiguous(x, dtype), y.tensor(),
                      [&](const PackedMatrix& matrix, const Tensor& in, const Tensor& result) {
                        body(matrix, as_matrix(in), as_matrix(result));
                      });
  y.commit();
}

// Calls body(first row, those rows) for pieces of the matrix (rows, columns), so that no large one is ever
// whole in floats.
void for_dequantized_pieces(const PackedMatrix& matrix, int64_t rows, int64_t columns, DType dtype,
                            const auto& body) {
  constexpr int64_t kPieceFloats = 1 << 21;
  constexpr int64_t kLeastStrips = 32;
  const int64_t step = std::max(kLeastStrips, kPieceFloats / matrix.strip_floats()) * kPackedRows;
  const Tensor room = Tensor::empty({std::min(step, rows), columns}, DType::Float32);
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    parallel_ranges(
        ceil_div(count, kPackedRows), grain_for(matrix.strip_floats()), [&](int64_t begin, int64_t end) {
          const Scratch<float> transposed(matrix.strip_floats());
          for (int64_t strip = begin; strip < end; ++strip) {
            quantized_loops().dequantize_strip(matrix.from(first / kPackedRows + strip), transposed.data());
            loops<float>().transpose(transposed.data(), kPackedRows,
                                     room.data<float>() + strip * kPackedRows * columns, columns, columns,
                                     std::min(kPackedRows, count - strip * kPackedRows));
          }
        });
    body(first, contiguous(room.narrowed(0, 0, count), dtype));
  }
}

// A task is some strips times a group of rows, which stay in a core's second cache for its next tasks.
void multiply_as_bytes(const PackedMatrix& matrix, const Tensor& x, const Tensor& y) {
  constexpr int64_t kGroupRows = 48;
  constexpr int64_t kTaskWeights = 1 << 16;
  const simd::QuantizedLoops& with = quantized_loops();
  // The CPUs that have VNNI for 16 bits are those that have it for bytes.
  const auto multiply = simd_table().rounded.by_vnni ? with.multiply_by_vnni : with.multiply;
  const int64_t rows = x.size(0);
  const int64_t depth = x.size(1);
  const int64_t outputs = y.size(1);
  const int64_t groups = ceil_div(rows, kGroupRows);
  const auto rows_from = [&](int64_t first) { return std::min(kGroupRows, rows - first); };

  const Scratch<simd::InputBlock> blocks(rows * 2 * matrix.records);
  const auto blocks_from = [&](int64_t first) { return blocks.data() + first * 2 * matrix.records; };
  parallel_ranges(groups, grain_for(kGroupRows * depth), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * kGroupRows; row < std::min(rows, end * kGroupRows); ++row) {
      const int64_t first = row - row % kGroupRows;
      with.round_row(x.data<float>() + row * depth, depth, matrix.records, matrix.bits,
                     blocks_from(first) + row - first, rows_from(first));
    }
  });

  const int64_t strips = 2 * ceil_div(kTaskWeights, 2 * matrix.strip_floats());  // a tile may be two wide
  const int64_t across = ceil_div(matrix.strips, strips);
  parallel_for(groups * across, [&](int64_t task) {
    const int64_t row = task / across * kGroupRows;
    const int64_t strip = task % across * strips;
    multiply({.rows = rows_from(row),
              .outputs = std::min(strips * kPackedRows, outputs - strip * kPackedRows),
              .x = blocks_from(row),
              .weight = matrix.from(strip),
              .y = y.data<float>() + row * outputs + strip * kPackedRows,
              .y_stride = outputs});
  });
}

}  // namespace

void quantize(const Tensor& matrix, const Tensor& packed) {
  if (packed.numel() == 0) return;
  const Staged bytes(packed, DType::UInt8);
  for_packed_matrices(
      bytes.tensor(), matrix, matrix, [](const PackedMatrix& to, const Tensor& from, const Tensor&) {
        parallel_ranges(to.strips, grain_for(8 * to.strip_floats()), [&](int64_t begin, int64_t end) {
          const Scratch<float> transposed(to.strip_floats());
          for (int64_t strip = begin; strip < end; ++strip) {
            const int64_t count = std::min(kPackedRows, from.size(0) - strip * kPackedRows);
            const Tensor rows = contiguous(from.narrowed(0, strip * kPackedRows, count), DType::Float32);
            std::fill_n(transposed.data(), to.strip_floats(), 0.0F);
            loops<float>().transpose(rows.data<float>(), rows.size(1), transposed.data(), kPackedRows, count,
                                     rows.size(1));
            if (!quantized_loops().quantize_strip(transposed.data(), to.records, to.bits,
                                                  to.bytes + strip * to.strip_bytes()))
              fail<ErrorKind::Value>(
                  "quantize_weight: the weight has a NaN, or a value that is infinite in float32");
          }
        });
      });
  bytes.commit();
}

void quantized_rows(const Tensor& ids, const Tensor& packed, int64_t rows, const Tensor& out) {
  const int64_t columns = out.size(-1);
  const Staged y(out, DType::Float32);
  const auto look_up = [&](const PackedMatrix& matrix, const Tensor& chosen, const Tensor& result) {
    parallel_ranges(chosen.numel(), std::max(kPackedRows, grain_for(columns)),
                    [&](int64_t begin, int64_t end) {
                      const Scratch<float> transposed(matrix.strip_floats());
                      int64_t held = -1;
                      for (int64_t i = begin; i < end; ++i) {
                        const int64_t id = chosen.data<int64_t>()[i];
                        if (id < 0 || id >= rows)
                          fail<ErrorKind::Index>("quantized_embedding: index ", id, " is out of range for ",
                                                 rows, " rows");
                        if (std::exchange(held, id / kPackedRows) != id / kPackedRows)
                          quantized_loops().dequantize_strip(matrix.from(held), transposed.data());
                        float* to = result.data<float>() + i * columns;
                        for (int64_t c = 0; c < columns; ++c)
                          to[c] = transposed[c * kPackedRows + id % kPackedRows];
                      }
                    });
  };
  for_packed_matrices(contiguous(packed, DType::UInt8), contiguous(ids, DType::Int64), y.tensor(), look_up);
  y.commit();
}

void quantized_product(const Tensor& x, const Tensor& packed, const Tensor& out) {
  for_packed_products(x, packed, out, [](const PackedMatrix& matrix, const Tensor& in, const Tensor& y) {
    if (y.dtype() == DType::Float32) return multiply_as_bytes(matrix, in, y);
    for_dequantized_pieces(matrix, y.size(1), in.size(1), y.dtype(), [&](int64_t first, const Tensor& piece) {
      const Staged part(y.narrowed(1, first, piece.size(0)), y.dtype());
      cpu::matmul(in, piece.transposed(), {}, part.tensor());
      part.commit();
    });
  });
}

void quantized_adjoint(const Tensor& x, const Tensor& packed, const Tensor& out) {
  for_packed_products(x, packed, out, [](const PackedMatrix& matrix, const Tensor& in, const Tensor& y) {
    for_dequantized_pieces(matrix, in.size(1), y.size(1), y.dtype(), [&](int64_t first, const Tensor& piece) {
      const Tensor term = first == 0 ? y : Tensor::empty(y.shape(), y.dtype());
      cpu::matmul(in.narrowed(1, first, piece.size(0)), piece, {}, term);
      if (first > 0) cpu::map(Fn::Add, y.dtype(), {&y, &term}, y);
    });
  });
}

}  // namespace tg::kernels::cpu
