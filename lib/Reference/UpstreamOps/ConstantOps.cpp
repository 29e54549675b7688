// Constants of every kind.

#include "../Frame.h"
#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::mp::reference;

static LogicalResult readResource(Operation *op,
                                  DenseResourceElementsAttr resource,
                                  Tensor &tensor, Frame &frame) {
  ArrayRef<char> data = resource.getData();
  // Several narrow elements may share a byte, the first in its lowest bits.
  uint64_t width = getBitWidth(tensor.getElementType()),
           count = tensor.getNumElements();
  if (llvm::is_contained({1U, 2U, 4U}, width) && count > 1 &&
      data.size() == llvm::divideCeil(count * width, 8)) {
    for (uint64_t i = 0; i < count; ++i)
      tensor.setBits(i, APInt(8, static_cast<uint8_t>(data[i * width / 8]))
                            .extractBits(width, i * width % 8));
    return success();
  }
  if (data.size() != tensor.getBytes().size())
    return frame.fail(op) << "needs " << tensor.getBytes().size()
                          << " bytes from the resource '"
                          << resource.getRawHandle().getKey()
                          << "', which holds " << data.size();
  llvm::copy(data, tensor.getBytes().begin());
  return success();
}

static void readNumbers(ElementsAttr elements, Tensor &tensor) {
  int64_t position = 0;
  if (tensor.isFloat())
    for (const APFloat &element : elements.getValues<APFloat>())
      tensor.setFloat(position++, element);
  else
    for (const APInt &element : elements.getValues<APInt>())
      tensor.setBits(position++, element);
}

static void readComplex(DenseElementsAttr elements, Tensor &tensor) {
  int64_t position = 0;
  if (auto floats = elements.tryGetValues<std::complex<APFloat>>();
      succeeded(floats)) {
    for (const std::complex<APFloat> &z : *floats)
      tensor.setBits(position++, z.imag().bitcastToAPInt().concat(
                                     z.real().bitcastToAPInt()));
    return;
  }
  for (const std::complex<APInt> &z : elements.getValues<std::complex<APInt>>())
    tensor.setBits(position++, z.imag().concat(z.real()));
}

FailureOr<Tensor> mp::reference::readConstant(Operation *op, TypedAttr value,
                                              Frame &frame) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  if (isa<SplatElementsAttr>(value) &&
      !llvm::is_contained(shaped.getShape(), 0) &&
      countBytes(shaped) > kMaxConstantBytes)
    return frame.fail(op, MP_ERROR_MEMORY)
           << "stands for more than the limit of " << kMaxConstantBytes
           << " bytes: pass large constants as arguments";
  FailureOr<Tensor> tensor =
      frame.allocate(op, getElementTypeOrSelf(value.getType()),
                     shaped ? shaped.getShape() : ArrayRef<int64_t>());
  if (failed(tensor))
    return failure();

  if (auto parts = dyn_cast<DenseElementsAttr>(value);
      parts && isa<ComplexType>(parts.getElementType())) {
    readComplex(parts, *tensor);
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    if (failed(readResource(op, resource, *tensor, frame)))
      return failure();
  } else if (isa<DenseIntOrFPElementsAttr, SparseElementsAttr>(value) &&
             !isa<ComplexType>(tensor->getElementType())) {
    readNumbers(cast<ElementsAttr>(value), *tensor);
  } else {
    return frame.fail(op, MP_ERROR_UNSUPPORTED)
           << "has a kind of value that the reference interpreter does not "
              "cover: use 'dense' or 'dense_resource'";
  }
  return tensor;
}

static std::optional<APInt> getBits(Attribute value) {
  if (auto number = dyn_cast<FloatAttr>(value))
    return number.getValue().bitcastToAPInt();
  if (auto number = dyn_cast<IntegerAttr>(value))
    return number.getValue();
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return getBits(parts[1])->concat(*getBits(parts[0]));
  return std::nullopt;
}

static LogicalResult evaluateConstant(Operation *op, Frame &frame) {
  Attribute value = *op->getInherentAttr("value");
  if (std::optional<APInt> bits = getBits(value))
    return frame.set(op->getResult(0), Scalar{std::move(*bits)});
  return frame.set(op->getResult(0),
                   readConstant(op, cast<TypedAttr>(value), frame));
}

static LogicalResult evaluatePoison(ub::PoisonOp op, Frame &frame) {
  auto shaped = dyn_cast<ShapedType>(op.getType());
  if (shaped && !shaped.hasStaticShape())
    return frame.fail(op, MP_ERROR_UNSUPPORTED) << "needs a static shape";
  return frame.build(op, shaped ? shaped.getShape() : ArrayRef<int64_t>(),
                     [](Tensor &) {});
}

static LogicalResult evaluateIndexWidth(index::SizeOfOp op, Frame &frame) {
  return frame.set(op, Scalar::ofIndex(getBitWidth(op.getType())));
}

static LogicalResult evaluateGlobal(memref::GetGlobalOp op, Frame &frame) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op, op.getNameAttr());
  SharedTensor &memory = frame.getRun().globals[global];
  if (!memory) {
    auto value = dyn_cast_if_present<TypedAttr>(global.getInitialValueAttr());
    FailureOr<Tensor> elements =
        value ? readConstant(op, value, frame)
              : frame.allocate(op, op.getType().getElementType(),
                               op.getType().getShape());
    if (failed(elements))
      return failure();
    // Earlier calls may have written it.
    if (!value || !global.getConstant())
      elements->doubtAll();
    memory = share(std::move(*elements));
  }
  return frame.set(op, memory);
}

void mp::reference::addConstantOps(OpTable &table) {
  table.addUpstream<arith::ConstantOp, complex::ConstantOp, index::ConstantOp,
                    index::BoolConstantOp>(evaluateConstant);
  table.addUpstream(evaluatePoison);
  table.addUpstream(evaluateIndexWidth);
  table.addUpstream(evaluateGlobal);
}
