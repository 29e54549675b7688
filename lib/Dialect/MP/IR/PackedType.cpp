// The syntax, the constraints and the parts of !mp.packed.

#include "mp/Dialect/MP/IR/MP.h"

#include "mp/Formats/PackedFormat.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

/// Parses what may follow the layout: `, unsigned`, `, per_channel` or
/// `, group 128`.
static ParseResult parseEncoding(AsmParser &parser, bool &isUnsigned,
                                 int64_t &groupSize) {
  if (failed(parser.parseOptionalComma()))
    return success();
  SMLoc loc = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalKeyword("unsigned"))) {
    isUnsigned = true;
  } else if (succeeded(parser.parseOptionalKeyword("per_channel"))) {
    groupSize = PackedType::kPerChannel;
  } else if (succeeded(parser.parseOptionalKeyword("group"))) {
    if (parser.parseInteger(groupSize))
      return failure();
    if (groupSize <= 0)
      return parser.emitError(loc, "the group size must be positive");
  } else {
    return parser.emitError(
        loc, "expected 'unsigned', 'per_channel', or 'group' and a size");
  }
  return success();
}

Type PackedType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type elementType;
  if (parser.parseLess() || parser.parseDimensionList(shape) ||
      parser.parseType(elementType))
    return {};

  SMLoc layoutLoc = parser.getCurrentLocation();
  StringRef name;
  if (failed(parser.parseOptionalComma()) ||
      failed(parser.parseOptionalKeyword(&name))) {
    parser.emitError(layoutLoc, "expected a layout: add ', ")
        << (elementType.isInteger() ? "word16_v1'" : "panel16_v1'");
    return {};
  }
  std::optional<PanelLayout> layout = symbolizePanelLayout(name);
  if (!layout) {
    parser.emitError(layoutLoc, "unknown panel layout '")
        << name << "': this version of mp reads 'panel16_v1' and 'word16_v1'";
    return {};
  }
  bool isUnsigned = false;
  int64_t groupSize = kNoScales;
  if (parseEncoding(parser, isUnsigned, groupSize) || parser.parseGreater())
    return {};
  return parser.getChecked<PackedType>(loc, parser.getContext(),
                                       ArrayRef(shape), elementType, *layout,
                                       isUnsigned, groupSize);
}

/// Spells what follows the sizes.
static void printStorage(raw_ostream &os, PackedType type) {
  os << type.getElementType() << ", " << stringifyPanelLayout(type.getLayout());
  if (type.getIsUnsigned())
    os << ", unsigned";
  else if (type.getGroupSize() == PackedType::kPerChannel)
    os << ", per_channel";
  else if (type.hasScales())
    os << ", group " << type.getGroupSize();
}

void PackedType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printStorage(printer.getStream() << 'x', *this);
  printer << '>';
}

LogicalResult PackedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType,
                                 PanelLayout layout, bool isUnsigned,
                                 int64_t groupSize) {
  if (shape.size() != 2 || llvm::any_of(shape, [](int64_t size) {
        return size < 0 && ShapedType::isStatic(size);
      }))
    return emitError() << "packed weights have two sizes, N and K, but got "
                       << formatShape(shape);
  bool hasScales = groupSize != kNoScales;
  if (isUnsigned && (hasScales || !elementType.isSignlessInteger(8)))
    return emitError() << "only i8 weights without scales can be unsigned";

  if (layout == PanelLayout::Panel16V1) {
    if (!isStorageFloat(elementType) || elementType.isF64())
      return emitError() << "packed weights are stored as f8E4M3FN, f8E5M2, "
                            "f16, bf16 or f32, not "
                         << elementType
                         << (elementType.isInteger()
                                 ? "; integers have the layout 'word16_v1'"
                                 : "");
    if (hasScales)
      return emitError() << "only the layout 'word16_v1' has scales";
    return success();
  }
  if (!elementType.isSignlessInteger(8) &&
      !elementType.isSignlessInteger(hasScales ? 4 : 16))
    return emitError() << "'word16_v1' stores i4 or i8 with scales, and i8 or "
                          "i16 without, not "
                       << elementType << (hasScales ? " with" : " without");
  if (hasScales && groupSize != kPerChannel &&
      (groupSize < 0 || groupSize % 16 != 0 || groupSize > INT32_MAX))
    return emitError()
           << "the group size must be a multiple of 16 below 2^31, but is "
           << groupSize;
  return success();
}

