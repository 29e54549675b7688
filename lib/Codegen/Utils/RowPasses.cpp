#include "mp/Codegen/Utils/RowPasses.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::mp;

/// A value is kept if it costs more than about a store and a load of it.
constexpr int64_t kKeepingCost = 3;

static int64_t estimateOwnCost(Value value) {
  Operation *op = value.getDefiningOp();
  // One instruction loads and widens f16.
  if (isa_and_present<arith::ExtFOp>(op) && op->getOperand(0).getType().isF16())
    return 0;
  if (isa_and_present<arith::DivFOp>(op))
    return 6;
  if (op && isa<math::MathDialect>(op->getDialect()) &&
      !isa<math::AbsFOp, math::CopySignOp, math::FmaOp>(op))
    return 12;
  return 1;
}

RowPasses::RowPasses(RowsOp op) : op(op) {
  Block &body = *op.getBody();
  for (BlockArgument element : body.getArguments()) {
    AffineMap map = op.getMap(element.getArgNumber());
    for (unsigned loop = 0; loop <= op.getColumnLoop(); ++loop)
      if (map.isFunctionOfDim(loop))
        (loop == op.getColumnLoop() ? varying : perRow).insert(element);
  }
  for (Operation &inner : body.without_terminator()) {
    auto position = dyn_cast<PositionOp>(inner);
    // A reduction over rows has a sum for each column, even if all are equal.
    bool differs = isa<ReduceRowsOp>(inner) ||
                   (position && position.getLoop() == op.getColumnLoop());
    if ((position && !differs) || isa<ReduceOp>(inner) ||
        llvm::any_of(inner.getOperands(),
                     [&](Value v) { return perRow.contains(v); }))
      perRow.insert_range(inner.getResults());
    int64_t pass = 0;
    for (Value operand : inner.getOperands()) {
      differs |= varies(operand);
      pass = std::max(pass, getPass(operand));
    }
    if (auto reduction = dyn_cast<ReduceOp>(inner)) {
      passes[reduction] = pass + 1;
      addPass(pass).reductions.push_back(reduction);
      continue;
    }
    for (Value result : inner.getResults()) {
      passes[result] = pass;
      if (differs)
        varying.insert(result);
    }
    if (auto reduction = dyn_cast<ReduceRowsOp>(inner))
      addPass(pass).rowReductions.push_back(reduction);
  }
  for (auto [i, value] : llvm::enumerate(body.getTerminator()->getOperands()))
    if (isElementDest(i))
      addPass(getPass(value)).dests.push_back(i);

  for (int64_t pass = 0; pass < std::ssize(list); ++pass) {
    DenseSet<Value> seen;
    for (ReduceOp reduction : list[pass].reductions)
      require(reduction.getValue(), pass, seen);
    for (ReduceRowsOp reduction : list[pass].rowReductions)
      require(reduction.getValue(), pass, seen);
    for (unsigned dest : list[pass].dests)
      require(body.getTerminator()->getOperand(dest), pass, seen);
  }
}

bool RowPasses::isElementDest(unsigned i) const {
  return op.getMap(op.getInputs().size() + i)
             .isFunctionOfDim(op.getColumnLoop()) &&
         !op.getBody()
              ->getTerminator()
              ->getOperand(i)
              .getDefiningOp<ReduceRowsOp>();
}

void RowPasses::emitScalars(Emitter &e, int64_t number, const Point &start,
                            IRMapping &scalars) const {
  for (Operation &inner : op.getBody()->without_terminator()) {
    Value result = inner.getResult(0);
    if (varies(result) || getPass(result) != number ||
        isa<ReduceOp, ReduceRowsOp>(inner))
      continue;
    if (auto position = dyn_cast<PositionOp>(inner))
      scalars.map(result, start[position.getLoop()]);
    else
      e.clone(inner, scalars);
  }
}

RowPasses::Pass &RowPasses::addPass(int64_t pass) {
  if (std::ssize(list) <= pass)
    list.resize(pass + 1);
  return list[pass];
}

/// The cost of computing `value` again, from the inputs and what is kept.
int64_t RowPasses::estimateCost(Value value, DenseSet<Value> &seen) const {
  if (!varies(value) || !seen.insert(value).second)
    return 0;
  Operation *producer = value.getDefiningOp();
  if (!producer || kept.contains(value))
    return 1;
  int64_t total = estimateOwnCost(value);
  for (Value operand : producer->getOperands())
    total += estimateCost(operand, seen);
  return total;
}

void RowPasses::require(Value value, int64_t pass, DenseSet<Value> &seen) {
  if (!varies(value) || !seen.insert(value).second)
    return;
  cost += estimateOwnCost(value);
  Operation *producer = value.getDefiningOp();
  int64_t first = computedIn.try_emplace(value, pass).first->second;
  if (!producer || kept.contains(value))
    return;
  // Without reductions, threads may share a row, and would each keep all of it.
  // A lone row keeps nothing either, so as to round as it would in a batch.
  bool isShared =
      !perRow.contains(value) && list.size() > 1 && op.getColumnLoop() > 0;
  DenseSet<Value> counted;
  if ((isShared || first < pass) && isa<FloatType>(value.getType()) &&
      (isShared || estimateCost(value, counted) >= kKeepingCost)) {
    kept.insert(value);
    (isShared ? prologue : list[first]).kept.push_back(value);
    return;
  }
  for (Value operand : producer->getOperands())
    require(operand, pass, seen);
}

RowDims::RowDims(Emitter &e, RowsOp op)
    : e(e), op(op), passes(op), column(op.getColumnLoop()),
      columns(e.index(op.getSizes().back())),
      rows(e, llvm::to_vector(llvm::seq(column)),
           [&](unsigned loop) { return e.index(op.getSizes()[loop]); }) {}

IRMapping RowDims::loadScalars(const Point &start) {
  IRMapping scalars;
  for (auto [i, element] : llvm::enumerate(op.getBody()->getArguments()))
    if (!passes.varies(element))
      scalars.map(element,
                  Access(op.getInputs()[i], op.getMap(i)).loadScalar(e, start));
  return scalars;
}
