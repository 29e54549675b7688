// Usage: mp-test-undescribed
//
// Adds an op without constraints to the mp dialect, and tries to convert it.

#include "mp/Conversion/ToLinalg.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
struct ForgottenOp : Op<ForgottenOp> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForgottenOp)
  using Op::Op;
  static StringRef getOperationName() { return "mp.forgotten"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};
} // namespace

int main() {
  MLIRContext context;
  RegisteredOperationName::insert<ForgottenOp>(
      *context.getOrLoadDialect<MPDialect>());
  Location loc = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  module->push_back(
      Operation::create(OperationState(loc, ForgottenOp::getOperationName())));
  return failed(convertToLinalg(*module, {})) ? 1 : 0;
}
