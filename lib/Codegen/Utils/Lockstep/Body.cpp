// A value that is uniform, or grows linearly, stays the scalar of the first
// lane. A branch that only some lanes take runs under a mask:
//
//   %v = scf.if %inside { load %x[%i] } else { %zero }
//
// becomes
//
//   %then = scf.if any(%inside) { maskedload %x[%i], %inside }
//   %v = select %inside, %then, %zero
//
// So whatever runs has an active lane, and uniform loads and guards need no
// mask.

#include "mp/Codegen/Utils/Lockstep/Body.h"

#include "mp/Codegen/Utils/Divisions.h"
#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::mp;

Index mp::findFirstLane(Emitter &e, Value mask) {
  Value bits = vector::ExtractOp::create(
      e, bitcastLanes(e, mask, e.getIntegerType(countLanes(mask))), 0);
  return e.toIndex(
      math::CountTrailingZerosOp::create(e, Bits(e, bits).zeroExtend(64)));
}

Value mp::buildAnyOf(Emitter &e, Value mask) {
  return vector::ReductionOp::create(e, vector::CombiningKind::OR, mask);
}

static Value invert(Emitter &e, Value mask) {
  return arith::XOrIOp::create(e, mask, e.intConstant(mask.getType(), 1));
}

/// `mask`, in the `active` lanes alone.
static Value restrictTo(Emitter &e, Value mask, Value active) {
  // Unlike an `and`, this keeps what inactive lanes hold out of the result.
  return active ? e.where(active, mask, e.zero(mask.getType())) : mask;
}

static Value buildSteps(Emitter &e, Type type, int64_t width,
                        function_ref<int64_t(int64_t)> getStep) {
  auto steps = llvm::map_to_vector(llvm::seq(width), getStep);
  return arith::ConstantOp::create(
      e, DenseIntElementsAttr::get(VectorType::get(width, type), steps));
}

void LockstepBody::setElement(OpOperand &operand, Value value) {
  (isa<VectorType>(value.getType()) ? vectors : scalars)
      .map(op.getMatchingBlockArgument(&operand), value);
}

void LockstepBody::emit(bool combines) {
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(&operand);
    if (element.use_empty() || (!combines && op.isDpsInit(&operand)) ||
        scalars.contains(element) || vectors.contains(element))
      continue;
    if (op.isScalar(&operand))
      setElement(operand, operand.get());
    else if (analysis.areUniform(element))
      setElement(operand, Access(operand).loadScalar(e, at));
    else
      setElement(operand, loadLanes(Access(operand), at, lanes));
  }
  for (Operation &inner : op.getBlock()->without_terminator())
    if (combines || llvm::none_of(op.getRegionOutputArgs(), [&](Value sofar) {
          return llvm::is_contained(inner.getOperands(), sofar);
        }))
      emitOp(inner);
}

void LockstepBody::emitAndStore() {
  emit();
  for (OpOperand &dest : op.getDpsInitsMutable())
    storeResult(dest);
}

Index LockstepBody::getIndex(Value value) {
  return e.index(scalars.lookupOrDefault(value));
}

Value LockstepBody::getVector(Value value) {
  Variation variation = analysis.getVariation(value);
  if (variation == Variation::Arbitrary)
    return vectors.lookup(value);
  Value first = broadcast(e, scalars.lookupOrDefault(value), lanes.width);
  if (variation == Variation::Uniform)
    return first;
  Value steps = buildSteps(e, value.getType(), lanes.width, [&](int64_t lane) {
    return variation == Variation::Halved   ? lane / 2
           : variation == Variation::Parity ? lane % 2
                                            : lane * variation.stride;
  });
  return variation == Variation::Parity ? steps : add(e, first, steps);
}

SmallVector<Value> LockstepBody::getVectors(ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return getVector(value); });
}

SmallVector<Type> LockstepBody::getVectorTypes(TypeRange types) const {
  return llvm::map_to_vector(types, [&](Type type) -> Type {
    return VectorType::get(lanes.width, type);
  });
}