PackedType PackedType::clone(ArrayRef<int64_t> shape) const {
  return get(getContext(), shape, getElementType(), getLayout(),
             getIsUnsigned(), getGroupSize());
}

Type PackedType::getValueType() const {
  return hasScales() ? Float32Type::get(getContext()) : getElementType();
}

int64_t PackedType::getElementsPerI32() const {
  return isPackedI32() ? 32 / getElementType().getIntOrFloatBitWidth() : 1;
}

RankedTensorType PackedType::getUnpackedType() const {
  return RankedTensorType::get(getShape(), getValueType());
}

static int64_t countParts(int64_t size, int64_t part) {
  return ShapedType::isDynamic(size) ? size
                                     : llvm::divideCeilSigned(size, part);
}

RankedTensorType PackedType::getPanelsType() const {
  return RankedTensorType::get(
      {countParts(getShape()[0], kPanelWidth),
       countParts(getShape()[1], getElementsPerI32()), kPanelWidth},
      isPackedI32() ? IntegerType::get(getContext(), 32) : getElementType());
}

RankedTensorType PackedType::getScalesType() const {
  int64_t groups = getGroupSize() == kPerChannel
                       ? 1
                       : countParts(getShape()[1], getGroupSize());
  return RankedTensorType::get(
      {countParts(getShape()[0], kPanelWidth), groups, kPanelWidth},
      getValueType());
}

SmallVector<Type> PackedType::getPartTypes() const {
  Type index = IndexType::get(getContext());
  SmallVector<Type> parts = {getPanelsType(), index};
  if (isPackedI32())
    parts.push_back(index);
  if (hasScales())
    parts.push_back(getScalesType());
  return parts;
}

std::string PackedType::getPartsLabel() const {
  if (!isPackedI32())
    return stringifyPanelLayout(getLayout()).str();
  std::string label;
  llvm::raw_string_ostream os(label);
  printStorage(os, *this);
  return label;
}

PackedType PackedType::fromParts(StringRef label, ArrayRef<Type> types) {
  auto panels = dyn_cast<RankedTensorType>(types.front());
  if (!panels || panels.getRank() != 3)
    return {};
  MLIRContext *context = panels.getContext();
  SmallVector<int64_t> shape = {ShapedType::kDynamic, panels.getDimSize(1)};
  using ::mp::runtime::PackedFormat;
  static_assert(PackedFormat::kPerChannel == kPerChannel && kNoScales == 0);
  PackedType type;
  if (auto format = PackedFormat::parse(label.str().c_str());
      format && format->hasWords()) {
    shape[1] = ShapedType::kDynamic;
    type = get(context, shape, IntegerType::get(context, format->storage.bits),
               PanelLayout::Word16V1, format->storage.code == MP_TYPE_UINT,
               format->groupSize);
  } else {
    type = getChecked([&] { return emitError(UnknownLoc::get(context)); },
                      context, ArrayRef(shape), panels.getElementType(),
                      PanelLayout::Panel16V1, /*isUnsigned=*/false, kNoScales);
  }
  if (!type || type.getPartsLabel() != label)
    return {};
  SmallVector<Type> expected = type.getPartTypes();
  auto isLike = [](Type a, Type b) {
    return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
           succeeded(verifyCompatibleShape(a, b));
  };
  return llvm::equal(expected, types.take_front(expected.size()), isLike)
             ? type
             : PackedType();
}
