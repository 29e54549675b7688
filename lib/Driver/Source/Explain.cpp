#include "mp/Driver/Source/Parse.h"

#include "../Diagnostics.h"
#include "mp/Dialect/MP/IR/Constraints.h"
#include "mp/Driver/Files.h"
#include "mp/Pipelines/Pipelines.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::mp;

using Finding = std::pair<MpStatus, std::string>;

/// ODS checks the types of operands, and offers only text: `demand` is like
/// "1D tensor of i32 or i64 values".
static Finding explainOperand(NamedValue operand, StringRef demand) {
  int64_t rank = 0;
  if (auto shaped = dyn_cast<ShapedType>(operand.value.getType());
      shaped && shaped.hasRank() && !demand.consumeInteger(10, rank) &&
      rank != shaped.getRank())
    return {MP_ERROR_VALUE,
            llvm::formatv("{0} must have rank {1}, but has rank {2}",
                          operand.name, rank, shaped.getRank())};
  if (demand.contains(" of "))
    demand = demand.rsplit(" of ").second;
  demand.consume_back(" values");
  Type type = getValueType(operand.value);
  return {MP_ERROR_TYPE,
          llvm::formatv(
              "{0} must have dtype {1}, but has {2}", operand.name, demand,
              type.isUnsignedInteger()
                  ? llvm::formatv("u{0}", type.getIntOrFloatBitWidth()).str()
                  : llvm::formatv("{0}", type).str())};
}

/// `op` is the one that is being verified, or null for the parser's error.
static Finding explainError(Diagnostic &error, Operation *op) {
  std::string whole = error.str();
  StringRef text = whole;
  if (op)
    text.consume_front(llvm::formatv("'{0}' op ", op->getName()).str());
  auto [subject, demand] = text.rsplit(", but got ").first.split(" must be ");
  unsigned i = 0;
  if (op && subject.consume_front("operand #") && llvm::to_integer(subject, i))
    return explainOperand({"an operand", op->getOperand(i)}, demand);
  return {isTypeError(error) ? MP_ERROR_TYPE : MP_ERROR_VALUE, text.str()};
}

MpStatus mp::explain(StringRef source, const CompileOptions &options) {
  // The lexer needs a final NUL.
  std::string text = source.str();
  if (llvm::Error error = screenSource(text)) {
    options.emitError(toString(std::move(error)));
    return MP_ERROR_VALUE;
  }
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  Operation *current = nullptr;
  Finding first = {MP_OK, ""};
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (!first.first && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      first = explainError(diagnostic, current);
    return success();
  });
  // Backward: a result may copy a type that only a later op has as an operand.
  if (auto module = parseSourceString<ModuleOp>(
          text, ParserConfig(&context, /*verifyAfterParse=*/false)))
    module->walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](ConstrainedOpInterface op) {
          current = op;
          return WalkResult(verify(op));
        });
  if (first.first)
    options.diagnose(MP_SEVERITY_ERROR, abridge(first.second));
  return first.first;
}
