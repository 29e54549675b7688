#include "mp/Codegen/Utils/RowOpAnalysis.h"

#include "mp/Codegen/Utils/Fusion.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

static bool areScalars(TypeRange types) {
  return llvm::all_of(types,
                      [](Type type) { return type.isIntOrIndexOrFloat(); });
}

std::optional<RowOpAnalysis> RowOpAnalysis::get(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumLoops() != 1)
    return std::nullopt;
  RowOpAnalysis analysis;
  bool reduces = op.getNumReductionLoops() > 0;
  if (reduces) {
    std::optional<Reduction> reduction = matchReduction(op);
    if (!reduction)
      return std::nullopt;
    analysis.kind = reduction->kind;
    analysis.combiner = reduction->combiner;
    analysis.term = reduction->value;
  }
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    bool varies = map.isFunctionOfDim(0);
    if (!map.isProjectedPermutation() ||
        !getElementTypeOrSelf(operand.get()).isIntOrIndexOrFloat() ||
        isa<VectorType>(operand.get().getType()) ||
        (op.isDpsInit(&operand) && varies == reduces))
      return std::nullopt;
    if (varies)
      analysis.variations[op.getMatchingBlockArgument(&operand)] =
          Variation::Arbitrary;
  }
  if (!analysis.analyze(*op.getBlock()))
    return std::nullopt;
  return analysis;
}

bool RowOpAnalysis::takesPairs() const {
  return llvm::any_of(variations.values(), [](Variation variation) {
    return variation == Variation::Halved || variation == Variation::Parity;
  });
}

bool RowOpAnalysis::areUniform(ValueRange values) const {
  return llvm::all_of(values, [&](Value value) {
    return getVariation(value) == Variation::Uniform;
  });
}

bool RowOpAnalysis::isRowAccess(ValueRange indices) const {
  return areUniform(indices) ||
         (areUniform(indices.drop_back()) &&
          llvm::is_contained({Variation::Consecutive, Variation::Halved},
                             getVariation(indices.back())));
}

Variation RowOpAnalysis::classify(Operation &op) const {
  if (isa<linalg::IndexOp>(op))
    return Variation::Consecutive;
  if (areUniform(op.getOperands()))
    return Variation::Uniform;
  if (isa<arith::AddIOp>(op)) {
    auto [least, most] = std::minmax(
        {getVariation(op.getOperand(0)), getVariation(op.getOperand(1))});
    if (least == Variation::Uniform && most != Variation::Parity)
      return most;
  }
  if (isa<arith::DivUIOp, arith::RemUIOp>(op) &&
      op.getOperand(0).getDefiningOp<linalg::IndexOp>() &&
      getConstantIntValue(op.getOperand(1)) == 2)
    return isa<arith::DivUIOp>(op) ? Variation::Halved : Variation::Parity;
  return Variation::Arbitrary;
}

bool RowOpAnalysis::analyze(Block &block) {
  return llvm::all_of(block.without_terminator(),
                      [&](Operation &op) { return analyze(op); });
}

bool RowOpAnalysis::analyze(Operation &op) {
  auto define = [&](ValueRange values, Variation variation) {
    for (Value value : values)
      variations[value] = variation;
    return areScalars(values.getTypes());
  };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return areUniform(op.getOperands().take_front(3)) &&
           loop.getInductionVar().getType().isIndex() &&
           !loop.getUnsignedCmp() &&
           define(loop.getRegionIterArgs(), Variation::Arbitrary) &&
           define(loop.getResults(), Variation::Arbitrary) &&
           analyze(*loop.getBody());
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return areUniform(branch.getCondition()) && branch.elseBlock() &&
           define(branch.getResults(), Variation::Arbitrary) &&
           analyze(*branch.thenBlock()) && analyze(*branch.elseBlock());
  if (auto hint = dyn_cast<memref::PrefetchOp>(op))
    return isRowAccess(hint.getIndices()) &&
           hint.getMemRefType().getElementType().isIntOrFloat();
  Variation variation = classify(op);
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return isRowAccess(load.getIndices()) && define(op.getResults(), variation);
  if (variation == Variation::Uniform)
    return op.getNumRegions() == 0 && isMemoryEffectFree(&op);
  return define(op.getResults(), variation) &&
         (isa<linalg::IndexOp>(op) || worksOnVectors(op));
}
