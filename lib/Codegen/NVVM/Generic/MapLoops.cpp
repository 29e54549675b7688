// The mp-map-nvvm-loops pass.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Host/HostValues.h"
#include "../Utils/Dialects.h"
#include "../Utils/GlobalAccess.h"
#include "../Utils/Launch.h"
#include "SerialSum.h"
#include "WarpCode.h"
#include "mp/Analysis/Numerics/Summation.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Codegen/Utils/WorkerBuffers.h"
#include "mp/Support/Walk.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::mp {
#define GEN_PASS_DEF_MAPNVVMLOOPSPASS
#include "mp/Codegen/NVVM/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

constexpr int64_t kWarpsPerBlock = 4;
/// Each warp has its own copy of a loop's buffers, so such a loop has no more.
constexpr int64_t kMaxWarps = 8192;

/// Whether threads can run the body at once: all it may do is read and fail.
static bool onlyReads(Block &body) {
  return !contains(&body, [](Operation *op) {
    return !isa<cf::AssertOp>(op) &&
           !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
           !isMemoryEffectFree(op) && !hasSingleEffect<MemoryEffects::Read>(op);
  });
}

/// The term of `yield init + term`.
template <typename AddOp>
static Value matchSum(linalg::LinalgOp op) {
  SmallVector<Operation *> combiners;
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0)
    return nullptr;
  Value term = matchReduction(op.getRegionOutputArgs(), 0, combiners);
  return term && combiners.size() == 1 && isa<AddOp>(combiners[0]) ? term
                                                                   : nullptr;
}

/// A sum of integers is the same in any order.
static Value matchIntegerSum(linalg::LinalgOp op) {
  Value term = matchSum<arith::AddIOp>(op);
  return term && (term.getType().isInteger(32) || term.getType().isInteger(64))
             ? term
             : nullptr;
}

/// A sum over the `serial` loops that may take the blocked order: it has one
/// result, which its terms do not read.
static Value matchFloatSum(linalg::LinalgOp op, ArrayRef<unsigned> serial) {
  Value term = matchSum<arith::AddFOp>(op);
  if (!term || !sumsInBlocks(term.getType()))
    return nullptr;
  OpOperand *dest = op.getDpsInitOperand(0);
  auto isDest = [&](Value value) {
    auto memref = dyn_cast<MemrefValue>(value);
    return memref &&
           memref::skipViewLikeOps(memref) ==
               memref::skipViewLikeOps(cast<MemrefValue>(dest->get()));
  };
  bool readsDest = llvm::any_of(op.getDpsInputs(), isDest) ||
                   contains(op.getBlock(), [&](Operation *inner) {
                     return llvm::any_of(inner->getOperands(), isDest);
                   });
  bool hasOneResult = llvm::none_of(serial, [&](unsigned loop) {
    return op.getMatchingIndexingMap(dest).isFunctionOfDim(loop);
  });
  return hasOneResult && !readsDest ? term : nullptr;
}

static void emitFloatSum(Emitter &e, linalg::LinalgOp op, Value term,
                         const LoopGroup &loops, const Point &point) {
  recordSum(op, Summation::inBlocks(term.getType()));
  Value sum =
      sumSerially(e, term.getType(), loops, point, [&](const Point &at) {
        return emitIteration(e, op, at).lookupOrDefault(term);
      });
  GlobalAccess dest(*op.getDpsInitOperand(0));
  dest.storeScalar(e, arith::AddFOp::create(e, sum, dest.loadScalar(e, point)),
                   point);
}

static void launchLinalg(linalg::LinalgOp op) {
  Emitter e(op);
  auto sizes = llvm::map_to_vector(
      op.createLoopRanges(e, e.getLoc()),
      [&](const Range &range) { return e.index(range.size); });
  Value term = matchIntegerSum(op);
  SmallVector<unsigned> parallel, serial;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    AffineExpr dim = e.getAffineDimExpr(loop);
    bool separatesResults =
        llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
          return llvm::is_contained(
              op.getMatchingIndexingMap(&init).getResults(), dim);
        });
    bool isParallel = kind == utils::IteratorType::parallel && separatesResults;
    (term || isParallel ? parallel : serial).push_back(loop);
  }
  if (!term && parallel.empty() && !serial.empty())
    remarkOnPlainLoops(op);

  auto emitBody = [&](const Point &point) {
    IRMapping copies = emitIteration(e, op, point);
    if (!term) {
      for (OpOperand &init : op.getDpsInitsMutable()) {
        Value yielded = op.getMatchingYieldValue(&init)->get();
        GlobalAccess(init).storeScalar(e, copies.lookupOrDefault(yielded),
                                       point);
      }
      return;
    }
    Value x = copies.lookupOrDefault(term);
    GlobalAccess sum(*op.getDpsInitOperand(0));
    e.when(e.isNonZero(x), [&] {
      memref::AtomicRMWOp::create(e, arith::AtomicRMWKind::addi, x,
                                  sum.getMemRef(), sum.getIndices(e, point));
    });
  };
  std::function<void(const Point &, size_t)> emitLoops = [&](const Point &point,
                                                             size_t depth) {
    if (depth == serial.size())
      return emitBody(point);
    unsigned loop = serial[depth];
    e.loop(0, sizes[loop], 1,
           [&](Index i) { emitLoops(advance(point, loop, i), depth + 1); });
  };
  auto getSize = [&](unsigned loop) { return sizes[loop]; };
  LoopGroup points(e, parallel, getSize);
  // Loops around an empty one may be of any length.
  for (unsigned loop : serial)
    points.size = e.select(sizes[loop] > 0, points.size, 0);
  launchEach(e, "linalg", points.size, [&](Index flat) {
    Point point = points.place(Point(sizes.size(), e.index(0)), flat);
    if (Value added = matchFloatSum(op, serial))
      return emitFloatSum(e, op, added, {e, serial, getSize}, point);
    emitLoops(point, 0);
  });
  op->erase();
}

