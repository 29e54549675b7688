// A host that drives the pattern sets itself. It leaves ops that say
// `host.keep` alone, and has an op of its own that takes packed weights.

#include "mp/Conversion/ToLinalg.h"
#include "mp/Pipelines/Pipelines.h"
#include "mp/Transforms/Patterns.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace {
struct PassParts : ConversionPattern {
  PassParts(const TypeConverter &converter, MLIRContext *context)
      : ConversionPattern(converter, "host.save", 1, context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.modifyOpInPlace(op, [&] { op->setOperands(operands.front()); });
    return success();
  }
};
} // namespace

int main(int, char **argv) {
  DialectRegistry registry;
  mp::registerDialects(registry);
  MLIRContext context(registry);
  context.allowUnregisteredDialects();
  context.loadAllAvailableDialects();
  auto module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  auto filter = [](Operation *op) { return !op->hasAttr("host.keep"); };
  RewritePatternSet patterns(&context);
  mp::populateRaiseFromLinalgPatterns(patterns, {.filter = filter});
  mp::populateWidenAccumulatorsPatterns(patterns, {.filter = filter});
  if (failed(applyPatternsGreedily(*module, std::move(patterns))))
    return 1;
  module->print(llvm::outs());

  auto extend = [&](TypeConverter &converter, ConversionTarget &,
                    RewritePatternSet &set) {
    set.add<PassParts>(converter, &context);
  };
  if (failed(mp::convertToLinalg(*module, {.extend = extend})))
    return 1;
  module->print(llvm::outs());
  return 0;
}
