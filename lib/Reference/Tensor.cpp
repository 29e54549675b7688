#include "mp/Reference/Tensor.h"

#include "Arithmetic/Rounding.h"
#include "View.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

static_assert(std::endian::native == std::endian::little,
              "elements are read as the low bytes of a uint64_t");

unsigned reference::getBitWidth(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * getBitWidth(vector.getElementType());
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * getBitWidth(complex.getElementType());
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

static int64_t getByteWidth(Type type) {
  return std::max((getBitWidth(type) + 7) / 8, 1U);
}

bool Tensor::supports(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return type.isIntOrIndexOrFloat();
}

static bool fitsDescriptor(Type type) {
  if (isa<FloatType>(type))
    return isStorageFloat(type) || getBitWidth(type) <= 8;
  return type.isIntOrIndex() &&
         llvm::is_contained({1U, 2U, 4U, 8U, 16U, 32U, 64U}, getBitWidth(type));
}

std::optional<int64_t> Tensor::getByteSize(Type elementType,
                                           ArrayRef<int64_t> shape) {
  // A size of zero excuses no overflow, because strides are products too.
  int64_t bytes = getByteWidth(elementType);
  for (int64_t size : shape)
    if (size < 0 || llvm::MulOverflow(bytes, std::max<int64_t>(size, 1), bytes))
      return std::nullopt;
  return llvm::is_contained(shape, 0) ? 0 : bytes;
}

llvm::Expected<Tensor> Tensor::create(Type elementType,
                                      ArrayRef<int64_t> shape) {
  assert(supports(getElementTypeOrSelf(elementType)));
  constexpr size_t kCacheLine = 64;
  Tensor tensor;
  std::optional<int64_t> bytes = getByteSize(elementType, shape);
  if (bytes)
    tensor.storage.reset(static_cast<char *>(
        std::calloc(static_cast<size_t>(*bytes) + kCacheLine, 1)));
  if (!bytes || !tensor.storage)
    return llvm::createStringError(
        llvm::formatv("{0} elements of shape {1} do not fit in memory",
                      elementType, formatShape(shape)));
  tensor.data =
      tensor.storage.get() +
      llvm::offsetToAlignedAddr(tensor.storage.get(), llvm::Align(kCacheLine));
  tensor.elementType = elementType;
  if (auto floatType = dyn_cast<FloatType>(elementType))
    tensor.semantics = &floatType.getFloatSemantics();
  tensor.shape.assign(shape);
  tensor.elementBits = getBitWidth(elementType);
  tensor.elementBytes = getByteWidth(elementType);
  tensor.numElements = *bytes / tensor.elementBytes;
  return tensor;
}

llvm::Expected<Tensor> Tensor::copyAs(Type type) const {
  assert(getBitWidth(type) == elementBits);
  llvm::Expected<Tensor> copy = create(type, shape);
  if (copy) {
    llvm::copy(getBytes(), copy->data);
    copy->allowances = allowances;
  }
  return copy;
}

APInt Tensor::getBits(int64_t position) const {
  assert(position >= 0 && position < numElements);
  SmallVector<uint64_t, 4> words(llvm::divideCeil(elementBytes, 8));
  std::memcpy(words.data(), data + position * elementBytes, elementBytes);
  if (elementBits > 64)
    return APInt(elementBits, words);
  return APInt(elementBits, elementBits == 1 ? words[0] != 0 : words[0],
               /*isSigned=*/false, /*implicitTrunc=*/true);
}

void Tensor::setBits(int64_t position, const APInt &bits) {
  assert(position >= 0 && position < numElements);
  assert(bits.getBitWidth() == elementBits);
  std::memcpy(data + position * elementBytes, bits.getRawData(), elementBytes);
}

void Tensor::copyElement(int64_t position, const Tensor &source,
                         int64_t sourcePosition) {
  assert(source.elementType == elementType);
  store(position, source.load(sourcePosition));
}

void Tensor::gather(const char *source, ArrayRef<int64_t> strides) {
  std::ignore = forEachIndex(shape, [&](Indices index, int64_t position) {
    int64_t offset = std::inner_product(index.begin(), index.end(),
                                        strides.begin(), int64_t{0});
    std::memcpy(data + position * elementBytes, source + offset * elementBytes,
                elementBytes);
    return success();
  });
}

void Tensor::setAllowance(int64_t position, Real allowance) {
  assert(allowance >= 0 && "an allowance is neither negative nor NaN");
  if (allowance == 0 && !hasAllowances())
    return;
  if (!hasAllowances())
    reserveAllowances();
  allowances[position] = allowance;
}

bool Tensor::isInDoubt() const {
  return llvm::any_of(allowances, [](Real allowance) { return allowance > 0; });
}

void Tensor::trimAllowances() {
  if (!isInDoubt())
    allowances = std::vector<Real>();
}

template <typename T>
static std::string formatShortest(T value) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

std::string Tensor::formatElement(int64_t position) const {
  if (elementBits == 1)
    return getBits(position).isOne() ? "true" : "false";
  if (!isFloat())
    return llvm::toString(getBits(position), 10,
                          /*Signed=*/!elementType.isUnsignedInteger());
  APFloat value = getFloat(position);
  if (value.isNaN())
    return "nan";
  // A narrow float gets the digits of an f32. Its own shortest spelling would
  // mislead: 65504 would be 65500.
  if (elementBits <= 32)
    return formatShortest(static_cast<float>(toReal(value)));
  return formatShortest(value.convertToDouble());
}

std::string Tensor::formatIndex(int64_t position) const {
  return formatShape(delinearize(position, computeStrides(shape)));
}

std::optional<TensorPattern> TensorPattern::get(Type type) {
  TensorPattern pattern{type, {}};
  if (isa<RankedTensorType, MemRefType>(type)) {
    auto array = cast<ShapedType>(type);
    pattern = {array.getElementType(), llvm::to_vector(array.getShape())};
  } else if (auto packed = dyn_cast<PackedType>(type)) {
    pattern = {packed.getValueType(), llvm::to_vector(packed.getShape())};
  }
  if (!fitsDescriptor(pattern.elementType))
    return std::nullopt;
  return pattern;
}

bool TensorPattern::admits(ArrayRef<int64_t> sizes) const {
  return llvm::equal(shape, sizes, [](int64_t declared, int64_t size) {
    return ShapedType::isDynamic(declared) || declared == size;
  });
}
