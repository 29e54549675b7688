// Lowers the ops on packed weights to linalg on panel tensors.

#include "Lowering.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Support/FloatConversion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mp;

static constexpr int64_t kWidth = PackedType::kPanelWidth;

static Value buildValue(Emitter &e, Panels panels, Index n, Index k) {
  if (panels.type.isPackedI32())
    return buildUnpackedInteger(e, panels, n, k);
  return tensor::ExtractOp::create(e, panels.data,
                                   toValues({n / kWidth, k, n % kWidth}));
}

Value mp::buildUnpacked(Emitter &e, Panels panels, RankedTensorType type) {
  return buildGenerated(e, type, {e.index(panels.rows), panels.getK(e)},
                        [&](ArrayRef<Index> position) {
                          return buildValue(e, panels, position[0],
                                            position[1]);
                        });
}

namespace {

/// The range of a storage type, for weights of another type.
class StorageRange {
public:
  StorageRange(Emitter &e, Type weights, Type storage)
      : e(e), wide(getRealType(weights)), storage(storage) {}

  Value excludes(Value weight) {
    return buildIsOutOfRange(e, e.convertFloat(weight, wide), storage);
  }

  Value clamp(Value weight) {
    return buildClampToRange(e, e.convertFloat(weight, wide), storage);
  }

private:
  Emitter &e;
  /// Holds both the weights and the limit.
  Type wide;
  Type storage;
};

struct LowerPackWeights : OpConversionPattern<PackWeightsOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(PackWeightsOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    Value weights = adaptor.getWeights();
    if (op.getType().isPackedI32()) {
      rewriter.replaceOpWithMultiple(
          op, {packIntegers(e, op.getType(), weights, op.getTransposed())});
      return success();
    }
    Type storage = op.getType().getElementType();
    StorageRange range(e, getElementTypeOrSelf(weights), storage);
    Index rows = e.dim(weights, op.getTransposed() ? 1 : 0);
    Index sizeK = e.dim(weights, op.getTransposed() ? 0 : 1);

    Value panels = buildGenerated(
        e, op.getType().getPanelsType(),
        {ceilDiv(rows, kWidth), sizeK, e.index(kWidth)},
        [&](ArrayRef<Index> position) {
          Index n = position[0] * kWidth + position[2];
          SmallVector<Value> source = toValues({min(n, rows - 1), position[1]});
          if (op.getTransposed())
            std::swap(source[0], source[1]);
          Value x = range.clamp(tensor::ExtractOp::create(e, weights, source));
          Value padded = arith::SelectOp::create(
              e, n < rows, x, e.floatConstant(x.getType(), 0));
          return e.convertFloat(padded, storage);
        });
    panels.getDefiningOp()->setDiscardableAttr(kInBoundsAttr, e.getUnitAttr());
    e.warn(kClampedWarning, countClamped(e, weights, range));
    rewriter.replaceOpWithMultiple(op, {{panels, rows}});
    return success();
  }

  static Index countClamped(Emitter &e, Value weights, StorageRange &range) {
    Type i64 = e.getI64Type();
    Value empty = buildEmpty(e, RankedTensorType::get({}, i64), {});
    Value zero =
        linalg::FillOp::create(e, e.intConstant(i64, 0), empty).getResult(0);
    linalg::GenericOp count = buildGeneric(
        e, weights, zero,
        {e.getMultiDimIdentityMap(2), AffineMap::get(2, 0, e.getContext())},
        [&](ValueRange elements) {
          Value one =
              arith::ExtUIOp::create(e, i64, range.excludes(elements[0]));
          return arith::AddIOp::create(e, elements[1], one);
        });
    Value total =
        tensor::ExtractOp::create(e, count.getResult(0), ValueRange());
    return e.index(e.convertInteger(total, e.getIndexType()));
  }
};

struct LowerPackedConstant : OpConversionPattern<PackedConstantOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(PackedConstantOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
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
      e.warn(kClampedWarning, e.index(clamped));
    rewriter.replaceOpWithMultiple(op, {parts});
    return success();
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
};

struct LowerUnpackWeights : OpConversionPattern<UnpackWeightsOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(UnpackWeightsOp op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    Panels panels(op.getWeights().getType(), adaptor.getWeights());
    rewriter.replaceOp(op, buildUnpacked(e, panels, op.getType()));
    return success();
  }
};

struct LowerLookupWeights : OpConversionPattern<LookupWeightsOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(LookupWeightsOp op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    Panels panels(op.getWeights().getType(), adaptor.getWeights());
    Value indices = adaptor.getIndices().front();
    RankedTensorType type = op.getType();
    SmallVector<Index> sizes = e.dims(indices);
    sizes.push_back(panels.getK(e));
    auto read = [&](ValueRange elements) {
      Index n = e.index(e.convertInteger(elements[0], e.getIndexType()));
      Index k = e.loopIndex(type.getRank() - 1);
      return e.convertFloat(buildValue(e, panels, n, k), type.getElementType());
    };
    rewriter.replaceOp(op, buildLoops(e, type.getRank(), readInPlace(indices),
                                      buildEmpty(e, type, sizes), read));
    return success();
  }
};

struct LowerPackedDim : OpConversionPattern<PackedDimOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(PackedDimOp op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    Panels panels(op.getWeights().getType(), adaptor.getWeights());
    Value size = op.getDimension() == 0 ? panels.rows : Value(panels.getK(e));
    rewriter.replaceOp(op, size);
    return success();
  }
};

} // namespace

void mp::populatePackingPatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns) {
  patterns.add<LowerPackWeights, LowerPackedConstant, LowerUnpackWeights,
               LowerLookupWeights, LowerPackedDim>(converter,
                                                   patterns.getContext());
}
