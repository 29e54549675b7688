// The constraints and effects of the embedding ops. The labels (C1) to (C16)
// are those of EmbeddingOps.td. What depends on the contents of the layout, the
// features or the offsets is checked in MPToLinalg/Embedding, which reads them.

#include "mp/Dialect/MP/IR/BagOperands.h"
#include "mp/Dialect/MP/IR/Constraints.h"

using namespace mlir;
using namespace mlir::mp;

SizeExpr BagOperands::getNumSamples() const {
  return (NamedValue{"offsets", offsets}[0] - 1) /
         NamedValue{"features", features}[0];
}

static SizeExpr getNumIndices(const BagOperands &bags) {
  return NamedValue{"indices", bags.indices}[0];
}

/// The rows of the pooled result, and of its gradient.
static SizeExpr getPooledRows(const BagOperands &bags) {
  return bags.pooling == Pooling::None ? getNumIndices(bags)
                                       : bags.getNumSamples();
}

static LogicalResult describeBags(const BagOperands &bags, Constraints &c) {
  Operation *op = bags.op;
  NamedValue layout{"layout", bags.layout}, features{"features", bags.features};
  NamedValue offsets{"offsets", bags.offsets}, weights{"weights", bags.weights};
  NamedValue grad{"grad", bags.grad};
  // (C1)
  if (Type type = getValueType(bags.indices); type != bags.indexType)
    return emitTypeError(op) << "indices must have the index type "
                             << bags.indexType << ", but have " << type;
  // (C2)
  if (failed(verifyAccumulator(op, bags.acc,
                               {{"tables", bags.tables}, weights, grad})))
    return failure();
  // (C3)
  c.require(layout[1], Relation::Equal, 3,
            {"the layout must have 3 columns, but has ", layout[1]})
      .quoteInGuard();
  // (C4)
  c.require(features[0], Relation::AtLeast, 1,
            {"there must be at least one feature"})
      .quoteInGuard();
  c.require(offsets[0] - 1, Relation::MultipleOf, features[0],
            {"the number of offsets must be 1 more than a multiple of the ",
             features[0], " feature(s), but is ", offsets[0]})
      .quoteInGuard();
  // (C5)
  if (bags.weights && bags.pooling != Pooling::Sum)
    return op->emitOpError()
           << weights.name << " go with pooling sum only, not "
           << stringifyPooling(bags.pooling);
  if (bags.weights)
    c.require(weights[0], Relation::Equal, getNumIndices(bags),
              {"there must be a weight for each of the ", getNumIndices(bags),
               " indices, but there are ", weights[0]})
        .quoteInGuard();
  // (C8)
  if (bags.grad)
    c.require(grad[0], Relation::Equal, getPooledRows(bags),
              {"the gradient must have ", getPooledRows(bags),
               " rows, but has ", grad[0]})
        .quoteInGuard();
  return success();
}

LogicalResult EmbeddingBagOp::describe(Constraints &c) {
  // (C7)
  bool holdsBytes = getValueType(getTables()).isInteger();
  if (holdsBytes && !getFormat())
    return emitOpError("tables of i8 need 'format u8' or 'format u4'");
  if (!holdsBytes && getFormat())
    return emitOpError("a format needs tables of i8");
  BagOperands bags(*this);
  if (failed(describeBags(bags, c)))
    return failure();
  // (C6)
  c.result({"result", getResult()},
           {getPooledRows(bags), SizeExpr({"columns", getColumns()})});
  return success();
}

LogicalResult EmbeddingBagWeightsGradOp::describe(Constraints &c) {
  BagOperands bags(*this);
  if (failed(describeBags(bags, c)))
    return failure();
  // (C10)
  c.result({"result", getResult()}, {getNumIndices(bags)});
  return success();
}

LogicalResult EmbeddingBagRowsGradOp::describe(Constraints &c) {
  BagOperands bags(*this);
  if (failed(describeBags(bags, c)))
    return failure();
  // (C13)
  NamedValue sums{"sums", getSums()};
  c.result({"rows", getRows()}, {getNumIndices(bags), 2});
  c.result(sums, {getNumIndices(bags), SizeExpr({"max_width", getMaxWidth()})});
  return verifyHasAccumulatorType(*this, getAcc(), sums);
}

FailureOr<SmallVector<OpFoldResult>>
EmbeddingBagRowsGradOp::reifyShapeOfResult(OpBuilder &builder,
                                           int resultIndex) {
  ReifiedRankedShapedTypeDims shapes;
  if (resultIndex == 0 || failed(reifyResultShapes(builder, shapes)))
    return failure();
  return shapes[resultIndex - 1];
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

LogicalResult EmbeddingBagUpdateOp::describe(Constraints &c) {
  if (failed(describeBags(BagOperands(*this), c)))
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
    SizeExpr own = NamedValue{"state", state}[0];
    SizeExpr size = NamedValue{"tables", getTables()}[0];
    if (!isRowwise())
      c.require(own, Relation::Equal, size,
                {"the optimizer's state must have ", size,
                 " elements, but has ", own})
          .quoteInGuard();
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

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addRead(OpOperand &tables, Effects &effects) {
  if (isa<MemRefType>(tables.get().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &tables);
}

void EmbeddingBagOp::getEffects(Effects &effects) {
  addRead(getTablesMutable(), effects);
}

void EmbeddingBagWeightsGradOp::getEffects(Effects &effects) {
  addRead(getTablesMutable(), effects);
}

MutableOperandRange EmbeddingBagUpdateOp::getDpsInitsMutable() {
  return {*this, 0, static_cast<unsigned>(1 + getState().size())};
}
