#include "Cancellation.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
struct PollBeforePasses : PassInstrumentation {
  PollBeforePasses(Cancellation &cancellation,
                   std::unique_ptr<PassInstrumentation> next)
      : cancellation(cancellation), next(std::move(next)) {}

  void runBeforePass(Pass *pass, Operation *root) override {
    if (cancellation.poll())
      signalPassFailure(pass);
    else
      next->runBeforePass(pass, root);
  }

  Cancellation &cancellation;
  std::unique_ptr<PassInstrumentation> next;
};
} // namespace

bool Cancellation::poll() {
  isCancelled = isCancelled || (options.isCancelled && options.isCancelled());
  return isCancelled;
}

std::unique_ptr<PassInstrumentation>
Cancellation::beforePasses(std::unique_ptr<PassInstrumentation> next) {
  return std::make_unique<PollBeforePasses>(*this, std::move(next));
}
