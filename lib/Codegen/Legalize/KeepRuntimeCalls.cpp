// The mp-keep-runtime-calls pass. It turns
//
//   %checked = call @mp_detail(%ok, %row) : (i1, i64) -> i1
//
// whose callee says `mp.runtime = "detail"`, into
//
//   %checked = mpk.detail %ok [%row]

#include "mp/Codegen/Passes.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Runtime/Core/Interface.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::mp {
#define GEN_PASS_DEF_KEEPRUNTIMECALLSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The verifier has checked that `callee` has the type which its mark implies.
static void replaceIfMarked(func::CallOp call, Operation *callee) {
  Emitter e(call);
  ValueRange operands = call.getOperands();
  auto service = callee->getAttrOfType<StringAttr>(kRuntimeAttr);
  if (auto warning = callee->getAttrOfType<StringAttr>(kWarningAttr)) {
    WarnOp::create(e, llvm::find(kWarningKinds, warning) - kWarningKinds,
                   operands[0]);
  } else if (!service) {
    return;
  } else if (service == kDetailService) {
    call->replaceAllUsesWith(
        DetailOp::create(e, operands[0], operands.drop_front()));
  } else {
    Index threads = e.index(NumThreadsOp::create(e).getResult());
    Value counters =
        memref::AllocOp::create(e, cast<MemRefType>(operands[0].getType()),
                                Value(threads * kMpSortCounters));
    SortOp::create(e, operands[0], operands[1], operands[2], operands[3],
                   counters);
  }
  call.erase();
}

namespace {
struct KeepRuntimeCallsPass
    : mp::impl::KeepRuntimeCallsPassBase<KeepRuntimeCallsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      function.setNoInline(false);
    SymbolTableCollection symbols;
    getOperation().walk([&](func::CallOp call) {
      replaceIfMarked(
          call, symbols.lookupNearestSymbolFrom(call, call.getCalleeAttr()));
    });
  }
};
} // namespace
