#include "Describe.h"

#include "mp/Dialect/MP/IR/Attributes.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mp;
using namespace mlir::mp::numerics;

long double ResultContract::evaluate(int64_t length,
                                     llvm::StringMap<long double> names) const {
  auto getValue = [&](StringRef quantity) {
    long double sum = 0;
    for (StringRef name : llvm::split(quantity, " + "))
      sum += name.empty() ? 1 : names.at(name);
    return sum;
  };
  long double total = 0;
  for (const auto &[factor, quantity] : terms)
    total += factor.evaluate(length) * getValue(quantity);
  names["error"] = total;
  bool holds = llvm::all_of(limits, [&](const auto &limit) {
    return getValue(limit.first) <= limit.second;
  });
  return holds ? total : std::numeric_limits<long double>::infinity();
}

std::optional<OpContract> OpContract::get(Operation *op,
                                          std::vector<Summation> orders) {
  OpContract contract;
  contract.name = op->getName().getStringRef();
  if (auto location = op->getLoc()->findInstanceOf<FileLineColLoc>())
    contract.line = location.getLine();
  contract.orders = std::move(orders);
  for (auto family : {describeAttention, describeCast, describeContraction,
                      describeEmbedding, describeNorm})
    if (family(op, contract))
      return contract;
  return std::nullopt;
}

/// Whether `op` leaves the order or the arithmetic of its sums to the target.
static bool frees(Operation *op) {
  auto hasFlag = [](auto product) {
    return product.getReassociate() || product.getFlushSubnormals();
  };
  auto regroups = [](arith::ArithFastMathInterface sum) -> WalkResult {
    return failure(isa<arith::AddFOp, arith::SubFOp, math::FmaOp>(sum) &&
                   bitEnumContainsAll(sum.getFastMathFlagsAttr().getValue(),
                                      arith::FastMathFlags::reassoc));
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case<MatmulOp, LinearOp, ConvOp>(hasFlag)
      .Default([&](Operation *) {
        return op->hasAttr(kFlushSubnormalsAttr) ||
               op->walk(regroups).wasInterrupted();
      });
}

Contract Contract::get(func::FuncOp kernel, StringRef target, Hardware hardware,
                       const SumLog &sums, std::vector<Guard> guards) {
  Contract contract{
      kernel.getName().str(), target.str(), {}, std::move(guards)};
  SymbolTableCollection symbols;
  DenseSet<Operation *> seen = {kernel};
  auto visit = [&](auto &self, Operation *function) -> void {
    function->walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op)) {
        Operation *callee =
            symbols.lookupNearestSymbolFrom(op, call.getCalleeAttr());
        if (seen.insert(callee).second)
          self(self, callee);
      } else if (sums.watches(op)) {
        std::vector<Summation> orders = sums.getOrders(op);
        if (orders.empty())
          orders = getAllowedOrders(op, hardware == Hardware::TensorCores);
        auto described = OpContract::get(op, std::move(orders));
        if (!described)
          return;
        for (ResultContract &result : described->results)
          result.ignoresCpu = hardware == Hardware::X86WithFma && !frees(op);
        contract.operations.push_back(std::move(*described));
      }
    });
  };
  visit(visit, kernel);
  return contract;
}
