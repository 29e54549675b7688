// The two descriptions of a library: for a C compiler, and for other programs.

#ifndef MP_LIB_DRIVER_AOT_DESCRIBE_H
#define MP_LIB_DRIVER_AOT_DESCRIBE_H

#include "Interface.h"
#include "Variant.h"
#include "mp/Driver/Cache/Cache.h"

namespace mlir::mp::aot {

struct Description {
  StringRef sourceName;
  const Interface &interface;
  /// In the order of preference.
  ArrayRef<Variant> variants;
  bool singleThreaded;
  ArrayRef<CompiledObject::Message> messages;
};

std::string writeHeader(const Description &library);
std::string writeReport(const Description &library);

} // namespace mlir::mp::aot

#endif // MP_LIB_DRIVER_AOT_DESCRIBE_H
