#include "mp/Codegen/Utils/Combiner.h"

#include "mp/Codegen/Utils/Access.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;
using arith::AtomicRMWKind;

Combiner::Combiner(Emitter &e, AtomicRMWKind kind, Value init)
    : e(e), kind(kind), type(init.getType()) {
  FloatAttr constant;
  if (!matchPattern(init, m_Constant(&constant)) || constant.getValue().isNaN())
    return;
  if (kind == AtomicRMWKind::maxnumf) {
    this->kind = AtomicRMWKind::maximumf;
    wins = arith::CmpFPredicate::OGT;
  } else if (kind == AtomicRMWKind::minnumf) {
    this->kind = AtomicRMWKind::minimumf;
    wins = arith::CmpFPredicate::OLT;
  }
}

Value Combiner::getIdentity(int64_t lanes) const {
  // Upstream's infinity would be NaN in a type without one.
  auto floatType = dyn_cast<FloatType>(type);
  bool isFinite =
      floatType && !APFloat::semanticsHasInf(floatType.getFloatSemantics());
  Value identity =
      kind == AtomicRMWKind::addf
          ? e.floatConstant(type, -0.0)
          : arith::getIdentityValue(kind, type, e, e.getLoc(), isFinite);
  return broadcast(e, identity, lanes);
}

Value Combiner::operator()(Value sofar, Value next) const {
  if (wins)
    return e.where(e.compare(*wins, next, sofar), next, sofar);
  if (kind == AtomicRMWKind::addf)
    return arith::AddFOp::create(e, sofar, next,
                                 arith::FastMathFlags::contract);
  return arith::getReductionOp(kind, e, e.getLoc(), sofar, next);
}
