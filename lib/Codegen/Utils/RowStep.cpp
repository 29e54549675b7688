#include "mp/Codegen/Utils/RowStep.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::mp;

Value RowStep::emit() {
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(&operand);
    if (element.use_empty() || (analysis.combiner && op.isDpsInit(&operand)))
      continue;
    if (op.isScalar(&operand))
      scalars.map(element, operand.get());
    else if (analysis.getVariation(element) == Variation::Uniform)
      scalars.map(element, e.load(operand.get(), {}));
    else
      vectors.map(element, loadLanes(Access(operand), {at}, lanes));
  }
  emitOps(*op.getBlock());
  if (analysis.combiner)
    return getVector(analysis.term);
  for (auto [output, vector] :
       llvm::zip_equal(op.getDpsInitsMutable(), getYielded(*op.getBlock())))
    storeLanes(Access(output), vector, {at}, lanes);
  return nullptr;
}

Index RowStep::getIndex(Value value) {
  return e.index(scalars.lookupOrDefault(value));
}

Value RowStep::getVector(Value value) {
  Variation variation = analysis.getVariation(value);
  if (variation == Variation::Arbitrary)
    return vectors.lookup(value);
  Value first = broadcast(e, scalars.lookupOrDefault(value), lanes.width);
  if (variation == Variation::Uniform)
    return first;
  SmallVector<int64_t> distances;
  for (int64_t lane = 0; lane < lanes.width; ++lane)
    distances.push_back(variation == Variation::Consecutive ? lane
                        : variation == Variation::Halved    ? lane / 2
                                                            : lane % 2);
  Value steps = arith::ConstantOp::create(e, e.getIndexVectorAttr(distances));
  return variation == Variation::Parity
             ? steps
             : arith::AddIOp::create(e, first, steps);
}

SmallVector<Value> RowStep::getVectors(ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return getVector(value); });
}

SmallVector<Value> RowStep::getYielded(Block &block) {
  return getVectors(block.getTerminator()->getOperands());
}

void RowStep::emitOps(Block &block) {
  for (Operation &inner : block.without_terminator())
    if (&inner != analysis.combiner)
      emitOp(inner);
}

void RowStep::emitOp(Operation &inner) {
  auto emitBlock = [&](Block *block) {
    emitOps(*block);
    return getYielded(*block);
  };
  if (isa<linalg::IndexOp>(inner)) {
    scalars.map(inner.getResult(0), Value(at));
  } else if (auto loop = dyn_cast<scf::ForOp>(inner)) {
    vectors.map(loop.getResults(),
                e.loop(getIndex(loop.getLowerBound()),
                       getIndex(loop.getUpperBound()), getIndex(loop.getStep()),
                       getVectors(loop.getInitArgs()),
                       [&](Index i, ValueRange carried) {
                         scalars.map(loop.getInductionVar(), Value(i));
                         vectors.map(loop.getRegionIterArgs(), carried);
                         return emitBlock(loop.getBody());
                       }));
  } else if (auto branch = dyn_cast<scf::IfOp>(inner)) {
    SmallVector<Type> types;
    for (Type type : branch.getResultTypes())
      types.push_back(VectorType::get(lanes.width, type));
    vectors.map(branch.getResults(),
                e.choose(
                    scalars.lookupOrDefault(branch.getCondition()), types,
                    [&] { return emitBlock(branch.thenBlock()); },
                    [&] { return emitBlock(branch.elseBlock()); }));
  } else if (auto hint = dyn_cast<memref::PrefetchOp>(inner)) {
    emitPrefetch(hint);
  } else if (inner.getNumResults() == 0 ||
             analysis.getVariation(inner.getResult(0)) !=
                 Variation::Arbitrary) {
    // This gives the value in the first lane.
    e.clone(inner, scalars);
  } else if (auto load = dyn_cast<memref::LoadOp>(inner)) {
    vectors.map(load.getResult(), emitLoad(load));
  } else {
    vectors.map(
        inner.getResults(),
        cloneOnVectors(e, inner, getVectors(inner.getOperands()), lanes.width));
  }
}

int64_t RowStep::countElements(Value index) const {
  switch (analysis.getVariation(index)) {
  case Variation::Uniform:
    return 1;
  case Variation::Halved:
    return lanes.width / 2;
  default:
    return lanes.width;
  }
}

Value RowStep::emitLoad(memref::LoadOp load) {
  Point first;
  for (Value index : load.getIndices())
    first.push_back(getIndex(index));
  Access access(scalars.lookupOrDefault(load.getMemRef()),
                e.getMultiDimIdentityMap(first.size()));
  Lanes read = {static_cast<unsigned>(first.size() - 1),
                countElements(load.getIndices().back()), lanes.count};
  if (read.width == lanes.width)
    return loadLanes(access, first, read);
  if (read.count)
    read.count = ceilDiv(*read.count, 2);
  Value half = loadLanes(access, first, read);
  return pickLanes(e, half, half, lanes.width,
                   [](int64_t lane) { return lane / 2; });
}

void RowStep::emitPrefetch(memref::PrefetchOp hint) {
  e.clone(*hint, scalars);
  if (hint.getIndices().empty())
    return;
  Value last = hint.getIndices().back();
  int64_t line = std::max<int64_t>(
      kCacheLineBits / hint.getMemRefType().getElementTypeBitWidth(), 1);
  // Elements that start inside a line end in one more.
  int64_t count = countElements(last);
  for (int64_t next = line; next < count + line - 1; next += line) {
    Value index = getIndex(last) + std::min(next, count - 1);
    e.clone(*hint, scalars)->setOperand(hint->getNumOperands() - 1, index);
  }
}
