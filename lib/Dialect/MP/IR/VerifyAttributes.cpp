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

enum class Place : uint8_t { Op, Argument, ArgumentOrResult };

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

constexpr Known kKnown[] = {
    {kNameAttr, Place::ArgumentOrResult, &kString},
    {kUnsignedAttr, Place::ArgumentOrResult, &kFlag},
    {kLayoutAttr, Place::ArgumentOrResult, &kString},
    {kPartAttr, Place::ArgumentOrResult, &kInteger},
    {kHostAttr, Place::Argument, &kFlag},
    {kRangeAttr, Place::Argument, nullptr},
    {kScheduleAttr, Place::Op, nullptr},
    {kFlushSubnormalsAttr, Place::Op, &kFlag},
    {kWarningAttr, Place::Op, &kString},
    {kRuntimeAttr, Place::Op, &kString},
    {kStatusAttr, Place::Op, &kInteger},
    {kMessageAttr, Place::Op, &kStrings},
    {kRangeCheckAttr, Place::Op, &kFlag},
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
                    << (nearest.place == Place::Op ? "an op"
                        : nearest.place == Place::Argument
                            ? "an argument of a function"
                            : "an argument or a result of a function");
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
    return llvm::is_contained({kClampedWarning, kIndexWarning, kOffsetWarning},
                              word)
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
  if (failed(verifyKnown(op, attribute, Place::Op)))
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
  if (failed(verifyKnown(op, attribute,
                         {Place::Argument, Place::ArgumentOrResult})))
    return failure();
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function && attribute.getName() == kRangeAttr
             ? verifyDeclaredRange(function, position)
             : success();
}

LogicalResult MPDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned,
                                                     NamedAttribute attribute) {
  return verifyKnown(op, attribute, Place::ArgumentOrResult);
}
