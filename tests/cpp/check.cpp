#include "check.h"

#include <cmath>
#include <cstdio>

#include "kernels/copy.h"

namespace tg::test {
namespace {

struct Test {
  std::string_view file;
  const char* name;
  void (*body)();
};

std::vector<Test>& tests() {
  static auto& all = *new std::vector<Test>;
  return all;
}

}  // namespace

Registration::Registration(const char* file, const char* name, void (*body)()) {
  tests().push_back({file, name, body});
}

void check(bool holds, const char* file, int line, const char* what) {
  if (!holds) throw std::logic_error(concat(file, ":", line, ": ", what));
}

bool fails_with(std::string_view text, FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  }
  return false;
}

Var values(const std::vector<double>& elements, const Shape& shape) {
  return Var(Tensor::from<double>(elements, shape));
}

Var leaf(const std::vector<double>& elements) {
  Var var = values(elements, {std::ssize(elements)});
  var.set_requires_grad(true);
  return var;
}

std::vector<double> elements_of(const Tensor& tensor) {
  const Tensor dense = kernels::copied(tensor, DType::Float64);
  return {dense.data<double>(), dense.data<double>() + dense.numel()};
}

bool is_near(const Var& actual, const std::vector<double>& expected, double tolerance) {
  return std::ranges::equal(elements_of(actual.value()), expected, [&](double a, double b) {
    return std::abs(a - b) <= tolerance * (1 + std::abs(b));
  });
}

}  // namespace tg::test

// Runs the tests of the files whose path ends in the argument, or all of them.
int main(int argc, char** argv) {
  int passed = 0;
  int failed = 0;
  for (const auto& test : tg::test::tests()) {
    if (argc > 1 && !test.file.ends_with(argv[1])) continue;
    try {
      test.body();
      ++passed;
    } catch (const std::exception& error) {
      std::printf("%s: %s\n", test.name, error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0 ? 1 : 0;
}
