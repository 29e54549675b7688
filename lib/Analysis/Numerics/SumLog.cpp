#include "mp/Analysis/Numerics/SumLog.h"

#include "mp/Dialect/Kernel/IR/KernelOps.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

OwningOpRef<ModuleOp> SumLog::watchCopyOf(ModuleOp source) {
  MLIRContext *context = source.getContext();
  context->loadDialect<KernelDialect>();
  IRMapping copies;
  auto copy = cast<ModuleOp>(source->clone(copies));
  source.walk([&](Operation *op) {
    if (!isa_and_present<MPDialect>(op->getDialect()) &&
        !isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
      return;
    copies.lookup(op)->setLoc(FusedLoc::get(
        op->getLoc(), SourceOpAttr::get(context, entries.size()), context));
    entries.try_emplace(op);
  });
  return copy;
}

void SumLog::collect(ModuleOp lowered) {
  lowered.walk([&](SumOrderOp record) {
    // After inlining, the callee's location is the first.
    auto link = record.getLoc()->findInstanceOf<FusedLocWith<SourceOpAttr>>();
    if (link && link.getMetadata().getNumber() < entries.size())
      entries.begin()[link.getMetadata().getNumber()].second.push_back(
          Summation::get(record.getOrder()));
  });
}

/// The sums along a row that the formula of `op` has.
static int64_t countSums(Operation *op) {
  return TypeSwitch<Operation *, int64_t>(op)
      .Case([](LayerNormOp) { return 3; })
      .Case<LayerNormGradOp, RmsNormGradOp>([](auto) { return 2; })
      .Default(int64_t{0});
}

std::vector<Summation> SumLog::getOrders(Operation *op) const {
  const auto *found = entries.find(op);
  if (found == entries.end())
    return {};
  ArrayRef<Summation> recorded = found->second;
  auto isAlongRow = [](const Summation &order) { return !order.isAcrossRows; };
  if (llvm::count_if(recorded, isAlongRow) < countSums(op))
    return {};
  std::vector<Summation> distinct;
  for (const Summation &order : recorded)
    if (!llvm::is_contained(distinct, order))
      distinct.push_back(order);
  return distinct;
}
