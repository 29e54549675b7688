// The mp-to-linalg pass, and its conversion of function signatures.

#include "mp/Conversion/ToLinalg.h"

#include "Lowering.h"
#include "mp/Conversion/Passes.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/Constants.h"
#include "mp/Dialect/MP/IR/ConvOperands.h"
#include "mp/Dialect/MP/IR/DeclaredRange.h"

#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"

namespace mlir::mp {
#define GEN_PASS_DEF_TOLINALGPASS
#include "mp/Conversion/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// The attributes of arguments or results of `types` once the packed ones are
/// split into their parts.
static SmallVector<DictionaryAttr>
splitAttributes(Builder &builder, const TypeConverter &converter,
                TypeRange types, ArrayAttr attributes) {
  SmallVector<DictionaryAttr> split;
  for (auto [i, type] : llvm::enumerate(types)) {
    NamedAttrList list(attributes ? cast<DictionaryAttr>(attributes[i])
                                  : DictionaryAttr());
    SmallVector<Type> parts;
    (void)converter.convertType(type, parts);
    for (int64_t part = 0; part < std::ssize(parts); ++part) {
      if (auto packed = dyn_cast<PackedType>(type)) {
        list.erase(kRangeAttr);
        list.set(kLayoutAttr, builder.getStringAttr(packed.getPartsLabel()));
        list.set(kPartAttr, builder.getI64IntegerAttr(part));
      }
      split.push_back(list.getDictionary(builder.getContext()));
    }
  }
  return split;
}

namespace {

/// Upstream's pattern does not keep attributes with their arguments when one
/// argument becomes several.
struct ConvertFunction : OpConversionPattern<func::FuncOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(func::FuncOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const TypeConverter &converter = *getTypeConverter();
    FunctionType type = op.getFunctionType();
    TypeConverter::SignatureConversion signature(type.getNumInputs());
    SmallVector<Type> results;
    if (failed(converter.convertSignatureArgs(type.getInputs(), signature)) ||
        failed(converter.convertTypes(type.getResults(), results)) ||
        failed(
            rewriter.convertRegionTypes(&op.getBody(), converter, &signature)))
      return failure();

    auto argAttrs = splitAttributes(rewriter, converter, type.getInputs(),
                                    op.getArgAttrsAttr());
    auto resultAttrs = splitAttributes(rewriter, converter, type.getResults(),
                                       op.getResAttrsAttr());
    rewriter.modifyOpInPlace(op, [&] {
      op.setFunctionType(
          rewriter.getFunctionType(signature.getConvertedTypes(), results));
      op.setAllArgAttrs(argAttrs);
      op.setAllResultAttrs(resultAttrs);
    });

    if (op.isPublic() && !op.isExternal()) {
      Emitter e(op.getLoc(), rewriter);
      e.setInsertionPointToStart(&op.front());
      for (auto [i, input] : llvm::enumerate(type.getInputs())) {
        auto packed = dyn_cast<PackedType>(input);
        if (auto parts = signature.getInputMapping(i); parts && packed)
          guardParts(e, Panels(packed, op.getArguments().slice(parts->inputNo,
                                                               parts->size)));
      }
    }
    return success();
  }

  /// A caller could pass parts that do not belong together.
  static void guardParts(Emitter &e, Panels panels) {
    PackedType type = panels.type;
    std::string name = describeArgument(panels.data).value_or("weights");
    auto guardSize = [&](int64_t dim, Index size, int64_t step) {
      std::string subject = (dim == 0 ? "N of " : "K of ") + name;
      if (int64_t declared = type.getShape()[dim];
          ShapedType::isStatic(declared))
        return e.guard(equal(size, declared),
                       subject + " must be " + Twine(declared));
      Index count = ceilDiv(size, step);
      e.guard(e.both(size >= 0, equal(e.dim(panels.data, dim), count)),
              subject + " must match its number of " +
                  (dim == 0 ? "panels" : "words"));
    };
    guardSize(0, e.index(panels.rows), PackedType::kPanelWidth);
    if (!type.isPackedI32())
      return;
    guardSize(1, e.index(panels.sizeK), type.getElementsPerI32());
    if (!type.hasScales())
      return;
    Value fits = equal(e.dim(panels.scales, 0), e.dim(panels.data, 0));
    if (type.getGroupSize() != PackedType::kPerChannel) {
      Index groups = ceilDiv(e.index(panels.sizeK), type.getGroupSize());
      fits = e.both(fits, equal(groups, e.dim(panels.scales, 1)));
    }
    e.guard(fits, "the scales of " + name + " must match its N and K");
  }
};

struct ToLinalgPass : mp::impl::ToLinalgPassBase<ToLinalgPass> {
  using ToLinalgPassBase::ToLinalgPassBase;

  void runOnOperation() override {
    if (failed(
            convertToLinalg(getOperation(), {.tileAttention = tileAttention})))
      signalPassFailure();
  }
};

} // namespace

static LogicalResult checkAllAreDescribed(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    if (isa_and_present<MPDialect>(op->getDialect()) &&
        !isa<ConstrainedOpInterface>(op))
      return op->emitOpError("does not describe its constraints, so nothing "
                             "would guard them: derive it from "
                             "MP_ConstrainedOp");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult mp::convertToLinalg(ModuleOp module,
                                  const ToLinalgOptions &options) {
  MLIRContext *context = module.getContext();
  foldConstantFilters(module);
  if (failed(checkAllAreDescribed(module)) || failed(checkSplatsToPack(module)))
    return failure();
  lowerStateOps(module);
  lowerAttentionOps(module, options.tileAttention);
  lowerRowOps(module, RowForm::Fused);
  lowerEmbeddingOps(module);

  module.walk([&](ConstrainedOpInterface op) {
    insertGuards(op);
    if (auto pack = dyn_cast<PackWeightsOp>(*op)) {
      PatternRewriter folder(context);
      folder.setInsertionPoint(op);
      if (succeeded(PackWeightsOp::canonicalize(pack, folder)))
        return;
    }
    insertValueGuards(op);
  });

  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  converter.addConversion([](PackedType type, SmallVectorImpl<Type> &parts) {
    parts.append(type.getPartTypes());
    return success();
  });

  ConversionTarget target(*context);
  target.addIllegalDialect<MPDialect>();
  target.addDynamicallyLegalOp<func::FuncOp>([&](func::FuncOp op) {
    return converter.isSignatureLegal(op.getFunctionType()) &&
           converter.isLegal(&op.getBody());
  });
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return converter.isLegal(op); });

  RewritePatternSet patterns(context);
  populateCastPatterns(converter, patterns);
  populateContractionPatterns(converter, patterns);
  populateConvolutionPatterns(converter, patterns);
  populateQuantizedPatterns(converter, patterns);
  populatePackingPatterns(converter, patterns);
  patterns.add<ConvertFunction>(converter, context);
  populateCallOpTypeConversionPattern(patterns, converter);
  populateReturnOpTypeConversionPattern(patterns, converter);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  if (options.extend)
    options.extend(converter, target, patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}
