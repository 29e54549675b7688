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

/// Whether `value` converts an integer to another type that holds it, given
/// that it is a small position.
static bool isConversion(Value value) {
  return isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp,
                         arith::ExtSIOp, arith::ExtUIOp>(value.getDefiningOp());
}

/// `value` in terms of the loops of `op`; or null. It may be spelled with
/// products or shifts, and with remainders or masks, on either side.
static AffineExpr matchPosition(LinalgOp op, Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant < 0 ? AffineExpr()
                         : getAffineConstantExpr(*constant, op->getContext());
  Operation *step = value.getDefiningOp();
  if (!step || step->getBlock() != op.getBlock())
    return {};
  if (auto loop = dyn_cast<linalg::IndexOp>(step))
    return getAffineDimExpr(loop.getDim(), op->getContext());
  // A narrower integer could wrap.
  if (value.getType().isInteger() &&
      value.getType().getIntOrFloatBitWidth() < 32)
    return {};
  if (isConversion(value))
    return matchPosition(op, step->getOperand(0));
  if (step->getNumOperands() != 2)
    return {};
  AffineExpr a = matchPosition(op, step->getOperand(0));
  AffineExpr b = matchPosition(op, step->getOperand(1));
  if (!a || !b)
    return {};
  if (isa<arith::MulIOp, arith::AndIOp>(step) && isa<AffineConstantExpr>(a))
    std::swap(a, b);
  auto constant = dyn_cast<AffineConstantExpr>(b);
  int64_t number = constant ? constant.getValue() : 0;
  if (number <= 0 || number >= 32)
    return {};
  if (isa<arith::MulIOp>(step))
    return a * number;
  if (isa<arith::ShLIOp>(step))
    return a * (int64_t{1} << number);
  // Only a remainder by a power of two survives a conversion that wraps.
  number += isa<arith::AndIOp>(step) ? 1 : 0;
  bool isRemainder = isa<arith::RemUIOp, arith::AndIOp>(step) ||
                     (isa<arith::RemSIOp>(step) && value.getType().isIndex());
  return isRemainder && llvm::isPowerOf2_64(number) ? a % number : AffineExpr();
}

/// The loop `k`, if `shift` is `k % (32 / bits) * bits`.
static std::optional<unsigned> matchShift(LinalgOp op, Value shift,
                                          int64_t bits) {
  AffineExpr actual = matchPosition(op, shift);
  for (unsigned loop = 0; actual && loop < op.getNumLoops(); ++loop) {
    AffineExpr k = getAffineDimExpr(loop, op->getContext());
    if (actual == k % (32 / bits) * bits || actual == k * bits % 32)
      return loop;
  }
  return std::nullopt;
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
  // The bits that a shift brings in lie beyond those of the code.
  Operation *shifted = code ? code.getIn().getDefiningOp() : nullptr;
  if (!isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(shifted) ||
      !code.getIn().getType().isInteger(32) || op.getNumLoops() != 2)
    return std::nullopt;
  int64_t bits = code.getType().getIntOrFloatBitWidth();
  if (32 % bits != 0)
    return std::nullopt;
  std::optional<unsigned> k = matchShift(op, shifted->getOperand(1), bits);
  if (!k)
    return std::nullopt;
  unsigned n = 1 - *k;
  if (matchPanelRead(op, shifted->getOperand(0)) !=
      Unpacking::locate(getAffineDimExpr(n, op->getContext()),
                        getAffineDimExpr(*k, op->getContext()), 32 / bits))
    return std::nullopt;
  return Unpacking{getSource(shifted->getOperand(0)), bits, n, *k};
}

std::optional<Unpacking> mp::matchUnpacking(LinalgOp op, Value element) {
  if (element.getType().isInteger(8) || element.getType().isInteger(16))
    return matchCode(op, element);

  auto product = element.getDefiningOp<arith::MulFOp>();
  if (!product || !element.getType().isF32() ||
      !bitEnumContainsAll(product.getFastmath(), arith::FastMathFlags::reassoc))
    return std::nullopt;
  Value factor = product.getLhs(), scale = product.getRhs();
  if (!factor.getDefiningOp<arith::SIToFPOp>())
    std::swap(factor, scale);
  auto number = factor.getDefiningOp<arith::SIToFPOp>();
  if (!number)
    return std::nullopt;
  Value code = number.getIn();
  while (auto extension = code.getDefiningOp<arith::ExtSIOp>())
    code = extension.getIn();
  std::optional<Unpacking> unpacking = matchCode(op, code);
  SmallVector<AffineExpr> position = matchPanelRead(op, scale);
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
  unpacking->scales = getSource(scale);
  return unpacking;
}
