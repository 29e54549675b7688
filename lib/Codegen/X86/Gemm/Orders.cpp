#include "Orders.h"

#include "Gemv/Gemv.h"
#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

/// `batches` says which calls sum so, if others have another order.
static void recordOrder(const Blocks &blocks, Summation order,
                        StringRef batches = "there are more than") {
  ContractOp op = blocks.problem.op;
  if (op.isInteger())
    return;
  if (auto when = op->getAttrOfType<StringAttr>(kWhenAttr))
    order.when = when.str();
  else if (blocks.layout == RhsLayout::AlongKUnordered && blocks.maxSmallM > 0)
    order.when = (batches + " " + Twine(blocks.maxSmallM) + " rows").str();
  order.fusesProducts = blocks.problem.dot.isFused();

  recordSum(op.getLoc(), order);
}

/// The terms of one group, or of all if the sum has no groups.
static Formula getGroupLength(ContractOp op) {
  return sumsInBlocks(op.getAccType()) ? min(Formula::length(), kGroupTerms)
                                       : Formula::length();
}

void mp::recordChain(const Blocks &blocks) {
  ContractOp op = blocks.problem.op;
  Summation order = Summation::inBlocks(op.getAccType());
  if (op.hasScales()) {
    order = Summation()
                .addChain(min(Formula::length(), blocks.segment),
                          "terms in increasing order")
                .addChain(ceilDiv(getGroupLength(op), blocks.segment),
                          "scaled parts")
                .addTreeOfGroups();
    order.scalesParts = true;
  }
  recordOrder(blocks, order);
}

void mp::recordSmallProduct(const Problem &problem) {
  Summation order = Summation::inBlocks(ContractOp(problem.op).getAccType());
  order.fusesProducts = problem.dot.isFused();
  if (ContractOp(problem.op).getReassociate())
    order.when = "the products are small";
  recordSum(ContractOp(problem.op).getLoc(), order);
}

void mp::recordDots(const Blocks &blocks) {
  ContractOp op = blocks.problem.op;
  int64_t block = blocks.schedule.few.blockK,
          lanes = Gemv::getDotLanes(blocks.problem);
  Summation order;
  order
      .addChain(ceilDiv(min(Formula::length(), block), lanes),
                "terms in each lane")
      .addTree(lanes, "lanes");
  if (blocks.schedule.getGroupSteps(op) != blocks.schedule.few.blockK)
    order.addChain(ceilDiv(getGroupLength(op), block), "blocks");
  if (sumsInBlocks(op.getAccType()))
    order.addTreeOfGroups();
  recordOrder(blocks, order, "there are at most");
}

void mp::recordSquares(const Blocks &blocks) {
  Formula length = Formula::length();
  int64_t group = blocks.problem.dot.getDotK();
  Summation order;
  order.addChain(min(ceilDiv(length, group), kMatrixSide), "alternate terms")
      .addTree(group, "chains")
      .addChain(ceilDiv(getGroupLength(blocks.problem.op), group * kMatrixSide),
                "steps of " + Twine(group * kMatrixSide) + " terms")
      .addTreeOfGroups();
  if (blocks.problem.dot.hasAmx())
    order.arithmetic = Arithmetic::Flushing;
  recordOrder(blocks, order);
}
