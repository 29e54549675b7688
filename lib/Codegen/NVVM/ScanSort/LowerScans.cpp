// The mp-lower-nvvm-scans pass. For each carried value, a launch finds the
// total of every segment of the iterations. A last launch then knows what each
// iteration starts from, and runs them all.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Host/HostValues.h"
#include "../Utils/Dialects.h"
#include "Segments.h"

#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace mlir::mp {
#define GEN_PASS_DEF_LOWERNVVMSCANSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

namespace {
/// `yield combiner(argument, term)`.
struct Scan {
  BlockArgument argument;
  Operation *combiner;
  Value term;
};
} // namespace

/// For an index `stride * i + offset` with `offset` below `stride`, which no
/// other `i` gives, returns the stride. Otherwise returns 0.
static int64_t getOwnStride(Value index, Value i) {
  APInt stride(64, 1), offset(64, 0);
  if (auto sum = index.getDefiningOp<arith::AddIOp>())
    if (matchPattern(sum.getRhs(), m_ConstantInt(&offset)))
      index = sum.getLhs();
  if (auto product = index.getDefiningOp<arith::MulIOp>())
    if (matchPattern(product.getRhs(), m_ConstantInt(&stride)))
      index = product.getLhs();
  return index == i && offset.ult(stride) && stride.isStrictlyPositive()
             ? stride.getSExtValue()
             : 0;
}

/// Whether no iteration touches memory that another writes, and none reads a
/// buffer after writing to it.
static bool hasIndependentAccesses(scf::ForOp loop) {
  DenseMap<Value, int64_t> strides;
  for (auto store : loop.getOps<memref::StoreOp>()) {
    if (!store.getMemRef().getDefiningOp<memref::AllocOp>() ||
        store.getIndices().empty())
      return false;
    int64_t stride =
        getOwnStride(store.getIndices().front(), loop.getInductionVar());
    if (!stride ||
        strides.try_emplace(store.getMemRef(), stride).first->second != stride)
      return false;
  }
  DenseSet<Value> written;
  bool touchesMemory = !strides.empty();
  for (Operation &op : *loop.getBody()) {
    if (auto store = dyn_cast<memref::StoreOp>(op)) {
      written.insert(store.getMemRef());
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      touchesMemory = true;
      Value buffer = load.getMemRef();
      Value root = memref::skipViewLikeOps(cast<MemrefValue>(buffer));
      bool isDistinct =
          root.getDefiningOp<memref::AllocOp>() ||
          (isa<BlockArgument>(root) &&
           isa<func::FuncOp>(root.getParentBlock()->getParentOp()));
      if (touchesHost(load) || !isDistinct || written.contains(root))
        return false;
      if (strides.contains(root) &&
          (root != buffer ||
           getOwnStride(load.getIndices().front(), loop.getInductionVar()) !=
               strides[root]))
        return false;
    } else if (op.getNumRegions() != 0 || !isMemoryEffectFree(&op)) {
      return false;
    }
  }
  return touchesMemory;
}

/// Adds the values of this iteration that `value` is computed from.
static void collectSources(scf::ForOp loop, Value value,
                           SetVector<Value> &sources) {
  if (value.getParentBlock() == loop.getBody() && sources.insert(value))
    if (Operation *op = value.getDefiningOp())
      for (Value operand : op->getOperands())
        collectSources(loop, operand, sources);
}

/// The carried values that matter, each with a term that needs only those
/// before it. Empty if there are others.
static SmallVector<Scan> matchScans(scf::ForOp loop) {
  SetVector<Value> live;
  for (auto store : loop.getOps<memref::StoreOp>())
    for (Value operand : store->getOperands())
      collectSources(loop, operand, live);
  for (auto [argument, result] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults()))
    if (!result.use_empty())
      live.insert(argument);

  SmallVector<Scan> scans;
  for (size_t i = 0; i < live.size(); ++i) {
    auto argument = dyn_cast<BlockArgument>(live[i]);
    if (!argument || argument == loop.getInductionVar())
      continue;
    Operation *op =
        loop.getTiedLoopYieldedValue(argument)->get().getDefiningOp();
    if (!argument.getType().isIndex() ||
        !isa_and_present<arith::AddIOp, arith::MinSIOp, arith::MaxSIOp>(op) ||
        !llvm::is_contained(op->getOperands(), argument))
      return {};
    scans.push_back(
        {argument, op, op->getOperand(op->getOperand(0) == argument)});
    collectSources(loop, scans.back().term, live);
  }
  llvm::sort(scans, [](const Scan &a, const Scan &b) {
    return a.combiner->isBeforeInBlock(b.combiner);
  });
  for (auto [number, scan] : llvm::enumerate(scans)) {
    SetVector<Value> sources;
    collectSources(loop, scan.term, sources);
    if (llvm::any_of(llvm::drop_begin(scans, number), [&](const Scan &later) {
          return sources.contains(later.argument);
        }))
      return {};
  }
  return scans;
}

/// Whether the host can launch the loop without waiting for the device.
static bool isInHostsReach(scf::ForOp loop) {
  Operation *parent = loop->getParentOp();
  for (; isa<scf::IfOp>(parent); parent = parent->getParentOp())
    if (!isKnownToHost(cast<scf::IfOp>(parent).getCondition()))
      return false;
  return isa<func::FuncOp>(parent) &&
         loop.getInductionVar().getType().isIndex() && !loop.getUnsignedCmp() &&
         isOneInteger(loop.getStep()) && isKnownToHost(loop.getLowerBound()) &&
         isKnownToHost(loop.getUpperBound());
}

