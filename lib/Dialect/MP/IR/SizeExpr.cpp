// Evaluates a formula for a size: at compile time, or as IR.

#include "mp/Dialect/MP/IR/Constraints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::mp;

constexpr int64_t kUnknown = ShapedType::kDynamic;

SizeExpr NamedValue::operator[](int64_t dim) const { return {*this, dim, 1}; }

ShapeExpr NamedValue::getShape() const {
  ShapeExpr shape;
  for (int64_t dim = 0; value && dim < std::ssize(getSizes(value)); ++dim)
    shape.push_back((*this)[dim]);
  return shape;
}

int64_t KnownSizes::get(const SizeExpr &size) const {
  for (const auto &[other, value] : learned)
    if (other == size)
      return value;
  if (size.kind == SizeExpr::Constant)
    return size.number;
  if (size.kind == SizeExpr::Scalar)
    return kUnknown;
  if (size.kind == SizeExpr::Dims) {
    if (size.count == 1)
      return getSizes(size.source.value)[size.number];
    int64_t product = 1;
    for (int64_t dim : llvm::seq(size.number, size.number + size.count))
      if (int64_t own = get(size.source[dim]);
          own == kUnknown || llvm::MulOverflow(product, own, product))
        return kUnknown;
    return product;
  }
  int64_t a = get(size.parts[0]), b = get(size.parts[1]);
  if (size.kind == SizeExpr::Broadcast)
    return a == 1 || (a == kUnknown && b != 1) ? b : a;
  if (a == kUnknown || b == kUnknown)
    return kUnknown;
  if (size.kind == SizeExpr::Quotient)
    return std::max<int64_t>(a, 0) / std::max<int64_t>(b, 1);
  return (size.kind == SizeExpr::Plus    ? llvm::checkedAdd(a, b)
          : size.kind == SizeExpr::Minus ? llvm::checkedSub(a, b)
                                         : llvm::checkedMul(a, b))
      .value_or(kUnknown);
}

SmallVector<int64_t> KnownSizes::get(const ShapeExpr &shape) const {
  return llvm::map_to_vector(shape,
                             [&](const SizeExpr &size) { return get(size); });
}

void KnownSizes::equate(const SizeExpr &a, const SizeExpr &b) {
  int64_t x = get(a), y = get(b);
  if (x == kUnknown && y != kUnknown)
    learned.emplace_back(a, y);
  if (y == kUnknown && x != kUnknown)
    learned.emplace_back(b, x);
}

static OpFoldResult buildDim(ImplicitLocOpBuilder &b, Value value,
                             int64_t dim) {
  if (isa<PackedType>(value.getType()))
    return getAsOpFoldResult(b.createOrFold<PackedDimOp>(value, dim));
  if (isa<MemRefType>(value.getType()))
    return memref::getMixedSize(b, b.getLoc(), value, dim);
  return tensor::getMixedSize(b, b.getLoc(), value, dim);
}

template <typename Op>
static OpFoldResult apply(ImplicitLocOpBuilder &b, OpFoldResult x,
                          OpFoldResult y) {
  auto operands = getValueOrCreateConstantIndexOp(b, b.getLoc(), {x, y});
  return getAsOpFoldResult(b.createOrFold<Op>(operands[0], operands[1]));
}

static OpFoldResult buildBroadcast(ImplicitLocOpBuilder &b, OpFoldResult x,
                                   OpFoldResult y) {
  if (isOneInteger(x))
    return y;
  if (isOneInteger(y) || getConstantIntValue(x))
    return x;
  if (getConstantIntValue(y))
    return y;
  Value one = arith::ConstantIndexOp::create(b, 1);
  Value isOne =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, cast<Value>(x), one);
  return arith::SelectOp::create(b, isOne, cast<Value>(y), cast<Value>(x))
      .getResult();
}

OpFoldResult SizeExpr::build(OpBuilder &builder, Location loc) const {
  ImplicitLocOpBuilder b(loc, builder);
  if (kind == Constant)
    return b.getIndexAttr(number);
  if (kind == Scalar)
    return source.value;
  if (kind == Dims) {
    OpFoldResult product = buildDim(b, source.value, number);
    for (int64_t dim = number + 1; dim < number + count; ++dim)
      product =
          apply<arith::MulIOp>(b, product, buildDim(b, source.value, dim));
    return product;
  }
  OpFoldResult x = parts[0].build(b, loc), y = parts[1].build(b, loc);
  if (kind == Broadcast)
    return buildBroadcast(b, x, y);
  if (kind == Plus)
    return apply<arith::AddIOp>(b, x, y);
  if (kind == Minus)
    return apply<arith::SubIOp>(b, x, y);
  if (kind == Times)
    return apply<arith::MulIOp>(b, x, y);
  x = apply<arith::MaxSIOp>(b, x, b.getIndexAttr(0));
  return apply<arith::DivUIOp>(b, x,
                               apply<arith::MaxSIOp>(b, y, b.getIndexAttr(1)));
}

SmallVector<OpFoldResult> mp::buildShape(OpBuilder &builder, Location loc,
                                         const ShapeExpr &shape) {
  return llvm::map_to_vector(
      shape, [&](const SizeExpr &size) { return size.build(builder, loc); });
}
