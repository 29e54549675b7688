// The mp-thread-x86-loops pass.
//
//   for each thread
//     while (first = fetch_and_add(next, block)) < count
//       for each iteration of the block

#include "mp/Codegen/X86/Passes.h"

#include "Partition.h"
#include "mp/Codegen/Utils/WorkerBuffers.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::mp {
#define GEN_PASS_DEF_THREADX86LOOPSPASS
#include "mp/Codegen/X86/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// Without `mp.cost`, an iteration is taken to be a short row.
constexpr uint64_t kDefaultCost = 256;
constexpr uint64_t kMaxCost = 1 << 24;
/// More blocks even out the threads, and each costs an atomic addition.
constexpr int64_t kBlocksPerThread = 32;

/// For each buffer whose size may vary, the most bytes that it takes.
using ByteBounds = DenseMap<Operation *, Value>;

static bool canBeThreaded(scf::ParallelOp loop, ByteBounds &bounds) {
  if (loop.getNumLoops() != 1 || loop.getNumResults() > 0)
    return false;
  SmallVector<memref::AllocOp> varying;
  WalkResult walk = loop.walk([&](Operation *op) -> WalkResult {
    if (auto alloc = dyn_cast<memref::AllocOp>(op);
        alloc && !canBePerWorker(alloc, loop))
      varying.push_back(alloc);
    return failure(
        isa<cf::AssertOp, scf::ForallOp, memref::AllocaOp, WarnOp, SortOp>(op));
  });
  // Which guard fails first would depend on timing, so the loop must vouch for
  // its sizes.
  return !walk.wasInterrupted() &&
         llvm::all_of(varying, [&](memref::AllocOp alloc) {
           return loop->hasAttr(kInBoundsAttr) &&
                  (bounds[alloc] = boundBytes(alloc, loop));
         });
}

/// Runs `body` on blocks of `[0, count)` until `next` has passed them all.
static void takeBlocks(Emitter &e, Value next, Index count, Index block,
                       function_ref<void(Span)> body) {
  auto loop = scf::WhileOp::create(e, e.getIndexType(), ValueRange());
  OpBuilder::InsertionGuard guard(e);
  e.createBlock(&loop.getBefore());
  Value taken = memref::AtomicRMWOp::create(
      e, arith::AtomicRMWKind::addi, e.convertInteger(block, e.getI64Type()),
      next, ValueRange());
  Index first = e.toIndex(taken);
  scf::ConditionOp::create(e, first < count, Value(first));

  Block *after =
      e.createBlock(&loop.getAfter(), {}, e.getIndexType(), e.getLoc());
  first = e.index(after->getArgument(0));
  body({first, min(first + block, count)});
  scf::YieldOp::create(e);
}

static void threadLoop(scf::ParallelOp loop, const ByteBounds &bounds) {
  Emitter e(loop);
  auto hint = loop->getAttrOfType<IntegerAttr>(kCostAttr);
  auto cost = static_cast<int64_t>(
      hint ? hint.getValue().getLimitedValue(kMaxCost) : kDefaultCost);
  Index begin = e.index(loop.getLowerBound().front());
  Index step = e.index(loop.getStep().front());
  Index count = ceilDiv(max(e.index(loop.getUpperBound().front()) - begin, 0),
                        max(step, 1));
  Index workers =
      max(min(countWorkers(min(count, int64_t{1} << 32) * cost), count), 1);
  Index block = count / (workers * kBlocksPerThread) + 1;
  Value next = e.allocate(e.getI64Type(), {});
  auto reset = memref::StoreOp::create(e, e.intConstant(e.getI64Type(), 0),
                                       next, ValueRange());

  emitWorkers(e, workers, workers, [&](Index worker, Span) {
    Emitter outside(reset);
    // The count of iterations may depend on data, so every thread has a row.
    loop.walk([&](memref::AllocOp alloc) {
      Value threads = NumThreadsOp::create(outside);
      if (Value bytes = bounds.lookup(alloc))
        makePerWorker(alloc, bytes, outside, threads, worker, 4 * kWorkerGap);
      else
        makePerWorker(alloc, outside, threads, worker, kWorkerGap);
    });
    takeBlocks(e, next, count, block, [&](Span span) {
      e.loop(span.begin, span.end, 1, [&](Index i) {
        loop.getInductionVars().front().replaceAllUsesWith(begin + i * step);
        e.inlineBody(*loop.getBody());
      });
    });
  });
  loop.erase();
}

namespace {
struct ThreadX86LoopsPass
    : mp::impl::ThreadX86LoopsPassBase<ThreadX86LoopsPass> {
  void runOnOperation() override {
    SmallVector<std::pair<scf::ParallelOp, ByteBounds>> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto loop = dyn_cast<scf::ParallelOp>(op);
      if (ByteBounds bounds; loop && canBeThreaded(loop, bounds)) {
        loops.emplace_back(loop, std::move(bounds));
        return WalkResult::skip();
      }
      return isa<scf::ForallOp, linalg::LinalgOp>(op) ? WalkResult::skip()
                                                      : WalkResult::advance();
    });
    for (const auto &[loop, bounds] : loops)
      threadLoop(loop, bounds);
  }
};
} // namespace
