#include "NarrowStores.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

/// By LLVM's name for a register; 0 for a literal.
static unsigned getRegisterBits(StringRef operand) {
  return StringSwitch<unsigned>(operand.rtrim("0123456789"))
      .Case("%rs", 16)
      .Case("%r", 32)
      .Case("%rd", 64)
      .Default(0);
}

/// For `st.<modifiers>.b<bits> [address], source;`, where the source may be a
/// list in braces.
static std::string maskStore(StringRef line) {
  unsigned bits = 0;
  getToken(line).first.rsplit('.').second.drop_front().getAsInteger(10, bits);
  auto [head, tail] = line.split("],");
  SmallVector<StringRef> sources;
  SplitString(tail, sources, " {},;");

  std::string masks;
  SmallVector<std::string> masked(sources.begin(), sources.end());
  for (auto [i, source] : enumerate(sources)) {
    unsigned width = getRegisterBits(source);
    if (width <= bits)
      continue;
    masked[i] = "%low" + utostr(i);
    masks += formatv("\t.reg .b{0} {1};\n\tand.b{0} {1}, {2}, {3};\n", width,
                     masked[i], source, maxUIntN(bits))
                 .str();
  }
  if (masks.empty())
    return line.str();
  std::string list = join(masked, ", ");
  if (tail.contains('{'))
    list = "{" + list + "}";
  return "\t{\n" + masks + head.str() + "], " + list + ";\n\t}";
}

std::string mlir::mp::nvvm::maskNarrowStores(StringRef ptx) {
  std::string result;
  raw_string_ostream os(result);
  ListSeparator newline("\n");
  for (StringRef line : split(ptx, '\n')) {
    os << newline;
    if (line.ltrim().starts_with("st."))
      os << maskStore(line);
    else
      os << line;
  }
  return result;
}
