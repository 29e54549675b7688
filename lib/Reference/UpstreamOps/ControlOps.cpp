// Choices, loops, calls and guards.

#include "../Arithmetic/FloatBounds.h"
#include "../Frame.h"
#include "Slices.h"
#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

//===----------------------------------------------------------------------===//
// Choices
//===----------------------------------------------------------------------===//

static LogicalResult selectElement(const Step &step) {
  bool holds = step.in[0].bits.isOne();
  const Scalar &taken = step.in[holds ? 1 : 2], &other = step.in[holds ? 2 : 1];
  step.out[0] =
      step.in[0].isInDoubt() ? join(step.getResultType(), taken, other) : taken;
  return success();
}

static LogicalResult evaluateSelect(arith::SelectOp op, Frame &frame) {
  if (!isa<ShapedType>(op.getType()) ||
      isa<ShapedType>(op.getCondition().getType()))
    return frame.evaluateElementwise(op, selectElement);
  bool holds = frame.steer(op.getCondition()).isOne();
  return frame.set(op, frame.getDatum(op->getOperand(holds ? 1 : 2)));
}

/// If the condition is in doubt, the results admit those of both branches.
static LogicalResult evaluateIf(scf::IfOp op, Frame &frame) {
  Scalar condition = frame.getScalar(op.getCondition());
  Region &taken = op->getRegion(condition.bits.isZero());
  Region &other = op->getRegion(condition.bits.isOne());
  Run &run = frame.getRun();
  int64_t numDoubts = run.numDoubts;
  if (condition.isInDoubt())
    frame.doubt();
  FailureOr<Data> results = taken.empty() ? Data() : frame.evaluate(taken);
  if (succeeded(results) && condition.isInDoubt() &&
      run.purpose == Purpose::Check && op.getNumResults() > 0 &&
      llvm::all_of(op.getResultTypes(), Tensor::supports) &&
      getWrittenMemory(op).empty()) {
    FailureOr<Data> others = frame.evaluate(other);
    run.outcome.isUndecided = false;
    run.numDoubts = numDoubts + failed(others);
    if (succeeded(others))
      for (auto [type, a, b] :
           llvm::zip(op.getResultTypes(), *results, *others))
        a = join(type, std::get<Scalar>(a), std::get<Scalar>(b));
  }
  return frame.setAll(op.getResults(), std::move(results));
}

static LogicalResult evaluateSwitch(scf::IndexSwitchOp op, Frame &frame) {
  ArrayRef<int64_t> cases = op.getCases();
  const int64_t *found = llvm::find(cases, frame.getIndex(op.getArg()));
  Region &taken = found == cases.end()
                      ? op.getDefaultRegion()
                      : op.getCaseRegions()[found - cases.begin()];
  return frame.setAll(op.getResults(), frame.evaluate(taken));
}

