#include "Problem.h"

#include "../Generic/Layout.h"
#include "Packing/OperandSums.h"
#include "mp/Codegen/Utils/ContractionLoops.h"

using namespace mlir;
using namespace mlir::mp;

Problem::Problem(Emitter &e, ContractOp op, const Multiplier &multiplier)
    : op(op), multiplier(multiplier),
      lanes(multiplier.getSumType().getNumElements()),
      lhs(e, op, ContractOp::kLhs, multiplier),
      rhs(e, op, ContractOp::kRhs, multiplier),
      dest(op.getDest(), e.getMultiDimIdentityMap(op.getRank())),
      k(op.getRank()), n(hasColumns(op) ? k - 1 : k + 1), lastM(k + 1),
      depth(multiplier.getGroup() == 1
                ? e.index(op.getDepth())
                : ceilDiv(e.index(op.getDepth()), multiplier.getGroup())),
      columns(hasColumns(op) ? e.dim(op.getDest(), n) : e.index(1)),
      rows(findRowLoops(e, op)), batch(findBatchLoops(e, op)),
      lhsZeroPoint(findLhsZeroPoint(op, multiplier, n)),
      sumsLhs(op.needsSumOf(ContractOp::kLhs)),
      sumsRhs((op.needsSumOf(ContractOp::kRhs) && !lhsZeroPoint) ||
              multiplier.getLhsShift() != 0) {
  if (!rows.loops.empty())
    lastM = rows.loops.back();
  for (unsigned i = op.getFirstExtra(); i < op.getInputs().size(); ++i)
    extras.emplace_back(op.getInputs()[i], op.getMap(i), op.getSymbols());
}

bool Problem::needsEpilogue() const {
  ContractOp contract = op;
  Block &epilogue = contract.getEpilogue().front();
  return epilogue.getTerminator()->getOperand(0) != epilogue.getArgument(0) ||
         contract.hasScales() || sumsRhs || rows.loops.size() != 1 ||
         !dest.isContiguousAlong(n);
}

void mp::prefetchLaterMatrices(const Problem &problem, const Point &matrix) {
  Emitter &e = problem.depth.getEmitter();
  constexpr int64_t kMostElements = 2048, kBytesAhead = 4096;
  // This helps Zen 5, but slows Zen 3 by a tenth or more.
  VectorType sums = problem.multiplier.getSumType();
  if (problem.batch.loops.empty() ||
      sums.getNumElements() * sums.getElementTypeBitWidth() < kCacheLineBits)
    return;
  Index depth = problem.depth * problem.multiplier.getGroup();
  Index rows = problem.rows.size;
  for (const auto &[access, elements] :
       {std::pair(problem.lhs.getAccess(), rows * depth),
        std::pair(problem.rhs.getAccess(), problem.columns * depth),
        std::pair(problem.dest, rows * problem.columns)}) {
    int64_t bits = access.getElementBits();
    Layout layout(e, access.getMemRef());
    Index size =
        e.select(e.both(problem.batch.size * elements > kCachedElements,
                        elements <= kMostElements),
                 elements, 0);
    Value later = buildView(e, layout.getBase(),
                            layout.getOffset(access.getIndices(e, matrix)) +
                                8 * kBytesAhead / bits,
                            {size}, {});
    e.loop(0, size, kCacheLineBits / bits, [&](Index i) {
      Access(later, e.getDimIdentityMap()).prefetch(e, {i});
    });
  }
}