Value LockstepBody::getActive() {
  if (branchMask || !lanes.count)
    return branchMask;
  return buildMask(e, lanes.width, *lanes.count);
}

SmallVector<Value> LockstepBody::emitBlock(Block *block) {
  if (!block)
    return {};
  for (Operation &inner : block->without_terminator())
    emitOp(inner);
  return getVectors(block->getTerminator()->getOperands());
}

void LockstepBody::emitOp(Operation &inner) {
  if (auto index = dyn_cast<linalg::IndexOp>(inner))
    return scalars.map(index.getResult(), Value(at[index.getDim()]));
  if (auto loop = dyn_cast<scf::ForOp>(inner))
    return emitLoop(loop);
  if (auto branch = dyn_cast<scf::IfOp>(inner))
    return emitBranch(branch);
  if (auto hint = dyn_cast<memref::PrefetchOp>(inner))
    return emitPrefetch(hint);
  if (auto guard = dyn_cast<cf::AssertOp>(inner);
      guard && !analysis.areUniform(guard.getArg()))
    return emitGuard(guard);
  if (inner.getNumResults() == 0 ||
      analysis.getVariation(inner.getResult(0)) != Variation::Arbitrary) {
    // This gives the value in the first lane.
    e.clone(inner, scalars);
    return;
  }
  if (auto load = dyn_cast<memref::LoadOp>(inner))
    return vectors.map(load.getResult(), emitLoad(load));
  if (auto detail = dyn_cast<DetailOp>(inner))
    return vectors.map(detail.getResult(), getVector(detail.getCondition()));

  SmallVector<Value> operands = getVectors(inner.getOperands());
  // Guards vouch only for the active lanes.
  if (isDivision(&inner) && !isPositive(inner.getOperand(1)))
    if (Value active = getActive())
      operands[1] =
          e.where(active, operands[1], e.intConstant(operands[1].getType(), 1));
  vectors.map(inner.getResults(),
              cloneOnVectors(e, inner, operands, lanes.width));
}

void LockstepBody::emitLoop(scf::ForOp loop) {
  auto emitStep = [&](Index i, ValueRange carried) {
    scalars.map(loop.getInductionVar(), Value(i));
    vectors.map(loop.getRegionIterArgs(), carried);
    return emitBlock(loop.getBody());
  };
  vectors.map(loop.getResults(),
              e.loop(getIndex(loop.getLowerBound()),
                     getIndex(loop.getUpperBound()), getIndex(loop.getStep()),
                     getVectors(loop.getInitArgs()), emitStep));
}

void LockstepBody::emitBranch(scf::IfOp branch) {
  SmallVector<Type> types = getVectorTypes(branch.getResultTypes());
  if (analysis.areUniform(branch.getCondition()))
    return vectors.map(branch.getResults(),
                       e.choose(
                           scalars.lookupOrDefault(branch.getCondition()),
                           types, [&] { return emitBlock(branch.thenBlock()); },
                           [&] { return emitBlock(branch.elseBlock()); }));

  auto zeros =
      llvm::map_to_vector(types, [&](Type type) { return e.zero(type); });
  auto emitMasked = [&](Block *block, Value taken) {
    if (!block || block->without_terminator().empty())
      return emitBlock(block);
    llvm::SaveAndRestore masking(branchMask, restrictTo(e, taken, getActive()));
    return e.computeIf(buildAnyOf(e, branchMask), zeros,
                       [&] { return emitBlock(block); });
  };
  Value condition = getVector(branch.getCondition());
  SmallVector<Value> then = emitMasked(branch.thenBlock(), condition);
  SmallVector<Value> otherwise =
      emitMasked(branch.elseBlock(), invert(e, condition));
  for (auto [result, a, b] :
       llvm::zip_equal(branch.getResults(), then, otherwise))
    vectors.map(result, e.where(condition, a, b));
}

