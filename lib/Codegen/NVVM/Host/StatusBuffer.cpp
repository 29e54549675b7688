#include "StatusBuffer.h"

#include "../Utils/Dialects.h"
#include "../Utils/Launch.h"
#include "DeferredReports.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

bool nvvm::fitsStatusBuffer(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return type.isIndex() ||
         (type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64);
}

static void put(Emitter &e, Value value, Value buffer, int64_t slot) {
  e.store(Bits(e, toBits(e, value)).zeroExtend(64), buffer, e.index(slot));
}

static Value take(Emitter &e, Type type, Value buffer, int64_t slot) {
  Bits word(e, e.load(buffer, e.index(slot)));
  return fromBits(
      e, word.truncate(type.isIndex() ? 64 : type.getIntOrFloatBitWidth()),
      type);
}

/// A complex number leaves a launch as its two parts.
static void splitComplexResults(gpu::LaunchOp launch) {
  for (Operation &op : launch.getBody().front())
    for (Value number : op.getResults()) {
      if (!isa<ComplexType>(number.getType()))
        continue;
      for (OpOperand &use : llvm::make_early_inc_range(number.getUses())) {
        if (launch->isAncestor(use.getOwner()))
          continue;
        Emitter e(launch.getBody().front().getTerminator());
        Value real = complex::ReOp::create(e, number);
        Value imaginary = complex::ImOp::create(e, number);
        e.setInsertionPoint(use.getOwner());
        use.set(
            complex::CreateOp::create(e, number.getType(), real, imaginary));
      }
    }
}

static ValueRange getDetails(cf::AssertOp guard) {
  auto detail = guard.getArg().getDefiningOp<DetailOp>();
  return detail ? ValueRange(detail.getValues()) : ValueRange();
}

namespace {

/// The buffer holds the values, and then these if there are guards.
enum GuardSlot : uint8_t { kNumFailures, kFailedGuard, kFirstDetail };

class StatusBuffer {
public:
  explicit StatusBuffer(gpu::LaunchOp op)
      : op(op), kernel(op->getParentOfType<func::FuncOp>()), e(op),
        entry(&kernel.front().front()) {
    splitComplexResults(op);
    for (Operation &inner : op.getBody().front())
      for (Value result : inner.getResults())
        if (llvm::any_of(result.getUses(),
                         [&](OpOperand &use) { return isOutside(use); }))
          values.push_back(result);
    size = std::ssize(values);
    op.walk([&](cf::AssertOp guard) {
      guards.push_back(guard);
      size =
          std::max(size, getSlot(kFirstDetail) + std::ssize(getDetails(guard)));
    });
  }

  /// Returns whether the host may wait even if the caller defers failures.
  bool connect(bool mayDefer) {
    if (size == 0)
      return false;
    // Inside a branch, the planned size would depend on the call's context.
    buffer = entry.allocate(e.getI64Type(), {}, size);
    if (!guards.empty())
      clear();
    bool hostReads = llvm::any_of(values, [&](Value value) {
      return llvm::any_of(value.getUsers(), [](Operation *user) {
        return !user->getParentOfType<gpu::LaunchOp>();
      });
    });
    bool defers = mayDefer && op->getParentOp() == kernel;
    bool waits = hostReads || (!guards.empty() && !defers);
    Emitter end(op.getBody().front().getTerminator());
    for (auto [slot, value] : llvm::enumerate(values))
      put(end, value, buffer, static_cast<int64_t>(slot));
    e.setInsertionPointAfter(op);
    if (waits) {
      readOnHost(checkOnHost());
    } else {
      readOnDevice();
      if (!guards.empty())
        deferGuards();
    }
    op.walk([](DetailOp detail) { replaceOp(detail, detail.getCondition()); });
    return waits;
  }

private:
  bool isOutside(OpOperand &use) { return !op->isAncestor(use.getOwner()); }
  int64_t getSlot(GuardSlot slot) const { return std::ssize(values) + slot; }

  void clear() {
    auto emit = [&](Emitter &at) {
      for (int64_t slot = 0; slot < size; ++slot)
        put(at, at.index(0), buffer, slot);
    };
    if (isOneInteger(op.getGridSizeX()) && isOneInteger(op.getBlockSizeX())) {
      Emitter start(&op.getBody().front().front());
      return emit(start);
    }
    launch(e, {"clear", 1, 1}, [&](const Thread &) { emit(e); });
  }

