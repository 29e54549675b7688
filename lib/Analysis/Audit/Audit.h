// What the checks of mp-audit share.

#ifndef MP_LIB_ANALYSIS_AUDIT_AUDIT_H
#define MP_LIB_ANALYSIS_AUDIT_AUDIT_H

#include "mp/Analysis/Range/Rules.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace mlir::mp {

enum class Finding {
  AccumulatorOverflow,
  NarrowAccumulator,
  CastOverflow,
  ArithmeticOverflow,
  OnePassVariance,
  ZeroEpsilon,
  OffsetWrap,
  DoubleRounding,
};

struct Audit {
  void report(Operation *op, Finding finding, const std::string &message,
              const std::string &cure);

  RangeQuery at(Operation *op) const { return {op, ranges}; }
  /// Whether it is worth a report that `range` exceeds a limit.
  bool heeds(const NumericRange &range) const {
    return isStrict || range.isReached();
  }

  const RangeAnalysis &ranges;
  const bool isStrict, areErrors;
  /// The names of the findings that are left out everywhere.
  ArrayRef<std::string> ignored;
  /// The location and the message of each report.
  std::set<std::pair<const void *, std::string>> reported = {};
};

/// Each looks at one op, and at those that it leads back to.
void checkAccumulator(Audit &audit, Operation *op);
void checkOverflow(Audit &audit, Operation *op);
void checkDoubleRounding(Audit &audit, Operation *op);
void checkVariance(Audit &audit, Operation *op);
void checkEpsilon(Audit &audit, Operation *op);
void checkOffsets(Audit &audit, Operation *op);

/// Of an integer, or of the elements of a tensor of them.
inline unsigned getWidth(Value value) {
  return ConstantIntRanges::getStorageBitwidth(getElementTypeOrSelf(value));
}

/// The `acc` of an mp op, or null unless `op` has one that is a float.
FloatType getFloatAcc(Operation *op);

/// `value` rounded to nearest in `type`, or infinity if it overflows.
double roundTo(double value, Type type);

/// The results of `op`, if it is an integer sum, difference, product or left
/// shift, before they wrap.
std::optional<NumericRange> getUnwrapped(Operation *op, bool isUnsigned,
                                         const RangeQuery &range);

/// "can be anywhere in [0, 70000]", or that nothing bounds it.
std::string describe(const NumericRange &range);

} // namespace mlir::mp

#endif // MP_LIB_ANALYSIS_AUDIT_AUDIT_H
