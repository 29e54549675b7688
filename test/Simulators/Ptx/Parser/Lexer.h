// Splits PTX into words and marks.

#ifndef PTXSIM_LEXER_H
#define PTXSIM_LEXER_H

#include "Machine/Fault.h"

#include <cctype>

namespace ptxsim {

/// A word keeps its dots, so `ld.shared::cta.b32` and `%tid.x` are one each.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return token; }
  int getLine() const { return line; }

  std::string_view next() {
    if (token.empty())
      fail(Status::InvalidPtx, "the text ends early");
    std::string_view result = token;
    advance();
    return result;
  }

  bool accept(std::string_view wanted) {
    if (token != wanted)
      return false;
    advance();
    return true;
  }

  void expect(std::string_view wanted) {
    if (!accept(wanted))
      fail(Status::InvalidPtx, "expected '", wanted, "', but found '", token,
           "'");
  }

  void skipLine() {
    for (int start = line; line == start && !token.empty();)
      advance();
  }

private:
  /// The size of the text up to and with the first `end` after `from` bytes.
  size_t measureThrough(std::string_view end, size_t from) const {
    size_t at = rest.find(end, from);
    return at == std::string_view::npos ? rest.size() : at + end.size();
  }

  void skipBlanks() {
    while (!rest.empty()) {
      size_t size = std::isspace(uint8_t(rest[0])) ? 1
                    : rest.starts_with("//")       ? measureThrough("\n", 2)
                    : rest.starts_with("/*")       ? measureThrough("*/", 2)
                                                   : 0;
      if (size == 0)
        return;
      for (char c : rest.substr(0, size))
        line += c == '\n';
      rest.remove_prefix(size);
    }
  }

  void advance() {
    skipBlanks();
    size_t size = 0;
    while (size < rest.size()) {
      char c = rest[size];
      if (std::isalnum(uint8_t(c)) || c == '_' || c == '$' || c == '%' ||
          c == '.')
        ++size;
      else if (rest.substr(size, 2) == "::")
        size += 2;
      else
        break;
    }
    if (size == 0)
      size = rest.starts_with('"') ? measureThrough("\"", 1) : !rest.empty();
    token = rest.substr(0, size);
    rest.remove_prefix(size);
  }

  std::string_view rest, token;
  int line = 1;
};

} // namespace ptxsim

#endif // PTXSIM_LEXER_H
