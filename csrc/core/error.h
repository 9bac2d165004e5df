// The exception that the library throws, and the helpers that put its message together.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tg {

// Each kind becomes the Python exception of the same name.
enum class ErrorKind : uint8_t { Runtime, Index, Type, Value, NotImplemented, LinAlg, OutOfMemory };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

void append(std::string& text, std::string_view part);
void append(std::string& text, double part);
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

// Refers to any value that `append` can print, so that a check costs its caller little code.
class Printable {
 public:
  template <class T>
  Printable(const T& value)
      : value_(static_cast<const void*>(&value)),
        print_([](std::string& text, const void* part) { append(text, *static_cast<const T*>(part)); }) {}
  void print(std::string& text) const { print_(text, value_); }

 private:
  const void* value_;
  void (*print_)(std::string&, const void*);
};

std::string join(std::initializer_list<Printable> parts);
[[noreturn, gnu::cold]] void throw_error(ErrorKind kind, std::initializer_list<Printable> parts);

template <class... Parts>
std::string concat(const Parts&... parts) {
  return join({parts...});
}

// fail("matmul: cannot multiply ", a.shape(), " by ", b.shape())
template <ErrorKind Kind = ErrorKind::Runtime, class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(const Parts&... parts) {
  throw_error(Kind, {parts...});
}

}  // namespace tg
