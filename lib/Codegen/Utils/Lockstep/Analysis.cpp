#include "mp/Codegen/Utils/Lockstep/Analysis.h"

#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Codegen/Utils/Fusion.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Greater strides and factors count as arbitrary, so no product overflows.
constexpr int64_t kMaxStride = 1 << 20;

static bool isModest(int64_t stride) {
  return stride >= -kMaxStride && stride <= kMaxStride;
}

Variation Variation::growing(int64_t stride) {
  if (!isModest(stride))
    return Arbitrary;
  Variation variation = stride == 0 ? Uniform : Linear;
  variation.stride = stride;
  return variation;
}

static bool areScalars(TypeRange types) {
  return llvm::all_of(types,
                      [](Type type) { return type.isIntOrIndexOrFloat(); });
}

llvm::Expected<LockstepAnalysis>
LockstepAnalysis::get(linalg::LinalgOp op, unsigned loop, bool scans) {
  std::string reason;
  llvm::raw_string_ostream os(reason);
  LockstepAnalysis analysis;
  analysis.loop = loop;
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(&operand);
    if (!areScalars(element.getType()) ||
        isa<VectorType>(operand.get().getType())) {
      os << "it has an operand of " << operand.get().getType();
      return llvm::createStringError(reason);
    }
    if (op.getMatchingIndexingMap(&operand).isFunctionOfDim(loop) ||
        (scans && op.isDpsInit(&operand)))
      analysis.variations[element] = Variation::Arbitrary;
  }
  if (succeeded(analysis.analyze(*op.getBlock())))
    return analysis;
  os << "neighbouring elements cannot run its '" << analysis.obstacle->getName()
     << "' together";
  return llvm::createStringError(reason);
}

std::optional<LockstepAnalysis>
LockstepAnalysis::getRowOp(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumLoops() != 1)
    return std::nullopt;
  bool reduces = op.getNumReductionLoops() > 0;
  if (reduces && !matchReduction(op))
    return std::nullopt;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (!map.isProjectedPermutation() ||
        (op.isDpsInit(&operand) && map.isFunctionOfDim(0) == reduces))
      return std::nullopt;
  }
  auto analysis = llvm::expectedToOptional(get(op, 0));
  return analysis && analysis->suitsRows ? analysis : std::nullopt;
}

bool LockstepAnalysis::takesPairs() const {
  return llvm::any_of(variations.values(), [](Variation variation) {
    return variation == Variation::Halved || variation == Variation::Parity;
  });
}

bool LockstepAnalysis::areUniform(ValueRange values) const {
  return llvm::all_of(values, [&](Value value) {
    return getVariation(value) == Variation::Uniform;
  });
}

bool LockstepAnalysis::isRowAccess(ValueRange indices) const {
  return areUniform(indices) ||
         (areUniform(indices.drop_back()) &&
          (getVariation(indices.back()) == Variation::growing(1) ||
           getVariation(indices.back()) == Variation::Halved));
}

Variation LockstepAnalysis::classify(Operation &op) const {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return Variation::growing(index.getDim() == loop ? 1 : 0);
  if (op.getNumResults() != 1 || !(op.getResult(0).getType().isIndex() ||
                                   op.getResult(0).getType().isInteger(64)))
    return Variation::Arbitrary;
  Variation a = getVariation(op.getOperands().front());
  Variation b = getVariation(op.getOperands().back());
  if (isa<arith::AddIOp>(op) &&
      std::minmax({a.kind, b.kind}) ==
          std::pair(Variation::Uniform, Variation::Halved))
    return Variation::Halved;
  if (std::max(a.kind, b.kind) != Variation::Linear)
    return Variation::Arbitrary;

  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return a;
  if (isa<arith::AddIOp>(op))
    return Variation::growing(a.stride + b.stride);
  if (isa<arith::SubIOp>(op))
    return Variation::growing(a.stride - b.stride);
  std::optional<int64_t> constant =
      getConstantIntValue(op.getOperands().back());
  if (isa<arith::MulIOp>(op) && constant && isModest(*constant))
    return Variation::growing(a.stride * *constant);
  if (isa<arith::DivUIOp, arith::RemUIOp>(op) && constant == 2 &&
      op.getOperand(0).getDefiningOp<linalg::IndexOp>())
    return isa<arith::DivUIOp>(op) ? Variation::Halved : Variation::Parity;
  return Variation::Arbitrary;
}

LogicalResult LockstepAnalysis::analyze(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (failed(analyze(op))) {
      obstacle = obstacle ? obstacle : &op;
      return failure();
    }
  }
  return success();
}

LogicalResult LockstepAnalysis::analyze(Operation &op) {
  auto define = [&](ValueRange values, Variation variation) {
    for (Value value : values)
      variations[value] = variation;
    return areScalars(values.getTypes());
  };
  if (auto counted = dyn_cast<scf::ForOp>(op))
    return success(areUniform(op.getOperands().take_front(3)) &&
                   counted.getInductionVar().getType().isIndex() &&
                   !counted.getUnsignedCmp() &&
                   define(counted.getRegionIterArgs(), Variation::Arbitrary) &&
                   define(counted.getResults(), Variation::Arbitrary) &&
                   succeeded(analyze(*counted.getBody())));
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    suitsRows &= areUniform(branch.getCondition());
    return success(
        define(branch.getResults(), Variation::Arbitrary) &&
        succeeded(analyze(*branch.thenBlock())) &&
        (!branch.elseBlock() || succeeded(analyze(*branch.elseBlock()))));
  }
  if (auto hint = dyn_cast<memref::PrefetchOp>(op))
    return success(isRowAccess(hint.getIndices()) &&
                   hint.getMemRefType().getElementType().isIntOrFloat());
  if (isa<cf::AssertOp>(op)) {
    suitsRows = false;
    return success();
  }
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    suitsRows &= isRowAccess(load.getIndices());
    return success(define(op.getResults(), areUniform(load.getIndices())
                                               ? Variation::Uniform
                                               : Variation::Arbitrary));
  }
  if (areUniform(op.getOperands()) && !isa<linalg::IndexOp>(op))
    return success(op.getNumRegions() == 0 && isMemoryEffectFree(&op));
  if (!define(op.getResults(), classify(op)))
    return failure();
  if (isa<linalg::IndexOp>(op) || worksOnVectors(op))
    return success();
  suitsRows = false;
  return success(isDivision(&op) || isa<DetailOp>(op));
}
