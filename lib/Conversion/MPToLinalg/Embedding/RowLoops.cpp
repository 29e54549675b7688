#include "RowLoops.h"

#include "mp/Dialect/MP/IR/Attributes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

Index mp::loadIndex(Emitter &e, Value array, ArrayRef<Index> at) {
  return e.toIndex(e.load(array, at));
}

void mp::storeElement(Emitter &e, Value value, Value memref,
                      ArrayRef<Index> at) {
  Type type = cast<MemRefType>(memref.getType()).getElementType();
  if (type.isIntOrIndex())
    value = e.convertInteger(value, type);
  e.store(value, memref, at);
}

/// With any strides, so that it is never a copy.
static Value asMemRef(Emitter &e, Value array) {
  auto tensor = dyn_cast<RankedTensorType>(array.getType());
  if (!tensor)
    return array;
  SmallVector<int64_t> strides(tensor.getRank(), ShapedType::kDynamic);
  auto type = MemRefType::get(
      tensor.getShape(), tensor.getElementType(),
      StridedLayoutAttr::get(e.getContext(), ShapedType::kDynamic, strides));
  return bufferization::ToBufferOp::create(e, type, array, /*read_only=*/true);
}

Value mp::buildRow(Emitter &e, Value array, ArrayRef<Index> first, Index size) {
  Value memref = asMemRef(e, array);
  auto offsets = llvm::to_vector_of<OpFoldResult>(toValues(first));
  SmallVector<OpFoldResult> ones(first.size(), e.getIndexAttr(1)), sizes = ones;
  sizes.back() = Value(size);
  MemRefType type = memref::SubViewOp::inferRankReducedResultType(
      {ShapedType::kDynamic}, cast<MemRefType>(memref.getType()), offsets,
      sizes, ones);
  return memref::SubViewOp::create(e, type, memref, offsets, sizes, ones);
}

void mp::prefetch(Emitter &e, Value array, ArrayRef<Index> at, bool forWrite) {
  e.prefetch(asMemRef(e, array), at, /*locality=*/3, forWrite);
}

void mp::parallelLoop(Emitter &e, Index count, int64_t cost,
                      function_ref<void(Index)> body) {
  SmallVector<Value> bounds = toValues({e.index(0), count, e.index(1)});
  auto loop = scf::ParallelOp::create(e, bounds[0], bounds[1], bounds[2]);
  loop->setDiscardableAttr(kCostAttr, e.getI64IntegerAttr(cost));
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(loop.getBody());
  body(e.index(loop.getInductionVars().front()));
}

static void
buildRowOp(Emitter &e, ValueRange inputs, ValueRange outputs,
           utils::IteratorType iterator,
           function_ref<SmallVector<Value>(Index, ValueRange)> body) {
  SmallVector<AffineMap> maps;
  for (Value operand : llvm::concat<Value>(inputs, outputs))
    maps.push_back(AffineMap::getMinorIdentityMap(
        1, cast<MemRefType>(operand.getType()).getRank(), e.getContext()));
  buildGeneric(e, inputs, outputs, maps, iterator, [&](ValueRange elements) {
    return body(e.loopIndex(0), elements);
  });
}

void mp::mapRow(Emitter &e, ValueRange inputs, ValueRange outputs,
                function_ref<SmallVector<Value>(Index, ValueRange)> body) {
  buildRowOp(e, inputs, outputs, utils::IteratorType::parallel, body);
}

void mp::fillRow(Emitter &e, Value row, function_ref<Value(Index)> body) {
  mapRow(e, {}, row, [&](Index column, ValueRange) {
    return SmallVector<Value>{body(column)};
  });
}

Value mp::sumRow(Emitter &e, Type type, ValueRange inputs,
                 function_ref<Value(Index, ValueRange)> term) {
  Value total = e.allocate(type, {});
  storeElement(e, e.zero(type), total, {});
  auto kind = type.isInteger() ? arith::AtomicRMWKind::addi
                               : arith::AtomicRMWKind::addf;
  buildRowOp(e, inputs, total, utils::IteratorType::reduction,
             [&](Index column, ValueRange elements) -> SmallVector<Value> {
               return {arith::getReductionOp(kind, e, e.getLoc(),
                                             elements.back(),
                                             term(column, elements))};
             });
  return e.load(total, {});
}

Index mp::countRow(Emitter &e, ValueRange inputs,
                   function_ref<Value(ValueRange)> holds) {
  Value count = sumRow(e, e.getI64Type(), inputs, [&](Index, ValueRange x) {
    return arith::ExtUIOp::create(e, e.getI64Type(), holds(x));
  });
  return e.toIndex(count);
}
