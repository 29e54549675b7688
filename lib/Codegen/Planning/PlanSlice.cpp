#include "PlanSlice.h"

#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Codegen/Utils/SizeBounds.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "llvm/Support/SaveAndRestore.h"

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
  if (auto branch = dyn_cast_if_present<scf::IfOp>(op)) {
    unsigned result = cast<OpResult>(value).getResultNumber();
    return copyChoice(value, branch.getCondition(),
                      branch.thenYield().getOperand(result),
                      branch.elseYield().getOperand(result));
  }
  if (!op || op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
      unplannable.contains(op))
    return nullptr;
  if (auto dim = dyn_cast<memref::DimOp>(op)) {
    if (Value size = copyResultSize(dim))
      return size;
    if (Value size = resolveReshapedSize(dim)) {
      if (Value planned = copy(size))
        copies.map(value, planned);
      return copies.lookupOrNull(value);
    }
    if (auto branch = dim.getSource().getDefiningOp<scf::IfOp>())
      return copyBranchSize(dim, branch);
  }
  if (auto select = dyn_cast<arith::SelectOp>(op); select && requiresAgreement)
    return copyChoice(value, select.getCondition(), select.getTrueValue(),
                      select.getFalseValue());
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

Value PlanSlice::copyAgreed(Value size) {
  if (Value exact = copy(size))
    return exact;
  llvm::SaveAndRestore agreeing(requiresAgreement, true);
  unplannable.clear();
  return copy(size);
}

Value PlanSlice::copyChoice(Value choice, Value condition, Value then,
                            Value otherwise) {
  if (!choice.getType().isIntOrIndex())
    return nullptr;
  then = copy(then);
  otherwise = copy(otherwise);
  if (!then || !otherwise)
    return nullptr;
  if (Value known = copy(condition)) {
    then = e.where(known, then, otherwise);
  } else if (then != otherwise) {
    if (!requiresAgreement || !choice.getType().isIndex())
      return nullptr;
    Value agree = equal(e.index(then), e.index(otherwise));
    if (getConstantIntValue(agree) == 0)
      return nullptr;
    e.guard(agree, "tensor data chooses between two sizes, so they must be "
                   "equal");
  }
  copies.map(choice, then);
  return then;
}

Value PlanSlice::copyBranchSize(memref::DimOp dim, scf::IfOp branch) {
  std::optional<int64_t> position = dim.getConstantIndex();
  if (!position)
    return nullptr;
  auto getSize = [&](scf::YieldOp yield) -> Value {
    unsigned result = cast<OpResult>(dim.getSource()).getResultNumber();
    return Emitter(yield).dim(yield.getOperand(result), *position);
  };
  return copyChoice(dim, branch.getCondition(), getSize(branch.thenYield()),
                    getSize(branch.elseYield()));
}

/// If `dim` asks a result for its size, gives the size that it will have.
Value PlanSlice::copyResultSize(memref::DimOp dim) {
  std::optional<int64_t> position = dim.getConstantIndex();
  if (!position)
    return nullptr;
  OperandRange sizes = kernel.front().getTerminator()->getOperands();
  unsigned numResults = getKernelType(kernel).getNumResults();
  for (Value result : kernel.getArguments().slice(numArgs, numResults)) {
    // Marked while it is followed, as a size may lead back to itself.
    if (result == dim.getSource() && unplannable.insert(dim).second) {
      Value size = copy(sizes[*position]);
      if (size)
        copies.map(dim.getResult(), size);
      return size;
    }
    sizes = sizes.drop_front(cast<MemRefType>(result.getType()).getRank());
  }
  return nullptr;
}
