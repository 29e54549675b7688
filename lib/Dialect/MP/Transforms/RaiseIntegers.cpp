#include "RaiseIntegers.h"

#include "mp/Dialect/MP/IR/MP.h"
#include "mp/Support/Bits.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mp;

/// If the zero point of `operand` is known to be among the values of its
/// elements, moves it into a value of their type, and returns that.
static Value takeZeroPoint(Emitter &e, Multiplicand &operand) {
  Value value = operand.zeroPoint;
  if (!value)
    return nullptr;
  Type element = operand.getType().getElementType();
  bool isUnsigned = operand.isZeroPointUnsigned;
  IntegerRange allowed = IntegerRange::of(element, operand.isUnsigned);

  if (APInt bits; matchPattern(value, m_ConstantInt(&bits))) {
    int64_t x = isUnsigned ? static_cast<int64_t>(bits.getZExtValue())
                           : bits.getSExtValue();
    if (!allowed.contains({x, x}))
      return nullptr;
    operand.zeroPoint = nullptr;
    if (x == 0)
      return nullptr;
    APInt narrow = APInt(64, x, true).trunc(element.getIntOrFloatBitWidth());
    return arith::ConstantOp::create(e, e.getIntegerAttr(element, narrow));
  }
  while (Operation *extension = value.getDefiningOp()) {
    if (isa<arith::ExtUIOp>(extension))
      isUnsigned = true;
    else if (isUnsigned || !isa<arith::ExtSIOp>(extension))
      break;
    value = extension->getOperand(0);
  }
  if (!allowed.contains(IntegerRange::of(value.getType(), isUnsigned)))
    return nullptr;
  operand.zeroPoint = nullptr;
  return widenInteger(e, value, element, isUnsigned);
}

/// `sum_k (element - zeroPoint)`, where the zero point may be null.
static IndexedTensor buildSumAlongK(Emitter &e, const Product &product,
                                    const Multiplicand &operand,
                                    Value zeroPoint) {
  Type acc = product.getAcc();
  IndexedTensor own = indexInOrder(operand.tensor), dest, sums;
  SmallVector<OpFoldResult> sizes;
  for (auto [dim, loop] : llvm::zip_equal(own.loops, operand.loops)) {
    if (loop == product.getRank())
      continue;
    sizes.push_back(e.dim(operand.tensor, dim).getFolded());
    dest.loops.push_back(dim);
    sums.loops.push_back(loop);
  }
  Value empty = tensor::EmptyOp::create(e, sizes, acc);
  dest.tensor = buildFilled(e, e.intConstant(acc, 0), empty);
  sums.tensor = buildLinalg(e, own, dest, [&](ValueRange x) {
    Bits term(e, widenInteger(e, x[0], acc, operand.isUnsigned));
    if (zeroPoint)
      term =
          term - Bits(e, widenInteger(e, zeroPoint, acc, operand.isUnsigned));
    return Value(Bits(e, x[1]) + term);
  });
  return sums;
}

/// With za and zb the zero points that are left in `product`,
///
///   sum (a - za) (b - zb) = sum a b - za sum b - zb sum a + K za zb
///
/// This also holds where the terms wrap. `taken` are the zero points that have
/// been subtracted from a and b already.
static Value applyZeroPoints(Emitter &e, const Product &product, Value sums,
                             std::array<Value, 2> taken) {
  Type acc = product.getAcc();
  std::array operands = {&product.lhs, &product.rhs};
  SmallVector<Bits, 2> zeroPoints;
  SmallVector<IndexedTensor> inputs = {indexInOrder(sums)};
  for (size_t side : {0, 1}) {
    if (Value zeroPoint = operands[side]->zeroPoint) {
      zeroPoints.emplace_back(
          e,
          widenInteger(e, zeroPoint, acc, operands[side]->isZeroPointUnsigned));
      inputs.push_back(
          buildSumAlongK(e, product, *operands[1 - side], taken[1 - side]));
    }
  }
  if (zeroPoints.empty())
    return sums;
  Index sizeOfK =
      e.dim(product.lhs.tensor, product.lhs.getDim(product.getRank()));
  IndexedTensor dest = indexInOrder(buildLike(e, sums, acc));
  return buildLinalg(e, inputs, dest, [&](ValueRange x) -> Value {
    Bits total(e, x[0]);
    for (auto [i, zeroPoint] : llvm::enumerate(zeroPoints))
      total = total - zeroPoint * Bits(e, x[1 + i]);
    if (zeroPoints.size() == 2)
      total = total + Bits(e, e.convertInteger(sizeOfK, acc)) * zeroPoints[0] *
                          zeroPoints[1];
    return total;
  });
}

Value mp::raiseIntegers(Emitter &e, const Product &given, bool refuseOverflow) {
  Product product = given;
  std::array taken = {takeZeroPoint(e, product.lhs),
                      takeZeroPoint(e, product.rhs)};
  Matrices matrices(e, product);
  auto flag = [&](bool isSet) { return isSet ? e.getUnitAttr() : nullptr; };
  Type acc = product.getAcc();
  auto op = QuantizedMatmulOp::create(
      e, matrices.getResultType(acc), matrices.lhs, matrices.rhs,
      /*bias=*/Value(), taken[0], taken[1], /*scale=*/Value(),
      /*multiplier=*/Value(), /*shift=*/Value(), /*row_scale=*/Value(),
      /*out_zero_point=*/Value(), TypeAttr::get(acc), /*rounding=*/nullptr,
      flag(product.lhs.isUnsigned), flag(product.rhs.isUnsigned),
      /*unsigned_result=*/nullptr, flag(matrices.transposeA),
      flag(matrices.transposeB));

  // Any 8-bit operands are safe at this K. Wider ones would be refused at
  // almost every call, so they get i64 in any case.
  int64_t sizeOfK = MatmulOperands(op).getK();
  if (refuseOverflow && ShapedType::isDynamic(sizeOfK))
    sizeOfK = int64_t{1} << 15;
  Value sums = op;
  if (acc.isInteger(32) && !op.getParameters().alwaysFits(sizeOfK)) {
    op.setAcc(e.getI64Type());
    sums.setType(matrices.getResultType(e.getI64Type()));
    sums = buildConverted(e, sums, buildLike(e, sums, acc));
  }
  return applyZeroPoints(e, product, matrices.restore(sums), taken);
}
