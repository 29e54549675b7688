// Ends a compilation early when its caller asks.

#ifndef MP_LIB_DRIVER_CANCELLATION_H
#define MP_LIB_DRIVER_CANCELLATION_H

#include "mp/Driver/Options.h"

#include "mlir/Pass/PassInstrumentation.h"

namespace mlir::mp {

class Cancellation {
public:
  explicit Cancellation(const CompileOptions &options) : options(options) {}

  /// Asks the caller, until it has said yes.
  bool poll();
  bool hasHappened() const { return isCancelled; }

  /// Polls before each pass, and lets `next` see those that are to run.
  std::unique_ptr<PassInstrumentation>
  beforePasses(std::unique_ptr<PassInstrumentation> next);

private:
  const CompileOptions &options;
  bool isCancelled = false;
};

} // namespace mlir::mp

#endif // MP_LIB_DRIVER_CANCELLATION_H
