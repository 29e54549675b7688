#include "Orders.h"

#include "Gemv/Gemv.h"
#include "mp/Analysis/Numerics/Summation.h"

using namespace mlir;
using namespace mlir::mp;

/// `calls` are those that sum so, if others have another order.
static void recordOrder(const Blocks &blocks, Summation order,
                        SumCondition calls = SumCondition::LargeM) {
  ContractOp op = blocks.problem.op;
  if (op.isInteger())
    return;
  if (std::optional<int64_t> rows = op.getMirroredFrom();
      rows && op.getReassociate()) {
    order.when = SumCondition::OneColumn;
    order.rows = *rows;
  } else if (blocks.layout == RhsLayout::AlongKUnordered &&
             blocks.maxSmallM > 0) {
    order.when = calls;
    order.rows = blocks.maxSmallM;
  }
  order.fusesProducts = blocks.problem.dot.isFused();
  recordSum(op, order);
}

/// One item for each `per` terms of a group, or of a sum that has no groups.
static ItemCount countInGroup(ContractOp op, int64_t per) {
  return sumsInBlocks(op.getAccType()) ? ItemCount::within(kGroupTerms, per)
                                       : ItemCount{.per = per};
}

void mp::recordChain(const Blocks &blocks) {
  ContractOp op = blocks.problem.op;
  Summation order = Summation::inBlocks(op.getAccType());
  if (op.hasScales()) {
    order =
        Summation()
            .addChain(SumItems::TermsInIncreasingOrder,
                      {.most = blocks.segment})
            .addChain(SumItems::ScaledParts, countInGroup(op, blocks.segment))
            .addTreeOfGroups();
    order.scalesParts = true;
  }
  recordOrder(blocks, order);
}

void mp::recordSmallProduct(const Problem &problem) {
  ContractOp op = problem.op;
  Summation order = Summation::inBlocks(op.getAccType());
  order.fusesProducts = problem.dot.isFused();
  if (op.getReassociate())
    order.when = SumCondition::SmallProducts;
  recordSum(op, order);
}

void mp::recordDots(const Blocks &blocks) {
  ContractOp op = blocks.problem.op;
  int64_t block = blocks.schedule.few.blockK,
          lanes = Gemv::getDotLanes(blocks.problem);
  Summation order;
  order.addChain(SumItems::InterleavedTerms, ItemCount::within(block, lanes))
      .addTree(SumItems::Lanes, ItemCount::exactly(lanes));
  if (blocks.schedule.getGroupSteps(op) != block)
    order.addChain(SumItems::Blocks, countInGroup(op, block));
  if (sumsInBlocks(op.getAccType()))
    order.addTreeOfGroups();
  recordOrder(blocks, order, SumCondition::SmallM);
}

void mp::recordAmx(const Blocks &blocks) {
  int64_t group = blocks.problem.dot.getDotK();
  Summation order;
  order.addChain(SumItems::InterleavedTerms, {group, kAmxSide})
      .addTree(SumItems::Chains, ItemCount::exactly(group))
      .addChain(SumItems::Steps,
                countInGroup(blocks.problem.op, group * kAmxSide))
      .addTreeOfGroups();
  if (blocks.problem.dot.hasAmx())
    order.arithmetic = Arithmetic::Flushing;
  recordOrder(blocks, order);
}
