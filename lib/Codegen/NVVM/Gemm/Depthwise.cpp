#include "Depthwise.h"

#include "../Generic/SerialSum.h"
#include "../Utils/Launch.h"
#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

bool nvvm::takesDirectKernel(ContractOp op) {
  return op.isDepthwise() ||
         (op.isConvolution() &&
          op.getLoopSizes()->getResult(op.getRank() - 1) == 1);
}

/// The loops of the result, in the order of its memory.
static LoopGroup orderLoops(Emitter &e, const Problem &problem) {
  ContractOp op = problem.op;
  SetVector<unsigned> loops;
  for (AffineExpr index : op.getResultMap().getResults())
    for (unsigned loop = 0; loop < op.getRank(); ++loop)
      if (index.isFunctionOfDim(loop))
        loops.insert(loop);
  return {e, loops.getArrayRef(), [&](unsigned loop) {
            return e.evaluate(op.getLoopSizes()->getResult(loop), {},
                              op.getSymbols());
          }};
}

/// Both operands at `point`, whose taps are set, as vectors of one lane.
static std::array<Value, 2> loadOperands(Emitter &e, const Problem &problem,
                                         Point point) {
  const LoopGroup &taps = problem.lhs.taps->group;
  Index k = e.index(0);
  for (auto [loop, size] : llvm::zip_equal(taps.loops, taps.sizes))
    k = k * size + point[loop];
  point[problem.k] = k;
  return {problem.lhs.loadOne(e, point, problem.accType),
          problem.rhs.loadOne(e, point, problem.accType)};
}

static Value sumInBlocks(Emitter &e, const Problem &problem,
                         const Point &point) {
  Value sum = e.computeIf(problem.sizeK > 0, e.zero(problem.accType), [&] {
    return sumSerially(e, problem.accType, problem.lhs.taps->group, point,
                       [&](const Point &at) -> Value {
                         auto [a, b] = loadOperands(e, problem, at);
                         return vector::ExtractOp::create(
                             e, arith::MulFOp::create(e, a, b), 0);
                       });
  });
  return broadcast(e, sum, 1);
}

/// `sums` are those of the products, and then those of each operand.
static SmallVector<Value> sumAsChain(Emitter &e, const Problem &problem,
                                     const Point &point, unsigned tap,
                                     ValueRange sums) {
  const LoopGroup &taps = problem.lhs.taps->group;
  if (tap < taps.loops.size())
    return e.loop(0, taps.sizes[tap], 1, sums, [&](Index i, ValueRange before) {
      return sumAsChain(e, problem, advance(point, taps.loops[tap], i), tap + 1,
                        before);
    });
  auto [a, b] = loadOperands(e, problem, point);
  return {multiplyAdd(e, a, b, sums[0]), add(e, sums[1], a),
          add(e, sums[2], b)};
}

void nvvm::launchDirectKernel(Emitter &e, const Problem &problem) {
  if (!problem.op.isInteger())
    recordSum(problem.op, Summation::inBlocks(problem.accType));
  LoopGroup results = orderLoops(e, problem);
  launchEach(e, "depthwise", results.size, [&](Index result) {
    Point point = problem.getOrigin();
    point.resize(problem.lhs.taps->group.loops.back() + 1, e.index(0));
    point = results.place(point, result);
    SmallVector<Value> sums(3, buildZeros(e, 1, problem.accType));
    if (sumsInBlocks(problem.accType))
      sums[0] = sumInBlocks(e, problem, point);
    else
      sums = sumAsChain(e, problem, point, 0, sums);
    problem.finish(point, sums[0], sums[1], sums[2]);
  });
}
