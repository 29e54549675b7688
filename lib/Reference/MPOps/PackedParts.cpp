#include "PackedParts.h"

#include "../Arithmetic/Rounding.h"

#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

namespace {

enum Part { kPanels, kRows, kDepth, kScales };

/// Where a layout keeps the elements of an [N, K] matrix.
struct Layout {
  static constexpr int64_t kWidth = 16;

  Layout(PackedType type, int64_t rows, int64_t depth)
      : type(type), rows(rows), depth(depth),
        bits(type.getElementType().getIntOrFloatBitWidth()),
        perWord(type.isPackedI32() ? 32 / bits : 1) {}

  static int64_t count(int64_t size, int64_t step) {
    return size < 0 ? size : size / step + (size % step != 0);
  }
  bool isPerChannel() const {
    return type.getGroupSize() == PackedType::kPerChannel;
  }
  int64_t getGroups() const {
    return isPerChannel() ? 1 : count(depth, type.getGroupSize());
  }
  int64_t getGroupSize() const {
    return isPerChannel() ? depth : type.getGroupSize();
  }

  SmallVector<TensorPattern> getPatterns() const {
    Builder builder(type.getContext());
    int64_t panels = count(rows, kWidth);
    SmallVector<TensorPattern> parts = {
        {type.isPackedI32() ? builder.getI32Type() : type.getElementType(),
         {panels, count(depth, perWord), kWidth}},
        {builder.getIndexType(), {}}};
    if (type.isPackedI32())
      parts.push_back(parts.back());
    if (type.hasScales())
      parts.push_back({builder.getF32Type(), {panels, getGroups(), kWidth}});
    return parts;
  }

  /// The position of `[n, step]` in the panels or the scales.
  static int64_t locate(const Tensor &part, int64_t n, int64_t step) {
    return (n / kWidth * part.getShape()[1] + step) * kWidth + n % kWidth;
  }

  APInt read(const Tensor &panels, int64_t n, int64_t k) const {
    return panels.getBits(locate(panels, n, k / perWord))
        .extractBits(bits, k % perWord * bits);
  }
  void write(Tensor &panels, int64_t n, int64_t k, const APInt &value) const {
    int64_t position = locate(panels, n, k / perWord);
    APInt word = panels.getBits(position);
    word.insertBits(value, k % perWord * bits);
    panels.setBits(position, word);
  }

  PackedType type;
  int64_t rows, depth;
  unsigned bits;
  int64_t perWord;
};

} // namespace

SmallVector<TensorPattern> reference::getPackedPatterns(PackedType type) {
  return Layout(type, type.getShape()[0], type.getShape()[1]).getPatterns();
}

/// Stores one group of row `n`, and its scale.
static llvm::Error quantizeGroup(const Layout &layout, const Tensor &matrix,
                                 int64_t n, int64_t group,
                                 MutableArrayRef<Tensor> parts) {
  int64_t first = group * layout.getGroupSize();
  auto columns =
      llvm::seq(first, std::min(first + layout.getGroupSize(), layout.depth));
  auto getWeight = [&](int64_t k) {
    return roundTo(APFloat::IEEEsingle(),
                   matrix.getFloat(n * layout.depth + k));
  };
  APFloat largest(0.0F);
  for (int64_t k : columns) {
    if (!getWeight(k).isFinite())
      return makeError("must be finite in f32 to be stored as integers, but "
                       "[{0}, {1}] is {2}",
                       n, k, matrix.formatElement(n * layout.depth + k));
    largest = maxnum(largest, abs(getWeight(k)));
  }
  if (largest.isLargest())
    largest.next(/*nextDown=*/true);
  APFloat scale = maxnum(largest / APFloat(layout.bits == 8 ? 127.0F : 7.0F),
                         APFloat(0x1p-126F));
  scale = APFloat(APFloat::IEEEsingle(), scale.bitcastToAPInt().lshr(8).shl(8));
  parts[kScales].setFloat(Layout::locate(parts[kScales], n, group), scale);
  for (int64_t k : columns) {
    APSInt q(layout.bits, /*isUnsigned=*/false);
    bool isExact = false;
    (getWeight(k) / scale)
        .convertToInteger(q, APFloat::rmNearestTiesToEven, &isExact);
    layout.write(parts[kPanels], n, k, q);
  }
  return llvm::Error::success();
}

llvm::Expected<SmallVector<Tensor>>
reference::splitPacked(PackedType type, const Tensor &matrix) {
  Layout layout(type, matrix.getShape()[0], matrix.getShape()[1]);
  SmallVector<Tensor> parts;
  for (const TensorPattern &pattern : layout.getPatterns()) {
    auto part = Tensor::create(pattern.elementType, pattern.shape);
    if (!part)
      return part.takeError();
    parts.push_back(std::move(*part));
  }
  parts[kRows].setBits(0, APInt(64, layout.rows));
  if (type.isPackedI32())
    parts[kDepth].setBits(0, APInt(64, layout.depth));

  if (!type.hasScales()) {
    for (int64_t position = 0; position < matrix.getNumElements(); ++position)
      layout.write(parts[kPanels], position / layout.depth,
                   position % layout.depth, matrix.getBits(position));
    return parts;
  }
  int64_t groups = layout.getGroups();
  for (int64_t i = 0; i < layout.rows * groups; ++i)
    if (llvm::Error error =
            quantizeGroup(layout, matrix, i / groups, i % groups, parts))
      return error;
  return parts;
}

