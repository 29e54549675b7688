#include "OrderedSum.h"

#include "mp/Analysis/Numerics/Summation.h"

#include <bit>

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::reference;

OrderedSum::OrderedSum(FloatType acc)
    : isBlocked(sumsInBlocks(acc)),
      block(APFloat::getZero(acc.getFloatSemantics())), group(block) {}

static APFloat takeAndClear(APFloat &sum) {
  return std::exchange(sum, APFloat::getZero(sum.getSemantics()));
}

void OrderedSum::startTerm() {
  if (isBlocked && length > 0 && length % kBlockTerms == 0) {
    group = group + takeAndClear(block);
    if (length % kGroupTerms == 0)
      fullGroups.push_back(takeAndClear(group));
  }
  ++length;
}

void OrderedSum::add(const APFloat &term) {
  startTerm();
  block = block + term;
}

void OrderedSum::addProduct(const APFloat &a, const APFloat &b, bool isFused) {
  if (!isFused)
    return add(a * b);
  startTerm();
  APFloat next = a;
  next.fusedMultiplyAdd(b, block, APFloat::rmNearestTiesToEven);
  block = std::move(next);
}

/// The tree whose leaves are `leaves` and then `last`.
static APFloat addInTree(ArrayRef<APFloat> leaves, const APFloat &last) {
  if (leaves.empty())
    return last;
  size_t left = std::bit_floor(leaves.size());
  return addInTree(leaves.take_front(left - 1), leaves[left - 1]) +
         addInTree(leaves.drop_front(left), last);
}

APFloat OrderedSum::getTotal() const {
  return isBlocked ? addInTree(fullGroups, group + block) : block;
}
