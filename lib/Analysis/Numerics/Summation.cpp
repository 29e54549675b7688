#include "mp/Analysis/Numerics/Summation.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

Formula ItemCount::getFormula() const {
  if (least == most)
    return least;
  Formula count = ceilDiv(Formula::length(), per) * times;
  if (least > 1)
    count = max(count, least);
  return most ? min(count, most) : count;
}

Summation Summation::get(SumOrderAttr attribute) {
  std::vector<SumStage> stages;
  for (SumStageAttr s : attribute.getStages())
    stages.push_back({s.getShape(),
                      s.getItems(),
                      {s.getPer(), s.getMost(), s.getLeast(), s.getTimes()}});
  return {std::move(stages),          attribute.getWhen(),
          attribute.getRows(),        attribute.getArithmetic(),
          attribute.getOperand(),     attribute.getFusesProducts(),
          attribute.getScalesParts(), attribute.getAcrossRows()};
}

void mp::recordSum(Operation *sum, const Summation &order) {
  auto function = sum->getParentOfType<FunctionOpInterface>();
  OpBuilder b(function.back().getTerminator());
  auto stages = llvm::map_to_vector(order.stages, [&](const SumStage &stage) {
    auto [per, most, least, times] = stage.count;
    return b.getAttr<SumStageAttr>(stage.shape, stage.items, per, most, least,
                                   times);
  });
  SumOrderOp::create(
      b, sum->getLoc(),
      b.getAttr<SumOrderAttr>(stages, order.when, order.rows, order.arithmetic,
                              order.tensorCoreOperand, order.fusesProducts,
                              order.scalesParts, order.isAcrossRows));
}

Summation Summation::sequential() {
  return Summation().addChain(SumItems::TermsInIncreasingOrder, {});
}

Summation Summation::inBlocks(Type acc) {
  if (!sumsInBlocks(acc))
    return sequential();
  return Summation()
      .addChain(SumItems::TermsInIncreasingOrder, {.most = kBlockTerms})
      .addChain(SumItems::Blocks, ItemCount::within(kGroupTerms, kBlockTerms))
      .addTreeOfGroups();
}

Summation Summation::inRowOrder() {
  return Summation()
      .addChain(SumItems::InterleavedTerms,
                ItemCount::within(kGroupTerms, kRowChains))
      .addTree(SumItems::Chains, {.most = kRowChains})
      .addTreeOfGroups();
}

Summation Summation::unknown() {
  Summation order;
  order.stages = {{SumShape::Any, SumItems::TermsAtMost, {}}};
  order.when = SumCondition::Unknown;
  return order;
}

Summation Summation::onTensorCores(FloatType operand) {
  Summation order;
  order.addChain(SumItems::Steps, {.per = kTensorCoreStep});
  order.arithmetic = Arithmetic::TensorCores;
  order.tensorCoreOperand = operand;
  order.fusesProducts = true;
  return order;
}

Summation &Summation::addChain(SumItems items, ItemCount count) {
  if (count.most != 1)
    stages.push_back({SumShape::Chain, items, count});
  return *this;
}

Summation &Summation::addTree(SumItems items, ItemCount count) {
  if (count.most != 1)
    stages.push_back({SumShape::Tree, items, count});
  return *this;
}

Summation &Summation::addTreeOfGroups() {
  return addTree(SumItems::Groups, {.per = kGroupTerms});
}

Formula Summation::getDepth() const {
  Formula additions;
  for (const SumStage &stage : stages) {
    Formula count = stage.count.getFormula();
    // A chain may start from zero, but adding to that rounds nothing.
    additions = additions +
                (stage.shape == SumShape::Tree ? ceilLog2(count) : count - 1);
  }
  // Stages that a short sum leaves idle add zeros.
  return min(Formula::length() - 1, additions);
}

/// Orders at least as deep as those that the back ends give `op`.
template <typename Op>
static std::vector<Summation> getProductOrders(Op op, bool hasScales,
                                               bool isGpu) {
  if (op.getReassociate() || !sumsInBlocks(op.getAcc()))
    return {Summation::unknown()};
  std::vector orders = {Summation::inBlocks(op.getAcc())};
  if (hasScales)
    orders.front() = Summation()
                         .addChain(SumItems::TermsAtMost, {.most = kGroupTerms})
                         .addTreeOfGroups();
  // A GPU's GEMV gives each thread one chain.
  constexpr int64_t kLeastThreads = 32, kOtherAdditions = 32;
  if (isGpu)
    orders.push_back(
        Summation()
            .addChain(SumItems::TermsAtMost, {.per = kLeastThreads})
            .addChain(SumItems::Threads,
                      ItemCount::exactly(kOtherAdditions + 1)));
  for (Summation &order : orders)
    order.when = SumCondition::Unknown;
  return orders;
}

std::vector<Summation> mp::getAllowedOrders(Operation *op,
                                            bool hasTensorCores) {
  std::vector orders = {Summation::unknown()};
  if (isa<RowOpInterface>(op) || op->getNumOperands() < 2)
    return orders;
  auto packed = dyn_cast<PackedType>(op->getOperand(1).getType());
  bool hasScales = packed && packed.hasScales();
  TypeSwitch<Operation *>(op).Case<MatmulOp, LinearOp, ConvOp>(
      [&](auto product) {
        orders = getProductOrders(product, hasScales, hasTensorCores);
      });
  for (Summation &order : orders) {
    order.scalesParts = hasScales;
    if (op->hasAttr("flush_subnormals") || op->hasAttr(kFlushSubnormalsAttr))
      order.arithmetic = Arithmetic::Flushing;
  }
  bool isMp = isa_and_present<MPDialect>(op->getDialect()), hasBF16 = false;
  if (!hasTensorCores ||
      (isMp &&
       !isa<MatmulOp, LinearOp, ConvOp, AttentionOp, AttentionGradOp>(op)))
    return orders;

  // Linalg may have widened its operands beforehand, so any could be f16.
  for (Value operand : op->getOperands().take_front(isMp ? 2 : 0)) {
    if (getValueType(operand).getIntOrFloatBitWidth() > 16)
      return orders;
    hasBF16 |= getValueType(operand).isBF16();
  }
  MLIRContext *context = op->getContext();
  orders.push_back(
      Summation::onTensorCores(hasBF16 ? FloatType(BFloat16Type::get(context))
                                       : FloatType(Float16Type::get(context))));
  return orders;
}
