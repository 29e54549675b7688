#include "mp/Analysis/Range/Constants.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Endian.h"

#include <cmath>

using namespace mlir;
using namespace mlir::mp;

/// Calls `visit` with the bits of each element in order, or once for a splat.
/// Fails if they cannot be read. A resource is read where it lies.
template <typename Visitor>
static bool forEachElement(ElementsAttr elements, Visitor visit) {
  Type type = elements.getElementType();
  if (!type.isIntOrIndexOrFloat() || !elements.getShapedType().hasStaticShape())
    return false;
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto dense = dyn_cast<DenseElementsAttr>(elements);
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  ArrayRef<char> data = dense      ? dense.getRawData()
                        : resource ? resource.getData()
                                   : ArrayRef<char>();
  int64_t count = dense && dense.isSplat() ? 1 : elements.getNumElements();
  auto readAs = [&]<typename Word>(Word) {
    if (width != 8 * sizeof(Word) ||
        data.size() != llvm::SaturatingMultiply<uint64_t>(count, sizeof(Word)))
      return false;
    for (int64_t i = 0; i < count; ++i)
      visit(llvm::support::endian::read<Word>(&data[i * sizeof(Word)],
                                              llvm::endianness::native));
    return true;
  };
  if (readAs(uint8_t()) || readAs(uint16_t()) || readAs(uint32_t()) ||
      readAs(uint64_t()))
    return true;
  if (!dense || !type.isInteger() || width == 0 || width > 64)
    return false;
  for (int64_t i = 0; i < count; ++i)
    visit(dense.getValues<APInt>()[i].getZExtValue());
  return true;
}

namespace {

/// From the bits of an element to its value.
class Decoder {
public:
  Decoder(ElementsAttr elements, bool isUnsigned)
      : real(dyn_cast<FloatType>(elements.getElementType())),
        width(real ? real.getWidth()
                   : ConstantIntRanges::getStorageBitwidth(
                         elements.getElementType())),
        isUnsigned(isUnsigned) {
    if (real && width <= 16 && elements.getShapedType().hasStaticShape() &&
        !elements.isSplat() && elements.getNumElements() > (1 << width))
      for (uint64_t bits = 0; bits < (1U << width); ++bits)
        table.push_back(decodeFloat(bits));
  }

  double operator()(uint64_t bits) {
    if (!real)
      return isUnsigned ? static_cast<double>(bits)
                        : static_cast<double>(llvm::SignExtend64(bits, width));
    if (width == 32)
      return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
    return table.empty() ? decodeFloat(bits) : table[bits];
  }

private:
  double decodeFloat(uint64_t bits) {
    return APFloat(real.getFloatSemantics(), APInt(width, bits))
        .convertToDouble();
  }

  FloatType real;
  unsigned width;
  bool isUnsigned;
  std::vector<double> table;
};

} // namespace

static std::optional<NumericRange> readFloats(ElementsAttr elements) {
  NumericRange range = NumericRange::between(kInfinity, -kInfinity);
  Decoder decode(elements, false);
  if (!forEachElement(elements, [&](uint64_t bits) {
        double value = decode(bits);
        range.mayBeNaN |= std::isnan(value);
        range.lo = value < range.lo ? value : range.lo;
        range.hi = value > range.hi ? value : range.hi;
      }))
    return std::nullopt;
  return range.lo <= range.hi ? range : range.withEnds(0, 0);
}

static std::optional<NumericRange> readIntegers(ElementsAttr elements) {
  unsigned width =
      ConstantIntRanges::getStorageBitwidth(elements.getElementType());
  uint64_t umin = UINT64_MAX, umax = 0;
  int64_t smin = INT64_MAX, smax = INT64_MIN;
  if (elements.empty() || !forEachElement(elements, [&](uint64_t bits) {
        int64_t value = llvm::SignExtend64(bits, width);
        umin = std::min(umin, bits);
        umax = std::max(umax, bits);
        smin = std::min(smin, value);
        smax = std::max(smax, value);
      }))
    return std::nullopt;
  return NumericRange::ofBits({APInt(width, umin), APInt(width, umax),
                               APInt(width, smin, /*isSigned=*/true),
                               APInt(width, smax, /*isSigned=*/true)});
}

