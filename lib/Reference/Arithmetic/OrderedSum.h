// A float sum, in the order that contractions and bags define.

#ifndef MP_LIB_REFERENCE_ARITHMETIC_ORDEREDSUM_H
#define MP_LIB_REFERENCE_ARITHMETIC_ORDEREDSUM_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/APFloat.h"

#include <vector>

namespace mlir::mp::reference {

/// Takes the terms one by one, and adds them in the blocked order, or in one
/// chain from +0 if `acc` does not take that order.
class OrderedSum {
public:
  explicit OrderedSum(FloatType acc);

  void add(const APFloat &term);
  void addProduct(const APFloat &a, const APFloat &b, bool isFused);

  int64_t getLength() const { return length; }
  APFloat getTotal() const;

private:
  /// Closes the block and the group that are full.
  void startTerm();

  bool isBlocked;
  int64_t length = 0;
  APFloat block, group;
  std::vector<APFloat> fullGroups;
};

} // namespace mlir::mp::reference

#endif // MP_LIB_REFERENCE_ARITHMETIC_ORDEREDSUM_H
