#include "CacheEntry.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

using namespace mlir;
using namespace mlir::mp;
using llvm::StringRef;

std::string mp::digest(std::initializer_list<StringRef> fields) {
  llvm::BLAKE3 hash;
  for (StringRef field : fields) {
    hash.update(std::to_string(field.size()) + ":");
    hash.update(field);
  }
  return llvm::toStringRef(hash.final<kDigestBytes>()).str();
}

std::string mp::encodeEntry(StringRef key, CompiledObject object) {
  // The entry grows around the code, whose constants are too large to copy.
  std::string entry = std::move(object.bytes);
  uint64_t codeBytes = entry.size();
  entry.insert(0, kDigestBytes + sizeof(codeBytes), '\0');
  llvm::support::endian::write64le(&entry[kDigestBytes], codeBytes);
  llvm::raw_string_ostream os(entry);
  auto append = [&](StringRef record) {
    llvm::support::endian::write<uint64_t>(os, record.size(),
                                           llvm::endianness::little);
    os << record;
  };
  append(object.contracts);
  llvm::support::endian::write(os, object.paths, llvm::endianness::little);
  for (const CompiledObject::Message &message : object.messages)
    append(static_cast<char>(message.severity) + message.text);
  llvm::copy(digest({key, StringRef(entry).substr(kDigestBytes)}),
             entry.begin());
  return entry;
}

std::optional<CompiledObject> mp::decodeEntry(StringRef key, StringRef entry) {
  StringRef payload = entry.substr(kDigestBytes);
  if (entry.take_front(kDigestBytes) != digest({key, payload}))
    return std::nullopt;
  llvm::DataExtractor data(payload, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  auto next = [&] { return data.getBytes(cursor, data.getU64(cursor)); };
  CompiledObject object{next().str(), next().str(), data.getU32(cursor), {}};
  bool isValid = true;
  while (isValid && cursor && !data.eof(cursor)) {
    StringRef record = next();
    isValid = !record.empty() && record.bytes_begin()[0] <= MP_SEVERITY_REMARK;
    if (isValid)
      object.messages.push_back({record.front(), record.drop_front().str()});
  }
  if (llvm::errorToBool(cursor.takeError()) || !isValid)
    return std::nullopt;
  return object;
}
