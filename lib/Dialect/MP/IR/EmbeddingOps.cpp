// The verifiers of the embedding ops. The labels (C1) to (C16) are those of
// EmbeddingOps.td.

#include "mp/Dialect/MP/IR/BagOperands.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kAny = ShapedType::kDynamic;

static int64_t getSize(Value array, unsigned dim = 0) {
  return getSizes(array)[dim];
}

/// The rows of the pooled result, and of its gradient.
static int64_t getPooledRows(const BagOperands &bags) {
  if (bags.pooling == Pooling::None)
    return getSize(bags.indices);
  int64_t features = getSize(bags.features), offsets = getSize(bags.offsets);
  return features == kAny || offsets == kAny ? kAny : (offsets - 1) / features;
}

static LogicalResult verifyBags(const BagOperands &bags) {
  Operation *op = bags.op;
  // (C1)
  if (Type type = getElementTypeOrSelf(bags.indices); type != bags.indexType)
    return op->emitOpError("indices must have the index type ")
           << bags.indexType << ", but have " << type;
  // (C2)
  for (auto [name, array] : {std::pair("tables", bags.tables),
                             {"weights", bags.weights},
                             {"grad", bags.grad}}) {
    if (!array)
      continue;
    auto type = dyn_cast<FloatType>(getElementTypeOrSelf(array));
    type = type ? type : Float32Type::get(op->getContext());
    if (!holdsExactly(bags.acc, type))
      return op->emitOpError("acc ") << bags.acc << " does not hold every "
                                     << type << " value of " << name;
  }
  // (C3)
  if (failed(verifyShape(op, "layout", bags.layout, {kAny, 3})))
    return failure();
  // (C4)
  int64_t features = getSize(bags.features), offsets = getSize(bags.offsets);
  if (features == 0)
    return op->emitOpError("needs at least one feature");
  if (offsets == 0 ||
      (features != kAny && offsets != kAny && (offsets - 1) % features != 0))
    return op->emitOpError("offsets must have one element more than a multiple "
                           "of the number of features, but has ")
           << offsets;
  // (C5)
  if (bags.weights && bags.pooling != Pooling::Sum)
    return op->emitOpError("weights go with pooling sum only, not ")
           << stringifyPooling(bags.pooling);
  if (bags.weights &&
      failed(verifyShape(op, "weights", bags.weights, {getSize(bags.indices)})))
    return failure();
  // (C8)
  return bags.grad
             ? verifyShape(op, "grad", bags.grad, {getPooledRows(bags), kAny})
             : success();
}

LogicalResult EmbeddingBagOp::verify() {
  // (C7)
  bool holdsBytes = getElementTypeOrSelf(getTables()).isInteger();
  if (holdsBytes && !getFormat())
    return emitOpError("tables of i8 need 'format u8' or 'format u4'");
  if (!holdsBytes && getFormat())
    return emitOpError("a format needs tables of i8");
  BagOperands bags(*this);
  if (failed(verifyBags(bags)))
    return failure();
  // (C6)
  return verifyShape(*this, "result", getResult(), {getPooledRows(bags), kAny});
}

LogicalResult EmbeddingBagWeightsGradOp::verify() {
  if (failed(verifyBags(BagOperands(*this))))
    return failure();
  // (C10)
  return verifyShape(*this, "result", getResult(), {getSize(getIndices())});
}

LogicalResult EmbeddingBagRowsGradOp::verify() {
  // (C13)
  int64_t room = getSize(getIndices());
  if (failed(verifyBags(BagOperands(*this))) ||
      failed(verifyShape(*this, "rows", getRows(), {room, 2})) ||
      failed(verifyShape(*this, "sums", getSums(), {room, kAny})))
    return failure();
  if (Type type = getElementTypeOrSelf(getSums()); type != getAcc())
    return emitOpError("sums must have the accumulator type ")
           << getAcc() << ", but have " << type;
  return success();
}

bool EmbeddingBagUpdateOp::isRowwise() {
  return getOptimizer() == Optimizer::RowwiseAdagrad ||
         getOptimizer() == Optimizer::RowwiseAdagradL2 ||
         getOptimizer() == Optimizer::RowwiseAdagradDecoupled;
}

namespace {
struct OptimizerOperands {
  SmallVector<StringRef> parameters;
  size_t numStates;
};
} // namespace

static OptimizerOperands getExpectedOperands(Optimizer optimizer) {
  switch (optimizer) {
  case Optimizer::Sgd:
    return {{"lr"}, 0};
  case Optimizer::Adagrad:
  case Optimizer::RowwiseAdagrad:
    return {{"lr", "eps"}, 1};
  case Optimizer::RowwiseAdagradL2:
  case Optimizer::RowwiseAdagradDecoupled:
    return {{"lr", "eps", "decay"}, 1};
  case Optimizer::Adam:
    return {{"lr", "b1", "b2", "eps", "decay"}, 2};
  }
  llvm_unreachable("unknown optimizer");
}

LogicalResult EmbeddingBagUpdateOp::verify() {
  if (failed(verifyBags(BagOperands(*this))))
    return failure();
  // (C14)
  StringRef name = stringifyOptimizer(getOptimizer());
  OptimizerOperands expected = getExpectedOperands(getOptimizer());
  if (getParameters().size() != expected.parameters.size())
    return emitOpError() << name << " takes ("
                         << llvm::join(expected.parameters, ", ")
                         << "), but got " << getParameters().size()
                         << " parameter(s)";
  if (getState().size() != expected.numStates)
    return emitOpError() << name << " keeps " << expected.numStates
                         << " memref(s) of state, but got "
                         << getState().size();
  // (C15)
  SmallPtrSet<Value, 4> written = {getTables()};
  for (Value state : getState()) {
    if (!written.insert(state).second)
      return emitOpError("the tables and each state must be different memrefs");
    if (!isRowwise() &&
        failed(verifyShape(*this, "state", state, {getSize(getTables())})))
      return failure();
  }
  // (C16)
  bool counts = getOptimizer() == Optimizer::Adam || getSeed();
  if (counts && !getStep())
    return emitOpError("adam and stochastic rounding need a step: add 'step' "
                       "and an i64 value");
  if (!counts && getStep())
    return emitOpError() << name << " takes no step: remove 'step'";
  return success();
}