static bool canBeLaunched(scf::ParallelOp loop) {
  auto needsHost = [&](Operation *op) {
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      return !canBePerWorker(alloc, loop);
    return isa<cf::AssertOp, gpu::LaunchOp, WarnOp, SortOp>(op);
  };
  return loop.getNumResults() == 0 && !contains(loop.getBody(), needsHost);
}

static void launchLoop(scf::ParallelOp loop) {
  Emitter e(loop);
  auto getBegin = [&](unsigned i) { return e.index(loop.getLowerBound()[i]); };
  auto getStep = [&](unsigned i) { return e.index(loop.getStep()[i]); };
  auto getPoints = [&] {
    return LoopGroup(
        e, llvm::to_vector(llvm::seq(loop.getNumLoops())), [&](unsigned i) {
          return ceilDiv(max(e.index(loop.getUpperBound()[i]) - getBegin(i), 0),
                         max(getStep(i), 1));
        });
  };
  auto moveBody = [&](const LoopGroup &points, Index flat) {
    Point point = points.place(Point(loop.getNumLoops(), e.index(0)), flat);
    for (auto [i, variable] : llvm::enumerate(loop.getInductionVars()))
      variable.replaceAllUsesWith(getBegin(i) + point[i] * getStep(i));
    e.inlineBody(*loop.getBody());
  };

  bool hasBuffers = contains(loop.getBody(), llvm::IsaPred<memref::AllocOp>);
  if (!hasBuffers &&
      !contains(loop.getBody(), llvm::IsaPred<linalg::LinalgOp>)) {
    LoopGroup points = getPoints();
    launchEach(e, "loop", points.size, [&](Index i) { moveBody(points, i); });
    return loop.erase();
  }
  // The count may depend on data, which neither the plan nor the host knows.
  Value numCopies = e.index(kMaxWarps);
  Index warps = llvm::all_of(loop->getOperands(), isKnownToHost)
                    ? min(getPoints().size, hasBuffers ? kMaxWarps : kMaxBlocks)
                    : e.index(kMaxWarps);
  Grid grid = {"warps", ceilDiv(warps, kWarpsPerBlock),
               kWarpsPerBlock * kWarpSize};
  launch(e, grid, [&](const Thread &thread) {
    Emitter outside(e.getBlock()->getParentOp());
    Index warp = thread.block * kWarpsPerBlock + thread.getWarp();
    loop.walk([&](memref::AllocOp alloc) {
      makePerWorker(alloc, outside, numCopies, warp, /*gap=*/64);
    });
    shareAmongLanes(*loop.getBody(), thread.getLane());
    LoopGroup points = getPoints();
    e.loop(warp, points.size, thread.numBlocks * kWarpsPerBlock,
           [&](Index i) { moveBody(points, i); });
  });
  loop.erase();
}

/// Gives every buffer a place that the host knows and the device can reach.
static void prepareBuffers(func::FuncOp function) {
  function.walk([&](Operation *op) {
    if (auto alloca = dyn_cast<memref::AllocaOp>(op)) {
      Emitter e(op);
      replaceOp(op, memref::AllocOp::create(e, alloca.getType(),
                                            alloca.getDynamicSizes(),
                                            alloca.getSymbolOperands()));
    } else if (isa<memref::DeallocOp, memref::PrefetchOp>(op)) {
      op->erase();
    } else if (isa<memref::GetGlobalOp>(op) &&
               op != &function.front().front()) {
      op->moveBefore(&function.front().front());
    }
  });
}

namespace {
struct MapNVVMLoopsPass
    : Launching<mp::impl::MapNVVMLoopsPassBase<MapNVVMLoopsPass>> {
  void runOnOperation() override {
    prepareBuffers(getOperation());
    SmallVector<Operation *> ops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto loop = dyn_cast<scf::ParallelOp>(op);
      auto linalg = dyn_cast<linalg::LinalgOp>(op);
      if ((loop && canBeLaunched(loop)) ||
          (linalg && linalg.hasPureBufferSemantics() &&
           onlyReads(*linalg.getBlock())))
        ops.push_back(op);
      else if (!linalg && !isa<gpu::LaunchOp>(op))
        return WalkResult::advance();
      return WalkResult::skip();
    });
    for (Operation *op : ops) {
      if (auto loop = dyn_cast<scf::ParallelOp>(op))
        launchLoop(loop);
      else
        launchLinalg(cast<linalg::LinalgOp>(op));
    }
  }
};
} // namespace
