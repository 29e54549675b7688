#include "Problem.h"

#include "../Generic/Layout.h"
#include "Packing/OperandSums.h"

using namespace mlir;
using namespace mlir::mp;

Problem::Problem(Emitter &e, ContractOp op, const DotInstruction &dot)
    : GemmDims(e, op), dot(dot), lanes(dot.getLanes()),
      lhs(e, op, ContractOp::kLhs, dot), rhs(e, op, ContractOp::kRhs, dot),
      dest(op.getDest(), op.getResultMap(), op.getSymbols()),
      stepsK(ceilDiv(sizeK, dot.getDotK())),
      lhsZeroPoint(findLhsZeroPoint(op, dot, n)),
      sumsLhs(op.needsSumOf(ContractOp::kLhs)),
      sumsRhs((op.needsSumOf(ContractOp::kRhs) && !lhsZeroPoint) ||
              dot.getLhsShift() != 0) {
  for (unsigned i = op.getFirstExtra(); i < op.getInputs().size(); ++i)
    extras.emplace_back(op.getInputs()[i], op.getMap(i), op.getSymbols());
}

bool Problem::needsEpilogue() const {
  Block &epilogue = op.getEpilogue().front();
  return epilogue.getTerminator()->getOperand(0) != epilogue.getArgument(0) ||
         op.hasScales() || sumsRhs ||
         (rows.loops.size() != 1 && !op.isConvolution()) ||
         !dest.isContiguousAlong(n);
}

void mp::prefetchLaterMatrices(const Problem &problem, const Point &matrix) {
  Emitter &e = problem.e;
  constexpr int64_t kMostElements = 2048, kBytesAhead = 4096;
  // This helps Zen 5, but slows Zen 3 by a tenth or more.
  if (problem.batch.loops.empty() || problem.op.isConvolution() ||
      problem.lanes * problem.op.getAccType().getIntOrFloatBitWidth() <
          kCacheLineBits)
    return;
  Index paddedK = problem.stepsK * problem.dot.getDotK();
  Index rows = problem.sizeM;
  for (const auto &[access, elements] :
       {std::pair(problem.lhs.getAccess(), rows * paddedK),
        std::pair(problem.rhs.getAccess(), problem.sizeN * paddedK),
        std::pair(problem.dest, rows * problem.sizeN)}) {
    int64_t bits = std::max<int64_t>(access.getElementBits(), 8);
    Layout layout(e, access);
    Index size =
        e.select(e.both(problem.batch.size * elements > kCachedElements,
                        elements <= kMostElements),
                 elements, 0);
    Value later = buildView(e, layout.getBase(),
                            layout.getOffset(matrix) + 8 * kBytesAhead / bits,
                            {size}, {});
    e.loop(0, size, kCacheLineBits / bits,
           [&](Index i) { e.prefetch(later, i, /*locality=*/3); });
  }
}
