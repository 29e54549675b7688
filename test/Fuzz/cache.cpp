// An entry of the cache is refused, or is just what its contents encode to.

// RUN: rm -rf %t && env MP_CACHE_DIR=%t mp-run %S/Inputs/seeds.mlir
// RUN: mp-fuzz-cache %fuzz %t

#include "Check.h"
#include "lib/Driver/Cache/CacheEntry.h"

using namespace mlir::mp;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  llvm::StringRef input(data, size), payload = input.substr(kDigestBytes);
  // No fuzzer finds a checksum.
  std::string entry = digest({"key", payload}) + payload.str();
  REQUIRE(!decodeEntry("other key", entry));
  REQUIRE(input == entry || !decodeEntry("key", input));
  if (std::optional<CompiledObject> object = decodeEntry("key", entry)) {
    REQUIRE(encodeEntry("key", *object) == entry);
    for (const CompiledObject::Message &message : object->messages)
      REQUIRE(message.severity >= 0 && message.severity <= MP_SEVERITY_REMARK);
  }
  return 0;
}
