#include "PlanSlice.h"

#include "Divisions.h"
#include "SizeBounds.h"
#include "mp/Codegen/Common/KernelOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::mp;

PlanSlice::PlanSlice(func::FuncOp kernel, func::FuncOp plan, Emitter &e)
    : kernel(kernel), numArgs(plan.getNumArguments()), e(e) {
  copies.map(kernel.getArguments().take_front(numArgs), plan.getArguments());
}

Value PlanSlice::copy(Value value) {
  if (Value known = copies.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (auto branch = dyn_cast_if_present<scf::IfOp>(op))
    return copyChoice(branch, cast<OpResult>(value).getResultNumber());
  if (!op || op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
      unplannable.contains(op))
    return nullptr;
  if (Value size = copyResultSize(op))
    return size;
  if (auto dim = dyn_cast<memref::DimOp>(op))
    if (Value size = resolveReshapedSize(dim)) {
      if (Value planned = copy(size))
        copies.map(value, planned);
      return copies.lookupOrNull(value);
    }
  if (!llvm::all_of(op->getOperands(),
                    [&](Value operand) { return copy(operand); })) {
    unplannable.insert(op);
    return nullptr;
  }
  Operation *clone = e.clone(*op, copies);
  // The plan runs ops that the kernel may have run only under a condition.
  if (isDivision(clone))
    disarmDivision(clone);
  return copies.lookup(value);
}

Value PlanSlice::copyChoice(scf::IfOp branch, unsigned result) {
  if (!branch.getResult(result).getType().isIntOrIndex())
    return nullptr;
  Value condition = copy(branch.getCondition());
  Value then = copy(branch.thenYield().getOperand(result));
  Value otherwise = copy(branch.elseYield().getOperand(result));
  if (!condition || !then || !otherwise)
    return nullptr;
  Value choice = arith::SelectOp::create(e, condition, then, otherwise);
  copies.map(branch.getResult(result), choice);
  return choice;
}

/// If `op` asks a result for its size, gives the size that it will have.
Value PlanSlice::copyResultSize(Operation *op) {
  auto dim = dyn_cast<memref::DimOp>(op);
  std::optional<int64_t> position = dim ? dim.getConstantIndex() : std::nullopt;
  if (!position)
    return nullptr;
  OperandRange sizes = kernel.front().getTerminator()->getOperands();
  for (Value result : getResults()) {
    // Marked while it is followed, as a size may lead back to itself.
    if (result == dim.getSource() && unplannable.insert(op).second) {
      Value size = copy(sizes[*position]);
      if (size)
        copies.map(dim.getResult(), size);
      return size;
    }
    sizes = sizes.drop_front(cast<MemRefType>(result.getType()).getRank());
  }
  return nullptr;
}

ValueRange PlanSlice::getResults() {
  return kernel.getArguments().slice(numArgs,
                                     getKernelType(kernel).getNumResults());
}