  void readOnDevice() {
    for (auto [slot, value] : llvm::enumerate(values))
      for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
        if (!isOutside(use))
          continue;
        auto reader = use.getOwner()->getParentOfType<gpu::LaunchOp>();
        Emitter start(&reader.getBody().front().front());
        use.set(
            take(start, value.getType(), buffer, static_cast<int64_t>(slot)));
      }
  }

  /// With a record for failures, all later launches check in place of the host.
  void deferGuards() {
    record = getFailureRecord(entry);
    for (Operation *later = op->getNextNode(); later;
         later = later->getNextNode())
      later->walk([&](gpu::LaunchOp launch) {
        Emitter start(&launch.getBody().front().front());
        start.when(start.index(record) > 0, [&] {
          Value failures =
              take(start, start.getIndexType(), buffer, getSlot(kNumFailures));
          start.when(start.index(failures) > 0, [&] { exitThread(start); });
        });
      });
    e.when(equal(e.index(record), 0), [&] { checkOnHost(); });
  }

  /// Waits for the launch, and returns a copy of the buffer.
  Value checkOnHost() {
    Value copy =
        memref::AllocaOp::create(entry, cast<MemRefType>(buffer.getType()));
    gpu::MemcpyOp::create(e, Type(), ValueRange(), copy, buffer);
    for (auto [number, guard] : llvm::enumerate(guards))
      moveToHost(guard, static_cast<int64_t>(number) + 1, copy);
    return copy;
  }

  void readOnHost(Value copy) {
    for (auto [slot, value] : llvm::enumerate(values))
      value.replaceUsesWithIf(
          take(e, value.getType(), copy, static_cast<int64_t>(slot)),
          [&](OpOperand &use) { return isOutside(use); });
  }

  /// A thread that fails ends, and the first to do so says why.
  void moveToHost(cf::AssertOp guard, int64_t number, Value copy) {
    Type i64 = e.getI64Type();
    ValueRange details = getDetails(guard);
    Emitter at(guard);
    at.when(guard.getArg(), nullptr, [&] {
      Bits earlier(at,
                   memref::AtomicRMWOp::create(
                       at, arith::AtomicRMWKind::addi, at.intConstant(i64, 1),
                       buffer, Value(at.index(getSlot(kNumFailures)))));
      at.when(earlier < 1, [&] {
        put(at, at.index(number), buffer, getSlot(kFailedGuard));
        int64_t slot = getSlot(kFirstDetail);
        for (Value detail : details)
          put(at, detail, buffer, slot++);
        if (record)
          at.when(at.index(record) > 0, [&] {
            recordFailure(at.index(record), GuardFailure(guard));
          });
      });
      exitThread(at);
    });

    Value holds = e.compare(arith::CmpIPredicate::ne,
                            take(e, i64, copy, getSlot(kFailedGuard)),
                            e.intConstant(i64, number));
    SmallVector<Value> shown;
    for (int64_t i = 0; i < std::ssize(details); ++i)
      shown.push_back(take(e, i64, copy, getSlot(kFirstDetail) + i));
    if (!shown.empty())
      holds = DetailOp::create(e, holds, shown);
    guard.getArgMutable().assign(holds);
    guard->moveBefore(e.getBlock(), e.getInsertionPoint());
  }

  gpu::LaunchOp op;
  func::FuncOp kernel;
  Emitter e, entry;
  SmallVector<Value> values;
  SmallVector<cf::AssertOp> guards;
  int64_t size = 0;
  Value buffer;
  /// Null unless the guards can be deferred.
  Value record;
};

} // namespace

// A deferred failure skips launches, but not the host's code. So the host may
// neither read nor write anything after it.
void nvvm::connectLaunches(func::FuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<gpu::LaunchOp, memref::StoreOp>(op))
      return WalkResult::advance();
    ops.push_back(op);
    return WalkResult::skip();
  });
  bool mayDefer = true;
  for (Operation *op : llvm::reverse(ops))
    if (auto launch = dyn_cast<gpu::LaunchOp>(op);
        !launch || StatusBuffer(launch).connect(mayDefer))
      mayDefer = false;
}
