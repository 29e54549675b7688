// Registration of the mp dialect, with its generated code and its interfaces.

#include "mp/Dialect/MP/IR/MP.h"

#include "Syntax.h"
#include "mp/Dialect/MP/IR/Schedule.h"
#include "mp/Dialect/Version.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

/// The generated parser would take a clause without a known name for no clause
/// at all.
template <typename Attr>
static ParseResult parseEnum(OpAsmParser &parser, Attr &attr,
                             StringRef expected) {
  using Enum = decltype(attr.getValue());
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  std::optional<Enum> value;
  if (succeeded(parser.parseOptionalKeyword(&name)))
    value = symbolizeEnum<Enum>(name);
  if (!value)
    return parser.emitError(loc, "expected ") << expected;
  attr = Attr::get(parser.getContext(), *value);
  return success();
}

static ParseResult parseActivation(OpAsmParser &parser, ActivationAttr &attr) {
  return parseEnum(parser, attr,
                   "an activation: relu, gelu, gelu_tanh or silu");
}

static void printActivation(OpAsmPrinter &printer, Operation *,
                            ActivationAttr attr) {
  printer << stringifyEnum(attr.getValue());
}

static ParseResult parseIntegerRounding(OpAsmParser &parser,
                                        IntegerRoundingAttr &attr) {
  return parseEnum(parser, attr, "a rounding: nearest_even, single or double");
}

static void printIntegerRounding(OpAsmPrinter &printer, Operation *,
                                 IntegerRoundingAttr attr) {
  printer << stringifyEnum(attr.getValue());
}

/// The generated parser would take `[1, 2]` for an `ArrayAttr`.
static ParseResult parseSizes(OpAsmParser &parser, DenseI64ArrayAttr &attr) {
  attr = cast_if_present<DenseI64ArrayAttr>(
      DenseI64ArrayAttr::parse(parser, Type()));
  return success(attr != nullptr);
}

static void printSizes(OpAsmPrinter &printer, Operation *,
                       DenseI64ArrayAttr attr) {
  attr.print(printer);
}

/// The generated parser would take a clause without a number for no clause.
static ParseResult parseCount(OpAsmParser &parser, IntegerAttr &attr) {
  int64_t count = 0;
  if (parser.parseInteger(count))
    return failure();
  attr = parser.getBuilder().getI64IntegerAttr(count);
  return success();
}

static void printCount(OpAsmPrinter &printer, Operation *, IntegerAttr attr) {
  printer << attr.getInt();
}

#include "mp/Dialect/MP/IR/MPDialect.cpp.inc"
#include "mp/Dialect/MP/IR/MPEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mp/Dialect/MP/IR/Schedule.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "mp/Dialect/MP/IR/MPTypes.cpp.inc"

#define GET_OP_CLASSES
#include "mp/Dialect/MP/IR/MPOps.cpp.inc"

namespace {
struct MPInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

struct Version : DialectVersion {
  explicit Version(uint64_t number) : number(number) {}
  uint64_t number;
};

/// Types are written as their text.
struct MPBytecodeInterface : BytecodeDialectInterface {
  explicit MPBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kDialectVersion);
  }

  /// Refuses here, before an op that this version lacks can be misread.
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number <= kDialectVersion)
      return std::make_unique<Version>(number);
    reader.emitError("the bytecode holds version ")
        << number << " of the mp dialect, but this build reads up to version "
        << kDialectVersion << ": use a newer release of mp";
    return nullptr;
  }
};
} // namespace

void MPDialect::initialize() {
  addAttributes<ScheduleAttr>();
  addTypes<
#define GET_TYPEDEF_LIST
#include "mp/Dialect/MP/IR/MPTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "mp/Dialect/MP/IR/MPOps.cpp.inc"
      >();
  addInterfaces<MPBytecodeInterface, MPInlinerInterface>();
}

Operation *MPDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                          Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
