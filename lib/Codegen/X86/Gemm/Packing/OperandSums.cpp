#include "OperandSums.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;

/// The accumulator and both operands' sums precede the epilogue's extras.
constexpr unsigned kNumSums = 3;

static bool isSameAlongRow(ContractOp op, Value value, unsigned n) {
  if (value.getParentRegion() != &op.getEpilogue())
    return true;
  if (Operation *producer = value.getDefiningOp())
    return llvm::all_of(producer->getOperands(), [&](Value operand) {
      return isSameAlongRow(op, operand, n);
    });
  unsigned position = cast<BlockArgument>(value).getArgNumber();
  return position >= kNumSums &&
         !op.getMap(op.getFirstExtra() + position - kNumSums)
              .isFunctionOfDim(n);
}

static bool isByte(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return std::abs(*constant) <= UINT8_MAX;
  Operation *producer = value.getDefiningOp();
  return isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(producer) &&
         producer->getOperand(0).getType().isInteger(8);
}

template <typename Op>
static Op getOnlyUser(Value value) {
  return value.hasOneUse() ? dyn_cast<Op>(*value.user_begin()) : nullptr;
}

Value mp::findLhsZeroPoint(ContractOp op, const DotInstruction &dot,
                           unsigned n) {
  if (dot.getDotK() != 2 || !op.getOperandType(ContractOp::kLhs).isInteger(8))
    return nullptr;
  // sum - zero * rhsSum
  Value sum = op.getEpilogue().getArgument(0);
  Value rhsSum = op.getEpilogue().getArgument(1 + ContractOp::kRhs);
  auto product = getOnlyUser<arith::MulIOp>(rhsSum);
  auto difference = getOnlyUser<arith::SubIOp>(sum);
  if (!product || !difference || !product->hasOneUse() ||
      difference.getRhs() != product)
    return nullptr;
  Value zero = product->getOperand(product.getLhs() == rhsSum ? 1 : 0);
  return isByte(zero) && isSameAlongRow(op, zero, n) ? zero : nullptr;
}

/// Computes a scalar of the epilogue for the row that begins at `start`.
static Value emitForRow(Emitter &e, const Problem &problem, Value value,
                        const Point &start) {
  if (value.getParentRegion()->getParentOp() != problem.op)
    return value;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    const Access &extra = problem.extras[argument.getArgNumber() - kNumSums];
    return extra.loadScalar(e, start);
  }
  IRMapping mapping;
  for (Value operand : value.getDefiningOp()->getOperands())
    mapping.map(operand, emitForRow(e, problem, operand, start));
  e.clone(*value.getDefiningOp(), mapping);
  return mapping.lookup(value);
}

void PackedLhs::appendOnes(Emitter &e) const {
  Value ones = problem.dot.buildOnes(e);
  e.loop(0, steps.size(), problem.lanes,
         [&](Index step) { e.store(ones, memref, {rows, step}); });
  e.when(steps.size() > 0, [&] {
    Value last = problem.lhs.clearBeyondK(e, ones, steps.end - 1);
    e.store(vector::ExtractOp::create(e, last, 0), memref,
            {rows, steps.size() - 1});
  });
}

// An element beyond K is then not zero, but it meets a zero on the right.
void PackedLhs::sumAndCenter(Emitter &e, Value totals,
                             function_ref<Point(Index row)> getRowStart) const {
  if (!problem.sumsLhs && !problem.lhsZeroPoint)
    return;
  const DotInstruction &dot = problem.dot;
  Value zeros = e.intConstant(dot.getAccType(), 0);
  Index wholeEnd = roundDown(steps.size(), problem.lanes);
  e.loop(0, rows, 1, [&](Index row) {
    Value center;
    if (problem.lhsZeroPoint) {
      Bits zero(e,
                emitForRow(e, problem, problem.lhsZeroPoint, getRowStart(row)));
      center = broadcast(e, zero.truncate(16), 2 * problem.lanes);
    }
    auto addVector = [&](Index step, Value sum, bool isWhole) {
      Value lhs = loadVector(e, memref, {row, step}, problem.lanes);
      if (center) {
        Bits halves(e, bitcastLanes(e, lhs, e.getI16Type()));
        e.store(bitcastLanes(e, halves - Bits(e, center), e.getI32Type()),
                memref, {row, step});
      }
      Bits ones(e, dot.buildOnes(e));
      if (!isWhole)
        ones = ones.where(buildMask(e, problem.lanes, steps.size() - step), 0);
      // Added apart, so that no step waits for the dot instruction's latency.
      Bits own(e, dot.multiplyAdd(e, lhs, ones, zeros));
      return own + Bits(e, sum);
    };
    auto addVectors = [&](Span span, Value sum, bool areWhole) {
      return e.carry(span.begin, span.end, problem.lanes, sum,
                     [&](Index step, Value before) {
                       return addVector(step, before, areWhole);
                     });
    };
    Value partial = addVectors({e.index(0), wholeEnd}, zeros, true);
    partial = addVectors({wholeEnd, steps.size()}, partial, false);
    if (!problem.sumsLhs)
      return;
    Bits total(
        e, vector::ReductionOp::create(e, vector::CombiningKind::ADD, partial));
    Bits earlier(e, e.load(totals, row));
    e.store(total + earlier.where(steps.begin > 0, 0), totals, row);
  });
}
