#include "Orders.h"

#include "mp/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

/// `batches` says which calls sum so, if others have another order.
static void recordOrder(const Blocks &blocks, Summation order, bool flushes,
                        StringRef batches = "there are more than") {
  ContractOp op = blocks.problem.op;
  if (op.isInteger())
    return;
  if (auto when = op->getAttrOfType<StringAttr>(kWhenAttr))
    order.when = when.str();
  else if (blocks.layout == RhsLayout::AlongKUnordered && blocks.fewRows > 0)
    order.when = (batches + " " + Twine(blocks.fewRows) + " rows").str();
  order.fusesProducts = blocks.problem.multiplier.isFused();
  if (flushes)
    order.arithmetic = Arithmetic::Flushing;
  recordSum(op.getLoc(), order);
}

void mp::recordChain(const Blocks &blocks) {
  Formula length = Formula::length();
  Summation order;
  order.scalesParts = ContractOp(blocks.problem.op).hasScales();
  if (order.scalesParts)
    order.addChain(min(length, blocks.segment), "terms in increasing order")
        .addChain(ceilDiv(length, blocks.segment), "scaled parts");
  else if (blocks.problem.multiplier.getGroup() > 1)
    order.addChain(length, "terms, the odd one of each pair first");
  else
    order = Summation::sequential();
  recordOrder(blocks, order, blocks.problem.multiplier.flushesSubnormals());
}

void mp::recordDots(const Blocks &blocks) {
  const Schedule &schedule = blocks.schedule;
  Formula length = Formula::length();
  int64_t group = blocks.problem.multiplier.getGroup(),
          block = schedule.few.blockK * group;
  recordOrder(
      blocks,
      Summation()
          .addChain(ceilDiv(min(length, block), schedule.lanes * group) * group,
                    "terms in each lane")
          .addTree(schedule.lanes, "lanes")
          .addChain(ceilDiv(length, block), "blocks"),
      blocks.problem.multiplier.flushesSubnormals(), "there are at most");
}

void mp::recordSquares(const Blocks &blocks) {
  Formula length = Formula::length();
  int64_t group = blocks.problem.multiplier.getGroup();
  recordOrder(
      blocks,
      Summation()
          .addChain(min(ceilDiv(length, group), kMatrixSide), "alternate terms")
          .addTree(group, "chains")
          .addChain(ceilDiv(length, group * kMatrixSide),
                    "steps of " + Twine(group * kMatrixSide) + " terms"),
      blocks.problem.multiplier.hasMatrixInstruction());
}