namespace {
class ScanEmitter {
public:
  ScanEmitter(scf::ForOp loop, ArrayRef<Scan> scans)
      : loop(loop), scans(scans), e(loop), begin(e.index(loop.getLowerBound())),
        segments(max(e.index(loop.getUpperBound()) - begin, 0)) {}

  void emit() {
    totals = e.allocate(e.getIndexType(), {},
                        {Segments::kMaxCount, std::ssize(scans)});
    // No segment needs the total of the last, so its row holds the results.
    Index last = segments.getCount() - 1;
    for (size_t number = 0; number < scans.size(); ++number)
      launch(e, {"scan_totals", last, kWarpSize}, [&](const Thread &thread) {
        Value total = walk(thread, number).back();
        e.when(equal(thread.id, 0),
               [&] { storeTotal(total, thread.block, number); });
      });
    launch(e, {"scan", last + 1, kWarpSize}, [&](const Thread &thread) {
      SmallVector<Value> results = walk(thread, scans.size());
      e.when(e.both(equal(thread.id, 0), equal(thread.block, last)), [&] {
        for (auto [number, result] : llvm::enumerate(results))
          storeTotal(result, last, number);
      });
    });
    for (auto [number, scan] : llvm::enumerate(scans))
      if (Value result = loop.getResult(scan.argument.getArgNumber() - 1);
          !result.use_empty())
        result.replaceAllUsesWith(loadTotal(last, number));
    loop.erase();
  }

private:
  Value loadTotal(Index segment, int64_t number) {
    return e.load(totals, {segment, e.index(number)});
  }
  void storeTotal(Value value, Index segment, int64_t number) {
    e.store(value, totals, {segment, e.index(number)});
  }

  Value combine(const Scan &scan, Value a, Value b) {
    if (isa<arith::AddIOp>(scan.combiner))
      return e.index(a) + e.index(b);
    return isa<arith::MinSIOp>(scan.combiner) ? min(e.index(a), e.index(b))
                                              : max(e.index(a), e.index(b));
  }

  Value getIdentity(const Scan &scan) {
    return e.index(isa<arith::AddIOp>(scan.combiner)    ? 0
                   : isa<arith::MinSIOp>(scan.combiner) ? INT64_MAX
                                                        : INT64_MIN);
  }

  /// The carried value at the start of this warp's segment.
  Value getStart(const Thread &thread, size_t number) {
    const Scan &scan = scans[number];
    auto both = [&](Value a, Value b) { return combine(scan, a, b); };
    auto add = [&](Index segment, Value sofar) {
      return both(sofar, loadTotal(segment, number));
    };
    Value own =
        e.carry(thread.id, thread.block, kWarpSize, getIdentity(scan), add);
    return both(loop.getTiedLoopInit(scan.argument)->get(),
                reduceOverLanes(e, own, both));
  }

  /// Clones what computes `values`, for the iteration that `known` describes.
  IRMapping compute(ValueRange values, IRMapping known) {
    SetVector<Value> sources;
    for (Value value : values)
      collectSources(loop, value, sources);
    for (Operation &op : *loop.getBody())
      if (llvm::any_of(op.getResults(),
                       [&](Value result) { return sources.contains(result); }))
        e.clone(op, known);
    return known;
  }

  void emitStores(const IRMapping &known) {
    SmallVector<Value> operands;
    for (auto store : loop.getOps<memref::StoreOp>())
      llvm::append_range(operands, store->getOperands());
    IRMapping values = compute(operands, known);
    for (auto store : loop.getOps<memref::StoreOp>())
      e.clone(*store, values);
  }

  /// Carries the first `numKnown` values through a segment, and the next from
  /// its identity. If all are known, also runs the stores.
  SmallVector<Value> walk(const Thread &thread, size_t numKnown) {
    SmallVector<Value> starts;
    for (size_t number = 0; number < numKnown; ++number)
      starts.push_back(getStart(thread, number));
    if (numKnown < scans.size())
      starts.push_back(getIdentity(scans[numKnown]));

    auto step = [&](Index i, Value isInside, ValueRange carried) {
      IRMapping known;
      known.map(loop.getInductionVar(), Value(begin + i));
      SmallVector<Value> next;
      for (auto [carry, scan] : llvm::zip_first(carried, scans)) {
        auto both = [&](Value a, Value b) { return combine(scan, a, b); };
        Value identity = getIdentity(scan);
        Value term = e.computeIf(isInside, identity, [&] {
          return compute(scan.term, known).lookupOrDefault(scan.term);
        });
        auto [before, total] = scanOverLanes(thread.id, term, identity, both);
        known.map(scan.argument, both(carry, before));
        next.push_back(both(carry, total));
      }
      if (numKnown == scans.size())
        e.when(isInside, [&] { emitStores(known); });
      return next;
    };
    return segments.walk(thread, starts, step);
  }

  scf::ForOp loop;
  ArrayRef<Scan> scans;
  Emitter e;
  Index begin;
  Segments segments;
  /// By segment and scan.
  Value totals;
};

struct LowerNVVMScansPass
    : Launching<mp::impl::LowerNVVMScansPassBase<LowerNVVMScansPass>> {
  void runOnOperation() override {
    if (!getKernelType(getOperation()))
      return;
    getOperation().walk([](scf::ForOp loop) {
      if (!isInHostsReach(loop) || !hasIndependentAccesses(loop))
        return;
      if (SmallVector<Scan> scans = matchScans(loop); !scans.empty())
        ScanEmitter(loop, scans).emit();
    });
  }
};
} // namespace
