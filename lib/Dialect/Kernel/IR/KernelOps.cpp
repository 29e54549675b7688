#include "mp/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::bufferization;

#include "mp/Dialect/Kernel/IR/KernelDialect.cpp.inc"

/// An operand without a prologue has one that yields its element, and is not
/// printed: upstream's patterns cannot clone an empty region.
static bool isIdentity(Region &prologue) {
  if (prologue.empty())
    return true;
  Block &body = prologue.front();
  return body.getNumArguments() == 1 && llvm::hasSingleElement(body) &&
         llvm::equal(body.front().getOperands(), body.getArguments());
}

static ParseResult parsePrologues(OpAsmParser &parser, Region &lhs, Region &rhs,
                                  ArrayRef<Type> inputs) {
  for (auto [keyword, region, input] :
       llvm::zip(std::array{"lhs", "rhs"}, std::array{&lhs, &rhs}, inputs)) {
    if (succeeded(parser.parseOptionalKeyword(keyword))) {
      if (parser.parseRegion(*region))
        return failure();
      continue;
    }
    Location loc = parser.getEncodedSourceLoc(parser.getNameLoc());
    OpBuilder builder(parser.getContext());
    Block *body =
        builder.createBlock(region, {}, getElementTypeOrSelf(input), loc);
    YieldOp::create(builder, loc, body->getArguments());
  }
  return success();
}

static void printPrologues(OpAsmPrinter &printer, Operation *, Region &lhs,
                           Region &rhs, TypeRange) {
  for (auto [keyword, region] :
       {std::pair(" lhs ", &lhs), std::pair(" rhs ", &rhs)}) {
    if (isIdentity(*region))
      continue;
    printer << keyword;
    printer.printRegion(*region);
  }
}

#define GET_OP_CLASSES
#include "mp/Dialect/Kernel/IR/KernelOps.cpp.inc"

namespace {
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// For a kernel that overwrites its destinations without reading them.
template <typename Op>
struct KernelBufferization
    : DstBufferizableOpInterfaceExternalModel<KernelBufferization<Op>, Op> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<Op>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> buffer = operand;
      if (isa<TensorType>(operand.getType()))
        buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operands.push_back(*buffer);
    }
    Op onBuffers = Op::create(rewriter, op->getLoc(), TypeRange(), operands,
                              cast<Op>(op).getProperties(),
                              llvm::to_vector(op->getDiscardableAttrs()));
    for (auto [old, body] :
         llvm::zip_equal(op->getRegions(), onBuffers->getRegions()))
      rewriter.inlineRegionBefore(old, body, body.end());
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getDpsInits());
    return success();
  }
};
} // namespace

static void
getKernelEffects(DestinationStyleOpInterface op,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

static LogicalResult reifyKernelShapes(DestinationStyleOpInterface op,
                                       OpBuilder &builder,
                                       ReifiedRankedShapedTypeDims &shapes) {
  for (Value dest : op.getDpsInits())
    if (isa<TensorType>(dest.getType()))
      shapes.push_back(tensor::getMixedSizes(builder, op.getLoc(), dest));
  return success();
}

static SmallVector<Type> getElementTypes(ValueRange shaped) {
  return llvm::map_to_vector(
      shaped, [](Value value) { return getElementTypeOrSelf(value); });
}

/// Whether `body` takes `arguments`, and yields an element of each of `dests`.
static bool hasSignature(Block &body, TypeRange arguments, ValueRange dests) {
  return TypeRange(body.getArgumentTypes()) == arguments && !body.empty() &&
         isa<YieldOp>(body.back()) &&
         TypeRange(body.back().getOperandTypes()) ==
             TypeRange(getElementTypes(dests));
}

/// Checks that `maps` index the leading operands of `op`. The first takes
/// `numTaps` more loops.
static LogicalResult verifyMaps(Operation *op, ArrayAttr maps, size_t numLoops,
                                size_t numSymbols, size_t numTaps = 0) {
  for (auto [i, map] : llvm::enumerate(maps.getAsValueRange<AffineMapAttr>()))
    if (map.getNumDims() != numLoops + (i == 0 ? numTaps : 0) ||
        map.getNumSymbols() != numSymbols ||
        map.getNumResults() !=
            cast<ShapedType>(op->getOperand(i).getType()).getRank())
      return op->emitOpError("map ")
             << i
             << " must take the loops and the symbols, and index its operand";
  return success();
}

void KernelDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "mp/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
  ContractOp::attachInterface<KernelBufferization<ContractOp>>(*getContext());
  RowsOp::attachInterface<KernelBufferization<RowsOp>>(*getContext());
}

FunctionType mp::getKernelType(Operation *op) {
  auto type = op->getAttrOfType<TypeAttr>(kKernelAttr);
  return type ? dyn_cast<FunctionType>(type.getValue()) : nullptr;
}

