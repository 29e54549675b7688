#include "Window.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::nvvm;

static bool isLinearIn(AffineMap map, unsigned loop) {
  bool divides = false;
  map.walkExprs([&](AffineExpr expr) {
    divides |= isa<AffineBinaryOpExpr>(expr) && expr.isFunctionOfDim(loop) &&
               expr.getKind() > AffineExprKind::Mul;
  });
  return !divides;
}

Window::Window(Emitter &e, const Problem &problem, const Schedule &schedule,
               ContractOp::InputPosition side)
    : e(e), problem(problem),
      operand(side == ContractOp::kLhs ? problem.lhs : problem.rhs),
      type(schedule.getStagedType(problem.op, side)),
      elementBytes(getByteSize(type)), width(kVectorBytes / elementBytes),
      numThreads(schedule.getNumThreads()), rowBytes(e.index(0)),
      thread(unset(e)), first(unset(e)) {
  ArrayRef<unsigned> free = operand.free.loops;
  isKMajor = !operand.packedBits &&
             !(free.size() == 1 && operand.access.hasVectors(free[0], width));
  // Neighbouring pixels are neighbours in an image whose channels come first.
  if (operand.taps)
    isKMajor = !operand.taps->dims.back().row;
  loop = isKMajor ? problem.k : free.back();
  int64_t blockK = schedule.getBlockK(problem.op);
  int64_t extent = side == ContractOp::kLhs ? schedule.blockM : schedule.blockN;
  numRows = isKMajor ? extent : blockK;
  numColumns = isKMajor ? blockK : extent;

  ArrayRef<unsigned> rowLoops = isKMajor ? free : ArrayRef(problem.k);
  AffineMap map = operand.access.getMap();
  bool isLinear = !operand.taps && isLinearIn(map, problem.k) &&
                  llvm::all_of(rowLoops, [&](unsigned row) {
                    return isLinearIn(map, row);
                  });
  hasEvenRows = e.boolConstant(isLinear);
  if (isLinear)
    measureRows(rowLoops, isKMajor ? ArrayRef(operand.free.sizes)
                                   : ArrayRef(problem.sizeK));
}

void Window::measureRows(ArrayRef<unsigned> loops, ArrayRef<Index> sizes) {
  Point zero = problem.getOrigin();
  Index base = operand.access.getAddress(e, zero), inner = e.index(1);
  for (auto [outer, size] : llvm::reverse(llvm::zip_equal(loops, sizes))) {
    Index step = operand.access.getAddress(e, advance(zero, outer, 1)) - base;
    // A dimension of size 1 may have any stride, but even a copy of nothing
    // must be aligned.
    rowBytes = e.select(e.both(equal(inner, 1), size > 1), step, rowBytes);
    if (loops.size() > 1)
      hasEvenRows = e.both(hasEvenRows,
                           e.either(size <= 1, equal(step, rowBytes * inner)));
    inner = inner * size;
  }
}

void Window::place(const Thread &own, const Point &at, Index from) {
  thread = own.id;
  origin = at;
  first = from;
}

Point Window::getPoint(Index row, Index column, Index k) const {
  Point point =
      advance(operand.free.place(origin, tieToStep(first, k) +
                                             (isKMajor ? row : column)),
              problem.k, k + (isKMajor ? column : row));
  return operand.taps ? operand.taps->split(point) : point;
}

Index Window::getEvenAddress(Index row, Index column, Index k) const {
  if (isKMajor)
    return operand.access.getAddress(e, advance(origin, problem.k, column)) +
           (first + row) * rowBytes + k * operand.access.getElementBytes();
  Index zero = e.index(0);
  return operand.access.getAddress(e, getPoint(zero, column, zero)) +
         row * rowBytes + k * rowBytes;
}

Index Window::getAddress(const GlobalAccess &access, Index row, Index column,
                         Index k) const {
  auto locate = [&] { return access.getAddress(e, getPoint(row, column, k)); };
  if (operand.free.loops.size() <= 1)
    return locate();
  // Finding a row in several dimensions takes divisions.
  return e.index(e.choose(
      hasEvenRows, e.getIndexType(),
      [&] { return getEvenAddress(row, column, k); }, locate));
}

std::pair<Index, Index> Window::countValid(Index k) const {
  Index freeLeft = operand.free.size - tieToStep(first, k),
        leftOfK = problem.sizeK - k;
  return {min(isKMajor ? freeLeft : leftOfK, numRows),
          min(isKMajor ? leftOfK : freeLeft, numColumns)};
}

Value Window::isWhole(Index k) const {
  return e.both(first + (isKMajor ? numRows : numColumns) <= operand.free.size,
                k + (isKMajor ? numColumns : numRows) <= problem.sizeK);
}
