#include "Nest.h"

#include "../Threading/Pieces.h"
#include "NestSums.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

/// Less work than this, if it is static, gets no code for threads.
constexpr int64_t kSmallWork = 1 << 18;
/// Unrolling stops at this many ops.
constexpr int64_t kUnrolledOps = 128;

Nest::Nest(Emitter &e, linalg::LinalgOp op, const X86Target &target)
    : LinalgLoops(e, op), target(target),
      isSequential(findDependence(op).has_value()),
      sumTerms(matchSumTerms(*this)) {
  op.getBlock()->walk([&](Operation *) { ++bodySize; });
}

void Nest::forEachRow(const LoopGroup &rows, Index columns,
                      std::optional<int64_t> granule,
                      function_ref<void(const Point &, Span)> body) const {
  Index work = e.index(bodySize + kMemoryCost);
  // Each factor is capped so that the product cannot overflow.
  for (Index size : sizes)
    work = min(work * min(size, 1 << 24), int64_t{1} << 36);
  Pieces pieces(rows, columns, granule);
  Index count = e.select(hasIterations(), pieces.getCount(), 0);
  auto emitShare = [&](Index, Span own) {
    pieces.forEachRow(own, getOrigin(), body);
  };
  if (isSequential || work.getConstant().value_or(kSmallWork) < kSmallWork ||
      count.getConstant() == 1 || op->getParentOfType<scf::ForallOp>() ||
      op->getParentOfType<scf::ParallelOp>())
    return emitShare(e.index(0), {e.index(0), count});
  emitWorkers(e, max(min(countWorkers(work), count), 1), count, emitShare);
}

void Nest::forEachResult(function_ref<void(const Point &)> body) const {
  forEachRow(getGroup(parallel), e.index(1), std::nullopt,
             [&](const Point &point, Span) { body(point); });
}

int64_t Nest::chooseWidth(unsigned loop) const {
  int64_t bits = 32;
  op.getBlock()->walk([&](Operation *inner) {
    if (llvm::any_of(inner->getOperandTypes(), llvm::IsaPred<Float64Type>))
      bits = 64;
  });
  int64_t width = 2 * target.getVectorBits() / bits;
  std::optional<int64_t> size = sizes[loop].getConstant();
  while (size && width > 2 && width / 2 >= *size)
    width /= 2;
  return width;
}

SmallVector<Value> Nest::forEachVector(
    const Point &start, unsigned loop, Span span, int64_t width,
    ValueRange carried,
    function_ref<SmallVector<Value>(const Point &, const Lanes &, ValueRange)>
        body) const {
  Index rest = sizes[loop] % width, wholeEnd = sizes[loop] - rest;
  SmallVector<Value> values = carried;
  if (wholeEnd.getConstant() != 0)
    values =
        e.loop(span.begin, min(span.end, wholeEnd), width, values,
               [&](Index at, ValueRange before) {
                 return body(advance(start, loop, at), {loop, width}, before);
               });
  Value hasRest =
      e.both(rest > 0, e.both(span.begin <= wholeEnd, span.end > wholeEnd));
  return e.computeIf(hasRest, values, [&] {
    return body(advance(start, loop, wholeEnd), {loop, width, rest}, values);
  });
}

int64_t Nest::countCopies() const { return kUnrolledOps / bodySize; }

Value mp::allocateOnStack(Emitter &e, ArrayRef<int64_t> shape, Type element) {
  Region *region = e.getBlock()->getParent();
  Operation *task = region->getParentOfType<scf::ForallOp>();
  if (!task)
    task = region->getParentOfType<func::FuncOp>();
  auto start = OpBuilder::atBlockBegin(&task->getRegion(0).front());
  return memref::AllocaOp::create(start, e.getLoc(),
                                  MemRefType::get(shape, element),
                                  e.getI64IntegerAttr(kCacheLineBits / 8));
}