Block *ContractOp::getPrologue(InputPosition side) {
  Region &region = side == kLhs ? getLhsPrologue() : getRhsPrologue();
  return isIdentity(region) ? nullptr : &region.front();
}

Type ContractOp::getOperandType(InputPosition side) {
  Block *prologue = getPrologue(side);
  return getElementTypeOrSelf(prologue ? prologue->back().getOperand(0)
                                       : getInputs()[side]);
}

static unsigned countSideInputs(Block *prologue) {
  return prologue ? std::max(prologue->getNumArguments(), 1U) - 1 : 0;
}

unsigned ContractOp::getFirstSideInput(InputPosition side) {
  return kScales + (hasScales() ? 1 : 0) +
         (side == kRhs ? countSideInputs(getPrologue(kLhs)) : 0);
}

unsigned ContractOp::getFirstExtra() {
  return getFirstSideInput(kRhs) + countSideInputs(getPrologue(kRhs));
}

AffineMap ContractOp::getResultMap() {
  if (isConvolution())
    return *getDestMap();
  return AffineMap::getMultiDimIdentityMap(
      cast<ShapedType>(getDest().getType()).getRank(), getContext());
}

static LogicalResult verifyPrologue(ContractOp op,
                                    ContractOp::InputPosition side) {
  Block *body = op.getPrologue(side);
  if (!body)
    return success();
  SmallVector<Type> arguments = getElementTypes(
      op.getInputs().slice(op.getFirstSideInput(side), countSideInputs(body)));
  arguments.insert(arguments.begin(),
                   getElementTypeOrSelf(op.getInputs()[side]));
  if (TypeRange(body->getArgumentTypes()) != TypeRange(arguments) ||
      body->empty() || !isa<YieldOp>(body->back()) ||
      body->back().getNumOperands() != 1 ||
      (side == ContractOp::kRhs && op.getFieldBits()))
    return op.emitOpError("prologue must take an element of its operand, which "
                          "has no fields, and of each side input, and yield "
                          "one value");
  return success();
}

/// Returns the number of taps.
static FailureOr<unsigned> verifyWindow(ContractOp op) {
  std::optional<AffineMap> dest = op.getDestMap(), sizes = op.getLoopSizes();
  if (!dest && !sizes && !op.getPadding())
    return 0;
  size_t numSymbols = op.getSymbols().size();
  if (!dest || !sizes || dest->getNumDims() < 2 ||
      dest->getNumResults() !=
          cast<ShapedType>(op.getDest().getType()).getRank() ||
      dest->getNumSymbols() != numSymbols || sizes->getNumDims() != 0 ||
      sizes->getNumSymbols() != numSymbols ||
      sizes->getNumResults() <= dest->getNumDims())
    return op.emitOpError("needs, as a convolution, a map of two loops or more "
                          "for its result, and a size for each loop and tap");
  if (op.getPadding() &&
      op.getPadding().getType() != getElementTypeOrSelf(op.getInputs()[0]))
    return op.emitOpError("must be padded with an element of its first input");
  return sizes->getNumResults() - dest->getNumDims();
}

LogicalResult ContractOp::verify() {
  Block &body = getEpilogue().front();
  bool hasSum = body.getNumArguments() > 0 && getAccType().isIntOrFloat();
  if (getInputs().size() < (hasSum ? getFirstExtra() : kScales) ||
      getMaps().size() != getInputs().size())
    return emitOpError("needs two inputs or more, and a map for each");
  SmallVector<Type> arguments;
  if (hasSum) {
    arguments.assign(isInteger() ? 3 : 1, getAccType());
    arguments.append(getElementTypes(getInputs().drop_front(getFirstExtra())));
  }
  if (!hasSum || !hasSignature(body, arguments, getDest()))
    return emitOpError("epilogue must take the sum and an element of each "
                       "extra input, and yield an element of the result");
  FailureOr<unsigned> numTaps = verifyWindow(*this);
  if (failed(numTaps) || failed(verifyPrologue(*this, kLhs)) ||
      failed(verifyPrologue(*this, kRhs)))
    return failure();
  return verifyMaps(*this, getMaps(), getRank() + 1, getSymbols().size(),
                    *numTaps);
}

void ContractOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getKernelEffects(*this, effects);
}

LogicalResult
ContractOp::reifyResultShapes(OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes) {
  return reifyKernelShapes(*this, builder, shapes);
}

LogicalResult RowsOp::verify() {
  if (getSizes().empty() ||
      getMaps().size() != getInputs().size() + getDests().size())
    return emitOpError("needs a loop over columns, and a map for each operand");
  if (!hasSignature(*getBody(), getElementTypes(getInputs()), getDests()))
    return emitOpError("must take an element of each input, and yield one of "
                       "each destination");
  return verifyMaps(*this, getMaps(), getSizes().size(), 0);
}

void RowsOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getKernelEffects(*this, effects);
}

LogicalResult RowsOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  return reifyKernelShapes(*this, builder, shapes);
}
