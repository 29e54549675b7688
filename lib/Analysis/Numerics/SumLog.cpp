#include "mp/Analysis/Numerics/SumLog.h"

#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;

OwningOpRef<ModuleOp> SumLog::watchCopyOf(ModuleOp source) {
  IRMapping copies;
  auto copy = cast<ModuleOp>(source->clone(copies));
  source.walk([&](Operation *op) {
    if (isa_and_present<MPDialect>(op->getDialect()) ||
        isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
      copies.lookup(op)->setLoc(OpaqueLoc::get(&entries[op], op->getLoc()));
  });
  return copy;
}

void mp::recordSum(Location loc, const Summation &order) {
  // After inlining, the callee's location is the first.
  auto link = loc->findInstanceOf<OpaqueLoc>();
  auto *entry =
      link ? OpaqueLoc::getUnderlyingLocationOrNull<SumLog::Entry *>(link)
           : nullptr;
  if (!entry)
    return;
  std::scoped_lock lock(entry->mutex);
  entry->orders.push_back(order);
}

/// The sums along a row that the formula of `op` has.
static int64_t countSums(Operation *op) {
  return TypeSwitch<Operation *, int64_t>(op)
      .Case([](LayerNormOp) { return 3; })
      .Case<LayerNormGradOp, RmsNormGradOp>([](auto) { return 2; })
      .Default(int64_t{0});
}

std::vector<Summation> SumLog::getOrders(Operation *op) const {
  auto found = entries.find(op);
  if (found == entries.end())
    return {};
  ArrayRef<Summation> recorded = found->second.orders;
  auto isAlongRow = [](const Summation &order) { return !order.isAcrossRows; };
  if (llvm::count_if(recorded, isAlongRow) < countSums(op))
    return {};
  std::vector<Summation> distinct;
  for (const Summation &order : recorded)
    if (llvm::none_of(distinct, [&](const Summation &other) {
          return std::tie(order.stages, order.when, order.arithmetic) ==
                 std::tie(other.stages, other.when, other.arithmetic);
        }))
      distinct.push_back(order);
  return distinct;
}
