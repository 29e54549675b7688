#include "Problem.h"

#include "FactorSums.h"
#include "mp/Codegen/Common/ContractionLoops.h"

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
