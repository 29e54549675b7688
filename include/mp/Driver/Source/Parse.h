// The first stage: MLIR text or bytecode to a verified module.

#ifndef MP_DRIVER_SOURCE_PARSE_H
#define MP_DRIVER_SOURCE_PARSE_H

#include "mp/Driver/Options.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"

#include <memory>

namespace mlir::mp {

/// A module, with the context that owns it. It does not refer to its source.
/// For as long as it lives, the context's diagnostics go to the options' sink.
class ParsedSource {
public:
  /// Returns null, after a diagnostic, if `source` is not a valid module. In
  /// text, a function argument `%x` gets the name "x" unless it has an
  /// `mp.name`; `%0` and `%arg0` get none.
  static std::unique_ptr<ParsedSource> parse(StringRef source,
                                             const CompileOptions &options);

  ModuleOp getModule() const { return *module; }

private:
  ParsedSource();

  MLIRContext context;
  OwningOpRef<ModuleOp> module;
};

/// Words the verifier's finding for someone who never saw the IR: see
/// `mpExplain`.
MpStatus explain(StringRef source, const CompileOptions &options);

} // namespace mlir::mp

#endif // MP_DRIVER_SOURCE_PARSE_H
