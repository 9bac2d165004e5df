// A small test harness, so that the C++ tests need no package.
#pragma once

#include <string_view>
#include <vector>

#include "autograd/var.h"
#include "core/function_ref.h"

namespace tg::test {

struct Registration {
  Registration(const char* file, const char* name, void (*body)());
};

void check(bool holds, const char* file, int line, const char* what);
// Whether the body throws an Error whose message has this text.
bool fails_with(std::string_view text, FunctionRef<void()> body);

// A float64 Var.
Var values(const std::vector<double>& elements, const Shape& shape);
Var leaf(const std::vector<double>& elements);
std::vector<double> elements_of(const Tensor& tensor);
bool is_near(const Var& actual, const std::vector<double>& expected, double tolerance = 1e-12);

}  // namespace tg::test

#define TEST(name)                                                                  \
  static void name();                                                               \
  static const ::tg::test::Registration name##_registration(__FILE__, #name, name); \
  static void name()

#define CHECK(...) ::tg::test::check(static_cast<bool>(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)
#define CHECK_FAILS(text, ...) CHECK(::tg::test::fails_with(text, [&] { __VA_ARGS__; }))