/// The message shows the numbers of the first lane that fails.
void LockstepBody::emitGuard(cf::AssertOp guard) {
  Value fails =
      restrictTo(e, invert(e, getVector(guard.getArg())), getActive());
  Value holds = e.negate(buildAnyOf(e, fails));
  if (auto detail = guard.getArg().getDefiningOp<DetailOp>()) {
    Index lane = findFirstLane(e, fails) & (lanes.width - 1);
    auto shown = llvm::map_to_vector(detail.getValues(), [&](Value v) -> Value {
      return vector::ExtractOp::create(e, getVector(v), lane.getFolded());
    });
    holds = DetailOp::create(e, holds, shown);
  }
  e.clone(*guard)->setOperand(0, holds);
}

int64_t LockstepBody::countElements(Value index) const {
  if (analysis.areUniform(index))
    return 1;
  return analysis.getVariation(index) == Variation::Halved ? lanes.width / 2
                                                           : lanes.width;
}

Value LockstepBody::emitLoad(memref::LoadOp load) {
  if (!branchMask && analysis.isRowAccess(load.getIndices()))
    return emitRowLoad(load);
  SmallVector<AffineExpr> position;
  SmallVector<Value> first;
  for (Value index : load.getIndices()) {
    Variation variation = analysis.getVariation(index);
    if (variation.kind > Variation::Linear)
      return emitGather(load);
    position.push_back(e.getAffineDimExpr(0) * variation.stride +
                       e.getAffineSymbolExpr(first.size()));
    first.push_back(getIndex(index));
  }
  Access access(scalars.lookupOrDefault(load.getMemRef()),
                AffineMap::get(1, first.size(), position, e.getContext()),
                first);
  if (!branchMask)
    return access.load(e, {e.index(0)}, {0, lanes.width, lanes.count});
  if (!access.isContiguousAlong(0))
    return emitGather(load);
  auto type = VectorType::get(lanes.width, load.getType());
  return vector::MaskedLoadOp::create(e, type, access.getMemRef(), first,
                                      branchMask, e.zero(type));
}

Value LockstepBody::emitRowLoad(memref::LoadOp load) {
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

/// Indices that are computed or read often turn out to be consecutive, as in a
/// reflection, a roll or a clamped window. One load then serves.
Value LockstepBody::emitGather(memref::LoadOp load) {
  Value memref = scalars.lookupOrDefault(load.getMemRef());
  auto strides = memref::ExtractStridedMetadataOp::create(e, memref)
                     .getConstifiedMixedStrides();
  Point origin;
  Value offsets = e.zero(VectorType::get(lanes.width, e.getIndexType()));
  for (auto [index, stride] : llvm::zip_equal(load.getIndices(), strides)) {
    bool isUniform = analysis.areUniform(index);
    origin.push_back(isUniform ? getIndex(index) : e.index(0));
    if (!isUniform)
      offsets = add(
          e, offsets,
          arith::MulIOp::create(e, getVector(index),
                                broadcast(e, e.index(stride), lanes.width)));
  }
  Value flat = Access(memref, e.getMultiDimIdentityMap(origin.size()))
                   .viewFrom(e, origin);

  auto type = VectorType::get(lanes.width, load.getType());
  Value active = getActive();
  auto gather = [&]() -> Value {
    Value all = e.intConstant(type.clone(e.getI1Type()), 1);
    return vector::GatherOp::create(e, type, flat, Value(e.index(0)), offsets,
                                    active ? active : all, e.zero(type));
  };
  if (branchMask)
    return gather();
  Value first = vector::ExtractOp::create(e, offsets, 0);
  Value run = add(e, broadcast(e, first, lanes.width),
                  buildSteps(e, e.getIndexType(), lanes.width,
                             [](int64_t lane) { return lane; }));
  Value jumps = e.compare(arith::CmpIPredicate::ne, offsets, run);
  return e.choose(
      buildAnyOf(e, restrictTo(e, jumps, active)), type, gather, [&] {
        return Access(flat, e.getMultiDimIdentityMap(1))
            .load(e, {e.index(first)}, {0, lanes.width, lanes.count});
      });
}

void LockstepBody::emitPrefetch(memref::PrefetchOp hint) {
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
