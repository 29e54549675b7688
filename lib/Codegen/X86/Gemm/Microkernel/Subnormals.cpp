#include "Subnormals.h"

#include "mp/Support/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::mp;

// A key is a magnitude less one, modulo 2^15, which makes zero the greatest.
constexpr int64_t kKeyMask = 0x7fff;
constexpr int64_t kFractionBits = 7, kBias = 127;

SmallVector<Value> ExponentSearch::start() const {
  if (!isNeeded)
    return {};
  return {e.intConstant(type, kKeyMask)};
}

SmallVector<Value> ExponentSearch::add(ValueRange state,
                                       ValueRange vectors) const {
  if (!isNeeded)
    return {};
  SmallVector<Bits> keys;
  for (Value packed : vectors)
    keys.push_back((Bits(e, vector::BitCastOp::create(e, type, packed)) - 1) &
                   kKeyMask);
  // As a tree, so that a loop waits for one minimum in each iteration.
  for (size_t i = 0; i + 1 < keys.size(); i += 2)
    keys.push_back(keys[i].min(keys[i + 1]));
  return {keys.back().min(Bits(e, state.front()))};
}

Index ExponentSearch::finish(ValueRange state) const {
  Value key = vector::ReductionOp::create(e, vector::CombiningKind::MINUI,
                                          state.front());
  return (e.toIndex(key) + 1) / (1 << kFractionBits);
}

Value mp::cannotFlush(Index lhsExponent, Index rhsExponent) {
  constexpr int64_t kLeastNormal = 1 - kBias;
  return lhsExponent.getEmitter().both(min(lhsExponent, rhsExponent) > 0,
                                       lhsExponent + rhsExponent >=
                                           kLeastNormal + 2 * kFractionBits +
                                               2 * kBias);
}