/// Checks N or K against the type and the panels.
static llvm::Error checkSize(const Layout &layout, const Tensor &panels,
                             int64_t dim) {
  const char *name = dim == 0 ? "N" : "K";
  int64_t size = dim == 0 ? layout.rows : layout.depth;
  if (size < 0 ||
      panels.getShape()[dim] != layout.getPatterns()[kPanels].shape[dim])
    return makeError("has {0} = {1}, which does not fit panels of shape {2}",
                     name, size, formatShape(panels.getShape()));
  int64_t declared = layout.type.getShape()[dim];
  if (ShapedType::isStatic(declared) && size != declared)
    return makeError("must have {0} = {1}, but has {0} = {2}", name, declared,
                     size);
  return llvm::Error::success();
}

/// Checks the padding of a part that has `perWord` values of a row in each
/// element, and `length` in a row.
static llvm::Error checkPadding(const Tensor &part, StringRef name,
                                int64_t rows, int64_t length, int64_t perWord) {
  int64_t steps = part.getShape()[1], width = Layout::kWidth;
  for (int64_t position = 0; position < part.getNumElements(); ++position) {
    int64_t n = position / (steps * width) * width + position % width;
    int64_t used =
        n < rows
            ? std::min(length - position / width % steps * perWord, perWord)
            : 0;
    APInt word = part.getBits(position);
    if (word.getActiveBits() > used * word.getBitWidth() / perWord)
      return makeError("must have zeros as padding, but has {0} at {1} of its "
                       "{2}",
                       part.formatElement(position), part.formatIndex(position),
                       name);
  }
  return llvm::Error::success();
}

static llvm::Error checkParts(const Layout &layout, ArrayRef<Tensor> parts) {
  for (int64_t dim : {0, 1})
    if (llvm::Error error = checkSize(layout, parts[kPanels], dim))
      return error;
  if (llvm::Error error = checkPadding(parts[kPanels], "panels", layout.rows,
                                       layout.depth, layout.perWord))
    return error;
  if (!layout.type.hasScales())
    return llvm::Error::success();
  SmallVector<int64_t> shape = layout.getPatterns()[kScales].shape;
  if (parts[kScales].getShape() != ArrayRef(shape))
    return makeError("must have scales of shape {0}, but has {1}",
                     formatShape(shape),
                     formatShape(parts[kScales].getShape()));
  return checkPadding(parts[kScales], "scales", layout.rows, layout.getGroups(),
                      1);
}

llvm::Expected<Tensor> reference::joinPacked(PackedType type,
                                             ArrayRef<Tensor> parts) {
  Layout layout(type, parts[kRows].getBits(0).getSExtValue(),
                type.isPackedI32() ? parts[kDepth].getBits(0).getSExtValue()
                                   : parts[kPanels].getShape()[1]);
  if (llvm::Error error = checkParts(layout, parts))
    return error;
  auto matrix =
      Tensor::create(type.getValueType(), {layout.rows, layout.depth});
  if (!matrix)
    return makeError("cannot be copied: {0}", toString(matrix.takeError()));
  for (int64_t position = 0; position < matrix->getNumElements(); ++position) {
    int64_t n = position / layout.depth, k = position % layout.depth;
    APInt bits = layout.read(parts[kPanels], n, k);
    if (!type.hasScales()) {
      matrix->setBits(position, bits);
      continue;
    }
    APFloat scale = parts[kScales].getFloat(
        Layout::locate(parts[kScales], n, k / layout.getGroupSize()));
    matrix->setFloat(position,
                     APFloat(static_cast<float>(bits.getSExtValue())) * scale);
  }
  return matrix;
}

llvm::Expected<Tensor> reference::quantizeWeights(PackedType type,
                                                  const Tensor &matrix) {
  llvm::Expected<SmallVector<Tensor>> parts = splitPacked(type, matrix);
  if (!parts)
    return parts.takeError();
  llvm::Expected<Tensor> values =
      joinPacked(type.clone(matrix.getShape()), *parts);
  if (!values)
    return values;
  // One weight that is in doubt may move the scales of its row.
  int64_t depth = matrix.getShape()[1];
  for (int64_t start = 0; start < matrix.getNumElements(); start += depth) {
    auto row = llvm::seq(start, start + depth);
    if (llvm::any_of(row,
                     [&](int64_t i) { return matrix.getAllowance(i) > 0; }))
      for (int64_t i : row)
        values->setAllowance(i, kUnbounded);
  }
  return values;
}