std::optional<NumericRange> ConstantCache::getRange(Attribute constant) {
  if (auto integer = dyn_cast<IntegerAttr>(constant))
    return NumericRange::ofBits(
        ConstantIntRanges::constant(integer.getValue()));
  if (auto real = dyn_cast<FloatAttr>(constant)) {
    if (real.getValue().isNaN())
      return NumericRange{0, 0};
    return NumericRange::exactly(real.getValueAsDouble());
  }
  auto elements = dyn_cast<ElementsAttr>(constant);
  if (!elements)
    return std::nullopt;
  auto [entry, isNew] = ranges.try_emplace(constant);
  std::optional<NumericRange> &range = entry->second;
  if (isNew) {
    range = isa<FloatType>(elements.getElementType()) ? readFloats(elements)
                                                      : readIntegers(elements);
    if (range && !range->isConstant())
      range->tightness = Tightness::Reached;
  }
  return range;
}

NumericRange mp::getPackedRange(const NumericRange &weights, Type type) {
  auto packed = cast<PackedType>(type);
  if (!isa<FloatType>(packed.getValueType()))
    return weights;
  double limit = FloatLimits(type).largest;
  NumericRange clamped = clamp(weights, -limit, limit);
  if (!packed.hasScales())
    return clamped;
  // The steps of a group follow its largest weight, of either sign.
  double most =
      std::min(limit, clamped.withError(0x1p-14, 0x1p-126).getMagnitude());
  return clamped.withEnds(weights.lo < 0 ? -most : 0,
                          weights.hi > 0 ? most : 0);
}

std::optional<NumericRange> ConstantCache::getSums(const Weights &weights,
                                                   const NumericRange &x) {
  ElementsAttr elements = weights.elements;
  std::optional<NumericRange> all = getRange(elements);
  if (!all || all->lo == all->hi || all->mayBeNaN || !all->isFinite() ||
      !x.isFinite())
    return std::nullopt;

  // How far each dimension moves along the rows.
  ArrayRef<int64_t> shape = elements.getShapedType().getShape();
  SmallVector<int64_t> strides(shape.size(), 0), position(shape.size(), 0);
  int64_t numRows = 1;
  for (int64_t dim = std::ssize(shape) - 1; dim >= 0; --dim)
    if (!(weights.reduced >> dim & 1))
      strides[dim] = std::exchange(numRows, numRows * shape[dim]);
  std::vector<Row> &sums = rows[{elements.getAsOpaquePointer(), weights.reduced,
                                 weights.isUnsigned}];
  if (sums.empty()) {
    sums.resize(numRows);
    Decoder decode(elements, weights.isUnsigned);
    int64_t row = 0;
    forEachElement(elements, [&](uint64_t bits) {
      double value = decode(bits);
      sums[row].positive += std::max(value, 0.0);
      sums[row].negative += std::min(value, 0.0);
      for (int64_t dim = std::ssize(shape) - 1; dim >= 0; --dim) {
        row += strides[dim];
        if (++position[dim] < shape[dim])
          break;
        row -= strides[dim] * std::exchange(position[dim], 0);
      }
    });
  }

  double lo = std::min(x.lo, 0.0), hi = std::max(x.hi, 0.0);
  NumericRange range = x.withEnds(0, 0);
  for (const Row &row : sums) {
    range.lo = std::min(range.lo, row.positive * lo + row.negative * hi);
    range.hi = std::max(range.hi, row.positive * hi + row.negative * lo);
  }
  auto length = static_cast<double>(elements.getNumElements()) /
                static_cast<double>(numRows);
  if (!all->bits || range.getMagnitude() >= 0x1p53)
    range = range.withError((length + 2) * 0x1p-52, 0x1p-1000);

  for (Type type : llvm::reverse(weights.roundings)) {
    FloatLimits limits(type);
    if (all->getMagnitude() > limits.largest / 2)
      return std::nullopt;
    double step = limits.leastPositive;
    if (auto packed = dyn_cast<PackedType>(type); packed && packed.hasScales())
      step = all->getMagnitude() /
                 (packed.getElementType().isInteger(4) ? 13 : 250) +
             0x1p-126;
    range = range.withError(2 * limits.unitRoundoff,
                            length * step * x.getMagnitude());
  }
  return range;
}
