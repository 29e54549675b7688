// The mp-fuse-quantized pass.

#include "mp/Conversion/Passes.h"

#include "Lowering.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::mp {
#define GEN_PASS_DEF_FUSEQUANTIZEDPASS
#include "mp/Conversion/Passes.h.inc"
} // namespace mlir::mp

using namespace mlir;
using namespace mlir::mp;

static bool varies(const QuantParameter &parameter) {
  return parameter.value && parameter.getRank() > 0;
}

template <typename Op>
static bool isPerTensor(Op op) {
  return llvm::none_of(op.getParameters().getPresent(), varies);
}

static bool isProductType(Value integers, bool isUnsigned) {
  Type element = getElementTypeOrSelf(integers);
  return element.isInteger(8) || (element.isInteger(16) && !isUnsigned);
}

/// Why `op` cannot be fused, or null.
static const char *findObstacle(MatmulOp op, DequantizeOp a, DequantizeOp b) {
  if (op.getBias())
    return "it has a float bias";
  if (op.getAcc().isF64() || op.getType().getElementType().isF64())
    return "it computes in f64";
  MatmulOperands operands(op);
  for (auto [side, dims] : {std::pair(a, operands.a), {b, operands.b}}) {
    if (!isProductType(side.getInput(), side.getIsUnsigned()))
      return "an operand is not i8, unsigned i8 or i16";
    if (!isPerTensor(side) && side.getAxis() != dims.free)
      return "a parameter varies along K or a batch dimension";
  }
  return nullptr;
}

/// The `mp.quantize` that can become a part of the product, if any.
static QuantizeOp findRequantization(MatmulOp op, DequantizeOp a) {
  auto user =
      op->hasOneUse() ? dyn_cast<QuantizeOp>(*op->user_begin()) : nullptr;
  if (!user || user->getBlock() != op->getBlock() ||
      user.getInput() != op.getResult() || !isPerTensor(user) ||
      varies(a.getParameters().scale) ||
      !isProductType(user.getResult(), user.getIsUnsigned()))
    return nullptr;
  return user;
}

/// A scale in f32: a scalar, or a tensor of rank 1.
static Value getScale(Emitter &e, Value scale) {
  auto type = dyn_cast<RankedTensorType>(scale.getType());
  if (type && type.getRank() == 0)
    return getScale(e, e.createOrFold<tensor::ExtractOp>(scale, ValueRange()));
  Type element = getElementTypeOrSelf(scale), f32 = e.getF32Type();
  Type to = type ? type.clone(f32) : f32;
  if (element.isF64())
    return e.createOrFold<arith::TruncFOp>(to, scale);
  return element == f32 ? scale : e.createOrFold<arith::ExtFOp>(to, scale);
}

/// Gives `scalar` the shape of `model`.
static Value splatLike(Emitter &e, Value scalar, Value model) {
  auto type = dyn_cast<RankedTensorType>(model.getType());
  if (!type)
    return scalar;
  SmallVector<Value> sizes;
  if (type.isDynamicDim(0))
    sizes.push_back(e.dim(model, 0));
  return e.createOrFold<tensor::SplatOp>(type, scalar, sizes);
}

static Type chooseAccumulator(QuantizedMatmulOp op) {
  MatmulParameters p = op.getParameters();
  int64_t sizeK = MatmulOperands(op).getK();
  bool fits = ShapedType::isStatic(sizeK)
                  ? p.alwaysFits(sizeK)
                  : getValueType(op.getLhs()).isInteger(8) &&
                        getValueType(op.getRhs()).isInteger(8);
  return IntegerType::get(op.getContext(), fits ? 32 : 64);
}

static bool isConstantBeyondF32(Value scale) {
  auto isBad = [](const APFloat &x) { return !x.isFinite(); };
  if (APFloat splat(0.0); matchPattern(scale, m_ConstantFloat(&splat)))
    return isBad(splat);
  DenseElementsAttr elements = getConstantElements(scale);
  return elements && llvm::any_of(elements.getValues<APFloat>(), isBad);
}

static void keepFloats(MatmulOp op, const char *reason) {
  emitRemark(op.getLoc(), "this product stays in floats: ") << reason;
}

static void fuse(MatmulOp op, DequantizeOp a, DequantizeOp b) {
  QuantizeOp out = findRequantization(op, a);
  Operation *last = out ? out.getOperation() : op;
  Emitter e(last);
  e.setLoc(op.getLoc());

  Value scale = getScale(e, b.getScale()), rowScale = getScale(e, a.getScale());
  if (!isa<TensorType>(rowScale.getType()))
    scale = e.createOrFold<arith::MulFOp>(
        splatLike(e, std::exchange(rowScale, nullptr), scale), scale);
  IntegerRoundingAttr rounding;
  if (out) {
    scale = e.createOrFold<arith::DivFOp>(
        scale, splatLike(e, getScale(e, out.getScale()), scale));
    rounding =
        IntegerRoundingAttr::get(e.getContext(), IntegerRounding::NearestEven);
  }
  if (isConstantBeyondF32(scale))
    return keepFloats(op, "its scale is not finite in f32");
  auto flag = [&](bool isSet) { return isSet ? e.getUnitAttr() : nullptr; };
  auto fused = QuantizedMatmulOp::create(
      e, last->getResult(0).getType(), a.getInput(), b.getInput(),
      /*bias=*/Value(), a.getZeroPoint(), b.getZeroPoint(), scale,
      /*multiplier=*/Value(), /*shift=*/Value(), rowScale,
      out ? out.getZeroPoint() : Value(), TypeAttr::get(e.getI32Type()),
      rounding, flag(a.getIsUnsigned()), flag(b.getIsUnsigned()),
      flag(out && out.getIsUnsigned()), op.getTransposeAAttr(),
      op.getTransposeBAttr());
  fused.setAcc(cast<IntegerType>(chooseAccumulator(fused)));

  last->replaceAllUsesWith(fused);
  for (Operation *old : SetVector<Operation *>(
           llvm::from_range, std::array<Operation *, 4>{last, op, a, b}))
    if (old->use_empty())
      old->erase();
}

namespace {
struct FuseQuantizedPass : mp::impl::FuseQuantizedPassBase<FuseQuantizedPass> {
  void runOnOperation() override {
    SmallVector<MatmulOp> products;
    getOperation()->walk([&](MatmulOp op) { products.push_back(op); });
    for (MatmulOp op : products) {
      auto a = op.getLhs().getDefiningOp<DequantizeOp>();
      auto b = op.getRhs().getDefiningOp<DequantizeOp>();
      if (!a || !b)
        continue;
      if (const char *obstacle = findObstacle(op, a, b))
        keepFloats(op, obstacle);
      else
        fuse(op, a, b);
    }
  }
};
} // namespace
