#include "core/error.h"

#include <charconv>

namespace tg {

void append(std::string& text, std::string_view part) { text += part; }

void append(std::string& text, double part) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
}

std::string join(std::initializer_list<Printable> parts) {
  std::string text;
  for (const Printable& part : parts) part.print(text);
  return text;
}

void throw_error(ErrorKind kind, std::initializer_list<Printable> parts) { throw Error(kind, join(parts)); }

}  // namespace tg
