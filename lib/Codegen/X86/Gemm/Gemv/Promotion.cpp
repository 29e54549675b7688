#include "Promotion.h"

#include "mp/Codegen/Utils/Access.h"
#include "mp/Support/Bits.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::mp;

static bool isNarrow(Value scalar) {
  auto type = dyn_cast<IntegerType>(scalar.getType());
  return type && type.getWidth() > 1 && type.getWidth() < 32;
}

namespace {
/// What an op needs in the high bits of a promoted operand.
enum class HighBits : uint8_t { Any, Zeros, Signs };
} // namespace

/// None if `op` must run in its own types.
static std::optional<HighBits> getNeed(Operation &op, unsigned operand) {
  // The amount of a shift is below the width.
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op) && operand == 1)
    return HighBits::Zeros;
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::AddIOp,
          arith::SubIOp, arith::MulIOp, arith::ShLIOp, arith::SelectOp>(op))
    return HighBits::Any;
  // Extending the sign keeps the unsigned order too.
  if (isa<arith::ShRSIOp, arith::SIToFPOp, arith::MinSIOp, arith::MaxSIOp,
          arith::CmpIOp>(op))
    return HighBits::Signs;
  if (isa<arith::ShRUIOp, arith::UIToFPOp, arith::MinUIOp, arith::MaxUIOp>(op))
    return HighBits::Zeros;
  return std::nullopt;
}

Value mp::emitPromoted(Emitter &e, Block &body, ValueRange arguments) {
  int64_t lanes = countLanes(arguments.front());
  IRMapping vectors;
  vectors.map(body.getArguments(), arguments);
  auto get = [&](Value scalar, std::optional<HighBits> need) -> Value {
    if (!vectors.contains(scalar))
      vectors.map(scalar, broadcast(e, scalar, lanes));
    if (!isNarrow(scalar))
      return vectors.lookup(scalar);
    Bits lanesOf(e, vectors.lookup(scalar));
    if (need == HighBits::Any)
      return lanesOf.zeroExtend(32);
    Bits own = lanesOf.truncate(scalar.getType().getIntOrFloatBitWidth());
    return need ? own.extend(32, need == HighBits::Zeros) : own;
  };
  for (Operation &op : body.without_terminator()) {
    if (op.hasTrait<OpTrait::ConstantLike>()) {
      vectors.map(op.getResult(0),
                  broadcast(e, e.clone(op)->getResult(0), lanes));
      continue;
    }
    SmallVector<Value> operands;
    for (auto [i, operand] : llvm::enumerate(op.getOperands()))
      operands.push_back(get(operand, getNeed(op, i)));
    ResultRange results = cloneOnVectors(e, op, operands, lanes);
    if (getNeed(op, 0) && isNarrow(op.getResult(0)))
      results.front().setType(VectorType::get(lanes, e.getI32Type()));
    vectors.map(op.getResults(), results);
  }
  return get(body.getTerminator()->getOperand(0), std::nullopt);
}
