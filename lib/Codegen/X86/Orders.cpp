#include "Orders.h"

#include "mp/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

static void recordOrder(const Blocks &blocks, Summation order,
                        StringRef batches) {
  ContractOp op = blocks.problem.op;
  if (op.isInteger())
    return;
  if (auto when = op->getAttrOfType<StringAttr>(kWhenAttr))
    order.when = when.str();
  else if (blocks.layout == RhsLayout::AlongKUnordered)
    order.when = (batches + " " + Twine(blocks.fewRows) + " rows").str();
  order.fusesProducts = blocks.problem.multiplier.isFused();
  if (blocks.problem.multiplier.flushesSubnormals())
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
  recordOrder(blocks, order, "there are more than");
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
      "there are at most");
}
