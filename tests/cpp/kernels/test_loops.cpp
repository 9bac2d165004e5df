// The kernels against plain loops, on every instruction set, at sizes that fill no whole vector.
#include <array>

#include "check.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/map.h"
#include "kernels/matmul.h"
#include "kernels/reduce.h"

namespace tg::test {
namespace {

// Small whole numbers, so that every sum is exact.
Tensor pattern(const Shape& shape, DType dtype) {
  std::vector<double> elements(count_elements(shape));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<double>(i * i % 23) - 11;
  return kernels::copied(Tensor::from<double>(elements, shape), dtype);
}

void on_every_isa(FunctionRef<void(DType)> body) {
  for (const std::string& isa : cpu::available_isas()) {
    cpu::select_isa(isa);
    body(DType::Float32);
    body(DType::Float64);
  }
}

}  // namespace

TEST(a_tail_writes_nothing_past_its_end) {
  on_every_isa([](DType dtype) {
    for (int64_t count = 0; count < 40; ++count) {
      const Tensor room = pattern({41}, dtype);
      const Tensor part = room.narrowed(0, 0, count);
      std::vector<double> expected = elements_of(room);
      for (int64_t i = 0; i < count; ++i) expected[i] *= expected[i];
      kernels::map(Fn::Mul, dtype, {&part, &part}, part);
      CHECK(elements_of(room) == expected);
    }
  });
}

TEST(products_match_a_triple_loop) {
  on_every_isa([](DType dtype) {
    for (const auto& [m, k, n] : {std::array<int64_t, 3>{1, 1, 1},
                                  {7, 5, 3},
                                  {13, 401, 67},
                                  {397, 19, 131},
                                  {1, 77, 45},
                                  {45, 77, 1}}) {
      for (const bool is_transposed : {false, true}) {
        const Tensor a = is_transposed ? pattern({k, m}, dtype).transposed() : pattern({m, k}, dtype);
        const Tensor b = is_transposed ? pattern({n, k}, dtype).transposed() : pattern({k, n}, dtype);
        const Tensor bias = pattern({n}, dtype);
        const Tensor c = Tensor::empty({m, n}, dtype);
        kernels::matmul(a, b, bias, c);
        const std::vector<double> left = elements_of(a);
        const std::vector<double> right = elements_of(b);
        std::vector<double> expected = elements_of(bias.expanded({m, n}));
        for (int64_t i = 0; i < m * n; ++i) {
          for (int64_t inner = 0; inner < k; ++inner)
            expected[i] += left[i / n * k + inner] * right[inner * n + i % n];
        }
        CHECK(elements_of(c) == expected);
      }
    }
  });
}

TEST(sums_match_along_both_axes) {
  on_every_isa([](DType dtype) {
    const Tensor x = pattern({37, 1031}, dtype);
    std::vector<double> expected[] = {std::vector<double>(1031), std::vector<double>(37)};
    for (int64_t i = 0; const double element : elements_of(x)) {
      expected[0][i % 1031] += element;
      expected[1][i++ / 1031] += element;
    }
    for (const int dim : {0, 1}) {
      const Tensor sums = Tensor::empty({x.size(1 - dim)}, dtype);
      kernels::reduce(kernels::Reduce::Sum, x, DimSet("sum", {dim}, 2), sums);
      CHECK(elements_of(sums) == expected[dim]);
    }
  });
}

TEST(an_unknown_instruction_set_is_refused) { CHECK_FAILS("'mmx'", cpu::select_isa("mmx")); }

}  // namespace tg::test
