#include "Npy.h"

#include "NpyHeader.h"
#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Formats/SmallFloats.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::run;

/// What ml_dtypes calls `type` if that is one of its types of a byte, or "".
static std::string getSmallTypeName(Type type) {
  if (const auto *small = ::mp::runtime::SmallFloat::find(
          llvm::formatv("{0}", type).str().c_str()))
    return small->numpyName;
  if (!type.isInteger(2) && !type.isInteger(4))
    return "";
  return llvm::formatv("{0}int{1}", type.isUnsignedInteger() ? "u" : "",
                       type.getIntOrFloatBitWidth());
}

/// NumPy's kind and size for `type`, without a byte order.
static std::string getTypeCode(Type type) {
  if (type.isIndex())
    return "i8";
  if (type.isInteger(1))
    return "b1";
  if (isa<Float8E5M2Type>(type))
    return "f1";
  std::string bytes = std::to_string((type.getIntOrFloatBitWidth() + 7) / 8);
  // NumPy lacks these, and saves those of ml_dtypes as opaque bytes.
  if (type.isBF16() || !getSmallTypeName(type).empty())
    return "V" + bytes;
  if (isa<FloatType>(type))
    return "f" + bytes;
  return (type.isUnsignedInteger() ? "u" : "i") + bytes;
}

/// NumPy's name for a type code. MLIR's would mislead: `i8` is 64 bits here.
static std::string getTypeName(StringRef code) {
  if (code == "f1")
    return "float8_e5m2";
  StringRef kind = llvm::StringSwitch<StringRef>(code.take_front())
                       .Case("f", "float")
                       .Case("i", "int")
                       .Case("u", "uint")
                       .Case("c", "complex")
                       .Default("");
  uint8_t bytes = 0;
  if (!kind.empty() && !code.drop_front().getAsInteger(10, bytes))
    return (kind + Twine(8 * bytes)).str();
  return llvm::StringSwitch<std::string>(code)
      .Case("b1", "bool")
      .Case("V1", "float8_e4m3fn or another 8-bit type of ml_dtypes")
      .Case("V2", "bfloat16")
      .StartsWith("O", "pickled Python objects")
      .StartsWith("U", "strings")
      .StartsWith("S", "strings")
      .Default(("the NumPy type '" + code + "'").str());
}

static std::string getTypeName(Type type) {
  std::string small = getSmallTypeName(type);
  return small.empty() ? getTypeName(getTypeCode(type)) : small;
}

static Error checkType(const NpyHeader &header, Type type) {
  std::string expected = getTypeName(type);
  StringRef code = StringRef(header.descr).ltrim("<>|=");
  bool isSmall = !getSmallTypeName(type).empty();
  // ml_dtypes saves `<V1`. This is what is left of any 8-bit type once NumPy
  // has loaded it.
  if (isSmall && header.field.empty() && header.descr == "|V1")
    return makeError(
        "expected {0}, but found bytes that do not say their type: "
        "if it is that, save array.view(ml_dtypes.{0})",
        expected);
  if (header.field.empty() ? code == getTypeCode(type)
                           : isSmall && header.field == expected)
    return Error::success();
  return makeError("expected {0}, but found {1}", expected,
                   header.field.empty() ? getTypeName(code) : header.field);
}

static Error checkHeader(const NpyHeader &header,
                         const TensorPattern &pattern) {
  if (Error error = checkType(header, pattern.elementType))
    return error;
  if (header.shape.size() != pattern.shape.size())
    return makeError("expected rank {0}, shape {1}, but found rank {2}, shape "
                     "{3}",
                     pattern.shape.size(), formatShape(pattern.shape),
                     header.shape.size(), formatShape(header.shape));
  if (!pattern.admits(header.shape))
    return makeError("expected shape {0}, but found {1}",
                     formatShape(pattern.shape), formatShape(header.shape));
  return Error::success();
}

static Error checkDataSize(const NpyHeader &header, Type elementType,
                           int64_t found) {
  std::optional<int64_t> size = Tensor::getByteSize(elementType, header.shape);
  if (!size)
    return makeError("expected an array of less than 2^63 bytes, but found "
                     "shape {0}",
                     formatShape(header.shape));
  if (found == *size)
    return Error::success();
  return makeError(
      "expected {0} bytes of data for shape {1}, but found {2}: {3}", *size,
      formatShape(header.shape), found,
      found < *size ? "the file is cut off"
                    : "something follows the array, perhaps a second one");
}

Expected<Tensor> run::readNpy(StringRef file, const TensorPattern &pattern) {
  Expected<NpyHeader> header = NpyHeader::consume(file);
  if (!header)
    return header.takeError();
  if (Error error = checkHeader(*header, pattern))
    return error;
  if (Error error =
          checkDataSize(*header, pattern.elementType, std::ssize(file)))
    return error;
  Expected<Tensor> tensor = Tensor::create(pattern.elementType, header->shape);
  if (!tensor)
    return tensor;

  MutableArrayRef<char> bytes = tensor->getBytes();
  if (header->fortranOrder) {
    SmallVector<int64_t> strides;
    int64_t stride = 1;
    for (int64_t size : header->shape)
      strides.push_back(std::exchange(stride, stride * size));
    tensor->gather(file.begin(), strides);
  } else {
    llvm::copy(file, bytes.begin());
  }

  int64_t width = tensor->getElementBytes();
  if (header->descr.starts_with('>'))
    for (char *element = bytes.begin(); element < bytes.end(); element += width)
      std::reverse(element, element + width);
  // NumPy takes any byte but 0 as true, and a kernel may read only one bit.
  if (pattern.elementType.isInteger(1))
    for (char &byte : bytes)
      byte = static_cast<char>(byte != 0);
  return tensor;
}

void run::writeNpy(raw_ostream &os, const Tensor &tensor) {
  Type type = tensor.getElementType();
  char order = tensor.getElementBytes() == 1 ? '|' : '<';
  NpyHeader header{order + getTypeCode(type), /*fortranOrder=*/false,
                   llvm::to_vector(tensor.getShape())};
  // NumPy cannot load `f1`, and `V1` alone does not say the type.
  if (!getSmallTypeName(type).empty()) {
    header.descr = "|V1";
    header.field = getTypeName(type);
  }
  header.write(os);
  os.write(tensor.getBytes().data(), tensor.getBytes().size());
}
