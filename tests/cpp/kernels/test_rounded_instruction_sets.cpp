// Products at the precisions "high" and "medium" on the widest instruction sets, for an emulator to run.
// tests/python/kernels/test_rounded_products.py has more, for the CPU at hand.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>

#include "autograd/precision.h"
#include "check.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "cpu/products/rounded_product.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/nn/attention.h"
#include "ops/nn/convolution.h"
#include "ops/random/random.h"
#include "ops/shape/views.h"

namespace tg::test {
namespace {

using enum kernels::ProductPrecision;
using Elements = std::vector<double>;
using Compute = std::function<Var()>;

bool has_amx() { return cpu::available_isas().back() == "amx"; }

// What AMX falls back on, or else the fastest set.
std::string plain_isa() { return has_amx() ? "avx512" : cpu::available_isas().back(); }

Elements computed(const Compute& compute, const std::string& isa, kernels::ProductPrecision precision,
                  int threads = 1) {
  const int before = thread_count();
  cpu::select_isa(isa);
  set_thread_count(threads);
  kernels::chosen_precision = precision;
  const Var result = compute();
  kernels::chosen_precision = Highest;
  set_thread_count(before);
  cpu::select_isa(cpu::available_isas().back());
  return elements_of(result.value());
}

bool have_same_bits(const Elements& a, const Elements& b) {
  return std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) == 0;
}

Var drawn(const Shape& shape) {
  static uint64_t seed = 0;
  return randint(shape, DType::Float32, -(1 << 20), 1 << 20, Generator(++seed)) / (1 << 20);
}

// The finite results are within `share` of the largest, and the others are the same.
bool is_close(const Elements& found, const Elements& expected, double share) {
  double largest = 0;
  for (const double x : expected) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  return std::ranges::equal(found, expected, [&](double x, double y) {
    return std::isnan(y) ? std::isnan(x) : x == y || std::abs(x - y) <= share * largest;
  });
}

// Some of its sums are long enough for AMX.
void check_rounded(const Compute& compute, int threads = 1) {
  const std::string isa = cpu::available_isas().back();
  const Elements exact = computed(compute, isa, Highest);
  const Elements high = computed(compute, isa, High);
  const Elements medium = computed(compute, isa, Medium);
  CHECK(is_close(high, exact, 0x1p-10));
  CHECK(is_close(medium, exact, 0x1p-7));
  if (threads > 1) {
    CHECK(have_same_bits(high, computed(compute, isa, High, threads)));
    CHECK(have_same_bits(medium, computed(compute, isa, Medium, threads)));
  }
  if (!has_amx()) return;
  CHECK(have_same_bits(high, computed(compute, plain_isa(), High)));
  CHECK(have_same_bits(high, medium) != simd::may_use_amx());
}

}  // namespace

// It comes first, since a process asks only once.
TEST(amx_is_asked_for_late_and_may_be_refused) {
  if (!has_amx()) return;
  const Var a = drawn({64, 128});
  computed([&] { return matmul(transpose(a), a); }, "amx", Medium);
  computed([&] { return linear(narrow(a, 0, 0, 8), a); }, "amx", Medium);
  computed([&] { return linear(a, a); }, "amx", Highest);
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    // Linux takes a stack this small only while AMX is not granted, and refuses AMX from then on.
    static char small[8192];
    const stack_t stack{.ss_sp = small, .ss_size = sizeof small};
    const auto product = [&] { return linear(a, a); };
    if (sigaltstack(&stack, nullptr) != 0) _exit(1);
    const bool falls_back =
        have_same_bits(computed(product, "amx", Medium), computed(product, "avx512", High));
    std::printf("with a small stack for signals, AMX is %s\n", falls_back ? "refused" : "granted");
    std::fflush(stdout);
    _exit(falls_back != simd::may_use_amx() ? 0 : 1);
  }
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  std::puts(simd::may_use_amx() ? "AMX runs" : "this system refuses AMX, so only what it falls back on runs");
}

TEST(rounded_products_agree_in_every_layout) {
  for (const auto& [m, k, n] : {std::array<int64_t, 3>{49, 131, 83}, {67, 160, 47}, {40, 531, 49}}) {
    for (const bool turns_a : {false, true}) {
      const Var a = turns_a ? transpose(drawn({k, m})) : drawn({m, k});
      for (const Var& b : {drawn({k, n}), transpose(drawn({n, k}))})
        check_rounded([&] { return matmul(a, b); });
    }
  }
}

TEST(rounded_weights_agree_at_any_thread_count) {
  const Var x = drawn({35, 530});
  const Var bias = drawn({131});
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    const Var weight = cast(drawn({131, 530}), dtype);
    check_rounded([&] { return mixed_linear(x, weight, bias); }, 3);
  }
}

TEST(rounded_products_keep_the_largest_sums) {
  const Var a = drawn({40, 1}) * (drawn({1, 512}) / 1000 + 1);
  check_rounded([&] { return linear(a, narrow(cat({a, a}), 0, 0, 70)); });
}

TEST(rounded_products_keep_nan_and_infinity) {
  const Var a = drawn({70, 130});
  const Var b = drawn({130, 130});
  const auto at = [](const Var& x, int64_t row, int64_t column) -> float& {
    return x.value().data<float>()[row * 130 + column];
  };
  at(a, 3, 5) = at(b, 129, 7) = NAN;
  at(a, 50, 129) = at(a, 51, 0) = INFINITY;
  at(a, 51, 1) = -INFINITY;
  at(b, 2, 129) = 0;
  at(b, 4, 129) = 1e-40F;  // which bfloat16 counts as zero
  check_rounded([&] { return linear(a, b); });
}

TEST(rounded_layers_agree) {
  const Var images = drawn({1, 33, 8, 9});
  const Var filters = drawn({70, 33, 2, 2});
  check_rounded([&] { return convolution(images, filters, {}, {"conv2d", 2, {1}, {1}, {1}, 1}); });
  const Var q = drawn({1, 64, 128});
  const Var k = drawn({1, 64, 128});
  check_rounded([&] { return scaled_dot_product_attention(q, k, k, {}, 0, false); });
}

// With few tiles for the outputs, Winograd's patches are rounded once for all of those.
TEST(rounded_patches_serve_every_output) {
  const Var images = drawn({1, 130, 13, 14});
  const Var filters = drawn({134, 130, 3, 3}) + 0x1p-22;  // none is zero
  check_rounded([&] { return convolution(images, filters, {}, {"conv2d", 2, {1}, {1}, {1}, 1}); }, 3);
}

TEST(amx_multiplies_bfloat16_as_it_is_under_autocast) {
  if (!has_amx() || !simd::may_use_amx()) return;
  const Var a = cast(drawn({70, 150}), DType::BFloat16);
  const Var b = cast(drawn({50, 150}), DType::BFloat16);
  const Elements exact = computed([&] { return linear(a, b); }, "amx", Highest);
  const auto differences = [&](const char* isa) {
    const ScopedValue mixed(thread_precision.cpu.is_mixed, true);
    const Elements found = computed([&] { return linear(a, b); }, isa, Highest);
    CHECK(is_close(found, exact, 0x1p-7));
    int count = 0;
    for (size_t i = 0; i < found.size(); ++i) count += found[i] != exact[i] ? 1 : 0;
    return count;
  };
  // Only the order of a float32 sum differs, where the integers round each operand again.
  CHECK(differences("amx") < 10 && differences("avx512") > 50);
}

}  // namespace tg::test
