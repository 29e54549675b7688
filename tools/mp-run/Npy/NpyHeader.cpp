#include "NpyHeader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

using namespace mlir;
using namespace mlir::mp::run;

static constexpr StringLiteral kMagic = "\x93NUMPY";

namespace {
/// Parses the Python literal in a header:
///
///   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class DictionaryParser {
public:
  explicit DictionaryParser(StringRef text) : rest(text) {}

  Expected<NpyHeader> parse();

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  Error unexpected(StringRef wanted) const {
    std::string found;
    llvm::raw_string_ostream os(found);
    llvm::printEscapedString(rest.trim().take_front(20), os);
    return makeError("expected {0} in the header, but found {1}", wanted,
                     found.empty() ? "its end" : "\"" + found + "\"");
  }

  Expected<StringRef> parseString();
  Expected<SmallVector<int64_t>> parseShape();
  Error parseRecord();
  Error parseEntry();

  StringRef rest;
  StringRef field;
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};
} // namespace

Expected<StringRef> DictionaryParser::parseString() {
  for (StringRef quote : {"'", "\""}) {
    if (!consume(quote))
      continue;
    StringRef string = rest.take_while(
        [&](char c) { return c != quote[0] && llvm::isPrint(c); });
    rest = rest.drop_front(string.size());
    if (!rest.consume_front(quote))
      return unexpected("a closing quote");
    return string;
  }
  return unexpected("a string");
}

Expected<SmallVector<int64_t>> DictionaryParser::parseShape() {
  if (!consume("("))
    return unexpected("a tuple of sizes");
  SmallVector<int64_t> sizes;
  while (!consume(")")) {
    StringRef digits = rest.take_while(llvm::isDigit);
    if (digits.getAsInteger(10, sizes.emplace_back()))
      return unexpected("a size from 0 to 2^63 - 1");
    rest = rest.drop_front(digits.size());
    rest.consume_front("L"); // As Python 2 wrote it.
    if (!consume(",") && !rest.starts_with(")"))
      return unexpected("',' or ')'");
  }
  return sizes;
}

/// `('float8_e5m2', '|V1')]`: opaque bytes, with the name of their type.
Error DictionaryParser::parseRecord() {
  auto read = [&](StringRef before) {
    return consume(before) ? expectedToOptional(parseString()) : std::nullopt;
  };
  field = read("(").value_or("");
  descr = read(",");
  if (!field.empty() && descr == "|V1" && consume(")") && consume("]"))
    return Error::success();
  return makeError("expected an array of numbers, but found one of "
                   "records: save one field of it");
}

Error DictionaryParser::parseEntry() {
  StringRef key;
  if (Error error = parseString().moveInto(key))
    return error;
  if (!consume(":"))
    return unexpected("':'");

  if (key == "descr" && !descr) {
    return consume("[") ? parseRecord() : parseString().moveInto(descr);
  }
  if (key == "fortran_order" && !fortranOrder) {
    fortranOrder = consume("True");
    if (!*fortranOrder && !consume("False"))
      return unexpected("True or False");
    return Error::success();
  }
  if (key == "shape" && !shape)
    return parseShape().moveInto(shape);
  return makeError("expected 'descr', 'fortran_order' and 'shape' once each in "
                   "the header, but found an extra '{0}'",
                   key);
}

Expected<NpyHeader> DictionaryParser::parse() {
  if (!consume("{"))
    return unexpected("'{'");
  while (!consume("}")) {
    if (Error error = parseEntry())
      return error;
    if (!consume(",") && !rest.starts_with("}"))
      return unexpected("',' or '}'");
  }
  if (!rest.trim().empty())
    return unexpected("only spaces after '}'");
  if (!descr || !fortranOrder || !shape)
    return unexpected("all of 'descr', 'fortran_order' and 'shape'");
  return NpyHeader{descr->str(), *fortranOrder, *shape, field.str()};
}

/// Names the files that are most often mistaken for a .npy file.
static StringRef describeOtherFile(StringRef file) {
  if (file.empty())
    return "an empty file";
  if (file.take_front(16).contains("NUMPY"))
    return "one with a damaged start: was it copied as text?";
  return llvm::StringSwitch<StringRef>(file)
      .StartsWith("PK", "a zip archive, such as .npz: unzip it, or save each "
                        "array with numpy.save")
      .StartsWith("\x1f\x8b", "a gzip file: decompress it")
      .StartsWith("\x80", "a pickle: save the array with numpy.save")
      .Default("another kind of file: save the array with numpy.save");
}

Expected<NpyHeader> NpyHeader::consume(StringRef &file) {
  if (!file.starts_with(kMagic))
    return makeError("expected a .npy file, but found {0}",
                     describeOtherFile(file));
  auto truncated = [&] {
    return makeError("expected a whole header, but the file is cut off after "
                     "{0} bytes",
                     file.size());
  };

  StringRef rest = file.drop_front(kMagic.size());
  if (rest.size() < 2)
    return truncated();
  unsigned major = rest.bytes_begin()[0], minor = rest.bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    return makeError("expected .npy version 1.0, 2.0 or 3.0, but found {0}.{1}",
                     major, minor);
  rest = rest.drop_front(2);

  size_t lengthBytes = major == 1 ? 2 : 4;
  if (rest.size() < lengthBytes)
    return truncated();
  size_t length = major == 1 ? llvm::support::endian::read16le(rest.data())
                             : llvm::support::endian::read32le(rest.data());
  rest = rest.drop_front(lengthBytes);
  if (rest.size() < length)
    return truncated();
  file = rest.drop_front(length);
  return DictionaryParser(rest.take_front(length)).parse();
}

void NpyHeader::write(raw_ostream &os) const {
  std::string type = "'" + descr + "'";
  if (!field.empty())
    type = "[('" + field + "', " + type + ")]";
  std::string text = llvm::formatv(
      "{{'descr': {0}, 'fortran_order': {1}, 'shape': ({2:$[, ]}{3}), }", type,
      fortranOrder ? "True" : "False",
      llvm::make_range(shape.begin(), shape.end()),
      shape.size() == 1 ? "," : "");

  // The data starts at a multiple of 64 bytes, and version 2 is only for a
  // header too long for version 1.
  constexpr size_t kAlignment = 64;
  bool isShort = text.size() + kAlignment <= UINT16_MAX;
  size_t prefix = kMagic.size() + 2 + (isShort ? 2 : 4);
  size_t length = llvm::alignTo(prefix + text.size() + 1, kAlignment) - prefix;
  text.resize(length - 1, ' ');

  llvm::support::endian::Writer writer(os, llvm::endianness::little);
  os << kMagic << (isShort ? '\1' : '\2') << '\0';
  if (isShort)
    writer.write(static_cast<uint16_t>(length));
  else
    writer.write(static_cast<uint32_t>(length));
  os << text << '\n';
}
