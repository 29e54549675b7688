#include "RowProgram.h"

#include "../Gemm/Microkernel/Pairs.h"
#include "../Generic/Layout.h"
#include "RowOrder.h"
#include "mp/Analysis/Numerics/Summation.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// A group of several rows has at most this many elements.
constexpr int64_t kGroupElements = 4096;
// A row of several groups of terms is alone, and so its own twin.
static_assert(kGroupElements <= 2 * kGroupTerms);

static int64_t chooseLanes(RowsOp op, const X86Target &target) {
  bool hasF64 = llvm::any_of(op.getOps(), [](Operation &inner) {
    return llvm::any_of(inner.getOperandTypes(), llvm::IsaPred<Float64Type>);
  });
  return 2 * target.getVectorBits() / (hasF64 ? 64 : 32);
}

static Index chooseGroup(Index columns, int64_t most, int64_t lanes) {
  Emitter &e = columns.getEmitter();
  if (most == 1)
    return e.index(1);
  Index rows = min(e.index(kGroupElements) / max(columns, 1), most);
  // The widest vectors take rows in pairs.
  return e.select(rows > 1, lanes == kRowChains ? roundUp(rows, 2) : rows, 1);
}

RowProgram::RowProgram(Emitter &e, RowsOp op, const X86Target &target)
    : RowDims(e, op), lanes(chooseLanes(op, target)),
      roundsToHalves(target.has("avx512bf16")), hasFma(target.hasFma()),
      reducesColumns(!op.getOps<ReduceOp>().empty()),
      maxGroup(reducesColumns ? lanes / 2 : 1),
      group(chooseGroup(columns, maxGroup, lanes)),
      splitsPairs(areVectorsBF16()) {}

bool RowProgram::areVectorsBF16() {
  for (unsigned i = 0; i < op.getMaps().size(); ++i) {
    Access access = getAccess(i);
    bool isHot = i < op.getInputs().size() ||
                 passes.isElementDest(i - op.getInputs().size());
    if (isHot && access.variesAlong(column) &&
        !access.getElementType().isBF16())
      return false;
  }
  return true;
}

SmallVector<Value, 2> RowProgram::getFactors(Operation *reduction) {
  auto ofRow = dyn_cast<ReduceOp>(reduction);
  arith::AtomicRMWKind kind =
      ofRow ? ofRow.getKind() : cast<ReduceRowsOp>(reduction).getKind();
  return mp::getFactors(reduction->getOperand(0), op.getBody(),
                        hasFma && kind == arith::AtomicRMWKind::addf);
}

Row RowProgram::startRow(Index worker, Index number, Index member,
                         const Point &start) {
  Row row = {worker, number, member, start, loadScalars(start)};
  passes.emitScalars(e, 0, row.start, row.scalars);
  return row;
}

SmallVector<int64_t> RowProgram::getLaneColumns() const {
  return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
    return splitsPairs ? 2 * lane % lanes + 2 * lane / lanes : lane;
  });
}

Value RowProgram::reorder(Value vector, bool toLanes) {
  if (!splitsPairs)
    return vector;
  if (!toLanes && !roundsToHalves && getElementTypeOrSelf(vector).isBF16())
    return joinPairs(e, vector);
  SmallVector<int64_t> mask = getLaneColumns();
  return vector::ShuffleOp::create(
      e, vector, vector, toLanes ? mask : invertPermutationVector(mask));
}

// Reordering a mask would cost more than the step that it serves.
Value RowProgram::buildLaneMask(Index count) {
  Value numbers = arith::ConstantOp::create(
      e, e.getI32VectorAttr(llvm::to_vector_of<int32_t>(getLaneColumns())));
  return e.compare(
      arith::CmpIPredicate::slt, numbers,
      broadcast(e, e.convertInteger(count, e.getI32Type()), lanes));
}

void RowProgram::allocateRows(Value value, Index owners, Index rowsEach,
                              Index length) {
  // Whole vectors fit, and rows do not meet in the same cache sets.
  Index stride = roundUp(length, 64) + 64;
  Index share = rowsEach * stride + kWorkerGap;
  scratch[value] = {allocateScratch(value.getType(), {owners, share}), stride};
}

Point RowProgram::locate(Value value, const Row &row, Index at) {
  bool isShared = llvm::is_contained(passes.getPrologue().kept, value);
  Index member = isShared ? e.index(0) : row.member;
  return {row.worker, member * e.index(scratch[value].stride) + at};
}

Value RowProgram::loadKept(Value value, const Row &row, Index at) {
  return loadVector(e, scratch[value].memref, locate(value, row, at), lanes);
}

void RowProgram::storeKept(Value value, Value vector, const Row &row,
                           Index at) {
  e.store(vector, scratch[value].memref, locate(value, row, at));
}
