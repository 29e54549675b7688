#include "DeferredReports.h"

#include "../Utils/Launch.h"
#include "mp-c/Cuda.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

/// Of a 64-bit integer, with its sign.
constexpr int64_t kMaxDigits = 20;
constexpr auto kRelaxed = LLVM::AtomicOrdering::monotonic;
/// The default is the whole system, which compute-sanitizer refuses on pinned
/// memory. Only the device's own threads compete for a record.
constexpr StringLiteral kScope = "device";

static Index readContext(Emitter &e, size_t offset) {
  return e.index(ContextFieldOp::create(e, offset).getResult());
}

void nvvm::deferWarning(WarnOp warning) {
  Emitter e(warning);
  Value count = warning.getCount();
  auto kind = static_cast<int64_t>(warning.getKind());
  Index record = readContext(e, offsetof(MpContext, cuda_warnings));
  auto addOnDevice = [&] {
    launch(e, {"warn", 1, 1}, [&](const Thread &) {
      e.when(e.toIndex(count) > 0, [&] {
        LLVM::AtomicRMWOp::create(e, LLVM::AtomicBinOp::add,
                                  toPointer(record + kind * sizeof(int64_t)),
                                  count, kRelaxed, kScope);
      });
    });
  };
  auto addOnHost = [&] {
    // The wait follows the launch whose value the host uses.
    Value copy;
    launch(e, {"count", 1, 1}, [&](const Thread &) {
      copy = arith::AddIOp::create(e, count, e.intConstant(count.getType(), 0));
    });
    WarnOp::create(e, kind, copy);
  };
  e.when(record > 0, addOnDevice, [&] {
    e.when(readContext(e, offsetof(MpContext, report)) > 0, addOnHost);
  });
  warning.erase();
}

Value nvvm::getFailureRecord(Emitter &e) {
  return readContext(e, offsetof(MpContext, cuda_failure));
}

static Value addConstant(Emitter &e, StringRef text) {
  auto kernel = e.getBlock()->getParentOp()->getParentOfType<func::FuncOp>();
  auto type = MemRefType::get({std::ssize(text)}, e.getI8Type());
  auto bytes = DenseElementsAttr::getFromRawBuffer(
      RankedTensorType::get(type.getShape(), e.getI8Type()),
      {text.data(), text.size()});
  Emitter outside(e.getLoc(), e.getContext());
  auto global = memref::GlobalOp::create(
      outside, "mp.message", e.getStringAttr("private"), type, bytes,
      /*constant=*/true, IntegerAttr());
  SymbolTable(kernel->getParentOp()).insert(global);
  outside.setInsertionPointToStart(&kernel.front());
  return memref::GetGlobalOp::create(outside, type, global.getName());
}

static void writeCharacter(Index at, IndexLike code) {
  Emitter &e = at.getEmitter();
  LLVM::StoreOp::create(e, e.convertInteger(code.resolve(e), e.getI8Type()),
                        toPointer(at));
}

/// Returns the address after the number.
static Index writeNumber(Index at, Index number) {
  Emitter &e = at.getEmitter();
  writeCharacter(at, '-');
  Index begin = e.select(number < 0, at + 1, at);
  Index magnitude = e.select(number < 0, e.index(0) - number, number);
  auto measure = [&](Index, ValueRange before) {
    Index rest = e.index(before[0]) / 10, end = e.index(before[1]);
    return toValues({rest, e.select(rest > 0, end + 1, end)});
  };
  Index end = e.index(
      e.loop(0, kMaxDigits, 1, toValues({magnitude, begin + 1}), measure)[1]);
  e.carry(0, end - begin, 1, magnitude, [&](Index i, Index rest) {
    writeCharacter(end - 1 - i, rest % 10 + '0');
    return rest / 10;
  });
  return end;
}

static void writeMessage(Index begin, const GuardFailure &failure) {
  Emitter &e = begin.getEmitter();
  // The added NUL keeps the constant from being empty.
  Value text =
      addConstant(e, {failure.texts.c_str(), failure.texts.size() + 1});
  Index last = begin + (sizeof(MpCudaFailure::message) - kMaxDigits - 1);
  auto append = [&](Index i, ValueRange before) {
    Index at = min(e.index(before[0]), last), shown = e.index(before[1]);
    Index code = e.toIndex(e.load(text, i));
    auto copy = [&] {
      writeCharacter(at, code);
      return toValues({at + 1, shown});
    };
    if (failure.values.empty())
      return copy();
    auto show = [&] {
      Index number = e.index(0);
      for (auto [place, value] : llvm::enumerate(failure.values))
        number = e.select(equal(shown, static_cast<int64_t>(place)),
                          e.toIndex(value), number);
      return toValues({writeNumber(at, number), shown + 1});
    };
    return e.choose(equal(code, 0), before.getTypes(), show, copy);
  };
  Value end = e.loop(0, std::ssize(failure.texts), 1,
                     toValues({begin, e.index(0)}), append)[0];
  writeCharacter(min(e.index(end), last), 0);
}

void nvvm::recordFailure(Index record, const GuardFailure &failure) {
  Emitter &e = record.getEmitter();
  Type i32 = e.getI32Type();
  Value outcome = LLVM::AtomicCmpXchgOp::create(
      e, toPointer(record), e.intConstant(i32, MP_OK),
      e.intConstant(i32, failure.status), kRelaxed, kRelaxed, kScope);
  e.when(LLVM::ExtractValueOp::create(e, outcome, 1), [&] {
    writeMessage(record + offsetof(MpCudaFailure, message), failure);
  });
}
