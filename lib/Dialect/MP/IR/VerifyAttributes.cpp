// Verifies the attributes of Attributes.h, wherever they stand.

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Dialect/MP/IR/Schedule.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::mp;

namespace {
/// What the value of an attribute must be.
struct Form {
  StringLiteral description;
  bool (*matches)(Attribute value);
};

/// Where an attribute may stand. A result may have what an argument may have,
/// but for those that are `Argument`.
enum class Place : uint8_t { Op, Contraction, Linalg, Guard, Argument, Value };

struct Known {
  StringLiteral name;
  Place place;
  /// Null if a function of its own verifies the value.
  const Form *form;
};
} // namespace

constexpr Form kFlag = {"a flag, without a value",
                        [](Attribute value) { return isa<UnitAttr>(value); }};
constexpr Form kString = {
    "a string", [](Attribute value) { return isa<StringAttr>(value); }};
constexpr Form kInteger = {
    "an integer", [](Attribute value) { return isa<IntegerAttr>(value); }};
constexpr Form kStrings = {
    "a list of strings", [](Attribute value) {
      auto list = dyn_cast<ArrayAttr>(value);
      return list && llvm::all_of(list, llvm::IsaPred<StringAttr>);
    }};

constexpr StringLiteral kPlaceNames[] = {
    "an op",
    "a contraction",
    "a linalg contraction",
    "a 'cf.assert'",
    "an argument of a function",
    "an argument or a result of a function"};

constexpr Known kKnown[] = {
    {kNameAttr, Place::Value, &kString},
    {kUnsignedAttr, Place::Value, &kFlag},
    {kLayoutAttr, Place::Value, &kString},
    {kPartAttr, Place::Value, &kInteger},
    {kHostAttr, Place::Argument, &kFlag},
    {kRangeAttr, Place::Argument, nullptr},
    {kScheduleAttr, Place::Contraction, nullptr},
    {kFlushSubnormalsAttr, Place::Linalg, &kFlag},
    {kWarningAttr, Place::Op, &kString},
    {kRuntimeAttr, Place::Op, &kString},
    {kStatusAttr, Place::Guard, &kInteger},
    {kMessageAttr, Place::Guard, &kStrings},
    {kRangeCheckAttr, Place::Guard, &kFlag},
    {kInBoundsAttr, Place::Op, &kFlag},
    {kCostAttr, Place::Op, &kInteger},
    {kAuditIgnoreAttr, Place::Op, &kStrings},
    // It has no effect, but linalg that was stored by release 0.1.0 has it.
    {"mp.along_row", Place::Op, &kFlag}};

static LogicalResult verifyKnown(Operation *op, NamedAttribute attribute,
                                 ArrayRef<Place> places) {
  StringRef name = attribute.getName();
  auto distance = [&](const Known &known) {
    constexpr unsigned kFar = 16;
    return name.edit_distance(known.name, /*AllowReplacements=*/true, kFar);
  };
  const Known *exact = std::ranges::find(kKnown, name, &Known::name);
  const Known &nearest = exact != std::end(kKnown)
                             ? *exact
                             : *std::ranges::min_element(kKnown, {}, distance);
  auto refuse = [&] { return emitError(op->getLoc()) << "'" << name << "' "; };
  if (nearest.name != name)
    return refuse() << "is no attribute of the mp dialect"
                    << (distance(nearest) <= 2
                            ? "; did you mean '" + nearest.name.str() + "'?"
                            : "");
  if (!llvm::is_contained(places, nearest.place))
    return refuse() << "belongs on "
                    << kPlaceNames[llvm::to_underlying(nearest.place)];
  if (nearest.form && !nearest.form->matches(attribute.getValue()))
    return refuse() << "must be " << nearest.form->description;
  return success();
}

/// The type of a function whose attribute `key` says `word`, or null.
static FunctionType getServiceType(StringRef key, StringRef word,
                                   unsigned numArguments, Builder b) {
  Type integer = b.getI64Type(), flag = b.getI1Type(), bit = b.getIndexType();
  Type words = MemRefType::get({ShapedType::kDynamic}, integer);
  if (key == kWarningAttr)
    return llvm::is_contained(kWarningKinds, word)
               ? b.getFunctionType(integer, {})
               : nullptr;
  if (word == kSortService)
    return b.getFunctionType({words, words, bit, bit}, {});
  SmallVector<Type> inputs(std::max(numArguments, 1U), integer);
  inputs.front() = flag;
  return word == kDetailService ? b.getFunctionType(inputs, flag) : nullptr;
}

static LogicalResult verifyService(Operation *op, StringRef key,
                                   StringRef word) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  FunctionType type = getServiceType(
      key, word, function ? function.getNumArguments() : 0, Builder(op));
  if (!type)
    return emitError(op->getLoc())
           << "'" << key << "' cannot be '" << word << "'";
  // A host may lower the function, and its portable body, to another dialect.
  if (function && isa<FunctionType>(function.getFunctionType()) &&
      function.getFunctionType() != type)
    return emitError(op->getLoc()) << "a function whose '" << key << "' is '"
                                   << word << "' must have the type " << type;
  return success();
}

LogicalResult MPDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  SmallVector<Place> places = {Place::Op};
  if (op->getName().getStringRef() == "cf.assert")
    places.push_back(Place::Guard);
  else if (isa<MatmulOp, LinearOp, QuantizedMatmulOp, ConvOp>(op))
    places.push_back(Place::Contraction);
  // An op of a host's dialect may become a linalg contraction.
  else if (op->getDialect() != this && !isa<SymbolOpInterface>(op))
    places.append({Place::Contraction, Place::Linalg});
  if (failed(verifyKnown(op, attribute, places)))
    return failure();
  StringRef name = attribute.getName();
  if (name == kWarningAttr || name == kRuntimeAttr)
    return verifyService(op, name, cast<StringAttr>(attribute.getValue()));
  return name == kScheduleAttr ? verifySchedules(op, attribute.getValue())
                               : success();
}

LogicalResult MPDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                  unsigned position,
                                                  NamedAttribute attribute) {
  if (failed(verifyKnown(op, attribute, {Place::Argument, Place::Value})))
    return failure();
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function && attribute.getName() == kRangeAttr
             ? verifyDeclaredRange(function, position)
             : success();
}

LogicalResult MPDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned,
                                                     NamedAttribute attribute) {
  return verifyKnown(op, attribute, Place::Value);
}
