// The syntax of the norms and attention, whose epsilon and scale are each a
// number or a value.

#include "Syntax.h"

#include "mp/Dialect/MP/IR/MP.h"

using namespace mlir;
using namespace mlir::mp;

using Operands = SmallVectorImpl<OpAsmParser::UnresolvedOperand>;

/// Appends a value to `operands`, or sets `number`.
static ParseResult parseNumberOrValue(OpAsmParser &parser, FloatAttr &number,
                                      Operands &operands) {
  OpAsmParser::UnresolvedOperand value;
  OptionalParseResult result = parser.parseOptionalOperand(value);
  if (!result.has_value())
    return parser.parseAttribute(number, parser.getBuilder().getF64Type());
  operands.push_back(value);
  return *result;
}

static void printNumberOrValue(OpAsmPrinter &printer, OpFoldResult number) {
  if (auto value = dyn_cast<Value>(number))
    printer << value;
  else
    printer.printAttributeWithoutType(cast<Attribute>(number));
}

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

ParseResult mp::parseAttentionClauses(OpAsmParser &parser, Operands &scalars,
                                      SmallVectorImpl<Type> &types,
                                      FloatAttr &scale) {
  if (succeeded(parser.parseOptionalKeyword("offset")) &&
      parser.parseOperand(scalars.emplace_back()))
    return failure();
  types.resize(scalars.size(), parser.getBuilder().getIndexType());
  if (succeeded(parser.parseOptionalKeyword("scale")) &&
      parseNumberOrValue(parser, scale, scalars))
    return failure();
  types.resize(scalars.size(), parser.getBuilder().getF64Type());
  return parser.parseKeyword("acc");
}

void mp::printAttentionClauses(OpAsmPrinter &printer, Operation *,
                               ValueRange scalars, TypeRange, FloatAttr scale) {
  if (Value offset = findOfType<IndexType>(scalars))
    printer << "offset " << offset << ' ';
  if (Value value = findOfType<FloatType>(scalars); value || scale) {
    printer << "scale ";
    printNumberOrValue(printer, value ? OpFoldResult(value) : scale);
    printer << ' ';
  }
  printer << "acc";
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// `%a, %b [weight %g] [bias %b] axis -1 epsilon (0.5 | %e) acc f32 : ...`,
/// with `numRequired` operands before the parameters.
template <typename Op>
static ParseResult parseNorm(OpAsmParser &parser, OperationState &state,
                             int numRequired) {
  constexpr bool kHasBias = std::is_same_v<Op, LayerNormOp>;
  Builder &builder = parser.getBuilder();
  SmallVector<OpAsmParser::UnresolvedOperand> tensors, scalars;
  SMLoc start = parser.getCurrentLocation();
  auto parseParameter = [&](StringRef name) {
    return failure(succeeded(parser.parseOptionalKeyword(name)) &&
                   parser.parseOperand(tensors.emplace_back()));
  };
  if (parser.parseOperandList(tensors, numRequired) ||
      failed(parseParameter("weight")))
    return failure();
  auto numWeights = static_cast<int32_t>(tensors.size() - numRequired);
  if (kHasBias && failed(parseParameter("bias")))
    return failure();

  auto &properties = state.getOrAddProperties<typename Op::Properties>();
  FloatAttr epsilon;
  SmallVector<Type> types;
  if (parser.parseKeyword("axis") ||
      parser.parseAttribute(properties.axis,
                            builder.getIntegerType(64, /*isSigned=*/true)) ||
      parser.parseKeyword("epsilon") ||
      parseNumberOrValue(parser, epsilon, scalars) ||
      parser.parseKeyword("acc") ||
      parser.parseAttribute(properties.acc, builder.getNoneType()) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      Op::verifyInherentAttrs(state.name, state.attributes,
                              [&] { return parser.emitError(start); })
          .failed() ||
      parser.parseColonTypeList(types) || parser.parseArrow() ||
      parser.parseTypeList(state.types) ||
      parser.resolveOperands(tensors, types, start, state.operands) ||
      parser.resolveOperands(scalars, builder.getF64Type(), state.operands))
    return failure();
  properties.epsilon = epsilon ? Attribute(epsilon) : builder.getUnitAttr();
  if constexpr (kHasBias)
    properties.operandSegmentSizes = {
        1, numWeights,
        static_cast<int32_t>(state.operands.size()) - 1 - numWeights};
  return success();
}

template <typename Op>
static void printNorm(OpAsmPrinter &printer, Op op, int numRequired,
                      Value bias = nullptr) {
  printer << ' ' << op->getOperands().take_front(numRequired);
  if (Value weight = op.getWeight())
    printer << " weight " << weight;
  if (bias)
    printer << " bias " << bias;
  printer << " axis " << op.getAxis() << " epsilon ";
  printNumberOrValue(printer, op.getMixedEpsilon());
  printer << " acc " << op.getAcc();
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  ValueRange tensors =
      op->getOperands().drop_back(isa<Value>(op.getMixedEpsilon()));
  printer << " : " << tensors.getTypes() << " -> " << op->getResultTypes();
}

ParseResult LayerNormOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseNorm<LayerNormOp>(parser, state, 1);
}
void LayerNormOp::print(OpAsmPrinter &printer) {
  printNorm(printer, *this, 1, getBias());
}

ParseResult LayerNormGradOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseNorm<LayerNormGradOp>(parser, state, 4);
}
void LayerNormGradOp::print(OpAsmPrinter &printer) {
  printNorm(printer, *this, 4);
}

ParseResult RmsNormOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseNorm<RmsNormOp>(parser, state, 1);
}
void RmsNormOp::print(OpAsmPrinter &printer) { printNorm(printer, *this, 1); }

ParseResult RmsNormGradOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseNorm<RmsNormGradOp>(parser, state, 2);
}
void RmsNormGradOp::print(OpAsmPrinter &printer) {
  printNorm(printer, *this, 2);
}
