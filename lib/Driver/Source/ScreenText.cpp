#include "ScreenText.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

constexpr size_t kMaxBrackets = 200;
/// Higher, because a location takes an alias for each frame of a stack trace.
constexpr size_t kMaxDepth = 2000;
/// The lexer reads the rest of `1x1x1x...` again for each size.
constexpr size_t kMaxWordBytes = 4096;
constexpr size_t kMaxAliasGrowth = size_t{64} << 20;

static bool isWordCharacter(char c) {
  return isAlnum(c) || StringRef("_$.").contains(c);
}

/// The comment, string, word, arrow or other character that `text` starts with.
static StringRef peekToken(StringRef text) {
  if (text.starts_with("//"))
    return text.take_front(text.find_first_of("\r\n"));
  size_t end = text.starts_with("->") ? 2 : 1;
  if (text[0] == '"') {
    for (; end < text.size() && text[end] != '"' && text[end] != '\n'; ++end)
      end += text[end] == '\\';
    ++end;
  } else if (isWordCharacter(text[0]) || text[0] == '#' || text[0] == '!') {
    end = text.find_if_not(isWordCharacter, 1);
  }
  return text.take_front(end);
}

static bool mayNameUpstreamOp(StringRef token) {
  // The generic form quotes the name.
  auto [dialect, name] = token.ltrim('"').split('.');
  return !name.empty() && dialect.size() > 1 && isAlpha(dialect[0]) &&
         !is_contained({"mp", "func", "arith"}, dialect);
}

namespace {
/// The size of some text, were its aliases written out.
struct Extent {
  size_t depth = 0, bytes = 0;
};

class Screen {
public:
  explicit Screen(StringRef text) : rest(text), textBytes(text.size()) {}

  Expected<bool> run() {
    while (!rest.empty()) {
      StringRef token = peekToken(rest);
      rest = rest.drop_front(token.size());
      // A definition ends with the first line that holds a whole value.
      if (token == "\n" && levels.empty() && definition.bytes > 0)
        endDefinition();
      if (!isSpace(token[0]) && !token.starts_with("//"))
        if (Error error = take(token))
          return error;
    }
    return hasUpstreamOps;
  }

private:
  /// An open bracket. Each operator of an affine expression inside it makes
  /// that expression one level deeper.
  struct Level {
    char bracket;
    size_t operators = 0;
  };

  bool consumeEquals() {
    rest = rest.ltrim();
    return rest.consume_front("=");
  }

  void endDefinition() {
    if (!name.empty())
      aliases[name] = definition;
    name = {};
    definition = {};
  }

  bool isInside(StringRef brackets) const {
    return !levels.empty() && brackets.contains(levels.back().bracket);
  }

  void nest(StringRef token) {
    if (is_contained({"(", "[", "{"}, token) ||
        (token == "<" && !consumeEquals())) {
      levels.push_back({token[0]});
      ++depth;
    } else if (is_contained({")", "]", "}"}, token)
                   ? !levels.empty()
                   : token == ">" && isInside("<")) {
      depth -= 1 + levels.pop_back_val().operators;
    } else if (token == "," && !levels.empty()) {
      depth -= std::exchange(levels.back().operators, 0);
    } else if (isInside("([") &&
               is_contained({"+", "-", "*", "floordiv", "ceildiv", "mod"},
                            token)) {
      ++levels.back().operators;
      ++depth;
    }
  }

  Error take(StringRef token) {
    if (token[0] != '"' && token.size() > kMaxWordBytes)
      return refuse("a word in it is longer than", kMaxWordBytes, " bytes");
    hasUpstreamOps |= mayNameUpstreamOp(token);
    Extent own{0, token.size()};
    if (token[0] == '#' || token[0] == '!') {
      if (levels.empty() && consumeEquals()) {
        endDefinition();
        name = token;
        return Error::success();
      }
      if (auto alias = aliases.find(token); alias != aliases.end())
        own = alias->second;
    }
    nest(token);
    if (!name.empty())
      definition = {std::max(definition.depth, depth + own.depth),
                    definition.bytes + own.bytes};
    if (levels.size() > kMaxBrackets)
      return refuse("its brackets nest deeper than", kMaxBrackets);
    if (depth + own.depth > kMaxDepth)
      return refuse("its aliases or expressions nest deeper than", kMaxDepth);
    if (definition.bytes > textBytes + kMaxAliasGrowth)
      return refuse("'" + name + "' stands for more than", kMaxAliasGrowth,
                    " bytes");
    return Error::success();
  }

  static Error refuse(const Twine &fault, size_t limit, StringRef unit = "") {
    return createStringError(fault + " the limit of " + Twine(limit) + unit);
  }

  StringRef rest;
  size_t textBytes;
  SmallVector<Level> levels;
  /// The levels and their operators.
  size_t depth = 0;
  StringMap<Extent> aliases;
  /// The alias that is being defined, if any.
  StringRef name;
  Extent definition;
  bool hasUpstreamOps = false;
};
} // namespace

Expected<bool> mlir::mp::screenText(StringRef text) {
  return Screen(text).run();
}