static LogicalResult evaluateScope(Operation *op, Frame &frame) {
  return frame.setAll(op->getResults(), frame.evaluate(op->getRegion(0)));
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static LogicalResult evaluateFor(scf::ForOp op, Frame &frame) {
  unsigned width = getBitWidth(op.getStep().getType());
  // Wide enough that no step wraps around.
  auto read = [&](Value bound) {
    const APInt &bits = frame.steer(bound);
    return op.getUnsignedCmp() ? bits.zext(width + 2) : bits.sext(width + 2);
  };
  APInt end = read(op.getUpperBound()), step = read(op.getStep());
  FailureOr<Data> carried = frame.take(op.getInitArgsMutable());
  for (APInt i = read(op.getLowerBound()); succeeded(carried) && i.slt(end);
       i += step) {
    if (!step.isStrictlyPositive())
      return frame.fail(op) << "the step must be positive";
    carried->insert(carried->begin(), Scalar{i.trunc(width)});
    carried = frame.evaluate(op.getRegion(), std::move(*carried));
  }
  return frame.setAll(op.getResults(), std::move(carried));
}

static LogicalResult evaluateWhile(scf::WhileOp op, Frame &frame) {
  FailureOr<Data> carried = frame.take(op->getOpOperands());
  while (succeeded(carried)) {
    carried = frame.evaluate(op.getBefore(), std::move(*carried));
    if (failed(carried))
      break;
    carried->erase(carried->begin());
    if (frame.steer(op.getConditionOp().getCondition()).isZero())
      break;
    carried = frame.evaluate(op.getAfter(), std::move(*carried));
  }
  return frame.setAll(op.getResults(), std::move(carried));
}

/// Calls `visit` with the induction variables of each iteration, in order.
static LogicalResult forEachIteration(LoopLikeOpInterface op, Frame &frame,
                                      function_ref<LogicalResult(Data)> visit) {
  auto read = [&](const std::optional<SmallVector<OpFoldResult>> &bounds) {
    return llvm::map_to_vector(
        *bounds, [&](OpFoldResult bound) { return frame.getIndex(bound); });
  };
  SmallVector<int64_t> starts = read(op.getLoopLowerBounds()),
                       counts = read(op.getLoopUpperBounds()),
                       steps = read(op.getLoopSteps());
  for (auto [start, count, step] : llvm::zip_equal(starts, counts, steps)) {
    if (step <= 0)
      return frame.fail(op) << "the step must be positive";
    count = count > start ? (count - start - 1) / step + 1 : 0;
  }
  return forEachIndex(counts, [&](Indices index, int64_t) {
    Data variables;
    for (auto [i, start, step] : llvm::zip_equal(index, starts, steps))
      variables.push_back(Scalar::ofIndex(start + i * step));
    return visit(std::move(variables));
  });
}

static LogicalResult evaluateParallel(scf::ParallelOp op, Frame &frame) {
  Data totals = frame.take(op.getInitValsMutable());
  MutableArrayRef<Region> combiners = op.getBody()->back().getRegions();
  auto visit = [&](Data variables) -> LogicalResult {
    FailureOr<Data> terms =
        frame.evaluate(op.getRegion(), std::move(variables));
    if (failed(terms))
      return failure();
    for (auto [total, term, combiner] : llvm::zip(totals, *terms, combiners)) {
      FailureOr<Data> next = frame.evaluate(combiner, {total, term});
      if (failed(next))
        return failure();
      total = next->front();
    }
    return success();
  };
  if (failed(forEachIteration(op, frame, visit)))
    return failure();
  return frame.setAll(op.getResults(), std::move(totals));
}

static LogicalResult evaluateForall(scf::ForallOp op, Frame &frame) {
  Data shared;
  for (OpOperand &output : op.getOutputsMutable()) {
    FailureOr<View> own = frame.takeToWrite(output);
    if (failed(own))
      return failure();
    shared.push_back(std::move(own->base));
  }
  auto visit = [&](Data args) -> LogicalResult {
    args.append(shared);
    if (failed(frame.evaluate(op.getRegion(), std::move(args))))
      return failure();
    for (Operation &write : op.getTerminator().getYieldingOps()) {
      auto insert = cast<tensor::ParallelInsertSliceOp>(write);
      if (failed(writeSlice(insert, *frame.get(insert.getSource()),
                            frame.getView(insert.getDest()), frame)))
        return failure();
    }
    return success();
  };
  if (failed(forEachIteration(op, frame, visit)))
    return failure();
  return frame.setAll(op.getResults(), std::move(shared));
}

//===----------------------------------------------------------------------===//
// Calls and guards
//===----------------------------------------------------------------------===//

static LogicalResult evaluateCall(func::CallOp op, Frame &frame) {
  auto callee = cast<func::FuncOp>(op.resolveCallable());
  FailureOr<Data> results =
      Frame(frame.getRun())
          .evaluate(callee.getBody(), frame.take(op->getOpOperands()));
  return frame.setAll(op.getResults(), std::move(results));
}

static LogicalResult evaluateAssert(cf::AssertOp op, Frame &frame) {
  if (frame.steer(op.getArg()).isOne())
    return success();
  auto given = op->getAttrOfType<IntegerAttr>(kStatusAttr);
  bool isIndex = given && given.getValue() == MP_ERROR_INDEX;
  return frame.fail(op, isIndex ? MP_ERROR_INDEX : MP_ERROR_VALUE)
         << "failed: " << op.getMsg();
}

void reference::addControlOps(OpTable &table) {
  table.addUpstream(evaluateSelect);
  table.addUpstream(evaluateIf);
  table.addUpstream(evaluateSwitch);
  table.addUpstream<scf::ExecuteRegionOp, memref::AllocaScopeOp>(evaluateScope);
  table.addUpstream(evaluateFor);
  table.addUpstream(evaluateWhile);
  table.addUpstream(evaluateParallel);
  table.addUpstream(evaluateForall);
  table.addUpstream(evaluateCall);
  table.addUpstream(evaluateAssert);
}
