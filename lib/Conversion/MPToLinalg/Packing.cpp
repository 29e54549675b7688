// Lowers the ops on packed weights to linalg on panel tensors.

#include "Lowering.h"

#include "mp/Support/FloatConversion.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

static constexpr int64_t kWidth = PackedType::kPanelWidth;

static Value buildValue(Emitter &e, Panels panels, Index n, Index k) {
  if (panels.type.isPackedI32())
    return buildUnpackedInteger(e, panels, n, k);
  return e.load(panels.data, {n / kWidth, k, n % kWidth});
}

Value mp::buildUnpacked(Emitter &e, Panels panels, RankedTensorType type) {
  return buildGenerated(e, type, {e.index(panels.rows), panels.getK(e)},
                        [&](ArrayRef<Index> position) {
                          return buildValue(e, panels, position[0],
                                            position[1]);
                        });
}

Value mp::buildLanes(Emitter &e, RankedTensorType type, Index rows, Index steps,
                     function_ref<Value(Index, Index)> body) {
  auto fill = [&](ArrayRef<Index> position) {
    Index n = position[0] * kWidth + position[2];
    Value x = body(min(n, rows - 1), position[1]);
    Value zero = e.zero(x.getType());
    return e.convertFloat(e.where(n < rows, x, zero), type.getElementType());
  };
  Value panels = buildGenerated(
      e, type, {ceilDiv(rows, kWidth), steps, e.index(kWidth)}, fill);
  markInBounds(panels.getDefiningOp());
  return panels;
}

/// The number of elements of `matrix` for which `holds` does.
static Index countIf(Emitter &e, Value matrix,
                     function_ref<Value(Value)> holds) {
  Type i64 = e.getI64Type();
  Value empty = buildEmpty(e, RankedTensorType::get({}, i64), {});
  Value zero = buildFilled(e, e.intConstant(i64, 0), empty);
  Value count = buildLoops(e, 2, readInPlace(matrix), zero, [&](ValueRange x) {
    return arith::AddIOp::create(e, x[1],
                                 arith::ExtUIOp::create(e, i64, holds(x[0])));
  });
  return e.toIndex(e.load(count, {}));
}

static SmallVector<Value> lowerPack(Emitter &e, PackWeightsOp op,
                                    Converted<PackWeightsOp> operands) {
  Value weights = operands.getWeights().front();
  PackedType type = op.getType();
  bool transposed = op.getTransposed();
  if (type.isPackedI32())
    return packIntegers(e, type, weights, transposed);

  Type storage = type.getElementType();
  // Holds both the weights and the limits of their storage.
  Type wide = getRealType(getElementTypeOrSelf(weights));
  Index rows = e.dim(weights, transposed ? 1 : 0);
  Index sizeK = e.dim(weights, transposed ? 0 : 1);
  auto readClamped = [&](Index n, Index k) {
    Value x = transposed ? e.load(weights, {k, n}) : e.load(weights, {n, k});
    return buildClampToRange(e, e.convertFloat(x, wide), storage);
  };
  Value panels = buildLanes(e, type.getPanelsType(), rows, sizeK, readClamped);
  e.warn(MP_WARNING_CLAMPED, countIf(e, weights, [&](Value x) {
           return buildIsOutOfRange(e, e.convertFloat(x, wide), storage);
         }));
  return {panels, rows};
}

static DenseElementsAttr toPanels(DenseElementsAttr matrix, PackedType type) {
  RankedTensorType panelsType = type.getPanelsType();
  int64_t rows = type.getShape()[0], sizeK = type.getShape()[1];
  int64_t bytes = panelsType.getElementTypeBitWidth() / 8;
  int64_t step = matrix.isSplat() ? 0 : bytes;
  const char *source = matrix.getRawData().data();
  std::vector<char> data(panelsType.getNumElements() * bytes);
  for (int64_t n = 0; n < rows; ++n)
    for (int64_t k = 0; k < sizeK; ++k)
      std::copy_n(
          source + (n * sizeK + k) * step, bytes,
          &data[((n / kWidth * sizeK + k) * kWidth + n % kWidth) * bytes]);
  return DenseElementsAttr::getFromRawBuffer(panelsType, data);
}

static SmallVector<Value> lowerConstant(Emitter &e, PackedConstantOp op,
                                        Converted<PackedConstantOp>) {
  PackedType type = op.getType();
  ArrayRef<int64_t> shape = op.getValue().getType().getShape();
  SmallVector<Value> parts;
  if (type.isPackedI32())
    parts = packConstantIntegers(e, type.clone(shape), op.getValue());
  else
    parts = {arith::ConstantOp::create(
                 e, toPanels(op.getValue(), type.clone(shape))),
             e.index(shape[0])};
  for (auto [part, declared] : llvm::zip_equal(parts, type.getPartTypes()))
    if (part.getType() != declared)
      part = tensor::CastOp::create(e, declared, part);
  if (auto clamped = static_cast<int64_t>(op.getClamped()))
    e.warn(MP_WARNING_CLAMPED, e.index(clamped));
  return parts;
}

static Value lowerUnpack(Emitter &e, UnpackWeightsOp op,
                         Converted<UnpackWeightsOp> operands) {
  Panels panels(op.getWeights().getType(), operands.getWeights());
  return buildUnpacked(e, panels, op.getType());
}

static Value lowerLookup(Emitter &e, LookupWeightsOp op,
                         Converted<LookupWeightsOp> operands) {
  Panels panels(op.getWeights().getType(), operands.getWeights());
  Value indices = operands.getIndices().front();
  RankedTensorType type = op.getType();
  SmallVector<Index> sizes = e.dims(indices);
  sizes.push_back(panels.getK(e));
  auto read = [&](ValueRange elements) {
    Index n = e.toIndex(elements[0]);
    Index k = e.loopIndex(type.getRank() - 1);
    return e.convertFloat(buildValue(e, panels, n, k), type.getElementType());
  };
  return buildLoops(e, type.getRank(), readInPlace(indices),
                    buildEmpty(e, type, sizes), read);
}

static Value lowerDim(Emitter &e, PackedDimOp op,
                      Converted<PackedDimOp> operands) {
  Panels panels(op.getWeights().getType(), operands.getWeights());
  return op.getDimension() == 0 ? panels.rows : Value(panels.getK(e));
}

void mp::populatePackingPatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns) {
  patterns.add<Lowering<PackWeightsOp, lowerPack>,
               Lowering<PackedConstantOp, lowerConstant>,
               Lowering<UnpackWeightsOp, lowerUnpack>,
               Lowering<LookupWeightsOp, lowerLookup>,
               Lowering<PackedDimOp, lowerDim>>(converter,
                                                patterns.getContext());
}
