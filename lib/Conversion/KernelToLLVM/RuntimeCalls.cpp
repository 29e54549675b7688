// The mp-keep-runtime-calls pass, and what then becomes of those calls.

#include "RuntimeCalls.h"

#include "mp/Codegen/Passes.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Runtime/Core/Interface.h"
#include "mp/Support/Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::mp {
#define GEN_PASS_DEF_KEEPRUNTIMECALLSPASS
#include "mp/Codegen/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static StringRef getMark(func::FuncOp function, StringRef key) {
  auto mark = function->getAttrOfType<StringAttr>(key);
  return mark ? mark.getValue() : "";
}

static std::optional<int64_t> matchWarning(func::FuncOp function) {
  Builder b(function.getContext());
  if (function.getFunctionType() != b.getFunctionType(b.getI64Type(), {}))
    return std::nullopt;
  return llvm::StringSwitch<std::optional<int64_t>>(
             getMark(function, kWarningAttr))
      .Case(kClampedWarning, MP_WARNING_CLAMPED)
      .Case(kIndexWarning, MP_WARNING_INDEX)
      .Case(kOffsetWarning, MP_WARNING_OFFSET)
      .Default(std::nullopt);
}

static bool isDetail(func::FuncOp function) {
  Builder b(function.getContext());
  SmallVector<Type> inputs(std::max(function.getNumArguments(), 1U),
                           b.getI64Type());
  inputs.front() = b.getI1Type();
  return getMark(function, kRuntimeAttr) == kDetailService &&
         function.getFunctionType() == b.getFunctionType(inputs, b.getI1Type());
}

static bool isSort(func::FuncOp function) {
  Builder b(function.getContext());
  Type words = MemRefType::get({ShapedType::kDynamic}, b.getI64Type());
  Type bit = b.getIndexType();
  return getMark(function, kRuntimeAttr) == kSortService &&
         function.getFunctionType() ==
             b.getFunctionType({words, words, bit, bit}, {});
}

LogicalResult mp::replaceRuntimeCall(func::CallOp call, func::FuncOp callee) {
  Emitter e(call);
  ValueRange operands = call.getOperands();
  if (std::optional<int64_t> kind = matchWarning(callee)) {
    WarnOp::create(e, *kind, operands[0]);
  } else if (isDetail(callee)) {
    call->replaceAllUsesWith(
        DetailOp::create(e, operands[0], operands.drop_front()));
  } else if (isSort(callee)) {
    Index threads = e.index(NumThreadsOp::create(e).getResult());
    Value counters =
        memref::AllocOp::create(e, cast<MemRefType>(operands[0].getType()),
                                Value(threads * kMpSortCounters));
    SortOp::create(e, operands[0], operands[1], operands[2], operands[3],
                   counters);
  } else {
    return failure();
  }
  call.erase();
  return success();
}

namespace {
struct KeepRuntimeCallsPass
    : mp::impl::KeepRuntimeCallsPassBase<KeepRuntimeCallsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (matchWarning(function) || isDetail(function) || isSort(function))
        function.setNoInline(true);
  }
};
} // namespace
