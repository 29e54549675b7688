// The mp-map-nvvm-loops pass.

#include "mp/Codegen/NVVM/Passes.h"

#include "../Host/HostValues.h"
#include "../Utils/Dialects.h"
#include "../Utils/GlobalAccess.h"
#include "../Utils/Launch.h"
#include "Nests.h"
#include "SerialSum.h"
#include "WarpCode.h"
#include "mp/Analysis/Numerics/Summation.h"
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

/// Integer sums are atomic, so every term has a thread.
static void launchIntegerSum(const LinalgLoops &nest, Value term) {
  Emitter &e = nest.e;
  LoopGroup points =
      nest.getGroup(llvm::to_vector(llvm::seq(nest.op.getNumLoops())));
  launchEach(e, "linalg", points.size, [&](Index flat) {
    Point point = points.place(nest.getOrigin(), flat);
    Value x = emitIteration(e, nest.op, point).lookupOrDefault(term);
    GlobalAccess sum(*nest.op.getDpsInitOperand(0));
    e.when(e.isNonZero(x), [&] {
      memref::AtomicRMWOp::create(e, arith::AtomicRMWKind::addi, x,
                                  sum.getMemRef(), sum.getIndices(e, point));
    });
  });
}

/// A thread for each result. Neighbours take the loop that is contiguous in the
/// most operands.
static void launchResults(LinalgLoops &nest, Value floatTerm) {
  Emitter &e = nest.e;
  auto countContiguous = [&](unsigned loop) {
    return llvm::count_if(nest.op->getOpOperands(), [&](OpOperand &operand) {
      return Access(operand).isDenseAlong(loop);
    });
  };
  llvm::sort(nest.parallel, [&](unsigned a, unsigned b) {
    return std::pair(countContiguous(a), a) < std::pair(countContiguous(b), b);
  });
  if (nest.parallel.empty() && !nest.serial.empty())
    remarkOnPlainLoops(nest.op, "it has no parallel loop, and a warp cannot "
                                "share its steps");
  // A value in a register would hide a write from the op's own reads.
  if (findDependence(nest.op))
    nest.carriedDests.clear();

  LoopGroup points = nest.getGroup(nest.parallel);
  Index count = e.select(nest.hasIterations(), points.size, 0);
  launchEach(e, "linalg", count, [&](Index flat) {
    Point start = points.place(nest.getOrigin(), flat);
    if (floatTerm)
      return emitFloatSum(e, nest.op, floatTerm, nest.getGroup(nest.serial),
                          start);
    nest.emitResult(start);
  });
}

static void launchLinalg(linalg::LinalgOp op) {
  Emitter e(op);
  LinalgLoops nest(e, op);
  Value floatTerm = matchFloatSum(op, nest.serial);
  if (Value term = matchIntegerSum(op))
    launchIntegerSum(nest, term);
  else if (floatTerm || findDependence(op) ||
           !(launchTransposing(nest) || launchWarpsInOrder(nest)))
    launchResults(nest, floatTerm);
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
