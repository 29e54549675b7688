#include "mp/Analysis/Numerics/Summation.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

Summation Summation::sequential() {
  return Summation().addChain(Formula::length(), "terms in increasing order");
}

Summation Summation::inBlocks(Type acc) {
  if (!sumsInBlocks(acc))
    return sequential();
  Formula length = Formula::length();
  return Summation()
      .addChain(min(length, kBlockTerms), "terms in increasing order")
      .addChain(ceilDiv(min(length, kGroupTerms), kBlockTerms), "blocks")
      .addTreeOfGroups();
}

Summation Summation::inRowOrder() {
  Formula length = Formula::length();
  return Summation()
      .addChain(ceilDiv(min(length, kGroupTerms), kRowChains),
                "terms that lie " + Twine(kRowChains) + " apart")
      .addTree(min(length, kRowChains), "chains")
      .addTreeOfGroups();
}

Summation Summation::unknown() {
  Summation order = sequential();
  order.stages = {"any order"};
  order.when = "the order is not known";
  return order;
}

Summation Summation::onTensorCores(FloatType operand) {
  Summation order;
  order.addChain(ceilDiv(Formula::length(), kTensorCoreStep),
                 "steps of " + Twine(kTensorCoreStep) + " terms");
  order.arithmetic = Arithmetic::TensorCores;
  order.tensorCoreOperand = operand;
  order.fusesProducts = true;
  return order;
}

Summation &Summation::addChain(const Formula &length, const Twine &items) {
  if (!length.is(1))
    stages.push_back(("a chain of " + length.getText() + " " + items).str());
  // A chain may start from zero, but adding to that rounds nothing.
  additions = additions + (length - 1);
  return *this;
}

Summation &Summation::addTree(const Formula &width, const Twine &items) {
  if (!width.is(1))
    stages.push_back(("a tree of " + width.getText() + " " + items).str());
  additions = additions + ceilLog2(width);
  return *this;
}

Summation &Summation::addTreeOfGroups() {
  return addTree(ceilDiv(Formula::length(), kGroupTerms), "groups");
}

// Stages that a short sum leaves idle add zeros.
Formula Summation::getDepth() const {
  return min(Formula::length() - 1, additions);
}

/// Orders at least as deep as those that the back ends give `op`.
template <typename Op>
static std::vector<Summation> getProductOrders(Op op, bool hasScales,
                                               bool isGpu) {
  if (op.getReassociate() || !sumsInBlocks(op.getAcc()))
    return {Summation::unknown()};
  Formula length = Formula::length();
  std::vector orders = {Summation::inBlocks(op.getAcc())};
  if (hasScales)
    orders.front() = Summation()
                         .addChain(min(length, kGroupTerms), "terms at most")
                         .addTreeOfGroups();
  // A GPU's few rows give each thread one chain.
  constexpr int64_t kLeastThreads = 32, kOtherAdditions = 32;
  if (isGpu)
    orders.push_back(Summation().addChain(
        ceilDiv(length, kLeastThreads) + kOtherAdditions, "terms at most"));
  for (Summation &order : orders)
    order.when = Summation::unknown().when;
  return orders;
}

std::vector<Summation> mp::getAllowedOrders(Operation *op,
                                            bool hasTensorCores) {
  std::vector orders = {Summation::unknown()};
  if (isa<RowOpInterface>(op) || op->getNumOperands() < 2)
    return orders;
  auto packed = dyn_cast<PackedType>(op->getOperand(1).getType());
  bool hasScales = packed && packed.hasScales();
  TypeSwitch<Operation *>(op).Case<MatmulOp, LinearOp>([&](auto product) {
    orders = getProductOrders(product, hasScales, hasTensorCores);
  });
  for (Summation &order : orders) {
    order.scalesParts = hasScales;
    if (op->hasAttr("flush_subnormals") || op->hasAttr(kFlushSubnormalsAttr))
      order.arithmetic = Arithmetic::Flushing;
  }
  bool isMp = isa_and_present<MPDialect>(op->getDialect()), hasBF16 = false;
  if (!hasTensorCores ||
      (isMp && !isa<MatmulOp, LinearOp, AttentionOp, AttentionGradOp>(op)))
    return orders;

  // Linalg may have widened its operands beforehand, so any could be f16.
  for (Value factor : op->getOperands().take_front(isMp ? 2 : 0)) {
    if (getValueType(factor).getIntOrFloatBitWidth() > 16)
      return orders;
    hasBF16 |= getValueType(factor).isBF16();
  }
  MLIRContext *context = op->getContext();
  orders.push_back(
      Summation::onTensorCores(hasBF16 ? FloatType(BFloat16Type::get(context))
                                       : FloatType(Float16Type::get(context))));
  return orders;
}
