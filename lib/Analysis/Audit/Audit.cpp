// The mp-audit pass: its options, and the form of a finding.

#include "Audit.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mp/Analysis/Passes.h"

#include <array>

namespace mlir::mp {
#define GEN_PASS_DEF_AUDITPASS
#include "mp/Analysis/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

/// In the order of `Finding`.
static constexpr std::array<llvm::StringLiteral, 8> kNames = {
    "accumulator-overflow", "narrow-accumulator", "cast-overflow",
    "arithmetic-overflow",  "one-pass-variance",  "zero-epsilon",
    "offset-wrap",          "double-rounding"};

FloatType mp::getFloatAcc(Operation *op) {
  auto acc = isa_and_present<MPDialect>(op->getDialect())
                 ? op->getAttrOfType<TypeAttr>("acc")
                 : nullptr;
  return acc ? dyn_cast<FloatType>(acc.getValue()) : nullptr;
}

double mp::roundTo(double value, Type type) {
  APFloat rounded(value);
  bool isInexact;
  APFloat::opStatus status =
      rounded.convert(cast<FloatType>(type).getFloatSemantics(),
                      APFloat::rmNearestTiesToEven, &isInexact);
  if (status & APFloat::opOverflow || !rounded.isFinite())
    return kInfinity;
  rounded.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven,
                  &isInexact);
  return rounded.convertToDouble();
}

std::string mp::describe(const NumericRange &range) {
  if (!range.isFinite())
    return "has no known bound";
  std::string ends = range.str();
  if (range.isConstant())
    return "is " + ends.substr(1, ends.find(',') - 1);
  return (range.isReached() ? "ranges over " : "is only known to be in ") +
         ends;
}

static LogicalResult verifyName(StringRef name, Location loc) {
  if (llvm::is_contained(kNames, name))
    return success();
  return emitError(loc) << "mp-audit has no finding '" << name
                        << "': the findings are " << llvm::join(kNames, ", ");
}

static LogicalResult verifyIgnored(Operation *op) {
  auto names = op->getAttrOfType<ArrayAttr>(kAuditIgnoreAttr);
  if (!names)
    return success();
  return success(
      llvm::all_of(names.getAsValueRange<StringAttr>(), [&](StringRef name) {
        return succeeded(verifyName(name, op->getLoc()));
      }));
}

static bool isIgnoredAt(Operation *op, StringRef name) {
  for (; op; op = op->getParentOp())
    if (auto names = op->getAttrOfType<ArrayAttr>(kAuditIgnoreAttr))
      if (llvm::is_contained(names, StringAttr::get(op->getContext(), name)))
        return true;
  return false;
}

void Audit::report(Operation *op, Finding finding, const std::string &message,
                   const std::string &cure) {
  StringRef name = kNames[llvm::to_underlying(finding)];
  if (isIgnoredAt(op, name) || llvm::is_contained(ignored, name))
    return;
  // The body of a named op is not in the source.
  while (isa<UnknownLoc>(op->getLoc()) && op->getParentOp())
    op = op->getParentOp();
  // One line of a model can be many ops.
  if (!reported.emplace(op->getLoc().getAsOpaquePointer(), message).second)
    return;
  InFlightDiagnostic diagnostic =
      areErrors ? emitError(op->getLoc()) : emitWarning(op->getLoc());
  diagnostic << message << " [" << name << "]";
  diagnostic.attachNote() << "cure: " << cure;
}

namespace {

struct AuditPass : mp::impl::AuditPassBase<AuditPass> {
  using AuditPassBase::AuditPassBase;

  LogicalResult verifyOptions() {
    Operation *root = getOperation();
    if (maxDynamicSize < 1)
      return emitError(root->getLoc(), "max-dynamic-size must be at least 1");
    if (!(maxMagnitude >= 0))
      return emitError(root->getLoc(), "max-magnitude must not be negative");
    bool isValid = true;
    for (const std::string &name : ignore)
      isValid &= succeeded(verifyName(name, root->getLoc()));
    root->walk([&](Operation *op) { isValid &= succeeded(verifyIgnored(op)); });
    return success(isValid);
  }

  void runOnOperation() override {
    if (failed(verifyOptions()))
      return signalPassFailure();
    RangeOptions options{.ignoresCancellation = true,
                         .maxDynamicSize = maxDynamicSize.getValue()};
    if (maxMagnitude > 0)
      options.maxMagnitude = maxMagnitude.getValue();
    RangeAnalysis ranges(getOperation(), options);
    Audit audit{ranges, strict, errors, *ignore};
    getOperation()->walk([&](Operation *op) {
      if (op != getOperation() && ranges.mayRun(op))
        for (auto check : {checkAccumulator, checkOverflow, checkDoubleRounding,
                           checkVariance, checkEpsilon, checkOffsets})
          check(audit, op);
    });
    markAllAnalysesPreserved();
    if (errors && !audit.reported.empty())
      signalPassFailure();
  }
};

} // namespace
