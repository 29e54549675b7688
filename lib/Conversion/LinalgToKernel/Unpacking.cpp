#include "Unpacking.h"

#include "mp/Codegen/Utils/Gather.h"
#include "mp/Dialect/MP/IR/MP.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::mp;
using linalg::LinalgOp;

SmallVector<AffineExpr> Unpacking::locate(AffineExpr n, AffineExpr k,
                                          std::optional<int64_t> run) {
  return {n.floorDiv(PackedType::kPanelWidth), run ? k.floorDiv(*run) : k * 0,
          n % PackedType::kPanelWidth};
}

/// The left operand of `value`, if that is `Op` of it and `constant`.
template <typename Op>
static Value matchWithConstant(Value value, int64_t constant) {
  auto op = value ? value.getDefiningOp<Op>() : Op();
  return op && getConstantIntValue(op.getRhs()) == constant ? op.getLhs()
                                                            : Value();
}

/// The loop `k`, if `shift` is `k % (32 / bits) * bits`.
static std::optional<unsigned> matchShift(LinalgOp op, Value shift,
                                          int64_t bits) {
  Operation *conversion = shift.getDefiningOp();
  if (!isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(conversion))
    return std::nullopt;
  Value k = matchWithConstant<arith::RemUIOp>(
      matchWithConstant<arith::MulIOp>(conversion->getOperand(0), bits),
      32 / bits);
  auto loop = k ? k.getDefiningOp<linalg::IndexOp>() : nullptr;
  if (!loop || loop->getBlock() != op.getBlock())
    return std::nullopt;
  return loop.getDim();
}

/// Where `element` is read from a tensor of panels; empty if it is not.
static SmallVector<AffineExpr> matchPanelRead(LinalgOp op, Value element) {
  auto extract = element.getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract.getIndices().size() != 3 ||
      extract.getTensor().getType().getDimSize(2) != PackedType::kPanelWidth)
    return {};
  SmallVector<Value> symbols;
  return matchGather(op, extract, symbols).value_or(SmallVector<AffineExpr>());
}

static Value getSource(Value element) {
  return element.getDefiningOp<tensor::ExtractOp>().getTensor();
}

static std::optional<Unpacking> matchCode(LinalgOp op, Value element) {
  auto code = element.getDefiningOp<arith::TruncIOp>();
  auto shifted = code ? code.getIn().getDefiningOp<arith::ShRUIOp>() : nullptr;
  if (!shifted || !shifted.getType().isInteger(32) || op.getNumLoops() != 2)
    return std::nullopt;
  int64_t bits = code.getType().getIntOrFloatBitWidth();
  std::optional<unsigned> k = matchShift(op, shifted.getRhs(), bits);
  if (!k)
    return std::nullopt;
  unsigned n = 1 - *k;
  if (matchPanelRead(op, shifted.getLhs()) !=
      Unpacking::locate(getAffineDimExpr(n, op->getContext()),
                        getAffineDimExpr(*k, op->getContext()), 32 / bits))
    return std::nullopt;
  return Unpacking{getSource(shifted.getLhs()), bits, n, *k};
}

std::optional<Unpacking> mp::matchUnpacking(LinalgOp op, Value element) {
  if (element.getType().isInteger(8) || element.getType().isInteger(16))
    return matchCode(op, element);

  auto product = element.getDefiningOp<arith::MulFOp>();
  auto number =
      product ? product.getLhs().getDefiningOp<arith::SIToFPOp>() : nullptr;
  if (!number || !element.getType().isF32() ||
      !bitEnumContainsAll(product.getFastmath(), arith::FastMathFlags::reassoc))
    return std::nullopt;
  std::optional<Unpacking> unpacking = matchCode(op, number.getIn());
  SmallVector<AffineExpr> position = matchPanelRead(op, product.getRhs());
  if (!unpacking || (unpacking->bits != 4 && unpacking->bits != 8) ||
      position.empty())
    return std::nullopt;

  if (auto quotient = dyn_cast<AffineBinaryOpExpr>(position[1]))
    if (auto group = dyn_cast<AffineConstantExpr>(quotient.getRHS());
        group && group.getValue() > 0 &&
        group.getValue() % (32 / unpacking->bits) == 0)
      unpacking->scaleGroup = group.getValue();
  if (position !=
      Unpacking::locate(getAffineDimExpr(unpacking->n, op->getContext()),
                        getAffineDimExpr(unpacking->k, op->getContext()),
                        unpacking->scaleGroup))
    return std::nullopt;
  unpacking->scales = getSource(product.getRhs());
  return unpacking;
}
