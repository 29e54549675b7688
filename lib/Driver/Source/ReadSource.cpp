#include "mp/Driver/Files.h"

#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

Expected<StringRef> mlir::mp::prepareSource(StringRef source,
                                            std::string &storage) {
  ArrayRef<char> bytes(source.data(), source.size());
  if (hasUTF16ByteOrderMark(bytes)) {
    if (bytes.size() % 2 != 0 || !convertUTF16ToUTF8String(bytes, storage))
      return createStringError(
          "it starts as UTF-16, but is not: save it as UTF-8");
    source = storage;
  }
  source.consume_front("\xef\xbb\xbf");
  return source;
}

Expected<std::unique_ptr<MemoryBuffer>> mlir::mp::readSource(StringRef path) {
  auto refuse = [&](const Twine &cause) {
    return createStringError(path + ": cannot read it: " + cause);
  };
  auto file = MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return refuse(file.getError().message());
  std::string storage;
  Expected<StringRef> text = prepareSource((*file)->getBuffer(), storage);
  if (!text)
    return refuse(toString(text.takeError()));
  if (text->data() == (*file)->getBufferStart())
    return std::move(*file);
  return MemoryBuffer::getMemBufferCopy(*text, (*file)->getBufferIdentifier());
}
